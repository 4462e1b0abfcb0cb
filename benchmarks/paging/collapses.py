"""Labels that fall behind the flags: a model that collapses must page, and a healthy one must not.

5,000 rows a day with a daily swing, 500 of them flagged; precision at least 0.90 over 24h; labels
take 3h.
Usage: python -m benchmarks.paging.collapses [RUNS [SCENARIO...]]
"""

import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.paging.rules import median_hours
from benchmarks.tables import print_table
from monitor.alerts.records import BREACHED, UNKNOWN
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from testbed.label_shortfalls import audit, flood, held_back, share_cut
from testbed.traffic import NEVER, hours_of, time_of

TARGETS = [{"metric": "precision", "min": 0.9}]
USUAL, BARELY_MET = 0.96, 0.91
WATCHED_DAYS = 5  # after the change
STEP_HOURS = 2


@dataclass(frozen=True)
class Scenario:
    traffic: object
    collapsed: float  # the precision of the broken model
    day: int = 14  # of the change
    dated: bool = True


SCENARIOS = {
    "flood": Scenario(flood, 0.07),
    "flood, labels without times": Scenario(flood, 0.07, dated=False),
    "flood, no flag right": Scenario(flood, 0),
    "share cut to 20%": Scenario(share_cut(0.2), 0.5),
    "share cut to 10%": Scenario(share_cut(0.1), 0.5),
    "share cut to 10%, 4 days earlier": Scenario(share_cut(0.1, 4), 0.5),
    "first week of a 10% audit": Scenario(audit, 0.52, day=0),
    "70% of true flags held back": Scenario(held_back(0.7), 0.7),
    "the same in the first week": Scenario(held_back(0.7), 0.7, day=2),
}


def run(rng, scenario, before, after):
    """When the change came, and the hours at which each alert fired."""
    start = 24 * (scenario.day + rng.random()) if scenario.day else 0
    hours = np.arange(start, start + 24 * WATCHED_DAYS, STEP_HOURS) + STEP_HOURS
    traffic = scenario.traffic(rng, scenario.day + 1 + WATCHED_DAYS, start, before, after)
    if not scenario.dated:
        traffic = replace(traffic, known=np.where(np.isfinite(traffic.known), traffic.time, NEVER))
    with tempfile.TemporaryDirectory() as folder:
        config = traffic.config(Path(folder), dated=scenario.dated, targets=TARGETS)
        with evaluators(config) as models:
            replayed = backtest(models["m"], [time_of(hour) for hour in hours], "alerts", id).alerts
    alerts = [past.alert for past in replayed]
    fired = {
        name: [hours_of(each.fired_at) for each in alerts if each.key.name == name]
        for name in (BREACHED, UNKNOWN)
    }
    return start, fired


def measured(rng, scenario, runs):
    starts, broken = zip(
        *(run(rng, scenario, USUAL, scenario.collapsed) for _ in range(runs)), strict=True
    )
    healthy = [run(rng, scenario, BARELY_MET, BARELY_MET)[1] for _ in range(runs)]
    return [
        sum(bool(fired[BREACHED]) for fired in broken),
        median_hours([fired[BREACHED] for fired in broken], starts),
        sum(len(fired[BREACHED]) for fired in broken),
        sum(bool(fired[UNKNOWN]) and not fired[BREACHED] for fired in broken),
        sum(len(fired[BREACHED]) for fired in healthy),
        sum(len(fired[UNKNOWN]) for fired in healthy),
    ]


def main(runs=10, *chosen):
    rows = []
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        if name in chosen or not chosen:
            rows.append([name, *measured(np.random.default_rng(seed), scenario, int(runs))])
    heading = [
        "",
        "broken: runs paged",
        "median hours",
        "pages",
        "runs only warned",
        "healthy: pages",
        "warnings",
    ]
    print_table(
        f"In {runs} runs each, over the {WATCHED_DAYS} days after the change", heading, rows
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
