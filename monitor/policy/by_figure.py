"""Judges a target by its figure in the settled window, and by that figure's confidence limit."""

from dataclasses import dataclass, replace
from functools import cached_property

from monitor.config.model import Target
from monitor.core.results import Measurement, Subject, Verdict
from monitor.counts.query import Array
from monitor.metrics.measurements import figure_of
from monitor.metrics.undefined import NO_ROWS
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.burn_rate import ROUNDING
from monitor.policy.wording import COULD_BE_CHANCE, WINDOW_NOT_FULL, Wording, adding, on_figure


def is_past_limit(target: Target, value: float) -> bool:
    """By more than the rounding of a ratio that equals its limit."""
    excess = target.limit - value if target.bound == "min" else value - target.limit
    return excess > ROUNDING * max(1, abs(target.limit))


def unknown_verdict(
    target: Target, subject: Subject, reason: str, measurement: Measurement | None = None
) -> Verdict:
    return Verdict(
        subject=subject,
        status="unknown",
        reason=reason,
        metric=target.metric,
        window=target.window,
        bound=target.bound,
        limit=target.limit,
        severity=target.severity,
        measurement=measurement,
    )


def compare_with_limit(
    wording: Wording, segment_value: str | None, measurement: Measurement | None
) -> Verdict:
    """Unknown, met or at risk. Every rule starts from this, and only a rule finds a breach."""
    target = wording.target
    subject = Subject(target.name, wording.by, segment_value)
    if measurement is None or measurement.value is None:
        reason = (measurement and measurement.reason) or NO_ROWS
        verdict = unknown_verdict(target, subject, reason, measurement)
        return replace(verdict, idle=reason == NO_ROWS)
    verdict = unknown_verdict(target, subject, wording.figure(measurement), measurement)
    if is_past_limit(target, measurement.value):
        return replace(on_figure(verdict, measurement), status="at_risk")
    return replace(verdict, status="met")


@dataclass(frozen=True, eq=False)
class FigureRule:
    """Decides whether a figure that is past its limit is a breach, for each group of one target."""

    windowed: WindowedMetrics
    target: Target
    by: str | None
    focus: int | None  # the code of the target's class, if it has one
    alpha: float

    def apply(self, verdict: Verdict, group: int, firing: bool) -> Verdict:
        if verdict.status == "unknown" and not verdict.idle and self.should_be_able_to_page:
            return replace(verdict, can_page=False, never_pages=True)
        if verdict.status != "at_risk":
            return verdict
        if firing or self.target.rule == "plain":
            return replace(verdict, status="breached")
        if not self.is_significant(group):
            return adding(verdict, COULD_BE_CHANCE)
        growth = self.windowed.growth(self.target.window, self.target.metric)
        if not all(is_past_limit(self.target, self._at_best(group) * each) for each in growth):
            return adding(verdict, WINDOW_NOT_FULL)
        return replace(verdict, status="breached")

    def is_significant(self, group: int) -> bool:
        """Whether even the figure's more favourable confidence limit is past the target's."""
        return is_past_limit(self.target, self._at_best(group))

    @cached_property
    def should_be_able_to_page(self) -> bool:
        """Some segment values are always small, and so is a window that has not filled yet."""
        windowed = self.windowed
        settled = windowed.at - windowed.wait(self.target.metric)
        return self.by is None and settled - windowed.lengths[self.target.window] >= windowed.oldest

    def _at_best(self, group: int) -> float:
        limits = self._favourable_limits[group if self.by else -1]
        if self.focus is None:
            return float(limits)
        return float(limits[self.focus])

    @cached_property
    def _favourable_limits(self) -> Array:
        """Of shape (groups,) or (groups, classes). The last group is all rows together."""
        target = self.target
        per_class = self.focus is not None
        figure = figure_of(
            self.windowed, target.window, target.metric, self.by, per_class, self.alpha
        )
        return figure.upper if target.bound == "min" else figure.lower
