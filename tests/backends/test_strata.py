"""Labels chosen by segment, by another version's decision, by a queue or by a small audit."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from tests.backends.cases import Rows, ledger_only, stamps

WEEK = {"threshold": 0.5, "windows": ["7d"], "labels": {}}
VERSIONED = {"predictions": {"version": "version"}}


def figure(evaluation, metric, segment_value=None, window="7d"):
    wanted = metric, segment_value, window, None
    [found] = [
        each
        for each in evaluation.measurements
        if (each.metric, each.segment_value, each.window, each.of_class) == wanted
    ]
    return found


def stratified(strata, given):
    """Each labelled row's weight, where the rows with one value of `strata` share a chance."""
    _, stratum = np.unique(strata, return_inverse=True)
    return (np.bincount(stratum) / np.bincount(stratum, given))[stratum][given]


def assert_weighted(evaluation, truth, score, given, strata, segment_value=None):
    flagged = score >= 0.5
    weight = stratified(2 * strata + flagged, given)
    for metric, oracle, output in (
        ("precision", precision_score, flagged),
        ("recall", recall_score, flagged),
        ("roc_auc", roc_auc_score, score),
    ):
        expected = oracle(truth[given], output[given], sample_weight=weight)
        assert figure(evaluation, metric, segment_value).value == pytest.approx(expected, abs=2e-4)


def test_segments_that_are_audited_at_different_rates_are_strata(conforms):
    rows = Rows(count=12_000)
    phone = rows.some(0.4)
    german = rows.country == "de"
    rows.truth |= rows.some(0.4 * german + 0.2 * phone)
    given = (rows.score >= 0.5) | rows.some(np.where(german, 0.45, 0.08) * (1 + phone))
    scored = rows.predictions(channel=np.where(phone, "phone", "web"))
    segments = {"segments": ["country", "channel"]}
    found = conforms(scored, rows.labels(given), predictions=segments, **WEEK)
    assert_weighted(found, rows.truth, rows.score, given, 2 * german + phone)
    assert any("country and channel" in note for note in found.notes)


@ledger_only
def test_a_random_audit_is_not_split_by_segment(conforms):
    rows = Rows(count=12_000)
    given = rows.some(0.2)
    segments = {"segments": ["country"]}
    found = conforms(rows.predictions(), rows.labels(given), predictions=segments, **WEEK)
    assert_weighted(found, rows.truth, rows.score, given, 0)


@ledger_only
def test_a_segment_that_is_never_labelled_leaves_the_overall_figure_undefined(conforms):
    rows = Rows()
    labels = rows.labels(rows.country != "us")
    found = conforms(rows.predictions(), labels, predictions={"segments": ["country"]}, **WEEK)
    assert "by country, never get a label" in figure(found, "precision").reason
    assert figure(found, "precision", "de").value is not None


def scored_by(rows, **scores):
    """Each version scores every id, a little after the one before."""
    return pa.concat_tables(
        rows.predictions(
            score=score, version=np.full(len(score), name), time=stamps(rows.age + 0.1 / order)
        )
        for order, (name, score) in enumerate(scores.items(), 1)
    )


def test_versions_in_shadow_get_their_own_figures_and_bias_no_other(conforms):
    rows = Rows(count=5000)
    scores = {name: rows.score + rows.rng.normal(0, 0.3, 5000) for name in ("old", "b", "c")}
    served_flag = scores["old"] >= 0.5
    given = served_flag | rows.some(0.1)
    found = conforms(scored_by(rows, **scores), rows.labels(given), **VERSIONED, **WEEK)
    for name, score in scores.items():
        assert_weighted(found, rows.truth, score, given, served_flag, name)


@ledger_only
def test_a_shadow_s_flags_that_nobody_reviews_leave_its_precision_undefined(conforms):
    rows = Rows()
    scored = scored_by(rows, old=rows.score, new=rows.score + rows.rng.normal(0, 0.3, 3000))
    found = conforms(scored, rows.labels(rows.score >= 0.5), **VERSIONED, **WEEK)
    assert "the decision of version old" in figure(found, "precision", "new").reason
    expected = rows.truth[rows.score >= 0.5].mean()
    assert figure(found, "precision", "old").value == pytest.approx(expected)


