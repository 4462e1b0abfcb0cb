"""Past MOST_ROWS_EXACT, runs of scores come back in place of the scores."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from monitor.backends.engine.sketch import spread_out
from tests.backends.cases import Rows, in_engine
from tests.support import evaluate, values


def test_areas_hold_whatever_the_shape_of_a_segments_scores(engine, answers):
    rows = Rows(count=240_000, days=1, labelled=1, delay=0)
    shapes = ["saturated", "narrow", "rounded", "tied", "rare"]
    rows.country = rows.rng.choice(shapes, len(rows.ids))
    rows.truth = rows.some(np.where(rows.country == "rare", 0.002, 0.2)).astype(np.int64)
    z = rows.rng.normal(1.5 * rows.truth)
    scores = [
        expit(12 * z),
        0.3 + 1e-9 * z,
        expit(z).round(3),
        np.where(rows.some(0.3), 0.4, expit(z)),
        1000 * z,
    ]
    rows.score = np.select([rows.country == shape for shape in shapes], scores)
    scored = rows.predictions(label=rows.truth).drop_columns("id")
    found = evaluate(in_engine(engine, scored, labels={}, predictions={"segments": ["country"]}))
    for shape in (*shapes, None):
        own = rows.country == shape if shape else slice(None)
        expected = [
            area(rows.truth[own], rows.score[own])
            for area in (roc_auc_score, average_precision_score)
        ]
        assert values(found, "roc_auc", "average_precision", segment=shape) == pytest.approx(
            expected, abs=1e-4
        ), shape
    assert max(answers) < 12_000


def test_spreading_keeps_every_row_inside_its_run():
    runs = {
        "cell": np.array([0, 0, 0, 3]),
        "low": np.array([0.1, 0.2, 0.7, -1e308]),
        "high": np.array([0.1, 0.6, 0.9, 1e308]),
        "spread": np.array([1, 10**9, 3, 2]),
        "n": np.array([5000, 10**9, 3, 2]),
    }
    spread, other = spread_out(runs)
    assert [(set(each["cell"]), each["n"].sum()) for each in (spread, other)] == [
        ({0}, 10**9 + 5003),
        ({3}, 2),
    ]
    assert (spread["score"][0], spread["n"][0]) == (0.1, 5000)
    assert [*spread["score"][-3:], *other["score"]] == pytest.approx([0.7, 0.8, 0.9, -1e308, 1e308])
    between = spread["score"][1:-3]
    assert 0.2 <= between.min() < 0.2001 < 0.5999 < between.max() <= 0.6
    assert len(between) < 20_000
