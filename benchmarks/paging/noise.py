"""Sampling noise with prompt labels: false pages, time to page and pages per incident, for
precision at least 0.90.

Every rule is evaluated each five minutes. Usage: python -m benchmarks.paging.noise [SCALE | speed]
"""

import sys

import numpy as np

from benchmarks.paging.rules import NO_PAGE, RULES, median_hours, peer_pages, product_pages
from benchmarks.tables import print_table
from monitor.core.cells import DECISIONS, FLAGGED, LABELS, NO, YES
from monitor.core.times import DAY
from monitor.counts.design_effect import design_effect_of
from monitor.counts.timeline import USUAL_WIDTH, Timeline
from monitor.metrics.shares import SHARES
from monitor.policy.burn_rate import ALPHA, Evidence, burn_rate_windows
from testbed.traffic import during, simulate

TARGETS = [{"metric": "precision", "min": 0.9}]
WARM_UP = 7 * 24
MONTHS = {50: 1000, 500: 1000, 5000: 300, 50_000: 60}
INCIDENTS = {50: 60, 500: 60, 5000: 40, 50_000: 10}


def near_firing(right, wrong):
    """The buckets at which a burn-rate window nearly fires. A replay can skip the others."""
    counts = np.zeros((1, DECISIONS, LABELS, len(right)))
    counts[0, FLAGGED, YES], counts[0, FLAGGED, NO] = right, wrong
    timeline = Timeline(counts, 0, 0, USUAL_WIDTH, len(right) * USUAL_WIDTH)
    design_effect = max(1, 0.7 * design_effect_of(wrong, right + wrong))
    evidence = Evidence(
        timeline, SHARES["precision"].misses, SHARES["precision"].hits, None, design_effect
    )
    return (
        evidence.test(*burn_rate_windows(DAY, 0.1), np.arange(1, len(right) + 1)).p_value.min(
            axis=0
        )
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
    close = near_firing(right, wrong) & watched
    # Deep inside a long breach, and while one clears, hourly steps are enough.
    deep = np.convolve(close, np.ones(72))[:buckets] == 72
    after = (np.convolve(close, np.ones(3 * 288))[:buckets] > 0) & (hours % 1 == 0)
    steps = hours[(close & ~deep) | after]
    return pages | {
        "ontarget": product_pages(traffic, steps, TARGETS)["precision"] if len(steps) else []
    }


def false_pages(rng, name, scale, precision, healthy, burst=1):
    """A row of the table for each volume of labels."""
    for per_day, months in MONTHS.items():
        months = max(1, round(months * scale / (1 if burst == 1 else 5)))
        runs = [run(rng, per_day, 37, precision, healthy, burst) for _ in range(months)]
        means = [np.mean([len(each[rule]) for each in runs]) for rule in RULES]
        yield [name, f"{per_day:,}", *(f"{float(f'{mean:.2g}'):g}" for mean in means)]


def pages_per_incident(runs, began):
    """Among the incidents that paged."""
    counts = [sum(hour > start for hour in pages) for pages, start in zip(runs, began, strict=True)]
    paged = [count for count in counts if count]
    return f"{np.mean(paged):.3g}" if paged else NO_PAGE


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
        by_rule = [[each[rule] for each in runs] for rule in RULES]
        case = [f"{dropped:.2f}", f"{per_day:,}"]
        speeds.append([*case, *(median_hours(pages, began) for pages in by_rule)])
        repeats.append([*case, *(pages_per_incident(pages, began) for pages in by_rule)])
    return speeds, repeats


def against_three_sigma(runs=300):
    """The headline comparison, on more runs than the table affords: each ends two days after the
    drop begins.
    """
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

    rows = [
        *false_pages(rng, "0.91", scale, 0.91, 0.91),
        *false_pages(rng, "0.90, on the target", scale / 3, 0.9, 0.9),
        *false_pages(rng, "0.92 with a daily swing of 0.05", scale / 3, swing, 0.92),
        *false_pages(rng, "0.91 in bursts of 5", scale, 0.91, 0.91, burst=5),
    ]
    print_table("False pages in 30 days", ["True precision", "Labels a day", *RULES], rows)
    large_speeds, large_repeats = incidents(rng, scale, 0.7)
    small_speeds, small_repeats = incidents(rng, scale, 0.85)
    heading = ["Drop to", "Labels a day", *RULES]
    print_table("Median hours to page", heading, large_speeds + small_speeds)
    print_table("Pages for each incident that paged", heading, large_repeats + small_repeats)


if __name__ == "__main__":
    against_three_sigma() if sys.argv[1:] == ["speed"] else main(*map(float, sys.argv[1:]))
