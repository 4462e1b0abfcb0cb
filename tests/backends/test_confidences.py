"""A binary model with both `predicted` and a score."""

import numpy as np
import pytest

from monitor.core.errors import UserError
from tests.backends.cases import Rows, ledger_only
from tests.support import evaluate, find


def look(backend, predicted, scores, **model):
    rows = Rows(count=len(scores), days=1)
    classes = predicted.astype(int)
    scored = rows.predictions(guess=classes, score=scores, label=classes)
    return evaluate(backend(scored, predictions={"predicted": "guess"}, labels={}, **model))


@pytest.mark.parametrize(
    ("shape", "scale", "threshold"),
    [
        ((1, 1), 1, 0.5),
        ((0.1, 0.1), 1, 0.9),
        ((0.2, 5), 100, 50),
        ((3, 1), 1, 0.9),
        ((1, 200), 1, 0.5),
        ((1, 200), 1, 0.9),
        ((1, 200), 100, 50),
    ],
    ids=str,
)
def test_a_confidence_in_either_class_is_refused(backend, shape, scale, threshold):
    chance = np.random.default_rng(1).beta(*shape, 400)
    scores = scale * np.maximum(chance, 1 - chance)
    scores[0] = -1
    with pytest.raises(UserError, match=r"confidence in whichever class predictions\.predicted"):
        look(backend, chance >= 0.5, scores, threshold=threshold)


@ledger_only
@pytest.mark.parametrize("lowest", [0, 0.5])
@pytest.mark.parametrize("served", [(0.9, 0.9), (0.8, 0.9)], ids=["steady", "moved"])
def test_otherwise_the_threshold_decides(backend, lowest, served):
    scores = np.random.default_rng(2).uniform(lowest, 1, 400)
    found = look(backend, scores >= np.repeat(served, 200), scores, threshold=0.6)
    assert find(found, "flag_rate").value == np.mean(scores >= 0.6)


@ledger_only
def test_high_scores_of_negative_rows_are_usual_where_lower_is_positive(backend):
    scores = np.random.default_rng(3).uniform(0.5, 1, 400)
    found = look(backend, scores <= 0.6, scores, threshold=0.6, lower_is_positive=True)
    assert find(found, "precision").value == 1
