"""Answers requests for counts, having a backend count only what moved since the last cycle."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from monitor.backends.interface import INCREMENTAL_STEP, REBUILD_STEP, Backend
from monitor.counts.binned import BinnedCounts
from monitor.counts.counts import Counts
from monitor.counts.entities import EntityRequest
from monitor.counts.error_series import ErrorSeriesRequest
from monitor.counts.histogram import Histogram
from monitor.counts.query import CountQuery, Frame, Span
from monitor.counts.requests import (
    Answers,
    AnyRequest,
    BinnedRequest,
    HistogramRequest,
    SampleRequest,
)

_MOST_SCORES_HELD = 12_000_000  # at once, which is about 200 MB with their cells
_BINNING_OVERHEAD = 3  # binning makes several working arrays as long as the scores
_FEWEST_SCORES_TO_KEEP = 20_000  # fewer are quick to sort again, which keeps their areas exact
_MOST_MOVED = 0.5  # of a span; moving it further counts as many rows as counting it afresh


class _Entry(NamedTuple):
    """Counts of one span, as of one version of the rows."""

    span: Span
    version: int
    counts: Any


class CountCache:
    """The counts of one model's last cycle, from which those of the next are worked out."""

    def __init__(self, backend: Backend, *, subtracts_sums: bool) -> None:
        """`subtracts_sums` is false where a huge term, taken out of a sum, would leave rounding."""
        self.backend = backend
        self.anchor = 0  # when the counts that it carries were begun
        self._subtracts_sums = subtracts_sums
        self._kept: dict[Hashable, list[_Entry]] = {}
        self._version = backend.version - REBUILD_STEP

    def advance(self, at: int) -> bool:
        """Move on to the backend's present version. Return whether the last counts carry over."""
        follows = self.backend.version == self._version + INCREMENTAL_STEP
        if not follows:
            self.anchor = at
            self._kept = {}
        self.end_cycle()
        self._version = self.backend.version
        return follows

    def end_cycle(self) -> None:
        """Hold on to no more than the next version can start from."""
        latest = {
            key: {each.span: each for each in kept if each.version == self._version}
            for key, kept in self._kept.items()
        }
        self._kept = {key: list(kept.values()) for key, kept in latest.items() if kept}

    def count(self, requests: Iterable[AnyRequest], answers: Answers) -> None:
        """Add to `answers` those that it lacks."""
        missing = [request for request in dict.fromkeys(requests) if request not in answers]
        self.backend.expect(missing)
        for request in missing:
            answers[request] = self._answer(request)

    def _answer(self, request: AnyRequest) -> object:
        match request:
            case HistogramRequest():
                return self._histogram(request)
            case SampleRequest():
                return self._sample(request)
            case BinnedRequest():
                return self._binned(request)
            case EntityRequest():
                return self.backend.count_by_entity(request)
            case ErrorSeriesRequest():
                # What rounding leaves stays in one bucket, and enters no value.
                return self._counts(request.query, request.span, movable=True)
        movable = self._subtracts_sums or not request.query.sums
        return self._counts(request.query, request.span, movable=movable)

    def _counts(self, query: CountQuery, span: Span, *, movable: bool) -> Counts:
        counts: Counts | None = self._moved(query, query, span, _is_near)
        if counts is None:
            counts = Counts.empty(query).plus(self.backend.count(query, [span]))
        if movable:
            # A copy, without the columns that readers unpack.
            self._keep(query, span, replace(counts))
        return counts

    def _histogram(self, request: HistogramRequest) -> Histogram:
        def still_fits(kept: Histogram, moved: float) -> bool:
            return kept.added / max(kept.fitted, 1) + moved < kept.tolerance

        key = request.query, request.binning
        histogram: Histogram | None = self._moved(key, request.query, request.span, still_fits)
        if histogram is None:
            pieces = self._scores(request, _MOST_SCORES_HELD)
            histogram = Histogram.fit(
                pieces, request.groups, request.binning, random=self.backend.holds_rows
            )
        if request.rows >= _FEWEST_SCORES_TO_KEEP:
            self._keep(key, request.span, histogram)
        return histogram

    def _sample(self, request: SampleRequest) -> Histogram:
        pieces = self._scores(request, request.most)
        if self.backend.holds_rows:
            pieces = islice(pieces, 1)
        return Histogram.fit(pieces, 1, request.binning, random=False)

    def _binned(self, request: BinnedRequest) -> BinnedCounts:
        key = request.query, request.edges_key
        binned: BinnedCounts | None = self._moved(key, request.query, request.span, _is_near)
        if binned is None:
            binned = BinnedCounts(Counts.empty(request.query), request.edges)
            for frame in self._scores(request, _MOST_SCORES_HELD // _BINNING_OVERHEAD):
                binned = binned.plus(frame)
        self._keep(key, request.span, binned)
        return binned

    def _scores(
        self, request: HistogramRequest | SampleRequest | BinnedRequest, most: int
    ) -> Iterator[Frame]:
        """In pieces, the first of about `most` rows."""
        return self.backend.pieces(request.query, request.span, request.rows // most + 1)

    def _keep(self, key: Hashable, span: Span, counts: Any) -> None:
        if self.backend.holds_rows:
            self._kept.setdefault(key, []).append(_Entry(span, self._version, counts))

    def _moved(
        self, key: Hashable, query: CountQuery, span: Span, worthwhile: Callable[[Any, float], bool]
    ) -> Any:
        """The nearest counts kept, brought to `span` and to this version.

        `worthwhile` gets those counts and the share of the span that they must move. If it
        declines, or nothing is kept, the result is None.
        """

        def distance(entry: _Entry) -> int:
            return abs(entry.span.start - span.start) + abs(entry.span.end - span.end)

        def is_stale(entry: _Entry) -> bool:
            return entry.version != self._version

        entries = self._kept.get(key)
        if not entries:
            return None
        nearest = min(entries, key=lambda entry: (distance(entry), is_stale(entry)))
        if not worthwhile(nearest.counts, distance(nearest) / max(span.end - span.start, 1)):
            return None
        spans = _signed_span(span.start, nearest.span.start)
        spans += _signed_span(nearest.span.end, span.end)
        changed = nearest.span if is_stale(nearest) else None
        if not spans and not changed:
            return nearest.counts
        return nearest.counts.plus(self.backend.count(query, spans, changed))


def _is_near(_counts: object, moved: float) -> bool:
    return moved < _MOST_MOVED


def _signed_span(start: int, end: int) -> list[Span]:
    """The rows to add if `start` comes first, and to subtract if `end` does."""
    if start < end:
        return [Span(start, end, 1)]
    if end < start:
        return [Span(end, start, -1)]
    return []
