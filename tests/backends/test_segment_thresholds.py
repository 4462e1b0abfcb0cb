"""`threshold: {by, values, default}` decides each row as its segment's number would."""

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

from tests.backends.cases import Rows


def overall(evaluation, metric):
    [found] = [
        each.value
        for each in evaluation.measurements
        if (each.metric, each.segment) == (metric, None)
    ]
    return found


@pytest.mark.parametrize("lower_is_positive", [False, True])
def test_each_value_has_its_own_threshold(conforms, lower_is_positive):
    rows = Rows(labelled=1, delay=0)
    shops = np.array(["NO", "7", "o'hara", None, *map(str, range(100, 400))])
    shop = shops[np.arange(len(rows.score)) % len(shops)]
    values = {"no": 0.9, 7.0: 0.2, " o'hara": 0.2, "(none)": 0.35, "399": 0.1, "gone": 0.5}
    found = conforms(
        rows.predictions(shop=shop),
        rows.labels(),
        threshold={"by": "shop", "values": values, "default": 0.7},
        lower_is_positive=lower_is_positive,
        windows=["7d"],
    )
    own = {"NO": 0.9, "7": 0.2, "o'hara": 0.2, None: 0.35, "399": 0.1}
    cuts = np.array([own.get(each, 0.7) for each in shop])
    flagged = rows.score <= cuts if lower_is_positive else rows.score >= cuts
    assert overall(found, "precision") == pytest.approx(precision_score(rows.truth, flagged))
    assert overall(found, "recall") == pytest.approx(recall_score(rows.truth, flagged))
