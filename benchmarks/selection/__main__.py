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

STEP_HOURS = 6
DAYS_TO_BREAK = 7  # after the warm-up
DAYS_BROKEN = 5
DAYS_A_MONTH = 30


def all_scenarios():
    scenarios = {}
    for module in pkgutil.iter_modules(testbed.selection.__path__, "testbed.selection."):
        scenarios |= getattr(importlib.import_module(module.name), "SCENARIOS", {})
    return scenarios


def replay(scenario, sample, first_day, last_day, detail):
    times = [time_of(hour) for hour in range(24 * first_day, 24 * last_day, STEP_HOURS)]
    targets = [{"window": scenario.window, **target} for target in scenario.targets]
    with tempfile.TemporaryDirectory() as folder:
        config = sample.config(Path(folder), windows=[scenario.window], targets=targets)
        with evaluators(config) as models:
            return backtest(models["m"], times, detail, id)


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
            if truth is None and each.segment is None:
                truth = sample.truth.get(each.metric)
            if truth is not None and each.of_class is None:
                yield each, truth


def accuracy(metric, pairs):
    """Windows, the share undefined, mean bias and coverage."""
    defined = [(each, truth) for each, truth in pairs if each.value is not None]
    undefined = f"{1 - len(defined) / len(pairs):.0%}"
    if not defined:
        return [len(pairs), undefined, "", ""]
    if METRICS[metric].unit == "ratio":
        bias = f"{100 * np.mean([each.value - truth for each, truth in defined]):+.1f}"
    else:
        bias = f"{np.mean([each.value / truth - 1 for each, truth in defined]):+.1%}"
    coverage = np.mean([each.lower <= truth <= each.upper for each, truth in defined])
    return [len(pairs), undefined, bias, f"{coverage:.0%}"]


def healthy_runs(scenario, runs):
    """The measurements with their truth, by metric and segment value, and the false pages."""
    measured = defaultdict(list)
    pages = 0
    last_day = scenario.warm_up_days + scenario.days
    for seed in range(runs):
        sample = scenario.draw(np.random.default_rng(seed), last_day, NEVER)
        replayed = replay(scenario, sample, scenario.warm_up_days, last_day, "figures")
        pages += len(hours_paged(replayed))
        for each, truth in with_truth(replayed, sample):
            measured[each.metric, each.segment_value].append((each, truth))
    return measured, pages


def broken_runs(scenario, runs):
    """The hours to the first page, in each run that had one."""
    day = scenario.warm_up_days + DAYS_TO_BREAK
    waits = []
    for seed in range(runs, 2 * runs):
        sample = scenario.draw(np.random.default_rng(seed), day + DAYS_BROKEN, 24 * day)
        paged = hours_paged(replay(scenario, sample, day, day + DAYS_BROKEN, "alerts"))
        if paged:
            waits.append(min(paged) - 24 * day)
    return waits


def main(runs="2", *names):
    runs = int(runs)
    scenarios = all_scenarios()
    if unknown := set(names) - set(scenarios):
        sys.exit(f"No scenario {', '.join(unknown)}. There are: {', '.join(scenarios)}")
    figures = []
    paging = []
    for name in names or scenarios:
        scenario = scenarios[name]
        measured, pages = healthy_runs(scenario, runs)
        for (metric, value), pairs in measured.items():
            of = f"{metric} of {value}" if value else metric
            figures.append([name, of, *accuracy(metric, pairs)])
        months = runs * len(scenario.targets) * scenario.days / DAYS_A_MONTH
        waits = broken_runs(scenario, runs)
        median = f"{np.median(waits):.0f}" if waits else ""
        paging.append(
            [name, f"{months:g}", f"{pages / months:.2f}", f"{len(waits)} of {runs}", median]
        )
    heading = ["Scenario", "Figure", "Windows", "Undefined", "Bias, points", "Coverage"]
    print_table(f"Figures, in {runs} runs each", heading, figures)
    heading = ["Scenario", "Target-months", "False pages in each", "Broken: paged", "Median hours"]
    print_table("Pages", heading, paging)


if __name__ == "__main__":
    main(*sys.argv[1:])
