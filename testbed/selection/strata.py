"""Labels chosen by segment, by another version's decision or by a queue, and audits too small."""

from functools import partial

import numpy as np

from testbed.selection.scenario import Sample, Scenario, Truth, labels_of, ratios
from testbed.traffic import NEVER

ROWS_A_DAY = 5000
REVIEW_HOURS = 2


def times(rng, days, per_day=ROWS_A_DAY):
    return np.sort(rng.uniform(0, days * 24, rng.poisson(days * per_day)))


def reviewed(rng, time, chance):
    """When each row's label comes."""
    delay = rng.lognormal(np.log(REVIEW_HOURS), 0.5, len(time))
    return np.where(rng.random(len(time)) < chance, time + delay, NEVER)


def audited_by_segment(rng, days, breaks_at, *, from_day=0, by_channel=False):
    """A new market has more misses, and is audited ten times as often. So may one channel be."""
    time = times(rng, days)
    rows = len(time)
    new = rng.random(rows) < 0.2
    phone = rng.random(rows) < 0.3
    score = rng.random(rows) ** 4
    flagged = score >= 0.5
    miss_rate = np.where(new, 0.25, 0.01) * np.where(phone, 1.7, 0.7)
    miss_rate = np.where(time > breaks_at, miss_rate + 0.15, miss_rate)
    label = rng.random(rows) < np.where(flagged, score, miss_rate)
    audit = np.where(new & (time > 24 * from_day), 0.6, 0.06)
    if by_channel:
        audit = np.where(phone, audit * 1.5, audit / 2)
    known = reviewed(rng, time, np.where(flagged, 1, audit))
    predictions = {
        "id": np.arange(rows),
        "time": time,
        "score": score,
        "market": np.where(new, "new", "home"),
        "channel": np.where(phone, "phone", "web"),
    }
    return Sample(
        {"predictions": predictions, "labels": labels_of(time, label, known)},
        ratios(time, flagged, label),
        {"predictions": {"path": "predictions.parquet", "segments": ["market", "channel"]}},
    )


def shadowed(rng, days, breaks_at, *, by_market=False):
    """`old` serves, so its flags are reviewed, with a tenth of the rest. `new` is in shadow."""
    time = times(rng, days)
    rows = len(time)
    risk = rng.random(rows) ** 4
    abroad = rng.random(rows) < 0.2
    label = rng.random(rows) < np.where(abroad, risk**0.6, risk)
    old = risk + rng.normal(0, 0.3, rows)
    new = risk + rng.normal(0, np.where(time > breaks_at, 0.8, 0.2))
    audit = np.where(abroad & by_market, 0.5, 0.1)
    known = reviewed(rng, time, np.where(old >= 0.5, 1, audit))
    predictions = {
        "id": np.tile(np.arange(rows), 2),
        "time": np.tile(time, 2),
        "score": np.append(old, new),
        "version": np.repeat(["old", "new"], rows),
        "market": np.tile(np.where(abroad, "abroad", "home"), 2),
    }
    described = {"path": "predictions.parquet", "version": "version", "segments": ["market"]}
    return Sample(
        {"predictions": predictions, "labels": labels_of(time, label, known)},
        ratios(time, old >= 0.5, label, "old") | ratios(time, new >= 0.5, label, "new"),
        {"predictions": described},
    )


def small_audit(rng, days, breaks_at):
    """0.2% of rows are positive. Flags are reviewed, and 2% of the rest. Broken, flags are wrong."""
    time = times(rng, days, 2 * ROWS_A_DAY)
    rows = len(time)
    label = rng.random(rows) < 0.002
    false_alarms = np.where(time > breaks_at, 0.005, 0.0002)
    flagged = rng.random(rows) < np.where(label, 0.57, false_alarms)
    score = flagged / 2 + rng.random(rows) / 2
    known = reviewed(rng, time, np.where(flagged, 1, 0.02))
    predictions = {"id": np.arange(rows), "time": time, "score": score}
    tables = {"predictions": predictions, "labels": labels_of(time, label, known)}
    return Sample(tables, ratios(time, flagged, label))


def worked_in_score_order(time, score, hourly_capacity):
    """When each flag is reviewed, if every hour the highest scores that wait are taken."""
    known = np.full(len(time), NEVER)
    flags = np.flatnonzero(score >= 0.5)
    flags = flags[np.argsort(-score[flags])]
    for hour in range(1, int(time.max()) + 1):
        taken = np.flatnonzero(time[flags] < hour)[: hourly_capacity(hour)]
        known[flags[taken]] = hour
        flags = np.delete(flags, taken)
    return known


def queue(rng, days, breaks_at, *, behind=(14, np.inf)):
    """About 33 flags come an hour. Reviewers can take 50, but 20 between the days `behind`."""
    time = times(rng, days)
    rows = len(time)
    score = rng.random(rows) ** 4
    label = rng.random(rows) < np.where(time > breaks_at, score / 3, score)
    known = worked_in_score_order(
        time, score, lambda hour: 20 if behind[0] < hour / 24 <= behind[1] else 50
    )
    predictions = {"id": np.arange(rows), "time": time, "score": score}
    tables = {"predictions": predictions, "labels": labels_of(time, label, known)}
    flagged = score >= 0.5
    return Sample(tables, {("precision", None): Truth(time, flagged & label, flagged)})


RECALL = [{"metric": "recall", "min": 0.66}]
PRECISION = [{"metric": "precision", "min": 0.69}]
BY_VERSION = [
    {"metric": "precision", "min": 0.5, "by": "version"},
    {"metric": "recall", "min": 0.5, "by": "version"},
]

SCENARIOS = {
    "segment": Scenario(audited_by_segment, RECALL),
    "two-segments": Scenario(partial(audited_by_segment, by_channel=True), RECALL),
    "segment-lately": Scenario(partial(audited_by_segment, from_day=20.3), RECALL),
    "shadow": Scenario(shadowed, BY_VERSION),
    "shadow-and-segment": Scenario(partial(shadowed, by_market=True), BY_VERSION),
    "small-audit": Scenario(small_audit, [*PRECISION, {"metric": "recall", "min": 0.5}]),
    "queue": Scenario(queue, PRECISION, windows=15),
    "queue-catches-up": Scenario(partial(queue, behind=(14, 18)), PRECISION, windows=15),
}
