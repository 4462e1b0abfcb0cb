"""How a model's targets fared over a past period: the figure, the budget and the hours."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise

import numpy as np

from monitor.config.model import Target
from monitor.core.metric_specs import METRICS
from monitor.core.results import Budget, Measurement
from monitor.core.times import HOUR, SECOND, length_of, moment, spoken_duration
from monitor.counts.query import Array, Span
from monitor.evaluation.cycle import Count
from monitor.metrics.periods import PeriodMetrics
from monitor.metrics.rolling import RollingWindows
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy import past_status
from monitor.policy.budgets import budget_of
from monitor.policy.burn_rate import ALPHA
from monitor.policy.by_figure import is_past_limit
from monitor.policy.past_status import PAST_LIMIT, SIGNIFICANT, UNDEFINED, Incident, PastStatus
from monitor.policy.scopes import breakdowns_judged
from monitor.policy.target_rows import TargetRows
from monitor.policy.wording import no_such_class

_MOST_STEPS = 100_000  # beyond them, windows under an hour are judged hourly too
_NO_ROWS = "There are no predictions in this period."


@dataclass(frozen=True)
class Standing:
    """How one target fared, overall or in one segment."""

    target: Target
    segment: str | None
    segment_value: str | None
    settled_until: datetime  # the figure and the budget are of the period's rows up to here
    measurement: Measurement | None
    reason: str | None  # why the figure is undefined
    budget: Budget | None
    hours_breached: float
    hours_unknown: float
    incidents: list[Incident]

    @property
    def value(self) -> float | None:
        return self.measurement.value if self.measurement else None

    @property
    def met(self) -> bool | None:
        """Whether the period's figure is within the limit. A count's limit is for one window."""
        if self.value is None or METRICS[self.target.metric].unit == "rows":
            return None
        return not is_past_limit(self.target, self.value)


def standings(windowed: WindowedMetrics, count: Count, span: Span) -> Iterator[Standing]:
    """Of every target, overall and for each value of its `by` that has rows in the span."""
    for target in windowed.model.targets:
        for by in breakdowns_judged(target, windowed.model):
            shown = windowed.unfolded() if by and windowed.folded_values(by) else windowed
            yield from _Review(shown, count, span, target, by).standings()


@dataclass(frozen=True, eq=False)
class _Review:
    """One target over the span, overall or for each value of a segment."""

    windowed: WindowedMetrics
    count: Count
    span: Span
    target: Target
    by: str | None

    def standings(self) -> Iterator[Standing]:
        classes = self.windowed.queries.vocabulary.classes
        if self._rows.per_class and self._rows.focus is None:
            yield self._without_rows(no_such_class(self.target.of_class or "", classes))
            return
        self.count(self._period.period_requests(self.by))
        measurements = self._period.measurements(self.by, self.target.of_class)
        if not measurements:
            yield self._without_rows(self._why_no_rows())
            return
        found = self._findings(ALPHA / len(measurements))  # Bonferroni, as in a cycle
        groups = {name: group for group, name in enumerate(self._names)}
        for measurement in measurements:
            yield self._standing(measurement, found[groups[measurement.segment_value or ""]])

    @cached_property
    def _names(self) -> list[str]:
        return self.windowed.queries.groups(self.by)

    @cached_property
    def _rows(self) -> TargetRows:
        since = self.span.start - length_of(self.target.window)
        return TargetRows(self.windowed, self.target, self.by, since)

    @cached_property
    def _period(self) -> PeriodMetrics:
        """The part of the span whose labels have settled."""
        windowed = self.windowed
        target = self.target
        settled = windowed.at - windowed.wait(target.metric)
        if settled < self.span.end and self._is_all_labelled(settled):
            settled = self.span.end
        end = min(max(settled, self.span.start), self.span.end)
        return PeriodMetrics(windowed, target.metric, self.span.start, end)

    def _is_all_labelled(self, since: int) -> bool:
        """Then the rows need no wait, as in a window that is complete."""
        labels = self.windowed.model.labels
        if labels.maturity is not None or labels.constant:
            return False
        timeline = self.windowed.timeline
        buckets = slice(timeline.upto(since), timeline.upto(self.span.end) + 1)
        return bool((timeline.rows[:, buckets] == timeline.labelled[:, buckets]).all())

    @cached_property
    def _step(self) -> int:
        window = length_of(self.target.window)
        if window >= HOUR or self.span.end - self.span.start > _MOST_STEPS * window:
            return HOUR
        return window

    @cached_property
    def _edges(self) -> Array:
        return np.append(np.arange(self.span.start, self.span.end, self._step), self.span.end)

    def _findings(self, alpha: float) -> Array:
        """Of shape (groups, steps). A step is judged by the window that ends with it."""
        ends = self._edges[1:]
        found = np.full((len(self._names), len(ends)), UNDEFINED, np.int8)
        settled = int(np.searchsorted(ends, self._period.until + SECOND))
        if settled:
            found[:, :settled] = self._by_figure(settled, alpha)
        is_young = past_status.before_window_is_full(self.windowed, self.target, ends)
        found[(found == SIGNIFICANT) & is_young] = PAST_LIMIT
        if self._rows.by_burn_rate:
            self.count(self._rows.requests())
            for group, burning in past_status.burn_rate_findings(
                self._rows, self.target, self._names, self._edges, alpha
            ):
                found[group] = past_status.combined(found[group], burning)
        return found

    def _by_figure(self, steps: int, alpha: float) -> Array:
        target = self.target
        found = np.full((len(self._names), steps), UNDEFINED, np.int8)
        rolling = RollingWindows(self._period, target.window, self._step, self.by)
        if not rolling.fit_one_count:
            self._fill_by_bisection(found, alpha)
            return found
        self.count([rolling.request])
        for group, windows in rolling.by_group():
            found[group] = past_status.findings(windows, target, target.window, None, alpha)[:steps]
        return found

    def _fill_by_bisection(self, found: Array, alpha: float) -> None:
        """Judges windows that adjoin, and between two that differ finds the step of the change."""
        last = found.shape[1] - 1
        stride = max(length_of(self.target.window) // self._step, 1)
        judged = [*range(0, last, stride), last]
        for step in judged:
            found[:, step] = self._one_window(step, alpha)
        gaps = list(pairwise(judged))
        while gaps:
            before, after = gaps.pop()
            if after - before == 1 or (found[:, before] == found[:, after]).all():
                found[:, before:after] = found[:, before, None]
                continue
            middle = (before + after) // 2
            found[:, middle] = self._one_window(middle, alpha)
            gaps += [(before, middle), (middle, after)]

    def _one_window(self, step: int, alpha: float) -> Array:
        """By group."""
        target = self.target
        end = int(self._edges[step + 1])
        period = PeriodMetrics(self.windowed, target.metric, end - length_of(target.window), end)
        self.count(period.period_requests(self.by))
        found = past_status.findings(period, target, period.window, self.by, alpha)
        return found[: len(self._names)] if self.by else found[-1:]

    def _standing(self, measurement: Measurement, found: Array) -> Standing:
        status = PastStatus(self.target, found, self._edges + 1)
        reason = measurement.reason
        if measurement.value is None and not self._period.has_rows(self.by):
            reason = self._why_no_rows()
        return Standing(
            self.target,
            self.by,
            measurement.segment_value,
            moment(self._period.until + 1),
            measurement,
            reason and reason.replace("in this window", "in this period"),
            budget_of(self._period, self.target, measurement),
            hours_breached=status.time_breached() / HOUR,
            hours_unknown=status.time_unknown() / HOUR,
            incidents=status.incidents(),
        )

    def _without_rows(self, reason: str) -> Standing:
        return Standing(
            self.target,
            self.by,
            segment_value=None,
            settled_until=moment(self._period.until + 1),
            measurement=None,
            reason=reason,
            budget=None,
            hours_breached=0,
            hours_unknown=(self.span.end - self.span.start) / HOUR,
            incidents=[],
        )

    def _why_no_rows(self) -> str:
        if self._period.until + SECOND > self.span.end:
            return _NO_ROWS
        wait = spoken_duration(self.windowed.wait(self.target.metric))
        return f"No row of this period has settled yet: labels take {wait}."
