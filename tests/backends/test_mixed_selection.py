"""Figures where several ways of choosing labels meet, on every backend."""

import numpy as np
import pyarrow as pa
import pytest

from monitor.core.errors import UserError
from monitor.evaluation.evaluator import evaluate_once
from monitor.evaluation.explain import explain
from monitor.evaluation.thresholds import ThresholdRequest
from monitor.views.explain import explanation
from tests.backends.cases import Rows, ledger_only, on_ledger, stamps
from tests.backends.test_chance import (
    BLOCKING,
    CHARGEBACKS,
    WINDOW,
    assert_figures,
    blocked,
    post_stratified,
    traffic,
)
from tests.backends.test_strata import (
    WEEK,
    assert_weighted,
    figure,
    rare_positives,
    scored_by,
    stratified,
)
from tests.support import AT, PRECISION_90, find


@pytest.mark.parametrize("audited", ["all the blocked", "few of them", "just some scores"])
def test_blocked_rows_are_stood_for_by_one_sample(conforms, audited):
    rows = traffic(4000)
    flagged = rows.score >= 0.5
    suspicious = rows.some(np.where(rows.truth, 0.7, 0.2))
    let_through = np.where(flagged, np.where(suspicious, 0.1, 0.3), 1)
    seen = rows.some(let_through)
    audit_chance = np.where(suspicious, 0.6, 0.3) * (0.1 if audited == "few of them" else 1)
    audit = ~seen & rows.some(audit_chance)
    if audited == "just some scores":
        audit &= (rows.score * 100).astype(int) % 3 > 0
    weights = post_stratified(rows, seen, let_through)
    if audited == "all the blocked":
        weights = post_stratified(rows, seen | audit, np.where(seen, 1, audit_chance))
    evaluation = conforms(
        rows.predictions(seen=seen, p=let_through),
        rows.labels(audit | (seen & (rows.truth == 1)), p=pa.array(audit_chance, mask=seen)),
        predictions=BLOCKING,
        labels={"chance": "p", "default": "negative", "maturity": "1h"},
        **WINDOW,
    )
    assert_figures(evaluation, rows, weights)
    assert find(evaluation, "precision", "4d").n == np.count_nonzero(weights[flagged])


@pytest.mark.parametrize("reviewed", ["any flag", "the latest flag"])
def test_a_shadow_beside_a_version_that_scores_twice(conforms, reviewed):
    rows = Rows(count=5000)
    first, latest, shadow = (rows.score + rows.rng.normal(0, 0.3, 5000) for _ in range(3))
    scored = pa.concat_tables(
        rows.predictions(score=score, version=np.full(5000, name), time=stamps(rows.age + earlier))
        for name, score, earlier in [("old", first, 0.2), ("old", latest, 0.1), ("new", shadow, 0)]
    )
    sent = latest >= 0.5
    if reviewed == "any flag":
        sent |= first >= 0.5
    given = sent | rows.some(0.1)
    described = {"version": "version", "repeats": "latest"}
    found = conforms(scored, rows.labels(given), predictions=described, **WEEK)
    assert_weighted(found, rows.truth, shadow, given, sent, "new")


def test_reviews_from_a_round_amount_up_are_a_stratum(conforms):
    rows = Rows(count=8000)
    amount = np.ceil(rows.rng.lognormal(4.5, 1, 8000))
    amount[amount == 249] = 250
    large = amount >= 250
    given = large | rows.some(0.1)
    scored = rows.predictions(usd=amount)
    found = conforms(scored, rows.labels(given), predictions={"amount": "usd"}, **WEEK)
    flagged = rows.score >= 0.5
    at_stake = stratified(2 * large + flagged, given) * (amount * rows.truth)[given]
    expected = at_stake[flagged[given]].sum() / at_stake.sum()
    assert figure(found, "amount_recall").value == pytest.approx(expected)


@ledger_only
@pytest.mark.parametrize("misses", [1, 2, 3])
@pytest.mark.parametrize("targets", [[], [{"metric": "recall", "min": 0.55, "window": "7d"}]])
def test_a_few_misses_in_a_small_audit_give_no_value(conforms, misses, targets):
    found = conforms(*rare_positives(50, misses, flags=11), targets=targets, **WEEK)
    assert "more labels" in figure(found, "recall").reason


def test_labels_that_cannot_be_used_give_no_matrix_and_no_threshold(tmp_path):
    rows = Rows(days=10, labelled=1, delay=0)
    rows.score = rows.rng.uniform(0.5, 1, len(rows.ids))
    rows.truth = rows.some(np.where(rows.age < 24, 0.5, 0.96)).astype(np.int64)
    label = np.where((rows.age < 24) & (rows.truth == 0), "wrong flag", rows.truth.astype(str))
    tables = rows.predictions(), rows.labels(label=label)
    config = on_ledger(tmp_path, *tables, targets=[PRECISION_90])
    evaluation = evaluate_once(config, AT, advise=True)["m"]
    assert (evaluation.confusions, evaluation.calibration, evaluation.advice) == ((), (), None)
    with pytest.raises(UserError, match="'wrong flag'"):
        ThresholdRequest().answer(config, "m", AT)


def test_explain_counts_the_rows_without_an_amount(tmp_path):
    rows = Rows(count=100)
    scored = rows.predictions(usd=pa.array(np.ones(100), mask=np.arange(100) < 7))
    config = on_ledger(tmp_path, scored, rows.labels(), predictions={"amount": "usd"})
    text = " ".join(explanation(explain(config, AT)).split())
    assert "93 have an amount 7 have none" in text


@ledger_only
def test_chances_count_where_they_touch_just_a_few_unflagged_rows(conforms):
    rows = traffic(10_000)
    held = (rows.score >= 0.5) | (rows.score > 0.48) & rows.some(0.7)
    chance = np.where(held, np.where(rows.truth, 0.2, 0.7), 1)
    seen, *tables = blocked(rows, chance)
    assert 0.98 < seen[rows.score < 0.5].mean() < 1
    evaluation = conforms(*tables, predictions=BLOCKING, labels=CHARGEBACKS, **WINDOW)
    weights = post_stratified(rows, seen, chance)
    misses = weights[(rows.score < 0.5) & (rows.truth == 1)].sum()
    assert find(evaluation, "false_negatives", "4d").value == pytest.approx(misses, rel=0.01)


def test_blocking_is_recognised_beside_versions_in_shadow(conforms):
    rows = traffic(4000)
    scores = {name: rows.score + rows.rng.normal(0, 0.3, 4000) for name in ("old", "b", "c", "d")}
    chargebacks = rows.labels((scores["old"] < 0.5) & (rows.truth == 1))
    model = {"predictions": {"version": "version"}, "labels": CHARGEBACKS, **WINDOW}
    evaluation = conforms(scored_by(rows, **scores), chargebacks, **model)
    assert "observable" in figure(evaluation, "precision", "old", "4d").reason
