"""Paging under `chance` and `observable`, as a backtest replays it."""

import numpy as np
import pytest

from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from testbed.selection.chances import SCENARIOS
from testbed.traffic import time_of
from tests.support import alerts, evaluate, values

BREAKS_AT = 8 * 24


def drawn(name, folder):
    scenario = SCENARIOS[name]
    sample = scenario.draw(np.random.default_rng(7), 11, BREAKS_AT)
    return sample.config(folder, targets=scenario.targets)


@pytest.mark.parametrize("name", ["let-through", "suspicion-slow", "complaints", "not-blocked"])
def test_a_model_pages_once_it_breaks_and_not_before(tmp_path, name):
    raised = alerts(drawn(name, tmp_path), 4 * 24, 11 * 24, step=6)
    pages = [fired for alert, fired, _ in raised if alert == "ModelTargetBreached"]
    assert pages
    assert min(pages) > BREAKS_AT


def test_blocked_payments_warn_and_do_not_page(tmp_path):
    raised = alerts(drawn("blocked", tmp_path), 4 * 24, BREAKS_AT, step=6)
    assert raised
    assert "ModelTargetBreached" not in [alert for alert, *_ in raised]


@pytest.mark.parametrize("name", ["let-through", "complaints"])
def test_counts_that_are_carried_forward_equal_a_fresh_check(tmp_path, name):
    config = drawn(name, tmp_path)
    times = [time_of(hour) for hour in range(120, 130)]
    with evaluators(config) as models:
        last = backtest(models["m"], times, "figures", id).evaluations[-1]
    metrics = "precision", "recall", "brier"
    assert values(last, *metrics) == pytest.approx(values(evaluate(config, times[-1]), *metrics))


def test_rows_that_wait_for_the_default_show_no_recovery(tmp_path):
    sample = SCENARIOS["let-through"].draw(np.random.default_rng(7), 6, np.inf)
    labels = sample.settings["labels"] | {"maturity": "3d"}
    config = sample.config(tmp_path, labels=labels, targets=[{"metric": "precision", "min": 0.95}])
    [verdict] = evaluate(config, time_of(6 * 24)).verdicts
    assert (verdict.status, verdict.recovering) == ("breached", False)
    assert "by weight" in verdict.reason
