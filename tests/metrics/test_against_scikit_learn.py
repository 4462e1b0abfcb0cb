import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as oracle

from testbed.traffic import Traffic, time_of
from tests.support import ago, configure, evaluate, find, values, write_csv

SCORES = {
    "uniform": lambda rng, labels: np.clip(rng.normal(0.35 + 0.3 * labels, 0.2), 0, 1),
    "tied": lambda rng, labels: np.round(special.expit(rng.normal(2 * labels - 1, 1.5)), 1),
    "lightly tied": lambda rng, labels: np.round(special.expit(rng.normal(2 * labels - 1, 1.5)), 4),
    "crowded at the ends": lambda rng, labels: special.expit(rng.normal(20 * labels - 10, 15)),
    "crowded in the middle": lambda rng, labels: 0.5 + rng.normal(labels - 0.5, 1) * 1e-7,
    "not probabilities": lambda rng, labels: rng.normal(600 + 80 * labels, 60),
}


def calibration_error(labels, scores):
    bins = np.searchsorted(np.arange(1, 10) / 10, scores)
    return np.abs(np.bincount(bins, scores - labels)).sum() / len(labels)


@pytest.mark.parametrize("seed", range(12))
def test_every_binary_metric_overall_and_by_segment(tmp_path, seed):
    rng = np.random.default_rng(seed)
    labels = (rng.random(rng.integers(150, 600)) < rng.uniform(0.2, 0.8)).astype(int)
    scores, country = (
        SCORES[["uniform", "tied"][seed % 2]](rng, labels),
        rng.choice(["NA", "007", "NZ"], len(labels)),
    )
    rows = [
        (ago(minutes=int(rng.integers(1440))), *row)
        for row in zip(scores, labels, country, strict=True)
    ]
    low, cut = (0.3, 0.6) if seed % 3 else (0.5, 0.5)
    predictions = write_csv(tmp_path / "rows.csv", "time,score,label,country", rows) | {
        "segments": "country"
    }
    costs = {"tp": 9, "fp": -2, "fn": -30, "tn": 0.5, "abstain": -1}
    evaluation = evaluate(
        configure(tmp_path, predictions=predictions, threshold=cut, negative_below=low, costs=costs)
    )
    for segment in (None, "NA", "007", "NZ"):
        y, p = (each[(country == segment) | (segment is None)] for each in (labels, scores))
        answered = (p >= cut) | (p < low)
        pair = y[answered], p[answered] >= cut
        tn, fp, fn, tp = oracle.confusion_matrix(*pair).ravel()
        expected = {
            "precision": oracle.precision_score(*pair),
            "recall": oracle.recall_score(*pair),
            "f1": oracle.f1_score(*pair),
            "accuracy": oracle.accuracy_score(*pair),
            "baseline_accuracy": max(pair[0].mean(), 1 - pair[0].mean()),
            "false_positive_rate": 1 - oracle.recall_score(*pair, pos_label=0),
            "coverage": answered.mean(),
            "labelled_share": 1,
            "flag_rate": (p >= cut).mean(),
            "flagged_per_day": (p >= cut).sum(),
            "true_positives": tp,
            "false_positives": fp,
            "false_negatives": fn,
            "true_negatives": tn,
            "roc_auc": oracle.roc_auc_score(y, p),
            "average_precision": oracle.average_precision_score(y, p),
            "brier": oracle.brier_score_loss(y, p),
            "calibration_error": calibration_error(y, p),
            "value_per_day": 9 * tp - 2 * fp - 30 * fn + 0.5 * tn - (~answered).sum(),
        }
        found = {
            each.metric: each for each in evaluation.measurements if each.segment_value == segment
        }
        assert {metric: each.value for metric, each in found.items()} == pytest.approx(
            expected, abs=1e-9
        )
        assert all(
            each.lower <= each.value == each.provisional <= each.upper for each in found.values()
        )


@pytest.mark.parametrize("prevalence", [0.4, 0.02, 0.0005])
@pytest.mark.parametrize("kind", SCORES)
def test_areas_on_many_rows(tmp_path, kind, prevalence):
    rng = np.random.default_rng(1)
    labels = rng.random(100_000) < prevalence
    scores, times = SCORES[kind](rng, labels.astype(float)), rng.uniform(1, 24, len(labels))
    country = np.where(rng.random(len(labels)) < 0.1, "small", "large")
    config = Traffic(times, scores, labels, times, segment=country).config(
        tmp_path, predictions={"path": "predictions.parquet", "segments": "country"}
    )
    evaluation = evaluate(config, time_of(24))
    for segment in (None, "small", "large"):
        y, p = (each[(country == segment) | (segment is None)] for each in (labels, scores))
        expected = [oracle.roc_auc_score(y, p), oracle.average_precision_score(y, p)]
        assert values(evaluation, "roc_auc", "average_precision", segment=segment) == pytest.approx(
            expected, abs=1e-4
        )


