"""Rows by bucket of prediction time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.core.cells import DECISIONS, NO, PENDING, PENDING_YES, YES
from monitor.core.times import MINUTE
from monitor.counts.query import Array

USUAL_WIDTH = 5 * MINUTE
_FINEST_WIDTH = USUAL_WIDTH // 256  # about a second, and still a whole number of microseconds
_BUCKETS_PER_WINDOW = 64  # so that rounding a window to buckets moves its ends by under 2%
_MOST_BUCKETS = 20_000  # a timeline then takes 2.5 MB for each stratum


def bucket_width(window: int, span: int, most_buckets: int = _MOST_BUCKETS) -> int:
    """Fine enough for the window, unless `span` would then take too many buckets."""
    width = USUAL_WIDTH
    while width > max(window // _BUCKETS_PER_WINDOW, _FINEST_WIDTH):
        width //= 2
    while span > width * most_buckets:
        width *= 2
    return width


def summed_back(series: Array, buckets: int) -> Array:
    """Sums over runs of so many buckets, counted back from the last. The first may be short."""
    if buckets <= 1 or not series.shape[-1]:
        return series
    ends = np.arange(series.shape[-1], 0, -buckets)[::-1]
    return np.add.reduceat(series, np.maximum(ends - buckets, 0), axis=-1)


class Grid(NamedTuple):
    """A run of buckets. Bucket b holds the times in (origin + b·width, origin + (b + 1)·width]."""

    origin: int
    width: int
    first: int
    length: int

    @property
    def start(self) -> int:
        return self.origin + self.first * self.width


@dataclass(frozen=True, eq=False)
class Timeline:
    """Rows, Σw and Σw² by bucket. The last one holds the evaluation time, and may not be over."""

    counts: Array  # rows, of shape (strata, decisions, labels, buckets)
    first: int  # the first bucket's number, on a grid that stays put between evaluations
    start: int
    width: int
    at: int
    weight_totals: tuple[Array, ...] = ()  # Σw and Σw², unless every weight is 1

    @property
    def weights(self) -> Array:
        """Σw, shaped like `counts`. Without a weight it is the same array."""
        return self.weight_totals[0] if self.weight_totals else self.counts

    @property
    def squared_weights(self) -> Array:
        """Σw², shaped like `counts`. Without a weight it is the same array."""
        return self.weight_totals[1] if self.weight_totals else self.counts

    @property
    def length(self) -> int:
        return int(self.counts.shape[-1])

    @cached_property
    def plain(self) -> Array:
        """Rows by decision, label and bucket, with all strata together."""
        if len(self.counts) == 1:
            only: Array = self.counts[0]
            return only
        total: Array = self.counts.sum(axis=0)
        return total

    @cached_property
    def labelled(self) -> Array:
        """Labelled rows by decision and bucket."""
        total: Array = self.plain[:, NO] + self.plain[:, YES]
        return total

    @cached_property
    def rows(self) -> Array:
        """All rows by decision and bucket."""
        total: Array = self.labelled + self.plain[:, PENDING] + self.plain[:, PENDING_YES]
        return total

    @cached_property
    def ages(self) -> Array:
        """How long ago each bucket ended."""
        ends = self.start + self.width * np.arange(1, self.length + 1)
        return np.maximum(self.at - ends, 0)

    def usual_weight(self, stratum: int, decision: int) -> float:
        """Σw² / Σw of those labelled rows: they vary like a count whose rows all weigh so much."""
        if not self.weight_totals:
            return 1
        total = self.weights[stratum, decision, :PENDING].sum()
        squares = self.squared_weights[stratum, decision, :PENDING].sum()
        return float(squares / total) if total >= 1 else 1

    def upto(self, time: int) -> int:
        """How many buckets hold nothing later than `time`."""
        if time >= self.at:
            return self.length
        return max(0, (time - self.start) // self.width)

    def end_of(self, buckets: int) -> int:
        """The time at which the first so many buckets end."""
        return min(self.at, self.start + int(buckets) * self.width)

    def mapped(self, change: Callable[[Array], Array]) -> "Timeline":
        """With the same change made to the rows, Σw and Σw², such as moving some between cells."""
        weight_totals = tuple(map(change, self.weight_totals))
        return replace(self, counts=change(self.counts), weight_totals=weight_totals)

    def defaulted(self, until: int, decisions: Iterable[int] = range(DECISIONS)) -> "Timeline":
        """With the default label given to those decisions' rows up to `until`."""
        chosen = list(decisions)

        def give_default(counts: Array) -> Array:
            counts = counts.copy()
            mature = counts[..., : self.upto(until)]
            for decision in chosen:
                mature[:, decision, NO] += mature[:, decision, PENDING]
                mature[:, decision, YES] += mature[:, decision, PENDING_YES]
                mature[:, decision, PENDING:] = 0
            return counts

        return self.mapped(give_default)
