"""Sampling noise with prompt labels: false pages, time to page and pages per incident, for precision at least 0.90.

Every rule is evaluated each five minutes. Usage: python -m benchmarks.paging.noise [SCALE | speed]
"""

import sys

import numpy as np

from benchmarks.paging.rules import RULES, median_hours, peer_pages, print_table, product_pages
from monitor.core.times import DAY
from monitor.counts.design_effect import design_effect_of
from monitor.counts.model_queries import DECISIONS, FLAGGED, LABELS, NO, YES
from monitor.counts.timeline import USUAL_WIDTH, Timeline
from monitor.metrics.shares import SHARES
from monitor.policy.burn_rate import ALPHA, Evidence, rungs
from testbed.traffic import during, simulate

TARGETS = [{"metric": "precision", "min": 0.9}]
WARM_UP = 7 * 24
MONTHS = {50: 1000, 500: 1000, 5000: 300, 50_000: 60}
INCIDENTS = {50: 60, 500: 60, 5000: 40, 50_000: 10}


def close_calls(right, wrong):
    """The buckets at which the ladder comes near firing. A replay skips the others, where it would find nothing."""
    counts = np.zeros((1, DECISIONS, LABELS, len(right)))
    counts[0, FLAGGED, YES], counts[0, FLAGGED, NO] = right, wrong
    timeline = Timeline(counts, 0, 0, USUAL_WIDTH, len(right) * USUAL_WIDTH)
    bursts = max(1, 0.7 * design_effect_of(wrong, right + wrong))
    evidence = Evidence(
        timeline, SHARES["precision"].misses, SHARES["precision"].hits, None, bursts
    )
    return (
        evidence.test(*rungs(DAY, 0.1), np.arange(1, len(right) + 1)).chance.min(axis=0)
        <= 3 * ALPHA
    )


def run(rng, per_day, days, precision, healthy, burst=1):
    traffic = simulate(rng, days, per_day, precision=precision, flag_rate=1, burst=burst)
    buckets = days * 288
    right, wrong = (
        np.bincount((traffic.time[rows] * 12).astype(int), minlength=buckets)[:buckets].astype(
            float
        )
        for rows in (traffic.label, ~traffic.label)
    )
    hours = np.arange(1, buckets + 1) / 12
    watched = hours > WARM_UP
    in_window = [
        np.convolve(each, np.ones(288))[:buckets][watched] for each in (right, right + wrong)
    ]
    pages = peer_pages(rng, hours[watched], *in_window, 0.9, healthy, per_day)
    close = close_calls(right, wrong) & watched
    # Deep inside a long breach, and while one clears, hourly steps are enough.
    deep = np.convolve(close, np.ones(72))[:buckets] == 72
    after = (np.convolve(close, np.ones(3 * 288))[:buckets] > 0) & (hours % 1 == 0)
    steps = hours[(close & ~deep) | after]
    return pages | {
        "ontarget": product_pages(traffic, steps, TARGETS)["precision"] if len(steps) else []
    }


def false_pages(rng, scale, precision, healthy, burst=1):
    columns = []
    for per_day, months in MONTHS.items():
        months = max(1, round(months * scale / (1 if burst == 1 else 5)))
        runs = [run(rng, per_day, 37, precision, healthy, burst) for _ in range(months)]
        columns.append(
            [f"{float(f'{np.mean([len(each[rule]) for each in runs]):.2g}'):g}" for rule in RULES]
        )
    return [" / ".join(cells) for cells in zip(*columns, strict=True)]


def incidents(rng, scale, dropped):
    speeds, repeats = [], []
    for per_day, count in INCIDENTS.items():
        count = max(1, round(count * scale))
        began = (
            WARM_UP + 24 * (np.arange(count) + rng.random(count)) / count
        )  # spread evenly over the day
        runs = [
            run(rng, per_day, 17, during(start, start + 168, dropped, 0.92), 0.92)
            for start in began
        ]
        speeds.append([median_hours([each[rule] for each in runs], began) for rule in RULES])
        paged = [
            [
                sum(hour > start for hour in each[rule])
                for each, start in zip(runs, began, strict=True)
            ]
            for rule in RULES
        ]
        repeats.append(
            [f"{np.mean([n for n in counts if n]):.3g}" if any(counts) else "-" for counts in paged]
        )
    return [
        [" / ".join(cells) for cells in zip(*table, strict=True)] for table in (speeds, repeats)
    ]


def against_three_sigma(runs=300):
    """The headline comparison, on more runs than the table affords: each ends two days after the drop begins."""
    rng = np.random.default_rng(1)
    for per_day in (500, 5000):
        began = WARM_UP + 24 * (np.arange(runs) + rng.random(runs)) / runs
        found = [run(rng, per_day, 10, during(start, np.inf, 0.7, 0.92), 0.92) for start in began]
        medians = {rule: median_hours([each[rule] for each in found], began) for rule in RULES}
        print(
            f"0.92 to 0.70 at {per_day:,} labels a day, median hours to page: {medians}", flush=True
        )


def main(scale=1.0):
    rng = np.random.default_rng(0)

    def swing(hours):
        return 0.92 + 0.05 * np.sin(hours * 2 * np.pi / 24)

    heading = ["at 50 / 500 / 5,000 / 50,000 labels a day", *RULES]
    rows = [
        ["true 0.91", *false_pages(rng, scale, 0.91, 0.91)],
        ["true 0.90, on the target", *false_pages(rng, scale / 3, 0.9, 0.9)],
        ["0.92 with a daily swing of 0.05", *false_pages(rng, scale / 3, swing, 0.92)],
        ["0.91 in bursts of 5", *false_pages(rng, scale, 0.91, 0.91, burst=5)],
    ]
    print_table("False pages in 30 days", heading, rows)
    rows = []
    for dropped in (0.7, 0.85):
        speeds, repeats = incidents(rng, scale, dropped)
        rows += [
            [f"0.92 to {dropped:.2f}: median hours to page", *speeds],
            ["pages per paged incident", *repeats],
        ]
    print_table("A drop that lasts 7 days", heading, rows)


if __name__ == "__main__":
    against_three_sigma() if sys.argv[1:] == ["speed"] else main(*map(float, sys.argv[1:]))
