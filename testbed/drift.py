"""Traffic whose inputs shift, and how near the estimates come before its labels do."""

import numpy as np
from scipy.special import expit

from monitor.evaluation.evaluator import evaluators
from testbed.scored import checked, evaluation_of
from testbed.traffic import NEVER, Traffic, lognormal, time_of

DAYS = 12
METRICS = ("precision", "recall", "accuracy")


def drifting(rng, per_day, shift=(0, 1), *, days=DAYS, since=24 * (DAYS - 1), audited=1):
    """5% of rows are flagged. From the hour `since`, the input's mean moves and its spread is
    multiplied.

    The chance of a positive at a given input never changes, and the score ranks it without being
    calibrated.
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
