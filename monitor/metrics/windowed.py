"""One model at one moment: the figures of its windows, from the counts that it is given."""

from collections.abc import Collection, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from monitor.core.cells import DECISIONS, FLAGGED
from monitor.core.metric_specs import METRICS
from monitor.core.results import Subject
from monitor.core.tags import TAG_SEGMENT
from monitor.core.times import DAY, length_of
from monitor.counts.amounts import with_amounts
from monitor.counts.design_effect import share_series
from monitor.counts.error_series import ErrorSeriesRequest
from monitor.counts.histogram import Binning
from monitor.counts.model_queries import Strata, bits
from monitor.counts.query import Array, CountQuery
from monitor.counts.requests import (
    Answers,
    AnyRequest,
    CountsRequest,
    HistogramRequest,
    SampleRequest,
    TimelineRequest,
)
from monitor.counts.row_weights import has_weights, weighted, weighted_outcomes
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline
from monitor.labels.profile import LabelProfile, expected_shares
from monitor.labels.waits import SCORED_DECISIONS
from monitor.metrics.dependence import ByEntity, Dependence, at_length, measured_on
from monitor.metrics.figures import Figures
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.shares import SHARES

_MARKS = 1024  # scores that divide the histogram behind an area; finer ones change it little


class WindowedMetrics:
    """It runs no query: a figure can be read once its `requests` have been answered."""

    def __init__(
        self,
        scope: Scope,
        answers: Answers,
        timeline: Timeline,
        label_profile: LabelProfile,
        strata: Strata,
        breakdowns: tuple[str, ...],
    ) -> None:
        """`breakdowns` are the segment columns that will be asked for."""
        self.scope = scope
        self.answers = answers
        self.timeline = timeline
        self.label_profile = label_profile
        self.strata = strata
        self.breakdowns = breakdowns
        self.queries = scope.queries
        self.model = scope.model
        self.at = scope.at
        self.oldest = scope.oldest
        self.longest = scope.longest_window
        self.lengths = {window: length_of(window) for window in self.model.all_windows}
        self.unsampled = self._unsampled()
        self.has_weights = has_weights(self.queries)
        self.by_entity = ByEntity()  # which the cycle sets once it is counted
        self._folded: WindowedMetrics | None = None  # what this one was unfolded from
        self._outcome_queries: dict[tuple[str | None, bool], CountQuery] = {}
        self._figures: dict[tuple[int, int, str | None, bool], Figures] = {}
        self._complete: dict[str, bool] = {}
        self._dependences: dict[str, Dependence] = {}

    def requests(
        self, window: str, metrics: Collection[str], by: str | None = None
    ) -> Iterator[AnyRequest]:
        """What the metrics' figures read: the window that ends now, and the settled one."""
        if by is None and self._folded:
            yield from self._folded.requests(window, metrics)
            return
        if self.model.task == "regression":
            yield self._error_series_request
        if by:
            yield from self.requests(window, ())  # which tells whether the window is complete
        by = by or next(iter(self.breakdowns), None)
        length = length_of(window)
        for end, weigh in self._possible_ends(window, metrics):
            yield self._outcomes_request(end - length, end, by, weigh)
        if areas := [metric for metric in metrics if METRICS[metric].is_area]:
            for end, weigh in self._possible_ends(window, areas):
                yield self._histogram_request(end - length, end, by, weigh)

    def _possible_ends(self, window: str, metrics: Iterable[str]) -> list[tuple[int, bool]]:
        """Oldest first, each with whether its rows are weighted.

        Unless all recent rows have labels, only counts tell if the window is complete.
        """
        plain = (self.at, False)
        recent = max(length_of(window), self.label_profile.wait())
        if self._may_be_complete and self._all_labelled_since(self.at - recent):
            return [plain]
        waits = {self.wait(metric) for metric in metrics if METRICS[metric].needs_labels}
        return sorted({plain, *((self.at - wait, self.has_weights) for wait in waits)})

    def _unsampled(self) -> frozenset[int]:
        if self.queries.selection.censored:
            return frozenset({FLAGGED})
        if self.queries.has_unobservable_rows and self.model.labels.missing == "unknown":
            return frozenset(SCORED_DECISIONS)
        return self.label_profile.unsampled(self.model.labels)

    def with_weights(self, request: TimelineRequest) -> TimelineRequest:
        return replace(request, query=weighted(self.queries, request.query))

    @cached_property
    def banded_request(self) -> TimelineRequest:
        plain = self.scope.timelines(self.timeline.width, self.oldest, strata=self.strata)
        return self.with_weights(plain)

    @cached_property
    def banded_timeline(self) -> Timeline:
        if self.strata == Strata() and not self.has_weights:
            return self.timeline
        return self.banded_request.overall(self.answers)

    @cached_property
    def expected_shares(self) -> Array:
        return self.expected_shares_in(self.banded_timeline)

    def expected_shares_in(self, timeline: Timeline) -> Array:
        if self.queries.has_unobservable_rows:
            timeline = timeline.defaulted(self.at)
        return expected_shares(timeline, self.label_profile)

    def folded_values(self, by: str) -> list[str]:
        """The values that the figures fold into (other), and that targets judge all the same."""
        unfolded = self.queries.vocabulary.segment_names(
            self.model.segments.index(by), unfolded=True
        )
        return unfolded[len(self.queries.groups(by)) :]

    def unfolded(self) -> "WindowedMetrics":
        """The same moment, with each of those values as a group of its own."""
        twin = copy(self)
        twin._folded = self._folded or self
        twin.scope = self.scope.unfolded()
        twin.queries = twin.scope.queries
        twin._outcome_queries = {}
        twin._figures = {}
        return twin

    def showing(self, subjects: Iterable[Subject]) -> "WindowedMetrics":
        """The same moment, with each subject's segment value as a group."""
        folded = any(
            each.segment and each.segment_value not in self.queries.groups(each.segment)
            for each in subjects
        )
        return self.unfolded() if folded else self

    def wait(self, metric: str) -> int:
        """How long the labels that the metric needs take to settle."""
        if not METRICS[metric].needs_labels:
            return 0
        if METRICS[metric].label_decisions == (FLAGGED,) or self.model.task != "binary":
            return self.label_profile.wait([FLAGGED])
        return self.label_profile.wait(SCORED_DECISIONS)

    def complete(self, window: str) -> bool:
        """Whether every row of the window that ends now is labelled, so that it needs no wait."""
        if window not in self._complete:
            self._complete[window] = self._is_complete(window)
        return self._complete[window]

    @property
    def _may_be_complete(self) -> bool:
        return self.model.labels.maturity is None and not self.model.labels.constant

    def _is_complete(self, window: str) -> bool:
        if not self._may_be_complete:
            return False
        outcomes = self.figures(window, self.at, settled=False).outcomes
        if outcomes.rows[-1].any():
            return bool((outcomes.rows[-1] == outcomes.labelled_rows[-1]).all())
        return self._all_labelled_since(self.at - self.label_profile.wait())

    def _all_labelled_since(self, time: int) -> bool:
        buckets = slice(self.timeline.upto(time), None)
        return bool((self.timeline.rows[:, buckets] == self.timeline.labelled[:, buckets]).all())

    def end(self, window: str, metric: str) -> int:
        """Where the metric's settled window ends."""
        wait = self.wait(metric)
        if not wait or self.complete(window):
            return self.at
        return self.at - wait

    def trusted(self, window: str, metric: str, by: str | None = None) -> Figures:
        """The figures that the metric's `value` is taken from."""
        settled = METRICS[metric].needs_labels and not self.complete(window)
        return self.figures(window, self.end(window, metric), by, settled=settled)

    def figures(self, window: str, end: int, by: str | None = None, *, settled: bool) -> Figures:
        """The last group is all rows together; without `by`, only that one is to be relied on."""
        if by is None and self._folded:
            return self._folded.figures(window, end, settled=settled)
        by = by or next(iter(self.breakdowns), None)
        length = length_of(window)
        key = length, end, by, settled
        if key not in self._figures:
            weigh = settled and self.has_weights
            counts = self.answers[self._outcomes_request(end - length, end, by, weigh)]
            histogram_request = self._histogram_request(end - length, end, by, weigh)
            groups = len(self.queries.groups(by))
            unsampled = self.unsampled if settled else None
            outcomes = Outcomes(counts, self.queries, self.strata, groups, unsampled)
            self._figures[key] = Figures(
                outcomes,
                partial(self.answers.__getitem__, histogram_request),
                self.days_between(end - length, end),
                settled and self.queries.default is not None,
            )
        return self._figures[key]

    def age(self, at: int) -> int:
        """How long the model had existed. One whose rows begin where reading does may be older."""
        if self.oldest - self.scope.since <= DAY:
            return at - self.scope.since
        return at - self.oldest

    def days_between(self, start: int, end: int) -> float:
        """What a figure per day divides by. Traffic swings daily, so a first day counts whole."""
        length = end - start
        return min(length, max(self.age(end), DAY)) / DAY

    def growth(self, window: str, metric: str) -> list[float]:
        """The least and most that a figure may be multiplied by once the model fills the window."""
        length = length_of(window)
        end = self.end(window, metric)
        age = max(self.age(end), 1)
        if not METRICS[metric].is_volume or age >= length:
            return [1]
        if METRICS[metric].unit == "rows":
            return [1, length / age]
        # The rows of a nightly batch stand for the hours until the next one, too.
        busy = np.flatnonzero(self.timeline.rows.sum(axis=0))
        longest_pause = int(np.diff(busy).max(initial=0)) * self.timeline.width
        divisor = self.days_between(end - length, end) * DAY
        return [divisor / age, divisor / min(length, age + longest_pause)]

    def _outcomes_request(self, start: int, end: int, by: str | None, weigh: bool) -> CountsRequest:
        if (by, weigh) not in self._outcome_queries:
            query = self.queries.outcomes(by, self.strata)
            if weigh:
                query = weighted_outcomes(self.queries, query)
            if self.model.predictions.amount:
                query = with_amounts(query, self.queries.dialect)
            self._outcome_queries[by, weigh] = query
        return self.scope.counts(self._outcome_queries[by, weigh], start, end)

    def _histogram_request(
        self, start: int, end: int, by: str | None, weigh: bool
    ) -> HistogramRequest:
        span = self.scope.span(start, end)
        groups = len(self.queries.groups(by))
        cohorts = self.strata.cohorts
        binning = Binning(_MARKS, self.strata.edges, cohort_bits=bits(cohorts.size))
        query = self.queries.scores(by, cohorts=cohorts)
        if weigh:
            query = weighted(self.queries, query)
        return HistogramRequest(query, span, groups, binning, self.rows_between(start, end))

    def sample_request(self, start: int, end: int, marks: int, most: int) -> SampleRequest:
        """The scores of about `most` of those rows."""
        span = self.scope.span(start, end)
        return SampleRequest(
            self.queries.scores(None), span, Binning(marks), self.rows_between(start, end), most
        )

    def rows_between(self, start: int, end: int) -> int:
        """To the nearest bucket."""
        buckets = slice(self.timeline.upto(start), self.timeline.upto(end) + 1)
        return int(self.timeline.rows[:, buckets].sum())

    def settle(self, timeline: Timeline, metric: str) -> Timeline:
        """With the default label, if there is one, on the rows that are old enough for it."""
        if self.queries.default is None or not METRICS[metric].needs_labels:
            return timeline
        decisions = set(range(DECISIONS))
        if self.queries.selection.censored:
            decisions.remove(FLAGGED)
        return timeline.defaulted(self.at - self.wait(metric), decisions)

    def design_effect(self, metric: str, window: str | None = None) -> float:
        """How many correlated rows are worth one independent row, in that window or the longest."""
        length = length_of(window) if window else self.longest
        return self.dependence(metric).design_effect(length)

    def design_effect_by_group(self, metric: str, window: str, by: str | None) -> float | Array:
        """One for all groups, unless `entity` gives each its own."""
        overall = self.design_effect(metric, window)
        if not (by and self.by_entity.effects) or len(self.queries.groups(by)) == 1:
            return overall
        length = length_of(window)
        measure = measured_on(metric, self.model.task)
        own = [self.by_entity.of(measure, by, name) for name in self.queries.groups(by)]
        least = self.dependence(metric).apart_from_entity(length)
        if self.model.is_multilabel and by == TAG_SEGMENT:
            least = self.dependence(metric).beyond_entity(length)
        return np.array([*(max(at_length(each, length), least) for each in own), overall])

    def dependence(self, metric: str) -> Dependence:
        """Of all rows together."""
        measure = measured_on(metric, self.model.task)
        if measure in self._dependences:
            return self._dependences[measure]
        if measure in SHARES:
            dependence = self.dependence_in(self.settle(self.timeline, measure), measure)
        else:
            series = self._error_series_request.series(self.answers, measure)
            by_entity = self.by_entity.of(measure)
            dependence = Dependence(
                self.timeline, series, self.wait(metric), self.oldest, by_entity
            )
        self._dependences[measure] = dependence
        return dependence

    def dependence_in(
        self, timeline: Timeline, metric: str, by: str | None = None, value: str = ""
    ) -> Dependence:
        """Of a share, in the timeline of a class or of one value of a segment."""
        share = SHARES[metric]
        series = share_series(timeline, share.hits, share.hits + share.misses)
        by_entity = self.by_entity.of(measured_on(metric, self.model.task), by, value)
        return Dependence(timeline, series, self.wait(metric), self.oldest, by_entity)

    @cached_property
    def _error_series_request(self) -> ErrorSeriesRequest:
        return ErrorSeriesRequest.of(self.scope)
