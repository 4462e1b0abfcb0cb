"""Rows by bucket of prediction time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.core.times import MINUTE
from monitor.counts.model_queries import NO, PENDING, PENDING_YES, YES
from monitor.counts.query import Array

USUAL_WIDTH = 5 * MINUTE
_FINEST_WIDTH = USUAL_WIDTH // 256


def bucket_width(window: int, span: int, most_buckets: int = 20_000) -> int:
    """Fine enough for a sixty-fourth of the window, unless `span` would then take too many buckets."""
    width = USUAL_WIDTH
    while width > max(window // 64, _FINEST_WIDTH):
        width //= 2
    while span > width * most_buckets:
        width *= 2
    return width


def summed_back(series: Array, buckets: int) -> Array:
    """Sums over runs of so many buckets, counted back from the last. The first run may be short."""
    if buckets <= 1 or not series.shape[-1]:
        return series
    length = series.shape[-1]
    return np.add.reduceat(
        series, np.maximum(np.arange(length, 0, -buckets)[::-1] - buckets, 0), axis=-1
    )


class Grid(NamedTuple):
    """A run of buckets. Bucket b holds the times in (origin + b * width, origin + (b + 1) * width]."""

    origin: int
    width: int
    first: int
    length: int

    @property
    def start(self) -> int:
        return self.origin + self.first * self.width


@dataclass(frozen=True, eq=False)
class Timeline:
    """The last bucket holds the evaluation time, and may not be over yet."""

    counts: Array  # by stratum, call, truth and bucket
    first: int  # the first bucket's number, on a grid that stays put between evaluations
    start: int
    width: int
    at: int

    @property
    def length(self) -> int:
        return int(self.counts.shape[-1])

    @cached_property
    def plain(self) -> Array:
        """By call, truth and bucket."""
        total: Array = self.counts.sum(axis=0) if len(self.counts) > 1 else self.counts[0]
        return total

    @cached_property
    def labelled(self) -> Array:
        """By call and bucket."""
        total: Array = self.plain[:, NO] + self.plain[:, YES]
        return total

    @cached_property
    def rows(self) -> Array:
        """By call and bucket."""
        total: Array = self.labelled + self.plain[:, PENDING] + self.plain[:, PENDING_YES]
        return total

    @cached_property
    def ages(self) -> Array:
        """How long ago each bucket ended."""
        return np.maximum(self.at - self.start - self.width * np.arange(1, self.length + 1), 0)

    def upto(self, time: int) -> int:
        """How many buckets hold nothing later than `time`."""
        return self.length if time >= self.at else max(0, (time - self.start) // self.width)

    def end_of(self, buckets: int) -> int:
        return min(self.at, self.start + int(buckets) * self.width)

    def defaulted(self, until: int) -> "Timeline":
        """With the default label given to the rows up to `until`."""
        counts = self.counts.copy()
        mature = counts[..., : self.upto(until)]
        mature[:, :, NO] += mature[:, :, PENDING]
        mature[:, :, YES] += mature[:, :, PENDING_YES]
        mature[:, :, PENDING:] = 0
        return Timeline(counts, self.first, self.start, self.width, self.at)
