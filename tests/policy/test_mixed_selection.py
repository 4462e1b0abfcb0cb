"""Verdicts and later cycles where several ways of choosing labels meet."""

from contextlib import closing

import numpy as np
import pytest

from monitor.backends.ledger.store import Ledgers
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import Evaluator, evaluators
from monitor.sources.databases.connections import Connections
from testbed.selection.dependence import shared_customers
from testbed.selection.mixtures import mixture
from testbed.selection.scenario import Sample, labels_of
from testbed.traffic import NEVER, time_of
from tests.support import evaluate, find, values

METRICS = "precision", "recall", "brier"


def replayed(config, hours):
    with evaluators(config) as models:
        return backtest(models["m"], list(map(time_of, hours)), "figures", id).evaluations[-1]


@pytest.mark.parametrize(
    "ways", ["segment chance", "shadow blocked", "votes entity", "list blocked chance", "amount"]
)
def test_later_cycles_and_a_backtest_equal_a_fresh_check(tmp_path, ways):
    sample = mixture(np.random.default_rng(3), 7, NEVER, ways=ways.split(), per_day=3000)
    config = sample.config(tmp_path)
    hours = [143, 143.5, 144]
    fresh = pytest.approx(values(evaluate(config, time_of(144)), *METRICS))
    assert values(replayed(config, hours), *METRICS) == fresh
    with closing(Ledgers(tmp_path, config.memory)) as ledgers, closing(Connections(config)) as pool:
        evaluator = Evaluator("m", config, ledgers, pool)
        cycles = [evaluator.evaluate(time_of(hour), advise=False) for hour in hours]
    assert values(cycles[-1], *METRICS) == fresh


def test_a_backtest_of_many_rows_with_many_values_in_a_stratum(tmp_path):
    rng = np.random.default_rng(0)
    rows = 400_000
    time = np.sort(rng.uniform(0, 96, rows))
    market = rng.integers(20, size=rows)
    score = rng.random(rows)
    known = np.where(rng.random(rows) < np.where(market % 2, 0.5, 0.1), time + 0.1, NEVER)
    tables = {
        "predictions": {"id": np.arange(rows), "time": time, "score": score, "market": market},
        "labels": labels_of(time, rng.random(rows) < score, known),
    }
    described = {"path": "predictions.parquet", "segments": ["market"]}
    config = Sample(tables, {}).config(tmp_path, predictions=described)
    fresh = values(evaluate(config, time_of(90)), *METRICS)
    assert values(replayed(config, [90]), *METRICS) == pytest.approx(fresh)


@pytest.mark.parametrize("seed", [2, 3])
def test_ties_that_await_a_vote_do_not_withhold_a_verdict(tmp_path, seed):
    sample = mixture(np.random.default_rng(seed), 10, NEVER, ways=["votes"], per_day=8000)
    config = sample.config(tmp_path, windows=["7d"])
    limit = find(evaluate(config, time_of(240)), "precision", "7d").value - 0.005
    target = {"metric": "precision", "min": limit, "window": "7d"}
    [verdict] = evaluate(sample.config(tmp_path, targets=[target]), time_of(240)).verdicts
    assert verdict.status == "met"


def test_customers_that_are_audited_together_are_not_taken_for_a_wait(tmp_path):
    rng = np.random.default_rng(2)
    sample = shared_customers(rng, 40, NEVER, entity=True, per_day=2000, audited=True)
    config = sample.config(tmp_path)
    for hour in (288, 336, 384, 624, 768):
        assert find(evaluate(config, time_of(hour)), "precision").window_end == time_of(hour)


@pytest.mark.parametrize("ways", ["list", "list blocked", "list blocked chance"])
def test_a_collapse_is_not_over_because_most_errors_wait_for_the_default(tmp_path, ways):
    sample = mixture(np.random.default_rng(1), 8, 100, ways=ways.split())
    config = sample.config(tmp_path, targets=[{"metric": "precision", "min": 0.6}])
    [verdict] = evaluate(config, time_of(8 * 24)).verdicts
    assert (verdict.status, verdict.recovering) == ("breached", False)
