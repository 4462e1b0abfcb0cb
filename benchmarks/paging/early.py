"""The earlier notice: hours to it and false warnings, for precision at least 0.90.

Rows are drawn as counts by five-minute bucket, and the product's rule judges them each five
minutes. Usage: python -m benchmarks.paging.early speed|quiet [SCALE]
"""

import sys

import numpy as np

from benchmarks.tables import print_table
from monitor.config.model import Target
from monitor.core.cells import DECISIONS, FLAGGED, LABELS, NO, YES
from monitor.core.times import DAY
from monitor.counts.design_effect import design_effect_of, recent_design_effect, swing_effect
from monitor.counts.timeline import USUAL_WIDTH, Timeline
from monitor.labels.profile import LabelProfile
from monitor.policy.burn_rate import ALPHA, ErrorBudget, Evidence, burn_rate_windows
from monitor.policy.degradation import (
    FIRES,
    LatestRows,
    log_likelihood_ratios,
    log_mixture,
    look_back_buckets,
)
from monitor.policy.incidents import ErrorHistory

BUDGET = ErrorBudget.of(Target(metric="precision", min=0.9))
PER_HOUR = 12
PER_DAY = 24 * PER_HOUR
WARM_UP = 15 * PER_DAY
MONTH = 30 * PER_DAY
NO_WAIT = LabelProfile(dict.fromkeys(range(DECISIONS), 0), {}, [], 0, (), {}, {})


def draw(rng, per_day, precision, burst=1):
    """Counts of shape (1, decisions, labels, buckets). `precision` is by bucket."""
    counts = np.zeros((1, DECISIONS, LABELS, len(precision)))
    for label, share in ((YES, precision), (NO, 1 - precision)):
        runs = rng.poisson(per_day / PER_DAY / burst * share)
        further = rng.negative_binomial(np.maximum(runs, 1), 1 / burst) * (runs > 0)
        counts[0, FLAGGED, label] = runs + further
    return counts


def evidence_of(counts, design_effect=None):
    timeline = Timeline(counts, 0, 0, USUAL_WIDTH, counts.shape[-1] * USUAL_WIDTH)
    if design_effect is None:
        design_effect = recent_design_effect(timeline, BUDGET.bad, BUDGET.bad + BUDGET.good, 0, 0)
    return Evidence(timeline, BUDGET.bad, BUDGET.good, np.ones((1, DECISIONS)), design_effect)


def warns(counts, open_already):
    evidence = evidence_of(counts[..., -WARM_UP:])
    history = ErrorHistory(evidence, NO_WAIT, DAY, BUDGET.allowed, ALPHA, evidence.timeline.at)
    return LatestRows(history).degradation(open_already) is not None


def near_warning(counts, positions):
    """Where the rule would fire with far less dispersion than it learns. It can skip the rest."""
    wrong = counts[0, FLAGGED, NO]
    rows = wrong + counts[0, FLAGGED, YES]
    usual = wrong[:WARM_UP], rows[:WARM_UP]
    dispersion = max(design_effect_of(*usual), swing_effect(*usual, USUAL_WIDTH))
    starts = positions - look_back_buckets(PER_DAY)[:, None]
    look_backs = evidence_of(counts, 1).look_back(starts, positions, BUDGET.allowed, 1)
    ratios = log_likelihood_ratios(look_backs, max(1, 0.6 * dispersion))
    return log_mixture(ratios.reshape(-1, *starts.shape)) >= FIRES


def warnings(counts):
    """The positions at which a warning opens."""
    positions = np.arange(WARM_UP, counts.shape[-1] + 1)
    resolved = 0
    for position in positions[near_warning(counts, positions)]:
        if position <= resolved or not warns(counts[..., :position], open_already=False):
            continue
        yield position
        later = range(position + PER_HOUR, counts.shape[-1], PER_HOUR)
        ends = (each for each in later if not warns(counts[..., :each], open_already=True))
        resolved = next(ends, np.inf)


def first_page(counts):
    positions = np.arange(WARM_UP, counts.shape[-1] + 1)
    usual = evidence_of(counts[..., :WARM_UP])
    evidence = evidence_of(counts, 1)
    evidence.design_effect = usual.design_effect
    tests = evidence.test(*burn_rate_windows(DAY, BUDGET.allowed), positions)
    return min(positions[tests.p_value.min(axis=0) <= ALPHA], default=np.inf)


def speed(rng, scale):
    for dropped in (0.88, 0.85, 0.7):
        for per_day in (500, 5000, 50_000):
            precision = np.where(np.arange(WARM_UP + 2 * PER_DAY) < WARM_UP, 0.92, dropped)
            firsts = []
            for _ in range(round(300 * scale)):
                counts = draw(rng, per_day, precision)
                page = first_page(counts)
                firsts.append((page, min(page, next(warnings(counts), np.inf))))
            hours = (np.median(firsts, axis=0) - WARM_UP) / PER_HOUR
            yield [f"{dropped:.2f}", f"{per_day:,}", *(f"{each:.3g}" for each in hours)]


def quiet(rng, scale):
    buckets = np.arange(WARM_UP + MONTH)
    steady = np.full(len(buckets), 0.91)
    cases = {
        "0.91": (steady, 1),
        "0.90, on the target": (steady - 0.01, 1),
        "0.92 with a daily swing of 0.05": (0.92 + 0.05 * np.sin(buckets * 2 * np.pi / PER_DAY), 1),
        "0.93, and 0.85 for two hours each night": (
            np.where(buckets % PER_DAY < 24, 0.85, 0.93),
            1,
        ),
        "0.91 in bursts of 5": (steady, 5),
    }
    for name, (precision, burst) in cases.items():
        months = round((200 if name == "0.91" else 30) * scale)
        means = []
        for per_day in (50, 500, 5000, 50_000):
            runs = (draw(rng, per_day, precision, burst) for _ in range(months))
            means.append(sum(len(list(warnings(counts))) for counts in runs) / months)
        yield [name, *(f"{mean:.2g}" for mean in means)]


def main(table, scale=1.0):
    rng = np.random.default_rng(0)
    if table == "speed":
        heading = ["Drop to", "Labels a day", "Page", "First notice"]
        print_table("Median hours", heading, list(speed(rng, float(scale))))
    else:
        heading = ["True precision", "50 labels a day", "500", "5,000", "50,000"]
        print_table("False warnings in 30 days", heading, list(quiet(rng, float(scale))))


if __name__ == "__main__":
    main(*sys.argv[1:])
