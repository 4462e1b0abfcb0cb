"""Versions of a model that score the same events, or share them out as a canary does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from monitor.core.times import DAY

THRESHOLD = 0.5
_DAYS = 6  # so that every row is in a settled week


@dataclass
class Versions:
    """Each version sees an event's risk through its own noise. The first one serves."""

    noise: dict[str, float]
    events: int
    seed: int
    audited: float = 1  # the share of the first version's unflagged events that get a label
    canary: bool = False

    def __post_init__(self) -> None:
        rng = np.random.default_rng(self.seed)
        risk = rng.beta(0.4, 1, self.events)
        self.truth = (rng.random(self.events) < risk).astype(np.int64)
        self.age = rng.integers(DAY // 24, _DAYS * DAY, self.events)
        self.amount = rng.lognormal(3, 1, self.events)
        self.scores = {
            name: risk + rng.normal(0, noise, self.events) for name, noise in self.noise.items()
        }
        self.route = rng.integers(len(self.noise), size=self.events)
        served = next(iter(self.scores.values()))
        if self.canary:
            served = np.choose(self.route, list(self.scores.values()))
        self.chance = np.where(served >= THRESHOLD, 1, self.audited)
        self.labelled = rng.random(self.events) < self.chance

    def predictions(self, at: int) -> Any:
        tables = []
        for place, (name, scores) in enumerate(self.scores.items()):
            columns = {
                "id": np.arange(self.events),
                "time": pa.array(at - self.age, pa.timestamp("us", "UTC")),
                "score": scores,
                "amount": self.amount,
                "version": pa.repeat(name, self.events),
            }
            table = pa.table(columns)
            tables.append(table.filter(self.route == place) if self.canary else table)
        return pa.concat_tables(tables)

    def labels(self) -> Any:
        columns = {"id": np.arange(self.events), "label": self.truth, "chance": self.chance}
        return pa.table(columns).filter(self.labelled)
