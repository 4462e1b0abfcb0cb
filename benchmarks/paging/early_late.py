"""The earlier notice under late labels, from backtests of rows, for precision at least 0.90.

Usage: python -m benchmarks.paging.early_late speed|quiet [RUNS]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.paging.delays import by_class, stall
from benchmarks.paging.rules import median_hours
from benchmarks.tables import print_table
from monitor.alerts.records import BREACHED, DEGRADING
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from testbed.traffic import during, hours_of, simulate, time_of

TARGETS = [{"metric": "precision", "min": 0.9}]
LABELS_A_DAY = 5000
WARM_UP_DAYS = 16


def errors_loaded_nightly(rng, rows):
    rows = by_class(48, 48)(rng, rows)
    return replace(rows, known=np.where(rows.label, rows.known, np.ceil(rows.known / 24) * 24))


LABELLING = {
    "all 48 h late": by_class(48, 48),
    "errors in 1 h, the rest in 24 h": by_class(24, 1),
    "correct labels stall for 2 days a week": stall(168, 72, 48),
    "all 48 h late, errors loaded nightly": errors_loaded_nightly,
}


def alerts(rng, labelling, days, hours, precision):
    """The hours at which a warning and a page fired."""
    rows = simulate(rng, days, LABELS_A_DAY, precision=precision, flag_rate=1, swing=0.5)
    with tempfile.TemporaryDirectory() as folder:
        config = labelling(rng, rows).config(Path(folder), targets=TARGETS)
        with evaluators(config) as models:
            fired = backtest(models["m"], list(map(time_of, hours)), "alerts", id).alerts
    return [
        [hours_of(past.alert.fired_at) for past in fired if past.alert.key.name == name]
        for name in (DEGRADING, BREACHED)
    ]


def speed(rng, runs):
    began = 24 * (WARM_UP_DAYS + np.arange(runs) / runs)
    for dropped in (0.7, 0.85):
        pages, notices = [], []
        for start in began:
            hours = start + np.array([*range(10, 40), *range(40, 97, 4)])
            precision = during(start, np.inf, dropped, 0.92)
            warned, paged = alerts(rng, by_class(48, 48), WARM_UP_DAYS + 5, hours, precision)
            pages.append(paged)
            notices.append(warned + paged)
        yield [f"{dropped:.2f}", median_hours(pages, began), median_hours(notices, began)]


def quiet(rng, runs):
    days = WARM_UP_DAYS + 30
    hours = np.arange(24 * WARM_UP_DAYS, 24 * days, 4) + 0.1  # one is just after the nightly load
    for name, labelling in LABELLING.items():
        found = [list(map(len, alerts(rng, labelling, days, hours, 0.91))) for _ in range(runs)]
        yield [name, *map(str, np.sum(found, axis=0))]


def main(table, runs=10):
    rng = np.random.default_rng(0)
    if table == "speed":
        print_table("Median hours", ["Drop to", "Page", "First notice"], [*speed(rng, int(runs))])
    else:
        heading = ["Labels", "False warnings", "False pages"]
        print_table(f"In {runs} months at 0.91", heading, [*quiet(rng, int(runs))])


if __name__ == "__main__":
    main(*sys.argv[1:])
