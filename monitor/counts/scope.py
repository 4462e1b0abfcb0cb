"""The rows that one cycle covers, and the requests for counts of them."""

from dataclasses import dataclass, replace
from functools import cached_property

from monitor.config.model import Model
from monitor.core.times import DAY, length_of
from monitor.counts.model_queries import ModelQueries, Selection, Strata
from monitor.counts.query import CountQuery, Span
from monitor.counts.requests import CountsRequest, TimelineRequest
from monitor.counts.timeline import Grid, bucket_width

_BEFORE_ANY_ROW = 60_000 * DAY  # a grid's origin lies so far back that no bucket is negative
_NO_STRATA = Strata()


@dataclass(frozen=True, eq=False)
class Scope:
    """One model's rows with since < t <= at."""

    queries: ModelQueries
    at: int
    since: int
    oldest: int  # the time of the oldest row, or `at` without any
    anchor: int  # an edge of every grid, which stays put while counts are carried between cycles

    @property
    def model(self) -> Model:
        return self.queries.model

    @cached_property
    def longest_window(self) -> int:
        return max(map(length_of, self.model.all_windows), default=DAY)

    @cached_property
    def history(self) -> TimelineRequest:
        """All rows by time, without strata."""
        width = bucket_width(self.longest_window, self.at - self.oldest)
        return self.timelines(width, self.oldest)

    def unfolded(self) -> "Scope":
        """The same rows, with the segment values that are folded into (other) told apart."""
        return replace(self, queries=replace(self.queries, unfolded=True))

    @cached_property
    def as_observed(self) -> "Scope":
        """The same rows, where only those whose outcome cannot be seen lack the default label."""
        if not self.queries.has_unobservable_rows:
            return self
        return replace(self, queries=replace(self.queries, as_observed=True))

    def selected(self, selection: Selection) -> "Scope":
        if selection == self.queries.selection:
            return self
        return replace(self, queries=replace(self.queries, selection=selection))

    def span(self, start: int, end: int) -> Span:
        return Span(max(start, self.since), max(end, self.since))

    def counts(self, query: CountQuery, start: int, end: int) -> CountsRequest:
        return CountsRequest(query, self.span(start, end))

    def timelines(
        self,
        width: int,
        start: int,
        by: str | None = None,
        focus: int | None = None,
        strata: Strata = _NO_STRATA,
    ) -> TimelineRequest:
        """From the bucket that holds `start` up to `at`."""
        grid = self._grid(width, start)
        query = self.queries.timeline(grid.origin, width, by, focus, strata)
        return TimelineRequest(
            query, self.span(grid.start, self.at), grid, strata.size, by is not None
        )

    def _grid(self, width: int, start: int) -> Grid:
        origin = self.anchor - (_BEFORE_ANY_ROW // width + 1) * width
        last = (self.at - origin - 1) // width
        first = min((max(start, self.since + 1) - origin - 1) // width, last)
        return Grid(origin, width, first, last - first + 1)
