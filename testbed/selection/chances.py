"""Blocked payments, and audits whose chances depend on something that is not logged."""

from functools import partial

import numpy as np

from testbed.selection.scenario import Sample, Scenario, labels_of, ratios
from testbed.selection.strata import reviewed, times
from testbed.traffic import NEVER

ROWS_A_DAY = 10_000
CHARGEBACKS = {
    "path": "labels.parquet",
    "time": "known",
    "constant": "positive",
    "default": "negative",
    "maturity": "1d",
}


def scored(rng, days, breaks_at):
    """Times, calibrated scores and labels. Broken, 40% of the negatives get any score."""
    time = times(rng, days, ROWS_A_DAY)
    score = rng.random(len(time)) ** 4
    label = rng.random(len(time)) < score
    garbled = (time > breaks_at) & ~label & (rng.random(len(time)) < 0.4)
    return time, np.where(garbled, rng.random(len(time)), score), label


def blocked(rng, days, breaks_at, *, let_through=(0.2, 0.04), settings=("observable", "chance")):
    """Flags are blocked, but for the shares `let_through` of those below 0.7 and of the rest."""
    time, score, label = scored(rng, days, breaks_at)
    chance = np.select([score < 0.5, score < 0.7], [1, let_through[0]], let_through[1])
    observable = rng.random(len(time)) < chance
    known = reviewed(rng, time, observable & label)
    predictions = {
        "id": np.arange(len(time)),
        "time": time,
        "score": score,
        "observable": observable,
        "chance": chance,
    }
    described = {"path": "predictions.parquet"} | {name: name for name in settings}
    return Sample(
        {"predictions": predictions, "labels": labels_of(time, label, known)},
        ratios(time, score >= 0.5, label),
        {"predictions": described, "labels": CHARGEBACKS},
    )


def on_suspicion(rng, days, breaks_at, *, side="labels", rare=0.05, slow_hours=0):
    """Rows that look suspicious, as most positives do, are likelier to be labelled, and sooner."""
    time, score, label = scored(rng, days, breaks_at)
    suspicious = rng.random(len(time)) < np.where(label, 0.7, 0.1)
    chance = np.where(suspicious, 0.5, rare)
    known = reviewed(rng, time, chance) + np.where(suspicious, 0, slow_hours)
    tables = {
        "predictions": {"id": np.arange(len(time)), "time": time, "score": score, "p": chance},
        "labels": labels_of(time, label, known, p=chance),
    }
    settings = {
        "predictions": {"path": "predictions.parquet"},
        "labels": {"path": "labels.parquet", "time": "known"},
    }
    settings[side]["chance"] = "p"
    return Sample(tables, ratios(time, score >= 0.5, label), settings)


def disputed(rng, days, breaks_at):
    """The other way round: false alarms draw complaints, and those are reviewed first and most."""
    time, score, label = scored(rng, days, breaks_at)
    complaint = rng.random(len(time)) < np.where((score >= 0.5) & ~label, 0.6, 0.02)
    chance = np.where(complaint, 1, rng.uniform(0.02, 0.2, len(time)))
    known = reviewed(rng, time, chance) + np.where(complaint, 0, 12)
    tables = {
        "predictions": {"id": np.arange(len(time)), "time": time, "score": score},
        "labels": labels_of(time, label, known, p=chance),
    }
    labels = {"path": "labels.parquet", "time": "known", "chance": "p"}
    return Sample(tables, ratios(time, score >= 0.5, label), {"labels": labels})


def by_market_and_amount(rng, days, breaks_at):
    """Blocks, where small payments are let through more, and more so in one market."""
    time, score, label = scored(rng, days, breaks_at)
    amount = rng.lognormal(np.where(label, 4, 3), 1)
    abroad = rng.random(len(time)) < np.where(label, 0.5, 0.2)
    chance = np.clip(np.where(abroad, 10, 3) / amount, 0.02, 0.6)
    chance = np.where(score < 0.5, 1, chance)
    observable = rng.random(len(time)) < chance
    known = np.where(observable & label, time + rng.uniform(0, 20, len(time)), NEVER)
    predictions = {
        "id": np.arange(len(time)),
        "time": time,
        "score": score,
        "market": np.where(abroad, "abroad", "home"),
        "observable": observable,
        "chance": chance,
    }
    described = {"observable": "observable", "chance": "chance", "segments": ["market"]}
    return Sample(
        {"predictions": predictions, "labels": labels_of(time, label, known)},
        ratios(time, score >= 0.5, label),
        {"predictions": {"path": "predictions.parquet", **described}, "labels": CHARGEBACKS},
    )


# A point under the true figures, which are 72.9% and 58.0%.
TARGETS = [{"metric": "precision", "min": 0.72}, {"metric": "recall", "min": 0.57}]

SCENARIOS = {
    "blocked": Scenario(partial(blocked, let_through=(0, 0), settings=()), TARGETS),
    "blocked-but-a-few": Scenario(partial(blocked, settings=()), TARGETS),
    "not-blocked": Scenario(partial(blocked, let_through=(1, 1), settings=()), TARGETS),
    "let-through": Scenario(blocked, TARGETS),
    "let-through-no-chance": Scenario(partial(blocked, settings=("observable",)), TARGETS),
    "let-through-by-amount": Scenario(by_market_and_amount, TARGETS),
    "suspicion": Scenario(on_suspicion, TARGETS),
    "suspicion-slow": Scenario(partial(on_suspicion, side="predictions", slow_hours=12), TARGETS),
    "complaints": Scenario(disputed, TARGETS),
}
