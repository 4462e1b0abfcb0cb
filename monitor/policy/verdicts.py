"""Judges a model's targets: finds each subject's figure and rows, and applies the right rule.

A share of rows is judged in `by_burn_rate`. All else, and `rule: plain`, is judged in `by_figure`.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from monitor.config.model import Target
from monitor.core.metric_specs import METRICS
from monitor.core.results import Measurement, OpenAlerts, Subject, Verdict
from monitor.counts.requests import AnyRequest
from monitor.metrics.measurements import measure
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.burn_rate import ALPHA, ErrorBudget
from monitor.policy.by_burn_rate import BurnRateRule
from monitor.policy.by_figure import FigureRule, compare_with_limit, unknown_verdict
from monitor.policy.failure import model_failure
from monitor.policy.memory import IncidentMemory
from monitor.policy.scopes import judges_overall
from monitor.policy.target_rows import TargetRows
from monitor.policy.wording import Wording, no_such_class


def verdict_requests(windowed: WindowedMetrics) -> Iterator[AnyRequest]:
    """What `judge` reads."""
    for target in windowed.model.targets:
        if judges_overall(target, windowed.model):
            yield from TargetRows(windowed, target, None).requests()
        if target.by:
            yield from TargetRows(windowed, target, target.by).requests()
        if target.by and windowed.folded_values(target.by):
            yield from TargetRows(windowed.unfolded(), target, target.by).requests()


def judge(
    windowed: WindowedMetrics, open_alerts: OpenAlerts, memory: IncidentMemory
) -> list[Verdict]:
    """The verdicts on every target, overall and by segment. It brings `memory` up to date."""
    memory.recall(open_alerts.past_incidents)
    memory.prune(windowed)
    failure = model_failure(windowed.timeline, windowed.model.task == "binary")
    verdicts = []
    for target in windowed.model.targets:
        if judges_overall(target, windowed.model):
            overall = _TargetJudge(windowed, target, None, open_alerts, memory).verdicts()
            verdicts += [_with_failure(verdict, failure) for verdict in overall]
        if target.by:
            verdicts += _TargetJudge(windowed, target, target.by, open_alerts, memory).verdicts()
            verdicts += _of_folded_values(windowed, target, target.by, open_alerts, memory)
    return [_giving_way(each, verdicts) if each.degrading else each for each in verdicts]


def _giving_way(degrading: Verdict, verdicts: list[Verdict]) -> Verdict:
    """The same rows do not warn while they page, in another window or with the whole model."""
    goal = (degrading.metric, degrading.bound, degrading.limit)
    for other in verdicts:
        if other.status != "breached" or (other.metric, other.bound, other.limit) != goal:
            continue
        if other.subject.segment is None or other.subject[1:] == degrading.subject[1:]:
            return replace(degrading, degrading=False)
    return degrading


def _with_failure(verdict: Verdict, failure: str | None) -> Verdict:
    """The labels of a model that has stopped working cannot show that it is healthy."""
    if failure is None:
        return verdict
    if verdict.status == "breached":
        return replace(verdict, reason=f"{verdict.reason} {failure}", recovering=False)
    if not METRICS[verdict.metric].needs_labels:
        return verdict
    return replace(
        verdict,
        status="unknown",
        reason=failure,
        model_failed=True,
        idle=False,
        cleared=False,
        degrading=False,
        breaks_at=None,
    )


def _of_folded_values(
    windowed: WindowedMetrics,
    target: Target,
    by: str,
    open_alerts: OpenAlerts,
    memory: IncidentMemory,
) -> Iterator[Verdict]:
    """They may be thousands, so one has a verdict only while that raises or can end an alert."""
    if not windowed.folded_values(by):
        return
    alerting = memory.alerting(open_alerts)
    first_folded = len(windowed.queries.groups(by))
    folded = _TargetJudge(windowed.unfolded(), target, by, open_alerts, memory, first_folded)
    for verdict in folded.verdicts():
        memory.note_folded(verdict)
        raises_alert = verdict.alerts_on_limit or verdict.needs_attention
        if raises_alert or verdict.subject in alerting:
            yield verdict


class _TargetJudge:
    """One target, overall or for each value of a segment."""

    def __init__(
        self,
        windowed: WindowedMetrics,
        target: Target,
        by: str | None,
        open_alerts: OpenAlerts,
        memory: IncidentMemory,
        first_group: int = 0,
    ) -> None:
        """The groups before `first_group` are judged elsewhere."""
        self._windowed = windowed
        self._target = target
        self._by = by
        self._open_alerts = open_alerts
        self._memory = memory
        self._first_group = first_group
        self._rows = TargetRows(windowed, target, by)
        self._group_names = windowed.queries.groups(by)
        self._wording = Wording(target, by, windowed.queries.rule, windowed.model.is_multilabel)

    def verdicts(self) -> Iterator[Verdict]:
        if self._rows.per_class and self._rows.focus is None:
            if self._by is None:
                yield self._of_missing_class()
            return
        measurements = self._measurements()
        alpha = ALPHA / max(len(measurements), 1)  # Bonferroni, over the segment's values
        figure_rule = FigureRule(self._windowed, self._target, self._by, self._rows.focus, alpha)
        if self._rows.by_burn_rate:
            yield from self._by_burn_rate(measurements, figure_rule)
        else:
            yield from self._by_figure(measurements, figure_rule)

    def _by_figure(
        self, measurements: dict[str, Measurement], figure_rule: FigureRule
    ) -> Iterator[Verdict]:
        for group, name in enumerate(self._group_names):
            if group < self._first_group or name not in measurements:
                continue
            measurement = measurements[name]
            verdict = compare_with_limit(self._wording, measurement.segment_value, measurement)
            firing = verdict.subject in self._open_alerts.breached
            yield figure_rule.apply(verdict, group, firing)

    def _by_burn_rate(
        self, measurements: dict[str, Measurement], figure_rule: FigureRule
    ) -> Iterator[Verdict]:
        budget = ErrorBudget.of(self._target)
        for group, timeline, shares in self._rows.timelines(self._first_group):
            name = self._group_names[group]
            if self._first_group and self._can_skip(name, budget, budget.errors_in(timeline)):
                continue
            verdict = BurnRateRule(
                compare_with_limit(self._wording, name or None, measurements.get(name)),
                self._rows.error_history(timeline, shares, budget, figure_rule.alpha, name),
                self._wording,
                self._open_alerts,
                self._memory,
                figure_is_significant=partial(figure_rule.is_significant, group),
                should_be_able_to_page=figure_rule.should_be_able_to_page,
                unsampled=self._windowed.unsampled,
            ).apply()
            firing = verdict.subject in self._open_alerts.breached
            if verdict.measurement or verdict.alerts_on_limit or verdict.cleared or firing:
                yield verdict

    def _measurements(self) -> dict[str, Measurement]:
        """By group name."""
        of_class = None
        if self._rows.focus is not None:
            of_class = self._windowed.queries.vocabulary.classes[self._rows.focus]
        target = self._target
        measured = measure(
            self._windowed, target.window, target.metric, self._by, per_class=self._rows.per_class
        )
        return {each.segment_value or "": each for each in measured if each.of_class == of_class}

    def _of_missing_class(self) -> Verdict:
        classes = self._windowed.queries.vocabulary.classes
        reason = no_such_class(self._target.of_class or "", classes)
        verdict = unknown_verdict(self._target, Subject(self._target.name), reason)
        return replace(verdict, needs_attention=bool(classes))

    def _can_skip(self, value: str, budget: ErrorBudget, errors: float) -> bool:
        """Whether a folded value has no alert, and too few errors for one even in a row."""
        subject = Subject(self._target.name, self._by, value)
        return budget.allowed**errors > ALPHA and subject not in self._alerting

    @cached_property
    def _alerting(self) -> frozenset[Subject]:
        return self._memory.alerting(self._open_alerts)
