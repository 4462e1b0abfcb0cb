"""Tables too large to hold at once are read in pieces. The limits are lowered here, so that small ones are too."""

import numpy as np
import pytest
from sklearn import metrics as oracle

from testbed.traffic import Traffic, time_of
from tests.analysis.thresholds.asking import ask, figures
from tests.support import ago, configure, evaluate, values, write_csv


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("monitor.backends.cache._MOST_SCORES_HELD", 60_000)
    monkeypatch.setattr("monitor.backends.ledger.cells._ROWS_PER_PIECE", 70_001)
    monkeypatch.setattr("monitor.backends.ledger.build._BYTES_PER_PREDICTION", 20_000)


@pytest.fixture
def drifting():
    """Scores that rise through the day, so that no stretch of time stands for the rest."""
    rng = np.random.default_rng(1)
    truth, times = rng.random(400_000) < 0.2, np.sort(rng.uniform(1, 24, 400_000))
    scores = 1 / (1 + np.exp(-(rng.normal(2 * truth) + times / 6 - 3)))
    return Traffic(
        times,
        scores,
        truth,
        times,
        segment=np.where(rng.random(len(truth)) < 0.001, "rare", "usual"),
    )


def test_areas_hold_overall_and_in_a_rare_segment(tmp_path, drifting):
    config = drifting.config(
        tmp_path, predictions={"path": "predictions.parquet", "segments": "country"}
    )
    evaluation = evaluate(config, time_of(24))
    for segment in (None, "rare", "usual"):
        rows = (drifting.segment == segment) | (segment is None)
        y, p = drifting.label[rows], drifting.score[rows]
        expected = [oracle.roc_auc_score(y, p), oracle.average_precision_score(y, p)]
        assert values(evaluation, "roc_auc", "average_precision", segment=segment) == pytest.approx(
            expected, abs=1e-4
        )


def test_a_sweep_counts_each_row_once(tmp_path, drifting):
    [point] = ask(drifting.config(tmp_path), time_of(24), compare="0.3").compared
    _, fp, fn, tp = oracle.confusion_matrix(drifting.label, drifting.score >= 0.3).ravel()
    assert figures(point, "true_positives", "false_positives", "false_negatives") == pytest.approx(
        [tp, fp, fn]
    )


def test_repeats_are_found_however_far_apart(tmp_path):
    ids = range(80_000)
    predictions = [(each, ago(minutes=50), 0.9) for each in ids] + [
        (each, ago(minutes=40), 0.1) for each in ids[:30]
    ]
    labels = [(each, 1, ago(minutes=30)) for each in ids] + [
        (each, 0, ago(minutes=20)) for each in ids[10:50]
    ]
    config = configure(
        tmp_path,
        predictions=write_csv(tmp_path / "p.csv", "id,time,score", predictions),
        labels=write_csv(tmp_path / "l.csv", "id,label,known", labels) | {"time": "known"},
    )
    counts = "true_positives", "false_positives", "false_negatives", "true_negatives"
    assert values(evaluate(config), *counts, field="provisional") == [79_950, 20, 10, 20]
