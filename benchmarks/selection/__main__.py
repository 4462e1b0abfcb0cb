"""Bias, coverage and pages when the labelled rows were not chosen at random.

Usage: python -m benchmarks.selection [RUNS [SCENARIO...]]
The scenarios are those of the modules in testbed/selection.
"""

import importlib
import pkgutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import testbed.selection
from benchmarks.tables import print_table
from monitor.alerts.records import BREACHED
from monitor.core.metric_specs import METRICS
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from testbed.traffic import NEVER, hours_of, time_of

WINDOW_HOURS = 24  # and the step of a healthy run, so that its windows do not overlap
BROKEN_STEP_HOURS = 12
DAYS_TO_BREAK = 3  # after the warm-up
DAYS_BROKEN = 5
DAYS_A_MONTH = 30
STANDARD_ERRORS = 2  # in the margin of a bias
HEADING = [
    *("Scenario", "Figure", "Windows", "Undefined", "Bias", "Coverage"),
    *("False pages / target-months", "Hours to page"),
]


def all_scenarios():
    scenarios = {}
    for module in pkgutil.iter_modules(testbed.selection.__path__, "testbed.selection."):
        scenarios |= getattr(importlib.import_module(module.name), "SCENARIOS", {})
    return scenarios


def replay(scenario, sample, hours, detail):
    with tempfile.TemporaryDirectory() as folder:
        config = sample.config(Path(folder), targets=scenario.targets)
        with evaluators(config) as models:
            return backtest(models["m"], list(map(time_of, hours)), detail, id)


def hours_paged(replayed):
    breaches = [past.alert for past in replayed.alerts if past.alert.key.name == BREACHED]
    return [hours_of(alert.fired_at) for alert in breaches]


def with_truth(replayed, sample):
    """Each measurement that the sample has a true figure for, and that figure.

    A backtest measures a segment value only where a target asks for it.
    """
    for evaluation in replayed.evaluations:
        by_segment = [each.measurement for each in evaluation.verdicts if each.subject.segment]
        for each in (*evaluation.measurements, *filter(None, by_segment)):
            truth = sample.truth.get((each.metric, each.segment_value))
            if truth is not None and each.of_class is None:
                yield each, truth


def error_of(measurement, truth):
    """Against the window's own rows: in points for a ratio, and otherwise in percent."""
    end = hours_of(measurement.window_end)
    error = 100 * (measurement.value - truth.between(end - WINDOW_HOURS, end))
    if METRICS[measurement.metric].unit == "ratio":
        return error
    return error / truth.expectation


def accuracy(metric, pairs):
    """Windows, the share undefined, the mean bias with its margin, and coverage."""
    defined = [(each, truth) for each, truth in pairs if each.value is not None]
    undefined = f"{1 - len(defined) / len(pairs):.0%}"
    if not defined:
        return [len(pairs), undefined, "", ""]
    errors = [error_of(each, truth) for each, truth in defined]
    bias = f"{np.mean(errors):+.2f}"
    if len(errors) > 1:
        bias += f" ± {STANDARD_ERRORS * np.std(errors, ddof=1) / np.sqrt(len(errors)):.2f}"
    if METRICS[metric].unit != "ratio":
        bias += "%"
    coverage = np.mean([each.lower <= truth.expectation <= each.upper for each, truth in defined])
    return [len(pairs), undefined, bias, f"{coverage:.0%}"]


def healthy_runs(scenario, runs):
    """The measurements with their truth, by metric and segment value, and the false pages."""
    measured = defaultdict(dict)
    pages = 0
    days = scenario.warm_up_days + scenario.windows
    hours = range(24 * scenario.warm_up_days, 24 * days, WINDOW_HOURS)
    for seed in range(runs):
        sample = scenario.draw(np.random.default_rng(seed), days, NEVER)
        replayed = replay(scenario, sample, hours, "figures")
        pages += len(hours_paged(replayed))
        for each, truth in with_truth(replayed, sample):
            # While a wait grows, the settled window stays where it is. It counts once.
            window = seed, round(hours_of(each.window_end) / WINDOW_HOURS)
            measured[each.metric, each.segment_value][window] = each, truth
    return {key: list(by_window.values()) for key, by_window in measured.items()}, pages


def hours_to_page(scenario, seed):
    """In one run whose model breaks."""
    day = scenario.warm_up_days + DAYS_TO_BREAK
    sample = scenario.draw(np.random.default_rng(seed), day + DAYS_BROKEN, 24 * day)
    hours = range(24 * day, 24 * (day + DAYS_BROKEN), BROKEN_STEP_HOURS)
    paged = hours_paged(replay(scenario, sample, hours, "alerts"))
    return f"{min(paged) - 24 * day:.0f}" if paged else "none"


def rows_of(name, scenario, runs):
    """One for each figure. The first also has the scenario's name and pages."""
    measured, pages = healthy_runs(scenario, runs)
    months = runs * len(scenario.targets) * scenario.windows / DAYS_A_MONTH
    title = f"`{name}`"
    paging = [f"{pages} / {months:.1f}", hours_to_page(scenario, seed=runs)]
    for (metric, value), pairs in measured.items():
        figure = f"{metric} of {value}" if value else metric
        yield [title, figure, *accuracy(metric, pairs), *paging]
        title = ""
        paging = ["", ""]


def main(runs="2", *names):
    scenarios = all_scenarios()
    if unknown := set(names) - set(scenarios):
        sys.exit(f"No scenario {', '.join(unknown)}. There are: {', '.join(scenarios)}")
    rows = [row for name in names or scenarios for row in rows_of(name, scenarios[name], int(runs))]
    print_table(f"{runs} healthy runs of each scenario, and a broken one", HEADING, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
