"""Labels that cannot be used, and sources that are being reloaded, on healthy and broken models.

500 flags a day; precision at least 0.90 over 24h.
Usage: python -m benchmarks.paging.data_faults [RUNS]
"""

import sys
import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.paging.rules import median_hours, product_pages
from benchmarks.tables import print_table
from monitor.alerts.records import BREACHED, AlertState
from monitor.alerts.transitions import advance, open_alerts
from monitor.evaluation.evaluator import evaluators
from testbed.traffic import NEVER, during, lognormal, simulate, time_of

TARGETS = [{"metric": "precision", "min": 0.9}]
CHANGE = 10 * 24  # the hour from which the model, or the spelling, differs
MONTH = 30 * 24
LOOK = CHANGE + 12  # the hour at which a source is reloaded


def flags(rng, hours, precision):
    rows = simulate(rng, hours / 24, 500, precision=precision, flag_rate=1, swing=0.5)
    return rows.delayed(lognormal(rng, rows, 1, 0.5))


def spelt(rows, strange, text):
    return replace(rows, label=np.where(strange, text, rows.label.astype(int).astype(str)))


def some(rng, rows, share):
    return rng.random(len(rows.time)) < share


def unsure(share):
    """`share` is a function of the hour."""
    return lambda rng, rows: spelt(rows, some(rng, rows, share(rows.time)), "unsure")


def errors_respelt(rng, rows):
    return spelt(rows, ~rows.label & (rows.known > CHANGE), "wrong flag")


def errors_become_unsure(rng, rows):
    return spelt(rows, some(rng, rows, 0.1) | (~rows.label & (rows.known > CHANGE)), "unsure")


STEADY = {
    "a fifth are `unsure`": unsure(lambda hours: 0.2),
    "`unsure` is 40% at night and 5% by day": unsure(
        lambda hours: np.where(hours % 24 < 8, 0.4, 0.05)
    ),
    "`unsure` is 20% at weekends and 5% otherwise": unsure(
        lambda hours: np.where(hours % 168 >= 120, 0.2, 0.05)
    ),
}
CHANGING = {
    "errors get a new spelling": errors_respelt,
    "errors join a steady 10% of `unsure`": errors_become_unsure,
}


def unusable_labels(rng, runs):
    def pages(fault, until, precision, step):
        traffic = fault(rng, flags(rng, until, precision))
        return product_pages(traffic, np.arange(CHANGE, until, step), TARGETS)["precision"]

    table = []
    for name, fault in (STEADY | CHANGING).items():
        healthy = [len(pages(fault, CHANGE + MONTH, 0.93, step=6)) for _ in range(runs)]
        broken = [
            pages(fault, CHANGE + 24, during(CHANGE, np.inf, 0.5, 0.93), step=1)
            for _ in range(runs)
        ]
        table.append(
            [name, f"{sum(healthy)} in {runs} months", median_hours(broken, [CHANGE] * runs)]
        )
    print_table(
        "Labels that cannot be used",
        ["", "pages at 0.93", "0.93 to 0.50: median hours to page"],
        table,
    )


def without_labels(rows, lost):
    return replace(rows, known=np.where(lost, NEVER, rows.known))


def reloads(rng, rows):
    """The states that a source passes through, by kind of reload. Each is cut at a random point."""
    anywhere, late = rng.uniform(0, LOOK), rng.uniform(LOOK - 24, LOOK)
    return {
        "labels emptied, then the oldest put back": [
            without_labels(rows, rows.time > cut) for cut in (0, anywhere)
        ],
        "both sides rewritten": [rows.only(rows.time < cut) for cut in (anywhere, late)],
        "the last day's files missing": [rows.only(rows.time < LOOK - 24)],
    }


def repairs(rng, rows):
    dropped = rows.time > CHANGE
    return {
        "the errors corrected": [replace(rows, label=rows.label | dropped)],
        "the errors deleted": [without_labels(rows, dropped & ~rows.label)],
    }


def open_after_each(states, **model):
    """Whether the breach is paging after each state of the source.

    The daemon restarts in between.
    """
    state, paging = AlertState(), []
    for minute, traffic in enumerate(states):
        at = time_of(LOOK + minute / 60)
        with tempfile.TemporaryDirectory() as folder:
            config = traffic.config(Path(folder), targets=TARGETS, **model)
            with evaluators(config) as models:
                evaluation = models["m"].evaluate(at, open_alerts(state), advise=False)
        state, _ = advance("m", config.models["m"], state, evaluation, at, timedelta(minutes=1))
        paging.append(any(alert.key.name == BREACHED for alert in state.alerts))
    return paging


def changing_sources(rng, runs):
    resolved, paged = {}, 0
    positives_only = {"constant": "positive", "default": "negative", "maturity": "6h"}
    for _ in range(runs):
        broken = flags(rng, LOOK, during(CHANGE, np.inf, 0.5, 0.93))
        for name, states in (reloads(rng, broken) | repairs(rng, broken)).items():
            first, *later = open_after_each([broken, *states])
            assert first, "the drop did not page"
            resolved[name] = resolved.get(name, 0) + (not all(later))
        healthy = flags(rng, LOOK, 0.93)
        healthy = without_labels(healthy, ~healthy.label)
        states = reloads(rng, healthy)["labels emptied, then the oldest put back"]
        paged += any(open_after_each([healthy, *states], labels=positives_only))
    print_table(
        "An open page",
        ["", "resolved"],
        [[name, f"{count} of {runs}"] for name, count in resolved.items()],
    )
    print(
        f"\nA healthy model whose table of positives is emptied and partly refilled paged in {paged} of {runs}."
    )


def main(runs=5):
    rng = np.random.default_rng(0)
    unusable_labels(rng, runs)
    changing_sources(rng, runs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
