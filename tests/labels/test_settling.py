"""The figure to trust, when labels are late, uneven or missing.

The true precision is 0.92, and the true recall 0.82.
"""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from testbed.traffic import NEVER, lognormal, simulate, time_of
from tests.support import PRECISION_90, RECALL_80, ago, configure, evaluate, find, values, write_csv

TRUTH = pytest.approx([0.92, 0.82], abs=0.015)
WEEK = {"window": "7d"}


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def traffic(rng, days=24, per_day=6000):
    return simulate(rng, days, per_day, flag_rate=0.25)


def look(rows, folder, days=24, dated=True, **model):
    if not dated:
        rows = replace(rows, known=np.where(rows.known <= days * 24, rows.known, NEVER))
    return evaluate(
        rows.config(folder, dated=dated, windows=["24h", "7d"], **model), time_of(days * 24)
    )


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("slow_class", [True, False])
def test_one_class_being_labelled_sooner_biases_only_the_provisional_figure(
    rng, tmp_path, slow_class, dated
):
    rows = traffic(rng)
    rows = rows.delayed(lognormal(rng, rows, np.where(rows.label == slow_class, 24, 1), 0.5))
    evaluation = look(rows, tmp_path, dated=dated)
    assert values(evaluation, "precision", "recall", **WEEK) == TRUTH
    assert abs(find(evaluation, "precision").provisional - 0.92) > 0.04
    assert timedelta(hours=60) < evaluation.label_profile[0].wait < timedelta(hours=110)


def test_labels_missing_at_random_with_no_time_need_no_wait(rng, tmp_path):
    rows = traffic(rng)
    evaluation = look(
        rows.delayed(np.where(rng.random(len(rows.time)) < 0.6, 0, NEVER)), tmp_path, dated=False
    )
    assert [habit.wait for habit in evaluation.label_profile] == [timedelta()] * 2
    assert values(evaluation, "precision", "recall", **WEEK) == TRUTH


def test_an_unreviewed_stretch_in_the_past_is_not_a_wait(rng, tmp_path):
    rows = traffic(rng)
    rows = rows.delayed(
        np.where((abs(rows.time - 400) < 30) | (rng.random(len(rows.time)) < 0.01), NEVER, 0)
    )
    assert [habit.wait for habit in look(rows, tmp_path, dated=False).label_profile] == [
        timedelta()
    ] * 2


def test_a_random_audit_is_weighted(rng, tmp_path):
    rows = traffic(rng, per_day=20_000)
    audited = rows.flagged | (rng.random(len(rows.time)) < 0.1)
    evaluation = look(
        rows.delayed(np.where(audited, lognormal(rng, rows, 3, 0.5), NEVER)), tmp_path
    )
    assert values(evaluation, "precision", "recall", **WEEK) == TRUTH
    assert find(evaluation, "recall").provisional > 0.95
    assert [habit.share for habit in evaluation.label_profile] == pytest.approx([1, 0.1], abs=0.005)


def test_review_that_depends_on_the_score_is_weighted_by_band(rng, tmp_path):
    rows = traffic(rng, per_day=20_000)
    doubtful = rows.flagged & (rows.score < 0.613)
    rows = replace(
        rows,
        label=np.where(
            rows.flagged, rng.random(len(rows.time)) < np.where(doubtful, 0.72, 0.98), rows.label
        ),
    )
    reviewed = rng.random(len(rows.time)) < np.where(doubtful, 0.8, 0.1)
    evaluation = look(rows.delayed(np.where(reviewed, 1, NEVER)), tmp_path, targets=[PRECISION_90])
    precision = find(evaluation, "precision", **WEEK)
    assert precision.value == pytest.approx(rows.label[rows.flagged].mean(), abs=0.007)
    assert precision.provisional < 0.82
    assert evaluation.verdicts[0].status != "breached"


def test_a_band_of_flags_that_is_never_reviewed_leaves_precision_undefined(rng, tmp_path):
    rows = traffic(rng)
    precision = find(
        look(rows.delayed(np.where(rows.score > 0.7, 1, NEVER)), tmp_path), "precision"
    )
    assert precision.value is None
    assert "not reached the flagged rows with a score below 0.7" in precision.reason


@pytest.mark.parametrize("chargebacks", [False, True])
def test_recall_is_undefined_when_passed_rows_are_not_sampled(rng, tmp_path, chargebacks):
    rows = traffic(rng)
    rows = rows.delayed(
        np.where(rows.flagged | (rows.label & chargebacks), lognormal(rng, rows, 3, 0.5), NEVER)
    )
    evaluation = look(rows, tmp_path, targets=[RECALL_80])
    recall = find(evaluation, "recall")
    assert (recall.value, evaluation.verdicts[0].status) == (None, "unknown")
    assert "labels.default: negative" in recall.reason
    assert ("recall is at most" in recall.reason) == chargebacks
    assert find(evaluation, "precision", **WEEK).value == pytest.approx(0.92, abs=0.01)


