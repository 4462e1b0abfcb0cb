"""How near are the estimates made before labels come? Run: python -m benchmarks.estimates [RUNS]"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit

from monitor.evaluation.evaluator import evaluators
from testbed.scored import checked, evaluation_of
from testbed.traffic import NEVER, Traffic, lognormal, time_of

DAYS = 12
METRICS = ("precision", "recall", "accuracy")


def drifting(rng, per_day, shift=(0, 1), *, days=DAYS, since=24 * (DAYS - 1), audited=1):
    """5% of rows are flagged. From the hour `since`, the input's mean moves and its spread is multiplied.

    The chance of a positive at a given input never changes, and the score ranks it without being calibrated.
    """
    time = np.sort(rng.uniform(0, days * 24, rng.poisson(days * per_day)))
    inputs = rng.normal(size=len(time))
    inputs = np.where(time > since, shift[0] + shift[1] * inputs, inputs) - 1.645
    traffic = Traffic(time, expit(2 * inputs), rng.random(len(time)) < expit(1 + 6 * inputs), time)
    seen = traffic.flagged | (rng.random(len(time)) < audited)
    return traffic.delayed(np.where(seen, lognormal(rng, traffic, 24, 0.3), NEVER))


def true_figures(traffic, start, end):
    rows = traffic.only((traffic.time > start) & (traffic.time <= end))
    return np.array(
        [
            rows.label[rows.flagged].mean(),
            rows.flagged[rows.label].mean(),
            (rows.flagged == rows.label).mean(),
        ]
    )


def misses(traffic, folder):
    """Of the estimate for the last day, and of simply carrying the earlier figures forward."""
    estimation = evaluation_of(traffic.config(folder), 24 * DAYS).estimation
    estimates = {each.metric: each.value for each in estimation.estimates}
    truth, earlier = (
        true_figures(traffic, 24 * (DAYS - 1), 24 * DAYS),
        true_figures(traffic, 0, 24 * (DAYS - 1)),
    )
    return abs(np.array([[estimates[metric] for metric in METRICS], earlier]) - truth)


def warned(traffic, folder, hours, limit):
    """Whether the precision target has an early warning at each of those hours."""
    with evaluators(
        traffic.config(folder, targets=[{"metric": "precision", "min": limit}])
    ) as models:
        return [
            bool(checked(models["m"].evaluate(time_of(hour))).estimation.warnings) for hour in hours
        ]


def main(runs):
    rng = np.random.default_rng(0)
    print(
        f"| Mean / worst miss in points (without an estimate) | {' | '.join(METRICS)} |\n|---|---|---|---|"
    )
    cases = {
        "no shift": ((0, 1), 1),
        "inputs narrower": ((0.65, 0.6), 1),
        "inputs wider": ((-0.65, 1.4), 1),
    }
    cases["inputs narrower, 10% of unflagged rows labelled"] = (0.65, 0.6), 0.1
    with tempfile.TemporaryDirectory() as name:
        for case, (shift, audited) in cases.items():
            found = 100 * np.array(
                [
                    misses(drifting(rng, 100_000, shift, audited=audited), Path(name))
                    for _ in range(runs)
                ]
            )
            cells = (
                f"{own.mean():.2f} / {own.max():.2f} ({idle.mean():.1f})"
                for own, idle in found.transpose(2, 1, 0)
            )
            print(f"| {case} | {' | '.join(cells)} |", flush=True)
        healthy = [drifting(rng, 5000, days=30) for _ in range(max(1, runs // 2))]
        limit = float(np.mean([true_figures(each, 0, 720)[0] for each in healthy]))
        looks = np.array([warned(each, Path(name), range(120, 720, 12), limit) for each in healthy])
    print(
        f"\nWarnings on a steady model that sits at its limit: {looks.sum()} in {looks.size} evaluations"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
