"""Targets with `where`. Each is judged as if the rows of those segment values were all there are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from monitor.config.model import Model, Target
from monitor.core.results import Budget, Checkpoint, OpenAlerts, Subject, Verdict
from monitor.core.tags import TAG_SEGMENT
from monitor.counts.requests import Answers, AnyRequest
from monitor.evaluation.budgets import budget_requests, budgets
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.memory import IncidentMemory
from monitor.policy.safeguards import Safeguards
from monitor.policy.unusable_labels import unusable_labels_requests
from monitor.policy.vanished_rows import VanishedRows
from monitor.policy.verdicts import judge, verdict_requests

_Count = Callable[[Iterable[AnyRequest]], None]


class _Part(Model):
    """Some of a model's targets, over the rows and codes of the whole."""

    whole: Model

    @property
    def all_targets(self) -> tuple[Target, ...]:
        return self.whole.targets

    @property
    def all_windows(self) -> tuple[str, ...]:
        return self.whole.all_windows

    @property
    def segments(self) -> tuple[str, ...]:
        return self.whole.segments

    @property
    def judged_segments(self) -> tuple[str, ...]:
        return self.whole.judged_segments


class Slices:
    """Divides a model's targets by their `where`, and judges those that have one."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._parts: dict[str, list[Target]] = {}  # by the words for their rows
        for target in model.targets:
            if target.where:
                self._parts.setdefault(_described(target), []).append(target)
        self.rest = model  # with the targets that are about all rows
        if self._parts:
            self.rest = self._with([target for target in model.targets if not target.where])

    def __bool__(self) -> bool:
        return bool(self._parts)

    def values(self) -> set[tuple[str, str]]:
        """The segment values that need a code of their own, however rare they are."""
        return {
            (column, value)
            for target in self._model.targets
            for column, values in target.where.items()
            for value in values
        }

    def with_all_targets(self, windowed: WindowedMetrics, count: _Count) -> WindowedMetrics:
        """For what is learned once, from all rows, on behalf of every target."""
        if not self._parts:
            return windowed
        return part_of(self._model, windowed, count, None)[0]

    def judge(
        self,
        windowed: WindowedMetrics,
        count: _Count,
        open_alerts: OpenAlerts,
        memory: IncidentMemory,
    ) -> tuple[list[Verdict], Checkpoint | None]:
        """Their verdicts, and the checkpoint of the labels that all targets rest on."""
        all_rows = VanishedRows(self.with_all_targets(windowed, count), open_alerts)
        count(all_rows.label_source_requests())
        open_alerts = replace(open_alerts, past_incidents=())  # which `memory` has recalled
        verdicts = []
        for words, part, count_part in self.parts(windowed, count):
            count_part(verdict_requests(part))
            safeguards = Safeguards(part, judge(part, open_alerts, memory), open_alerts, all_rows)
            count_part(safeguards.requests())
            tag = _only_tag(part.model, windowed)
            for verdict in safeguards.checked()[0]:
                reason = f"{verdict.reason} The target covers the rows where {words}."
                measurement = verdict.measurement
                if tag and measurement:
                    measurement = measurement._replace(of_class=tag)
                verdicts.append(replace(verdict, reason=reason, measurement=measurement))
        return verdicts, all_rows.label_source()[0]

    def parts(
        self, windowed: WindowedMetrics, count: _Count
    ) -> Iterator[tuple[str, WindowedMetrics, _Count]]:
        """For each `where`: the words for it, its targets' moment, and what counts its rows."""
        for words, targets in self._parts.items():
            condition = " AND ".join(windowed.queries.conditions(targets[0].where))
            yield words, *part_of(self._with(targets), windowed, count, condition)

    def budgets(self, windowed: WindowedMetrics, count: _Count) -> dict[Subject, Budget]:
        found: dict[Subject, Budget] = {}
        for _, part, count_part in self.parts(windowed, count):
            count_part(budget_requests(part))
            found |= budgets(part)
        return found

    def in_order(self, verdicts: Iterable[Verdict]) -> tuple[Verdict, ...]:
        names = [target.name for target in self._model.targets]
        return tuple(sorted(verdicts, key=lambda verdict: names.index(verdict.subject.target)))

    def _with(self, targets: Sequence[Target]) -> Model:
        settings = {
            field.alias or name: getattr(self._model, name)
            for name, field in Model.model_fields.items()
        }
        settings |= {"targets": tuple(targets), "whole": self._model}
        return _Part.model_construct(self._model.model_fields_set, **settings)


def part_of(
    model: Model, windowed: WindowedMetrics, count: _Count, condition: str | None
) -> tuple[WindowedMetrics, _Count]:
    """The same moment for other targets, and what counts its rows: those that meet `condition`."""
    scope = replace(windowed.scope, queries=replace(windowed.queries, model=model))
    answers = Answers() if condition else windowed.answers

    def count_part(requests: Iterable[AnyRequest]) -> None:
        narrowed = {request: _narrowed(request, condition) for request in requests}
        count(narrowed.values())
        for request, counted in narrowed.items():
            answers[request] = windowed.answers[counted]

    timeline = windowed.timeline
    breakdowns = windowed.breakdowns
    if condition:
        breakdowns = ()
        count_part([scope.history, *unusable_labels_requests(scope)])
        timeline = scope.history.overall(answers)
    part = WindowedMetrics(
        scope, answers, timeline, windowed.label_profile, windowed.strata, breakdowns
    )
    part.by_entity = windowed.by_entity
    if condition and (tag := _only_tag(model, windowed)):
        part.by_entity = replace(windowed.by_entity, only=(TAG_SEGMENT, tag))
    return part, count_part


def _only_tag(model: Model, windowed: WindowedMetrics) -> str | None:
    """The one tag of a multilabel model that all the targets are about, as the rows spell it."""
    if not model.is_multilabel:
        return None
    tags = {(target.only_tag or "").lower() for target in model.targets}
    named = (name for name in windowed.queries.groups(TAG_SEGMENT) if {name.lower()} == tags)
    return next(named, None)


def _narrowed(request: AnyRequest, condition: str | None) -> AnyRequest:
    if condition is None:
        return request
    where = f"({request.query.where}) AND {condition}"
    return replace(request, query=request.query._replace(where=where))


def _described(target: Target) -> str:
    parts = [f"{column} is {' or '.join(values)}" for column, values in target.where.items()]
    return ", and ".join(parts)