def test_a_table_of_positives_with_a_default_and_a_maturity(rng, tmp_path):
    rows = traffic(rng)
    rows = rows.delayed(np.where(rows.label, rng.uniform(0, 200, len(rows.time)), NEVER))
    evaluation = look(
        rows, tmp_path, labels={"constant": "positive", "default": "negative", "maturity": "9d"}
    )
    assert values(evaluation, "precision", "recall", **WEEK) == TRUTH
    assert values(evaluation, "precision", "roc_auc", field="provisional") == [None, None]
    assert find(evaluation, "recall").window_end == time_of(15 * 24)


@pytest.mark.parametrize("dated", [True, False])
def test_a_short_history_does_not_pass_for_a_short_wait(rng, tmp_path, dated):
    rows = traffic(rng, days=6)
    rows = rows.delayed(lognormal(rng, rows, np.where(rows.label, 24, 240), 0.5))
    precision = find(look(rows, tmp_path, days=6, dated=dated), "precision")
    assert (precision.value, "Expect a figure after" in precision.reason) == (None, True)


@pytest.mark.parametrize("seed", range(3))
def test_a_gradual_rise_in_a_sample_of_undated_labels_is_a_wait(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = traffic(rng)
    delay = lognormal(rng, rows, np.where(rows.label, 30, 1), 0.6)
    rows = rows.delayed(np.where(rng.random(len(delay)) < 0.2, delay, NEVER))
    assert (
        timedelta(hours=55)
        < look(rows, tmp_path, dated=False).label_profile[0].wait
        < timedelta(hours=200)
    )


def test_a_declared_maturity_says_when_to_expect_a_figure(rng, tmp_path):
    precision = find(
        look(traffic(rng, days=2), tmp_path, days=2, labels={"maturity": "10d"}), "precision"
    )
    assert (precision.value, "from 2026-01-15" in precision.reason) == (None, True)


@pytest.mark.parametrize("dated", [True, False])
def test_labels_for_predictions_older_than_the_usual_history_are_found(rng, tmp_path, dated):
    rows = traffic(rng, days=300, per_day=1000)
    evaluation = look(
        rows.delayed(rng.uniform(85, 95, len(rows.time)) * 24), tmp_path, days=300, dated=dated
    )
    assert timedelta(days=94) < evaluation.label_profile[0].wait < timedelta(days=115)
    assert values(evaluation, "precision", "recall", **WEEK) == pytest.approx(
        [0.92, 0.82], abs=0.03
    )


def test_labels_declared_unrepresentative_give_no_figure_and_no_false_page(rng, tmp_path):
    rows = traffic(rng)
    appealed = rng.random(len(rows.time)) < np.where(rows.label, 0.05, 0.5)
    rows = rows.delayed(np.where(appealed, 3, NEVER))
    (assumed,) = look(rows, tmp_path, targets=[PRECISION_90]).verdicts
    assert (assumed.status, "random sample" in assumed.reason) == ("breached", True)
    (verdict,) = look(
        rows, tmp_path, targets=[PRECISION_90], labels={"missing": "unknown"}
    ).verdicts
    assert (verdict.status, verdict.can_page) == ("unknown", False)


def test_multiclass_with_only_corrections_recorded(tmp_path):
    rows = [(i, ago(days=3, hours=1), "ab"[i % 2]) for i in range(100)]
    predictions = write_csv(tmp_path / "p.csv", "id,time,guess", rows) | {"predicted": "guess"}
    labels = write_csv(tmp_path / "l.csv", "id,label", [(i, "ba"[i % 2]) for i in range(12)]) | {
        "maturity": "3d"
    }

    def accuracy(**settings):
        config = configure(
            tmp_path,
            task="multiclass",
            threshold=None,
            predictions=predictions,
            labels=labels | settings,
        )
        return find(evaluate(config), "accuracy")

    assert "labels.default: predicted" in accuracy().reason
    assert (accuracy(default="predicted").value, accuracy(default="a").value) == (0.88, 0.44)


def test_multiclass_review_that_depends_on_the_class_is_weighted(rng, tmp_path):
    guess = rng.choice(["spam", "ham", "ads"], 30_000)
    label = np.where(rng.random(30_000) < np.where(guess == "spam", 0.6, 0.95), guess, "other")
    seen = np.where(rng.random(30_000) < np.where(guess == "spam", 1, 0.1), label, "")
    rows = write_csv(
        tmp_path / "p.csv",
        "time,guess,label",
        zip([ago(hours=2)] * 30_000, guess, seen, strict=True),
    )
    evaluation = evaluate(
        configure(
            tmp_path, task="multiclass", threshold=None, predictions=rows | {"predicted": "guess"}
        )
    )
    accuracy = find(evaluation, "accuracy")
    assert (accuracy.value, accuracy.provisional) == pytest.approx(
        ((guess == label).mean(), 0.66), abs=0.01
    )


def test_with_little_history_the_wait_is_what_has_been_seen(tmp_path):
    rows = [(ago(hours=3), 0.9, label, ago(seconds=1)) for label in (1, 1, 0, None)]
    config = configure(
        tmp_path,
        predictions=write_csv(tmp_path / "p.csv", "time,score,label,known", rows),
        labels={"time": "known"},
    )
    assert find(evaluate(config), "precision").value == pytest.approx(2 / 3)
