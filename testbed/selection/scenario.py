"""What a scenario gives: rows, settings and the true figures. Times are hours since START."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from monitor.config.root import Config
from testbed.traffic import stamps

TIME_COLUMNS = ("time", "known")


@dataclass(frozen=True)
class Truth:
    """A figure of all rows, labelled or not: Σ`part` / Σ`whole`, or Σ`part` a day."""

    time: np.ndarray
    part: np.ndarray
    whole: np.ndarray | None = None
    known_expectation: float | None = None
    transform: Callable = float

    def between(self, start, end):
        chosen = (self.time > start) & (self.time <= end)
        whole = (end - start) / 24 if self.whole is None else self.whole[chosen].sum()
        return self.transform(self.part[chosen].sum() / whole)

    @cached_property
    def expectation(self):
        """The figure of the process that drew the rows, or else of the whole run."""
        if self.known_expectation is not None:
            return self.known_expectation
        return self.between(0, self.time.max())


@dataclass(frozen=True)
class Sample:
    """One draw of a scenario's rows."""

    tables: dict  # the columns of each, by name; it is written as NAME.parquet
    truth: dict  # a Truth by (metric, segment value)
    settings: dict = field(default_factory=dict)  # the model's keys, in place of the usual ones

    def config(self, folder, **model):
        """Write the tables, and return a configuration with one model, `m`."""
        for name, columns in self.tables.items():
            arrays = {
                column: stamps(values) if column in TIME_COLUMNS else values
                for column, values in columns.items()
            }
            pq.write_table(pa.table(arrays), folder / f"{name}.parquet")
        usual = {
            "predictions": {"path": "predictions.parquet"},
            "labels": {"path": "labels.parquet", "time": "known"},
            "threshold": 0.5,
            "windows": ["24h"],
        }
        models = {"m": usual | self.settings | model}
        return Config.model_validate({"models": models}, context={"folder": folder})


@dataclass(frozen=True)
class Scenario:
    """`draw(rng, days, breaks_at)` gives a Sample. A healthy model breaks at NEVER."""

    draw: Callable
    targets: list  # which the healthy model meets, and the broken one does not
    warm_up_days: int = 10  # before anything is measured
    windows: int = 50  # measured in a run, after those


def labels_of(time, label, known, **columns):
    """The table of the labels that ever come. A row's id is its place."""
    given = np.isfinite(known)
    table = {"id": np.arange(len(time)), "label": label, "known": known, **columns}
    return {name: values[given] for name, values in table.items()}


def ratios(time, flagged, label, segment_value=None):
    """Precision and recall, as entries of `Sample.truth`."""
    hits = flagged & label
    return {
        ("precision", segment_value): Truth(time, hits, flagged),
        ("recall", segment_value): Truth(time, hits, label),
    }
