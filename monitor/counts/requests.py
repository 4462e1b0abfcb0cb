"""What a pure layer asks to have counted, and the answers that it is given.

A request is plain data. `backends/cache.py` answers a list of them at once, so that an engine can
do so in one query.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from monitor.core.cells import DECISIONS, LABELS
from monitor.counts.binned import BinnedCounts
from monitor.counts.counts import Counts
from monitor.counts.decision_rule import BinEdges
from monitor.counts.histogram import Binning, Histogram
from monitor.counts.query import Array, CountQuery, Span
from monitor.counts.timeline import Grid, Timeline

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Request(Generic[Answer]):
    """One query over one span of prediction time."""

    query: CountQuery
    span: Span


AnyRequest = Request[Any]


class Answers:
    """The counts that one cycle has been given so far. One never requested is a KeyError."""

    def __init__(self) -> None:
        self._answers: dict[AnyRequest, Any] = {}

    def __contains__(self, request: AnyRequest) -> bool:
        return request in self._answers

    def __getitem__(self, request: Request[Answer]) -> Answer:
        answer: Answer = self._answers[request]
        return answer

    def __setitem__(self, request: Request[Answer], answer: Answer) -> None:
        self._answers[request] = answer


@dataclass(frozen=True)
class CountsRequest(Request[Counts]):
    """The rows in each cell."""


@dataclass(frozen=True)
class HistogramRequest(Request[Histogram]):
    """Each group's rows by score."""

    groups: int
    binning: Binning
    rows: int  # about how many lie in the span


@dataclass(frozen=True)
class SampleRequest(Request[Histogram]):
    """All groups together by score, on a random share of about `most` rows."""

    binning: Binning
    rows: int  # about how many lie in the span
    most: int


@dataclass(frozen=True)
class BinnedRequest(Request[BinnedCounts]):
    """The rows in each cell, by where their scores fall among the edges."""

    edges: BinEdges = field(compare=False)
    edges_key: bytes  # compared in place of the arrays
    rows: int  # about how many lie in the span


@dataclass(frozen=True)
class TimelineRequest(CountsRequest):
    """Each group's rows by bucket of time, stratum, decision and label."""

    grid: Grid
    strata: int
    grouped: bool

    def overall(self, answers: Answers) -> Timeline:
        """The one timeline of a request without groups."""
        return self._timeline(answers[self], slice(None))

    def by_group(self, answers: Answers) -> Iterator[tuple[int, Timeline]]:
        """Each group that has rows, with its code. One at a time, because each takes megabytes."""
        if not self.grouped:
            yield 0, self.overall(answers)
            return
        counts = answers[self]
        groups = counts.columns["group"]
        order = np.argsort(groups.astype(np.uint16), kind="stable")
        ends = np.cumsum(np.bincount(groups))
        for group, cells in enumerate(np.split(order, ends[:-1])):
            if len(cells):
                yield group, self._timeline(counts, cells)

    def _timeline(self, counts: Counts, cells: Array | slice) -> Timeline:
        grid = self.grid
        columns = counts.columns
        shape = (self.strata, DECISIONS, LABELS, grid.length)
        places = columns["stratum"][cells] * DECISIONS + columns["decision"][cells]
        places = places * LABELS + columns["label"][cells]
        places = places * grid.length + columns["bucket"][cells] - grid.first

        def dense(by_cell: Array) -> Array:
            table = np.zeros(shape)
            table.ravel()[places] = by_cell[cells]
            return table

        weight_totals: tuple[Array, ...] = ()
        if self.query.weight is not None:
            weight_totals = (dense(counts.weights), dense(counts.squared_weights))
        rows = dense(counts.rows)
        return Timeline(rows, grid.first, grid.start, grid.width, self.span.end, weight_totals)
