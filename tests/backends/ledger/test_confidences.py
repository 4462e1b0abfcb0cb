"""A binary model with both `predicted` and a score."""

import numpy as np
import pytest

from monitor.core.errors import UserError
from tests.analysis.thresholds.asking import table
from tests.support import evaluate, find


def look(folder, predicted, scores, **model):
    columns = {"guess": predicted.astype(int), "score": scores, "label": predicted.astype(int)}
    return evaluate(table(folder, columns, predictions={"predicted": "guess"}, **model))


@pytest.mark.parametrize("shape", [(1, 1), (0.1, 0.1), (0.2, 5), (3, 1), (1, 200)], ids=str)
@pytest.mark.parametrize(("scale", "threshold"), [(1, 0.5), (1, 0.9), (100, 50)])
def test_a_confidence_in_either_class_is_refused(tmp_path, shape, scale, threshold):
    chance = np.random.default_rng(1).beta(*shape, 400)
    scores = scale * np.maximum(chance, 1 - chance)
    scores[0] = -1
    with pytest.raises(UserError, match=r"confidence in whichever class predictions\.predicted"):
        look(tmp_path, chance >= 0.5, scores, threshold=threshold)


@pytest.mark.parametrize("lowest", [0, 0.5])
@pytest.mark.parametrize("served", [(0.9, 0.9), (0.8, 0.9)], ids=["steady", "moved"])
def test_otherwise_the_threshold_decides(tmp_path, lowest, served):
    scores = np.random.default_rng(2).uniform(lowest, 1, 400)
    found = look(tmp_path, scores >= np.repeat(served, 200), scores, threshold=0.6)
    assert find(found, "flag_rate").value == np.mean(scores >= 0.6)


def test_high_scores_of_negative_rows_are_usual_where_lower_is_positive(tmp_path):
    scores = np.random.default_rng(3).uniform(0.5, 1, 400)
    found = look(tmp_path, scores <= 0.6, scores, threshold=0.6, lower_is_positive=True)
    assert find(found, "precision").value == 1
