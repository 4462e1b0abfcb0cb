"""The counts that one target is judged on."""

from collections.abc import Iterator

import numpy as np

from monitor.config.model import Target
from monitor.core.cells import DECISIONS
from monitor.core.metric_specs import METRICS
from monitor.core.times import DAY, WEEK
from monitor.counts.model_queries import Strata
from monitor.counts.query import Array
from monitor.counts.requests import AnyRequest, TimelineRequest
from monitor.counts.timeline import Timeline, bucket_width
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.burn_rate import (
    ErrorBudget,
    Evidence,
    allowing_for_corrections,
    burn_rate_lengths,
)
from monitor.policy.incidents import ErrorHistory

_MOST_BUCKETS = 20_000  # in one group's timeline, to bound time and memory
_MOST_SEGMENT_BUCKETS = 400_000  # in all groups' together
_WINDOWS_KEPT = 16  # the longest period that a lingering shortfall is tested over
_SHORT_WINDOWS_KEPT = 64  # up to a week, from which their design effect is learned


class TargetRows:
    """A target's rows over time: overall without `by`, or else for each value of that column."""

    def __init__(
        self, windowed: WindowedMetrics, target: Target, by: str | None, since: int | None = None
    ) -> None:
        """`since` is where the rows begin, in place of a few windows before the settled one."""
        self._windowed = windowed
        self._target = target
        self._by = by
        metric = METRICS[target.metric]
        self.per_class = target.of_class is not None
        self.focus = None  # the code of the target's class, if any row has it
        if target.of_class is not None:
            self.focus = windowed.queries.vocabulary.class_code(target.of_class)
        class_mean = metric.is_class_mean(windowed.model.task, target.of_class)
        is_share = target.metric in SHARES and not class_mean
        self.by_burn_rate = is_share and target.rule != "plain"

        labels = windowed.model.labels
        random_sample = labels.missing == "random" and not (labels.default or labels.constant)
        if windowed.queries.has_unobservable_rows:
            random_sample = labels.missing == "random"
        self._weighted = metric.needs_labels and windowed.has_weights
        self._needs_labels = metric.needs_labels
        self._sampled = metric.needs_labels and random_sample
        self._strata = windowed.strata if metric.needs_labels else Strata()

        window = windowed.lengths[target.window]
        kept = max(_WINDOWS_KEPT * window, min(WEEK, _SHORT_WINDOWS_KEPT * window))
        if since is None:
            since = windowed.at - windowed.wait(target.metric) - kept
        self._start = max(windowed.oldest, since)
        most_buckets = min(_MOST_BUCKETS, _MOST_SEGMENT_BUCKETS // len(windowed.queries.groups(by)))
        self._width = bucket_width(window, windowed.at - self._start, most_buckets)
        self._all_rows = not by and not self.per_class
        self._uses_model_timeline = self._all_rows and windowed.timeline.width <= self._width
        # Shares learned from whole days depend on where the days begin, which matters while they
        # are few. The fine timelines of so young a model hold all of its rows anyway.
        self._shares_by_day = self._sampled and self._start > windowed.oldest

    def requests(self) -> Iterator[AnyRequest]:
        if self.per_class and self.focus is None:
            return
        yield from self._windowed.requests(self._target.window, [self._target.metric], self._by)
        if not self.by_burn_rate:
            return
        if self._uses_model_timeline:
            if self._strata != Strata() or self._weighted:
                yield self._windowed.banded_request
            return
        if self._shares_by_day:
            yield self._daily_request()
        yield self._fine_request()

    def timelines(self, first_group: int) -> Iterator[tuple[int, Timeline, Array]]:
        """Each group's code, its rows, and the share that gets a label by stratum and decision.

        Rows that are old enough have the default label, if there is one.
        """
        windowed = self._windowed
        metric = self._target.metric
        every_row = np.ones((self._strata.size, DECISIONS))
        if self._uses_model_timeline:
            timeline = windowed.banded_timeline if self._needs_labels else windowed.timeline
            overall_shares = windowed.expected_shares if self._sampled else every_row
            yield 0, windowed.settle(timeline, metric), overall_shares
            return
        shares = {}
        if self._shares_by_day:
            for group, timeline in self._daily_request().by_group(windowed.answers):
                shares[group] = windowed.expected_shares_in(timeline)
        for group, timeline in self._fine_request().by_group(windowed.answers):
            if group < first_group:
                continue
            if self._sampled and not self._shares_by_day:
                shares[group] = windowed.expected_shares_in(timeline)
            yield group, windowed.settle(timeline, metric), shares.get(group, every_row)

    def error_history(
        self, timeline: Timeline, shares: Array, budget: ErrorBudget, alpha: float, name: str
    ) -> ErrorHistory:
        """Of one of the `timelines`, whose group has that name."""
        windowed = self._windowed
        metric = self._target.metric
        wait = windowed.wait(metric)
        if self._all_rows:
            dependence = windowed.dependence(metric)
        else:
            dependence = windowed.dependence_in(timeline, metric, self._by, name)
        window = windowed.lengths[self._target.window]
        design_effect = dependence.design_effect(window)
        shorter = dependence.in_shorter_windows(window, burn_rate_lengths(window).tolist())
        if self._needs_labels and not self.per_class:
            delays = windowed.label_profile.label_delays
            timeline = allowing_for_corrections(timeline, delays, budget.bad)
        label_shares = shares if self._needs_labels else None
        return ErrorHistory(
            Evidence(timeline, budget.bad, budget.good, label_shares, design_effect, shorter),
            windowed.label_profile,
            window,
            budget.allowed,
            alpha,
            settled=windowed.at - wait,
            # The newest rows are always the least labelled, so short windows would always fire.
            short_windows=metric != "labelled_share",
            has_default=self._needs_labels and windowed.queries.default is not None,
        )

    def _daily_request(self) -> TimelineRequest:
        return self._request(DAY, self._windowed.oldest)

    def _fine_request(self) -> TimelineRequest:
        return self._request(self._width, self._start)

    def _request(self, width: int, start: int) -> TimelineRequest:
        request = self._windowed.scope.timelines(width, start, self._by, self.focus, self._strata)
        return self._windowed.with_weights(request) if self._weighted else request
