"""The counts behind one model's evaluations. It counts only what moved since it last counted something similar."""

from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from monitor.core.times import DAY
from monitor.counts.counts import Counts
from monitor.counts.histogram import Binning, Histogram
from monitor.counts.model_queries import DECISIONS, LABELS, ModelQueries, Strata
from monitor.counts.query import Array, Counter, CountQuery, Frame, Span
from monitor.counts.timeline import Timeline

_MOST_SCORES_HELD = 12_000_000
_FEWEST_SCORES_TO_KEEP = 20_000  # fewer are quick to sort again, which keeps their areas exact


class _Additive(Protocol):
    def plus(self, frame: Frame) -> Self: ...


_Counts = TypeVar("_Counts", bound=_Additive)


class _Kept(NamedTuple):
    span: Span
    version: int
    counts: Any


class CountCache:
    queries: ModelQueries
    at: int
    since: int

    def __init__(self, counter: Counter) -> None:
        self.counter = counter
        self._kept: dict[Hashable, list[_Kept]] = {}
        self._anchor = 0
        self._version = counter.version - 2

    def advance(self, queries: ModelQueries, at: int, since: int) -> None:
        """Move on to the counter's present version. Only rows after `since` are counted."""
        self.queries, self.at, self.since = queries, at, since
        follows = self.counter.version == self._version + 1
        if not follows:
            self._anchor = at
            self._kept = {}
        self.rest()
        self._version = self.counter.version

    def rest(self) -> None:
        """Hold on to no more than the next version can start from."""
        latest = {
            key: {each.span: each for each in kept if each.version == self._version} for key, kept in self._kept.items()
        }
        self._kept = {key: list(kept.values()) for key, kept in latest.items() if kept}

    def unfolded(self) -> Self:
        """The same tally, for this evaluation only, with the folded segment values told apart."""
        twin = copy(self)
        twin.queries = replace(self.queries, unfolded=True)
        return twin

    def span(self, start: int, end: int) -> Span:
        return Span(max(start, self.since), max(end, self.since))

    def table(self, query: CountQuery, start: int, end: int) -> Counts:
        span = self.span(start, end)
        # Taking a huge error out of a sum of powers would leave its rounding behind.
        movable = self.queries.model.task != "regression" or not query.sums
        table: Counts = self._moved(query, query, span, lambda _, moved: moved == 0 or (movable and moved < 0.5))
        if table is None:
            table = Counts.empty(query).plus(self.counter.count(query, [span]))
        if movable:
            self._keep(query, span, replace(table))  # a copy, without the columns that readers unpack
        return table

    def histogram(self, query: CountQuery, start: int, end: int, groups: int, binning: Binning, rows: int) -> Histogram:
        """`rows` is about how many lie in the span."""
        span = self.span(start, end)

        def still_fits(kept: Histogram, moved: float) -> bool:
            return kept.added / max(kept.fitted, 1) + moved < kept.tolerance

        histogram: Histogram = self._moved((query, binning), query, span, still_fits)
        if histogram is None:
            histogram = Histogram.fit(self._scores(query, span, rows, _MOST_SCORES_HELD), groups, binning)
        if rows >= _FEWEST_SCORES_TO_KEEP:
            self._keep((query, binning), span, histogram)
        return histogram

    def summed(self, query: CountQuery, start: int, end: int, rows: int, empty: _Counts, key: Hashable) -> _Counts:
        """The span's scores added to `empty`, which `key` tells from others of its kind."""
        span = self.span(start, end)
        counts: _Counts | None = self._moved((query, key), query, span, lambda _, moved: moved < 0.5)
        if counts is None:
            counts = empty
            for frame in self._scores(query, span, rows, _MOST_SCORES_HELD // 3):
                counts = counts.plus(frame)
        self._keep((query, key), span, counts)
        return counts

    def sampled_histogram(
        self, query: CountQuery, start: int, end: int, binning: Binning, rows: int, most: int
    ) -> Histogram:
        """All groups together, on a random share of about `most` rows."""
        span = self.span(start, end)
        return Histogram.fit([next(self._scores(query, span, rows, most))], 1, binning)

    def timelines(
        self,
        width: int,
        start: int,
        by: str | None = None,
        focus: int | None = None,
        strata: Strata = Strata(),  # noqa: B008
    ) -> Iterator[tuple[int, Timeline]]:
        """The timeline of each group that has rows, with the group's code. Without `by` there is always one."""
        origin, first, length = self._grid(width, start)
        start = origin + first * width
        table = self.table(self.queries.timeline(origin, width, by, focus, strata), start, self.at)
        columns = table.columns
        slots = ((columns["stratum"] * DECISIONS + columns["decision"]) * LABELS + columns["label"]) * length
        slots += columns["bucket"] - first
        groups: list[tuple[int, Any]] = [(0, slice(None))]
        if by:
            order = np.argsort(columns["group"].astype(np.uint16), kind="stable")
            shares = np.split(order, np.cumsum(np.bincount(columns["group"]))[:-1])
            groups = [(group, rows) for group, rows in enumerate(shares) if len(rows)]
        for group, rows in groups:
            counts = np.zeros((strata.size, DECISIONS, LABELS, length))
            counts.ravel()[slots[rows]] = columns["n"][rows]
            yield group, Timeline(counts, first, start, width, self.at)

    def timeline(self, width: int, start: int) -> Timeline:
        return next(self.timelines(width, start))[1]

    def arrivals(self, like: Timeline) -> Array:
        """Labels by truth and by the bucket in which they became known."""
        origin, first, length = self._grid(like.width, like.start + 1)
        columns = self.table(self.queries.arrivals(origin, like.width), like.start, self.at).columns
        counts = np.zeros((2, length))
        counts[columns["label"], columns["bucket"] - first] = columns["n"]
        return counts

    def unusable_labels(self, like: Timeline, by: str | None = None, focus: int | None = None) -> Counts:
        origin = like.start - like.first * like.width
        return self.table(self.queries.unusable_labels(origin, like.width, by, focus), like.start, self.at)

    def _scores(self, query: CountQuery, span: Span, rows: int, most: int) -> Iterator[Frame]:
        """In pieces, the first a random share of about `most` of the `rows`."""
        return self.counter.pieces(query, span, rows // most + 1)

    def _grid(self, width: int, start: int) -> tuple[int, int, int]:
        """The origin, first bucket and number of buckets. Edges meet the time at which counting began."""
        origin = self._anchor - (60_000 * DAY // width + 1) * width
        last = (self.at - origin - 1) // width
        first = min((max(start, self.since + 1) - origin - 1) // width, last)
        return origin, first, last - first + 1

    def _keep(self, key: Hashable, span: Span, counts: Any) -> None:
        self._kept.setdefault(key, []).append(_Kept(span, self._version, counts))

    def _moved(self, key: Hashable, query: CountQuery, span: Span, worthwhile: Callable[[Any, float], bool]) -> Any:
        """The nearest counts kept, brought to `span` and to this version; None if they are too far away."""

        def distance(kept: _Kept) -> tuple[int, bool]:
            return abs(kept.span.start - span.start) + abs(kept.span.end - span.end), kept.version != self._version

        nearest = min(self._kept.get(key, ()), key=distance, default=None)
        if nearest is None or not worthwhile(nearest.counts, distance(nearest)[0] / max(span.end - span.start, 1)):
            return None
        edges = ((span.start, nearest.span.start), (nearest.span.end, span.end))
        spans = [Span(min(low, high), max(low, high), 1 if low < high else -1) for low, high in edges if low != high]
        changed = None if nearest.version == self._version else nearest.span
        return nearest.counts.plus(self.counter.count(query, spans, changed)) if spans or changed else nearest.counts
