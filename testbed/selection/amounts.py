"""Payments whose amounts have a heavy tail, under several ways of choosing which get a label."""

from functools import partial

import numpy as np

from testbed.selection.scenario import Sample, Scenario, Truth, labels_of
from testbed.selection.strata import reviewed, times

ROWS_A_DAY = 20_000
COSTS = {"fp": -5, "fn": {"fixed": -15, "per_amount": -1}}
FRAUD_RATE = 0.03
RECALL = 0.8
FALSE_ALARMS = 0.005
MEAN_AMOUNT = 60


def log_normal(rng, rows):
    return MEAN_AMOUNT * rng.lognormal(-(1.5**2) / 2, 1.5, rows)


def pareto(rng, rows):
    """Its variance is infinite."""
    return MEAN_AMOUNT * (1.8 - 1) * rng.pareto(1.8, rows)


def everywhere(amount):
    return np.ones_like(amount)


def a_tenth(amount):
    return np.full_like(amount, 0.1)


def by_amount(amount):
    return np.minimum(0.1 * (0.05 + amount / MEAN_AMOUNT), 1)


def above_100(amount):
    return np.where(amount > 100, 0.8, 0.05)


def payments(rng, days, breaks_at, *, amounts=log_normal, audit=everywhere, has_chance=False):
    """Flags are reviewed, and a share of the rest. Broken, the model misses the largest tenth."""
    time = times(rng, days, ROWS_A_DAY)
    rows = len(time)
    amount = amounts(rng, rows)
    label = rng.random(rows) < FRAUD_RATE
    flagged = rng.random(rows) < np.where(label, RECALL, FALSE_ALARMS)
    flagged &= ~((time > breaks_at) & (amount > np.quantile(amount, 0.9)))
    chance = audit(amount)
    chance[flagged] = 1
    score = flagged / 2 + rng.random(rows) / 2
    labels = labels_of(time, label, reviewed(rng, time, chance), chance=chance)
    predictions = {"id": np.arange(rows), "time": time, "score": score, "usd": amount}
    settings = {"predictions": {"path": "predictions.parquet", "amount": "usd"}, "costs": COSTS}
    if has_chance:
        settings["labels"] = {"path": "labels.parquet", "time": "known", "chance": "chance"}
    # Expected values, since even a whole run's totals vary with its few largest amounts.
    caught = FRAUD_RATE * RECALL
    false_alarms = (1 - FRAUD_RATE) * FALSE_ALARMS
    misses_a_day = FRAUD_RATE * (1 - RECALL) * rows / days
    missed = ~flagged & label
    value = -5 * (flagged & ~label) - (15 + amount) * missed
    expected_value = -5 * false_alarms * rows / days - (15 + MEAN_AMOUNT) * misses_a_day
    hits = amount * (flagged & label)
    truth = {
        "amount_precision": Truth(time, hits, amount * flagged, caught / (caught + false_alarms)),
        "amount_recall": Truth(time, hits, amount * label, RECALL),
        "missed_amount_per_day": Truth(time, amount * missed, None, misses_a_day * MEAN_AMOUNT),
        "value_per_day": Truth(time, value, None, expected_value),
    }
    truth = {(metric, None): each for metric, each in truth.items()}
    return Sample({"predictions": predictions, "labels": labels}, truth, settings)


TARGETS = [
    {"metric": "amount_recall", "min": 0.78},
    {"metric": "missed_amount_per_day", "max": 8000},
]

SCENARIOS = {
    "amounts": Scenario(payments, TARGETS),
    "amounts-pareto": Scenario(partial(payments, amounts=pareto), TARGETS),
    "amounts-sampled": Scenario(partial(payments, audit=a_tenth), TARGETS),
    "amounts-by-chance": Scenario(partial(payments, audit=by_amount, has_chance=True), TARGETS),
    "amounts-unstated": Scenario(partial(payments, audit=by_amount), TARGETS),
    "amounts-above-100": Scenario(partial(payments, audit=above_100), TARGETS),
}
