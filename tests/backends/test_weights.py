"""Every backend's rows, Σw and Σw² are those of a direct sum over the rows."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from monitor.backends.cache import CountCache
from monitor.backends.engine.backend import Engine
from monitor.backends.ledger.replay import Replay
from monitor.backends.ledger.store import Ledgers
from monitor.core.cells import LABELS, PENDING
from monitor.core.times import DAY, HOUR, MINUTE, micros
from monitor.counts.decision_rule import DecisionRule, FixedThreshold
from monitor.counts.histogram import Binning
from monitor.counts.model_queries import ModelQueries
from monitor.counts.query import Axis, CountQuery
from monitor.counts.requests import Answers, BinnedRequest, HistogramRequest
from monitor.counts.scope import Scope
from monitor.evaluation.evaluator import Evaluator, evaluators
from monitor.sources.databases.connections import Connections
from tests.backends.cases import Rows, in_engine, on_ledger, stamps
from tests.support import AT

WEIGHT = "CASE WHEN label IS NOT NULL THEN 1 / (score + 0.125) END"
RULE = DecisionRule(FixedThreshold(0.5))
CANDIDATES = np.array([0.2, 0.9])
NOW = micros(AT)
SINCE = NOW - 10 * DAY


@pytest.fixture(scope="module")
def rows():
    return Rows(count=6000, days=2)


def ticks(hours_ago):
    return stamps(hours_ago).cast("int64").to_numpy()


def assert_sums(found, places, weight, tolerance=1e-9):
    """`found` holds the rows, Σw and Σw², and `places` is where each row belongs in them."""
    for power, totals in enumerate(found):
        expected = np.bincount(places, weight**power, totals.size)
        assert totals.ravel() == pytest.approx(expected, rel=tolerance, abs=1e-9)


def check(cache, model, rows, at, bin_tolerance=1e-9):
    """Counts the day before `at` in each kind of request, and tells whether counts carried over."""
    backend = cache.backend
    vocabulary = backend.sync(at, SINCE).vocabulary
    carried = cache.advance(at)
    queries = ModelQueries(model, vocabulary, backend.dialect, RULE)
    scope = Scope(queries, at, SINCE, SINCE + 1, NOW)
    span = scope.span(at - DAY, at)
    axes = queries.question_axes(None)
    counts = scope.counts(CountQuery(axes, (("score_sum", "score"),), weight=WEIGHT), at - DAY, at)
    unweighted = scope.counts(CountQuery(axes), at - DAY, at)
    timeline = scope.timelines(HOUR, at - DAY)
    timeline = replace(timeline, query=timeline.query._replace(weight=WEIGHT), span=span)
    by_score = queries.scores(None)._replace(weight=WEIGHT)
    histogram = HistogramRequest(by_score, span, 1, Binning(16), 10**5)
    by_bin = by_score._replace(axes=(Axis("bin", "0", 2),))
    binned = BinnedRequest(by_bin, span, RULE.bin_edges(CANDIDATES), b"", 1)
    answers = Answers()
    cache.count([counts, unweighted, timeline, histogram, binned], answers)

    time = ticks(rows.age)
    inside = (time > span.start) & (time <= span.end)
    labelled = (rows.given & (ticks(rows.label_age) <= at))[inside]
    score = rows.score[inside]
    weight = labelled / (score + 0.125)
    kind = (score >= 0.5) * LABELS + np.where(labelled, rows.truth[inside], PENDING)

    found = answers[counts]
    places = np.searchsorted(found.cells, kind)
    assert_sums([found.rows, found.weights, found.squared_weights], places, weight)
    assert found.columns["score_sum"] == pytest.approx(np.bincount(places, weight * score))
    assert answers[unweighted].rows.tolist() == found.rows.tolist()

    found = timeline.overall(answers)
    places = kind * found.length + (time[inside] - found.start - 1) // HOUR
    assert_sums([found.counts, found.weights, found.squared_weights], places, weight)

    found = answers[histogram].overall
    tables = [found.counts, found.weights, found.squared_weights]
    places = np.searchsorted(found.kinds, kind)
    assert_sums([table.sum(axis=1) for table in tables], places, weight)
    if bin_tolerance <= 1e-9:
        bins = np.searchsorted(found.marks, score) + np.searchsorted(found.marks, score, "right")
        assert_sums(tables, places * found.counts.shape[1] + bins, weight)

    found = answers[binned].counts
    places = np.searchsorted(CANDIDATES, score, "right")
    assert_sums([found.rows, found.weights, found.squared_weights], places, weight, bin_tolerance)
    return carried


def steps_carried(backend, model, rows):
    cache = CountCache(backend, subtracts_sums=True)
    return [check(cache, model, rows, NOW - minutes * MINUTE) for minutes in (15, 10, 5, 0)]


def test_on_the_ledger_as_it_is_built_and_then_amended(tmp_path, rows, monkeypatch):
    monkeypatch.setattr("monitor.backends.ledger.backend.FEWEST_ROWS_TO_AMEND", 0)
    config = on_ledger(tmp_path, rows.predictions(), rows.labels())
    with (
        closing(Ledgers(tmp_path / "data", config.memory)) as ledgers,
        closing(Connections(config)) as connections,
    ):
        ledger = Evaluator("m", config, ledgers, connections).ledger
        assert steps_carried(ledger, config.models["m"], rows) == [False, True, True, True]


def test_in_a_replay(tmp_path, rows):
    config = on_ledger(tmp_path, rows.predictions(), rows.labels())
    with evaluators(config) as models:
        ledger = models["m"].ledger
        replay = Replay(ledger, ledger.sync(NOW, SINCE).vocabulary, NOW, 0)
        assert steps_carried(replay, config.models["m"], rows) == [False, True, True, True]


@pytest.mark.parametrize("sketched", [False, True])
def test_in_an_engine(engine, rows, sketched, monkeypatch):
    if sketched:
        monkeypatch.setattr("monitor.backends.engine.backend.MOST_ROWS_EXACT", 0)
    config = in_engine(engine, rows.predictions(), rows.labels())
    model = config.models["m"]
    with closing(Connections(config)) as connections:
        backend = Engine("m", model, connections)
        cache = CountCache(backend, subtracts_sums=True)
        check(cache, model, rows, NOW, bin_tolerance=0.01 if sketched else 1e-9)
        backend.end_cycle()
