"""What scores, early labels and folded segment values mean is the same on each backend."""

import numpy as np
import pyarrow as pa
import pytest

from tests.backends.cases import Rows, stamps
from tests.support import PRECISION_90, find


@pytest.mark.parametrize("threshold", [0.3, {"column": "cut"}])
def test_lower_is_positive(conforms, threshold):
    rows = Rows()
    score = np.round(1 - rows.score, 1)
    scored = rows.predictions(score=score.astype(np.float32), cut=np.full(len(score), 0.3))
    found = conforms(
        scored, rows.labels(), threshold=threshold, lower_is_positive=True, advise=threshold == 0.3
    )
    assert find(found, "flag_rate").value == np.mean(score[rows.age < 24] <= 0.3)
    assert found.advice is None or 0 < found.advice.recommended.threshold < 1


@pytest.mark.parametrize("known_in_advance", [False, True])
@pytest.mark.parametrize(
    "shape", [{}, {"version": "country"}, {"repeats": "latest"}, {"repeats": "separate"}], ids=str
)
def test_labels_dated_long_before_their_prediction(conforms, shape, known_in_advance):
    rows = Rows(count=1000)
    earlier = rows.predictions(time=stamps(rows.age + 12 * 24), country=np.roll(rows.country, 1))
    scored = pa.concat_tables([rows.predictions(), earlier.filter(rows.some(0.08))])
    labelled = rows.labels(
        known=stamps(rows.label_age + rows.rng.choice([0, 10 * 24, 90 * 24], 1000))
    )
    labels = {"time": "known", "maturity": "12h", "known_in_advance": known_in_advance}
    found = conforms(scored, labelled, predictions=shape, labels=labels)
    assert ("label_before_prediction" in found.left_out) != known_in_advance


def test_a_folded_value_is_judged(conforms):
    rows = Rows(count=9000, days=1, labelled=1, delay=0)
    new = np.arange(9000) < 25
    scored = rows.predictions(
        score=np.full(9000, 0.9), country=np.where(new, -1, np.arange(9000) % 210)
    )
    found = conforms(scored, rows.labels(label=~new), targets=[PRECISION_90 | {"by": "country"}])
    assert "-1" in [
        each.subject.segment_value for each in found.verdicts if each.status == "breached"
    ]
