"""Simulated rows, and a model over them: in Parquet files for a ledger, or in an engine."""

import math
from dataclasses import asdict, is_dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.core.times import HOUR, micros
from tests.support import AT, configure

# For further cases of a rule that runs in Python, the same whichever backend counts.
ledger_only = pytest.mark.parametrize("backend", ["ledger"], indirect=True)


def stamps(hours_ago):
    """NaN is no time."""
    ticks = micros(AT) - (np.nan_to_num(hours_ago) * HOUR).astype(np.int64)
    return pa.array(ticks, pa.timestamp("us", "UTC"), mask=np.isnan(hours_ago))


class Rows:
    """A binary model's predictions, and labels for most of them some hours later."""

    def __init__(self, count=3000, days=4, labelled=0.8, delay=2, seed=1):
        rng = self.rng = np.random.default_rng(seed)
        self.ids, self.age = (
            np.char.add("p-", np.arange(count).astype(str)),
            rng.uniform(0, 24 * days, count),
        )
        self.score = rng.beta(0.6, 1, count)
        self.truth = (rng.random(count) < self.score).astype(np.int64)
        self.country = rng.choice(["de", "fr", "us"], count)
        self.label_age = self.age - rng.exponential(delay, count)
        self.given = self.some(labelled)

    def some(self, share):
        return self.rng.random(len(self.ids)) < share

    def predictions(self, **columns):
        usual = {
            "id": self.ids,
            "time": stamps(self.age),
            "score": self.score,
            "country": self.country,
        }
        return pa.table(usual | columns)

    def labels(self, chosen=None, **columns):
        usual = {"id": self.ids, "label": self.truth, "known": stamps(self.label_age)}
        return pa.table(usual | columns).filter(self.given if chosen is None else chosen)


def table(header, rows):
    """From tuples. Times are ISO texts, and any column but a score or a threshold is text."""
    columns = {}
    for index, name in enumerate(header.split(",")):
        texts = [None if row[index] is None else str(row[index]) for row in rows]
        columns[name] = pa.array(texts, pa.string())
        if name in ("time", "known"):
            columns[name] = columns[name].cast(pa.timestamp("us", "UTC"))
        if name in ("score", "cut"):
            columns[name] = columns[name].cast(pa.float64())
    return pa.table(columns)


def on_ledger(folder, scored, labelled=None, **model):
    def place(side, rows):
        pq.write_table(rows, folder / f"{side}.parquet")
        return {"path": f"{side}.parquet"}

    return configure(folder, **_placed(place, scored, labelled, model))


def in_engine(engine, scored, labelled=None, **model):
    def place(side, rows):
        return {"source": "e", **(rows if isinstance(rows, dict) else {"table": engine.load(rows)})}

    return configure(
        ".", {"e": engine.url}, compute="source", **_placed(place, scored, labelled, model)
    )


def _placed(place, scored, labelled, model):
    predictions = model.get("predictions", {}) | place("predictions", scored)
    settings = model.get("labels", {"time": "known"})

    def source(name, given, rows):
        return given if rows is None else given | place(name, rows)

    if isinstance(settings, list):
        pairs = enumerate(zip(settings, labelled, strict=True))
        labels = [source(f"labels{entry}", *pair) for entry, pair in pairs]
    else:
        labels = source("labels", settings, labelled)
    return model | {"predictions": predictions, "labels": labels}


def flattened(value, path=""):
    if is_dataclass(value) or hasattr(value, "_asdict"):
        value = asdict(value) if is_dataclass(value) else value._asdict()
    if isinstance(value, timedelta):
        return {path: value.total_seconds()}
    if not isinstance(value, dict | tuple | list):
        return {path: value if isinstance(value, float) else str(value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        place: leaf
        for key, item in items
        for place, leaf in flattened(item, f"{path}/{key}").items()
    }


def _alike(one, other):
    numbers = isinstance(one, float) and isinstance(other, float)
    return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-12) if numbers else one == other


def assert_same(found, expected):
    """Every figure, interval, verdict, reason, note and count of rows left out."""
    found, expected = flattened(found), flattened(expected)
    differing = {
        place: (found.get(place), expected.get(place))
        for place in sorted({*found, *expected})
        if not _alike(found.get(place), expected.get(place))
    }
    assert not differing, f"{len(differing)} differ: {list(differing.items())[:10]}"
