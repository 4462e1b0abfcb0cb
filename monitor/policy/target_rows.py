"""The counts that one target is judged on."""

from collections.abc import Iterator

import numpy as np

from monitor.config.model import Target
from monitor.core.metric_specs import METRICS
from monitor.core.times import DAY, WEEK
from monitor.counts.model_queries import DECISIONS, Strata
from monitor.counts.query import Array
from monitor.counts.requests import AnyRequest, TimelineRequest
from monitor.counts.timeline import Timeline, bucket_width
from monitor.labels.profile import expected_shares
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics

_MOST_BUCKETS = 20_000  # in one group's timeline
_MOST_SEGMENT_BUCKETS = 400_000  # in all groups' together
_WINDOWS_KEPT = 16  # the longest period that a lingering shortfall is tested over
_SHORT_WINDOWS_KEPT = 64  # up to a week, from which their design effect is learned


class TargetRows:
    """Overall without `by`; else for each value of that column."""

    def __init__(self, windowed: WindowedMetrics, target: Target, by: str | None) -> None:
        self._windowed = windowed
        self._target = target
        self._by = by
        metric = METRICS[target.metric]
        labels = windowed.model.labels
        self.per_class = target.of_class is not None
        self.focus = (
            windowed.queries.vocabulary.class_code(target.of_class or "")
            if self.per_class
            else None
        )
        macro = windowed.model.task == "multiclass" and metric.per_class and not self.per_class
        self.by_burn_rate = target.metric in SHARES and target.rule == "significant" and not macro
        self._needs_labels = metric.needs_labels
        self._strata = windowed.strata if metric.needs_labels else Strata()
        self._sampled = (
            metric.needs_labels
            and labels.missing == "random"
            and not (labels.default or labels.constant)
        )

        window = windowed.lengths[target.window]
        kept = max(_WINDOWS_KEPT * window, min(WEEK, _SHORT_WINDOWS_KEPT * window))
        self._start = max(windowed.oldest, windowed.at - windowed.wait(target.metric) - kept)
        most_buckets = min(_MOST_BUCKETS, _MOST_SEGMENT_BUCKETS // len(windowed.queries.groups(by)))
        self._width = bucket_width(window, windowed.at - self._start, most_buckets)
        self._uses_history = (
            not by and not self.per_class and windowed.timeline.width <= self._width
        )
        # Shares learned from whole days depend on where the days begin, which matters while they
        # are few. The fine timelines of so young a model hold all of its rows anyway.
        self._shares_by_day = self._sampled and self._start > windowed.oldest

    def requests(self) -> Iterator[AnyRequest]:
        if self.per_class and self.focus is None:
            return
        yield from self._windowed.requests(self._target.window, [self._target.metric], self._by)
        if not self.by_burn_rate:
            return
        if self._uses_history:
            if self._strata != Strata():
                yield self._windowed.banded_request
            return
        if self._shares_by_day:
            yield self._daily_request()
        yield self._fine_request()

    def timelines(self, first_group: int) -> Iterator[tuple[int, Timeline, Array]]:
        """Each group's rows, with the share of them that is expected to get a label, by stratum and decision."""
        windowed = self._windowed
        everyone = np.ones((self._strata.size, DECISIONS))
        if self._uses_history:
            timeline = windowed.banded_timeline if self._needs_labels else windowed.timeline
            yield 0, timeline, windowed.expected_shares if self._sampled else everyone
            return
        shares = {}
        if self._shares_by_day:
            for group, timeline in self._daily_request().by_group(windowed.answers):
                shares[group] = expected_shares(timeline, windowed.label_profile)
        for group, timeline in self._fine_request().by_group(windowed.answers):
            if group < first_group:
                continue
            if self._sampled and not self._shares_by_day:
                shares[group] = expected_shares(timeline, windowed.label_profile)
            yield group, timeline, shares.get(group, everyone)

    def _daily_request(self) -> TimelineRequest:
        return self._windowed.scope.timelines(
            DAY, self._windowed.oldest, self._by, self.focus, self._strata
        )

    def _fine_request(self) -> TimelineRequest:
        return self._windowed.scope.timelines(
            self._width, self._start, self._by, self.focus, self._strata
        )
