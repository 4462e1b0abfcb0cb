"""What the dispersion of past windows buys and costs, for precision at least 0.90 over 24h.

Usage: python -m benchmarks.paging.dependence [RUNS]
"""

import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.paging.noise import TARGETS, near_firing
from benchmarks.paging.rules import median_hours
from benchmarks.tables import print_table
from monitor.counts.dispersion import Dispersion
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from testbed.selection.dependence import shared_customers
from testbed.traffic import NEVER, during, hours_of, simulate, time_of

DAY = 24
BUCKETS_AN_HOUR = 12
WARM_UP_DAYS = 14
DROP_DAY = 21
STEPS_TRIED = 8  # in one replay; the next is run only if these sent no page
PASTS = {
    "steady at 0.92": lambda hours: np.full(len(hours), 0.92),
    "a day at 0.70, five days before": during(15 * DAY, 16 * DAY, 0.7, 0.92),
    "a week at 0.85, ending five days before": during(9 * DAY, 16 * DAY, 0.85, 0.92),
    "a daily swing of 0.05": lambda hours: 0.92 + 0.05 * np.sin(hours * 2 * np.pi / DAY),
    "weekends 0.02 lower": lambda hours: np.where(hours // DAY % 7 >= 5, 0.91, 0.93),
    "each day off by 0.01, at random": None,
}


def without_dispersion():
    return patch.object(Dispersion, "design_effect", lambda _self, _length, known: known)


def hours_near_firing(time, label, days):
    """A replay can skip the others."""
    buckets = days * DAY * BUCKETS_AN_HOUR
    right, wrong = (
        np.bincount((time[rows] * BUCKETS_AN_HOUR).astype(int), minlength=buckets).astype(float)
        for rows in (label, ~label)
    )
    return (np.flatnonzero(near_firing(right, wrong)) + 1) / BUCKETS_AN_HOUR


def pages(rows, hours):
    if not len(hours):
        return []
    with tempfile.TemporaryDirectory() as folder:
        config = rows.config(Path(folder), targets=TARGETS)
        with evaluators(config) as models:
            replayed = backtest(models["m"], [time_of(hour) for hour in hours], "alerts", id)
    alerts = [past.alert for past in replayed.alerts]
    return [hours_of(alert.fired_at) for alert in alerts if alert.severity == "critical"]


def false_pages(runs, entity):
    """A month's, on average."""
    days = WARM_UP_DAYS + 30
    total = 0
    for seed in range(runs):
        sample = shared_customers(np.random.default_rng(seed), days, NEVER, entity=entity)
        columns = sample.tables["predictions"]
        near = hours_near_firing(columns["time"], np.asarray(columns["label"]), days)
        hourly = np.unique(np.ceil(near[near > WARM_UP_DAYS * DAY]))
        # A step a day later lets a page resolve, so that the next one is counted.
        later = np.unique(np.ceil(hourly / DAY + 1) * DAY)
        total += len(pages(sample, np.union1d(hourly, later[later <= days * DAY])))
    return f"{total / runs:.2f}"


def first_page(rows, hours):
    """Steps are five minutes apart at first, then an hour."""
    return pages(rows, hours[:STEPS_TRIED]) or pages(rows, hours[STEPS_TRIED::BUCKETS_AN_HOUR])


def time_to_page(runs, past, per_day, dropped):
    """Median hours, without the dispersion and with it, on the same rows."""
    rng = np.random.default_rng(per_day)
    days = DROP_DAY + 4
    began = DROP_DAY * DAY + rng.uniform(0, DAY, runs)
    found = [[], []]
    for start in began:
        by_day = rng.normal(0.92, 0.01, days)

        def precision(hours, start=start, by_day=by_day):
            usual = past(hours) if past else by_day[(hours // DAY).astype(int)]
            return np.where(hours > start, dropped, usual)

        rows = simulate(rng, days, per_day, precision=precision, flag_rate=1)
        near = hours_near_firing(rows.time, rows.label, days)
        for paged, context in zip(found, (without_dispersion(), nullcontext()), strict=True):
            with context:
                paged.append(first_page(rows, near[near > start]))
    return [median_hours(paged, began) for paged in found]


def main(runs=8):
    months = 5 * runs
    with without_dispersion():
        rows = [["bursts alone", false_pages(runs, entity=False)]]
    rows.append(["bursts and past windows", false_pages(months, entity=False)])
    rows.append(["`entity`", false_pages(months, entity=True)])
    print_table("Shared customers", ["Design effect from", "False pages in 30 days"], rows)
    rows = [
        [name, *time_to_page(runs, past, 500, 0.7), *time_to_page(runs, past, 5000, 0.85)]
        for name, past in PASTS.items()
    ]
    heading = ["Before the drop", "To 0.70 at 500 a day", "with", "To 0.85 at 5,000 a day", "with"]
    print_table("Median hours to page, without past windows and with", heading, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
