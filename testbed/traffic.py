"""Simulated traffic of a binary model whose true figures are known. Times are hours since START."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from monitor.config.root import Config

START = datetime(2026, 1, 5, tzinfo=UTC)  # a Monday
NEVER = np.inf


def time_of(hours):
    return START + timedelta(hours=float(hours))


def hours_of(time):
    return (time - START) / timedelta(hours=1)


def stamps(hours):
    return pa.array(
        (START.timestamp() * 1e6 + hours * 3.6e9).astype(np.int64), pa.timestamp("us", "UTC")
    )


@dataclass(frozen=True)
class Traffic:
    time: np.ndarray
    score: np.ndarray  # flagged from 0.5
    label: np.ndarray
    known: np.ndarray  # when the label comes, or NEVER
    first_guess: np.ndarray | None = (
        None  # when a wrong label comes that `known` then corrects, or NEVER
    )
    segment: np.ndarray | None = None

    @property
    def flagged(self):
        return self.score >= 0.5

    def delayed(self, delay):
        return replace(self, known=self.time + delay)

    def only(self, kept):
        return Traffic(
            *(column if column is None else column[kept] for column in vars(self).values())
        )

    def config(self, folder, *, dated=True, labels=None, **model):
        """Write the rows as Parquet, and return a configuration for them with one model, `m`."""
        ids, given = np.arange(len(self.time)), np.isfinite(self.known)
        predictions = {
            "id": ids,
            "time": stamps(self.time),
            "score": pa.array(self.score, from_pandas=True),
        }
        if self.segment is not None:
            predictions["country"] = self.segment
        rows = [ids[given], self.label[given], self.known[given]]
        if self.first_guess is not None:
            early = np.isfinite(self.first_guess)
            guesses = ids[early], ~self.label[early], self.first_guess[early]
            rows = [np.concatenate(pair) for pair in zip(rows, guesses, strict=True)]
        pq.write_table(pa.table(predictions), folder / "predictions.parquet")
        pq.write_table(
            pa.table({"id": rows[0], "label": rows[1], "known": stamps(rows[2])}),
            folder / "labels.parquet",
        )
        labels = {
            "path": "labels.parquet",
            **({"time": "known"} if dated else {}),
            **(labels or {}),
        }
        model = {
            "predictions": {"path": "predictions.parquet"},
            "labels": labels,
            "threshold": 0.5,
            **model,
        }
        return Config.model_validate(
            {"models": {"m": {"windows": ["24h"], **model}}}, context={"folder": folder}
        )


def simulate(
    rng, days, per_day, *, precision=0.92, recall=0.82, flag_rate=0.05, swing=0.0, burst=1
):
    """Rows with prompt labels. `precision` and `recall` are numbers, or functions of the hour.

    `swing` is the daily sine in volume; `burst` is the mean length of a run of like rows within a
    minute.
    """
    time = rng.uniform(0, days * 24, rng.poisson(days * per_day * (1 + swing) / burst))
    time = time[rng.random(len(time)) * (1 + swing) < 1 + swing * np.sin(time * 2 * np.pi / 24)]
    precision, recall = (each(time) if callable(each) else each for each in (precision, recall))
    flagged = rng.random(len(time)) < flag_rate
    miss_rate = flag_rate * precision * (1 / recall - 1) / max(1 - flag_rate, 1e-9)
    label = rng.random(len(time)) < np.where(flagged, precision, miss_rate)
    copies = rng.geometric(1 / burst, len(time))
    time, flagged, label = (np.repeat(column, copies) for column in (time, flagged, label))
    time = time + rng.uniform(0, 1 / 60, len(time)) * (burst > 1)
    order = np.argsort(time)
    score = np.where(flagged, 0.5, 0) + rng.uniform(0, 0.5, len(time))
    return Traffic(time[order], score[order], label[order], time[order])


def lognormal(rng, traffic, median, sigma):
    return rng.lognormal(np.log(median), sigma, len(traffic.time))


def during(start, end, bad, usual):
    return lambda hours: np.where((hours > start) & (hours <= end), bad, usual)