@ledger_only
def test_a_backlog_of_one_day_gives_its_depth_and_no_flattered_value(conforms):
    rows = Rows(count=30_000, days=14)
    flagged = rows.score >= 0.5
    waiting = flagged & (rows.age < 30) & (rows.score < 0.7)
    labels = rows.labels(flagged & ~waiting, known=stamps(rows.age))
    found = conforms(rows.predictions(), labels, threshold=0.5, windows=["24h"])
    precision = figure(found, "precision", window="24h")
    reached = flagged & ~waiting & (rows.age < 24)
    assert precision.value is None
    assert float(precision.reason.split("below ")[1].split(":")[0]) == pytest.approx(0.7, abs=0.01)
    assert f": {(waiting & (rows.age < 24)).sum()} of the" in precision.reason
    assert f"In all, {waiting.sum()} flagged rows" in precision.reason
    assert f"among the rest is {rows.truth[reached].mean():.1%}" in precision.reason


@ledger_only
def test_a_backlog_that_passes_for_a_wait_is_named_beside_the_older_figure(conforms):
    rows = Rows(count=30_000, days=14)
    flagged = rows.score >= 0.5
    waiting = flagged & (rows.age < 72) & (rows.score < 0.7)
    labels = rows.labels(flagged & ~waiting)
    found = conforms(rows.predictions(), labels, threshold=0.5, windows=["24h"], labels={})
    precision = figure(found, "precision", window="24h")
    assert precision.lower < rows.truth[flagged].mean() < precision.upper
    [note] = [note for note in found.notes if note.startswith("Reviews have not reached")]
    assert f": {(waiting & (rows.age < 24)).sum()} of the" in note


def rare_positives(audit_one_in, misses=0, flags=20):
    """Right flags among 10,020 rows, and so many misses among the audited rest."""
    rows = Rows(count=10_020)
    place = np.arange(10_020)
    rows.score = np.where(place < flags, 0.9, 0.1)
    rows.truth = (place < flags + misses * audit_one_in).astype(int)
    labels = rows.labels((place < flags) | (place % audit_one_in == 0))
    # A passed positive long ago shows that the audit can find both classes.
    old = rows.predictions(time=stamps(rows.age + 24 * 8), id=np.char.add("o", rows.ids))
    old_labels = rows.labels(place % 50 == 0, id=np.char.add("o", rows.ids), label=place == 500)
    labels = pa.concat_tables([labels, old_labels.cast(labels.schema)])
    return pa.concat_tables([rows.predictions(), old]), labels


@ledger_only
def test_an_audit_too_small_to_find_a_miss_says_how_many_more_labels_it_needs(conforms):
    found = conforms(*rare_positives(50), **WEEK)
    recall = figure(found, "recall")
    assert (recall.value, recall.provisional) == (None, 1)
    assert figure(found, "roc_auc").value is None
    assert figure(found, "precision").value == 1
    more = int(recall.reason.split("needs about ")[1].split()[0].replace(",", ""))
    assert 1000 < 200 + more < 2000  # between the audits of the next test


@ledger_only
@pytest.mark.parametrize(("one_in", "value"), [(10, None), (5, 1), (1, 1)])
def test_with_that_many_labels_the_figure_has_a_value(conforms, one_in, value):
    assert figure(conforms(*rare_positives(one_in), **WEEK), "recall").value == value


@ledger_only
def test_three_hits_and_no_miss_in_a_small_audit_are_not_full_recall(conforms):
    recall = figure(conforms(*rare_positives(50, flags=3), **WEEK), "recall")
    assert "more labels" in recall.reason


@ledger_only
def test_a_collapse_that_a_small_audit_proves_is_a_breach(conforms):
    targets = [{"metric": "recall", "min": 0.8, "window": "7d"}]
    [verdict] = conforms(*rare_positives(50, misses=6), targets=targets, **WEEK).verdicts
    assert verdict.status == "breached"
    assert verdict.measurement.value < 0.1


@ledger_only
def test_a_fully_labelled_window_has_a_value_however_few_its_rows(conforms):
    rows = Rows(count=4)
    found = conforms(rows.predictions(), rows.labels(rows.some(1)), **WEEK)
    accuracy = figure(found, "accuracy")
    assert accuracy.upper - accuracy.lower > 0.6