@pytest.mark.parametrize(("top", "defined"), [(1.00001, True), (1.5, False)])
def test_calibration_needs_probabilities(tmp_path, top, defined):
    rows = write_csv(
        tmp_path / "rows.csv", "time,score,label", [(ago(hours=1), top, 1), (ago(hours=1), 0.2, 0)]
    )
    brier = find(evaluate(configure(tmp_path, predictions=rows)), "brier")
    assert brier.value == (pytest.approx(0.02) if defined else None)
    assert defined or "not probabilities" in brier.reason


@pytest.mark.parametrize("seed", range(5))
def test_multiclass_by_class_and_macro(tmp_path, seed):
    rng, classes = np.random.default_rng(seed), ["007", "7", "cat", "NA"]
    labels = rng.choice(4, 300, p=[0.5, 0.3, 0.15, 0.05])
    chances = special.softmax(rng.normal(0, 1, (300, 4)) + 1.5 * np.eye(4)[labels], axis=1)
    rows = [
        (ago(hours=1), classes[label], *row) for label, row in zip(labels, chances, strict=True)
    ]
    predictions = write_csv(tmp_path / "rows.csv", "time,label,a,b,c,d", rows)
    predictions["probabilities"] = dict(zip(classes, "abcd", strict=True))
    evaluation = evaluate(
        configure(tmp_path, task="multiclass", predictions=predictions, threshold=0.45)
    )
    answered = chances.max(axis=1) >= 0.45
    pair = labels[answered], chances.argmax(axis=1)[answered]
    by_class = np.array(oracle.precision_recall_fscore_support(*pair, zero_division=np.nan)[:3])
    for name, expected in zip(
        [*classes, None], [*by_class.T, np.nanmean(by_class, axis=1)], strict=True
    ):
        assert values(evaluation, "precision", "recall", "f1", of_class=name) == pytest.approx(
            expected
        )
    assert values(evaluation, "accuracy", "coverage") == pytest.approx(
        [oracle.accuracy_score(*pair), answered.mean()]
    )
    matrix = oracle.confusion_matrix(*pair)
    assert evaluation.confusions[0].cells == {
        (classes[d], classes[y]): n for (y, d), n in np.ndenumerate(matrix) if n
    }


@pytest.mark.parametrize("offset", [0, 1e9])
def test_regression(tmp_path, offset):
    rng = np.random.default_rng(2)
    labels = rng.normal(offset, 3, 400)
    guess = labels + rng.standard_t(5, 400)
    rows = write_csv(
        tmp_path / "r.csv",
        "time,guess,label",
        [(ago(hours=1), *r) for r in zip(guess, labels, strict=True)],
    )
    config = configure(
        tmp_path, task="regression", threshold=None, predictions=rows | {"predicted": "guess"}
    )
    evaluation = evaluate(config)
    scorers = {
        "rmse": oracle.root_mean_squared_error,
        "mae": oracle.mean_absolute_error,
        "r2": oracle.r2_score,
    }
    for metric, scorer in scorers.items():
        found = find(evaluation, metric)
        assert found.lower < found.value == pytest.approx(scorer(labels, guess))
        assert found.value < found.upper


def test_the_interval_of_a_share_is_clopper_and_pearsons(tmp_path):
    rows = write_csv(
        tmp_path / "r.csv",
        "time,score,label",
        [(ago(hours=1), 0.9, int(i >= 7)) for i in range(60)],
    )
    precision = find(evaluate(configure(tmp_path, predictions=rows)), "precision")
    assert (precision.lower, precision.upper) == pytest.approx(
        tuple(stats.binomtest(53, 60).proportion_ci())
    )
    assert (precision.hits, precision.n) == (53, 60)


def test_undefined_is_never_zero(tmp_path):
    rows = write_csv(tmp_path / "r.csv", "time,score,label", [(ago(hours=5), 0.1, 0)] * 3)
    evaluation = evaluate(configure(tmp_path, predictions=rows, windows=["1h", "24h"]))
    assert values(evaluation, "precision", "recall", "f1", "roc_auc", "accuracy") == [
        None,
        None,
        None,
        None,
        1,
    ]
    empty = [each for each in evaluation.measurements if each.window == "1h"]
    assert {(each.value, each.provisional, each.lower) for each in empty} == {(None, None, None)}
    assert any("no better than" in note for note in evaluation.notes)
