"""Keeps the design effects by entity between cycles, since they are slow to count and to change."""

from collections.abc import Iterator
from typing import NamedTuple

from monitor.config.model import Model
from monitor.core.metric_specs import METRICS
from monitor.core.tags import TAG_SEGMENT
from monitor.core.times import HOUR, length_of
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.entities import EntityRequest
from monitor.counts.requests import Answers
from monitor.counts.scope import Scope
from monitor.metrics.dependence import ByEntity, Scale
from monitor.metrics.entity_effects import EntityEffects, entity_request
from monitor.metrics.windowed import WindowedMetrics

_LIFETIME = 6 * HOUR
_GROWTH = 1.25  # of the labelled rows, after which a young model's are counted again sooner
_MOST_BLOCKS = 28
_BLOCKS_IN_LONGEST_WINDOW = 14  # for a row's tags: short, so that few rows are counted
_ENOUGH_LABELS = 200_000  # older blocks would add time and little precision
# Of a target's window, for its burn-rate windows. The shortest of those takes the last one's effect.
_WINDOW_DIVISORS = (1, 4, 16)


class _Counted(NamedTuple):
    """When, and on what, the effects were counted."""

    at: int
    rule: DecisionRule
    labelled: float

    def stands_for(self, now: "_Counted") -> bool:
        recent = abs(now.at - self.at) < _LIFETIME
        return recent and now.rule == self.rule and now.labelled <= _GROWTH * self.labelled


class EntityMemory:
    """One model's. Each cycle has its `requests` counted, and then takes the `effects`."""

    def __init__(self) -> None:
        self._counted: _Counted | None = None
        self._effects: dict[Scale, EntityEffects] = {}
        self._asked: dict[Scale, EntityRequest] = {}

    def requests(self, windowed: WindowedMetrics) -> list[EntityRequest]:
        """For the effects that are missing or out of date."""
        if not windowed.model.has_entities:
            return []
        now = _Counted(windowed.at, windowed.queries.rule, windowed.timeline.labelled.sum())
        if not (self._counted and self._counted.stands_for(now)):
            self._counted = now
            self._effects = {}
        missing = [scale for scale in _scales(windowed) if scale not in self._effects]
        self._asked = {scale: _request(windowed, scale) for scale in missing}
        return list(self._asked.values())

    def effects(self, windowed: WindowedMetrics, answers: Answers) -> ByEntity:
        defaulted = windowed.queries.default is not None
        for scale, request in self._asked.items():
            names = _scope(windowed, scale.by).queries.groups(scale.by)
            self._effects[scale] = EntityEffects(request, answers[request], names, defaulted)
        self._asked = {}
        return ByEntity(self._effects, _independent_within(windowed.model))


def _independent_within(model: Model) -> tuple[str, ...]:
    """Where the entity is only the row, each tag has one pair of it."""
    return (TAG_SEGMENT,) if model.is_multilabel and not model.predictions.entity else ()


def _scales(windowed: WindowedMetrics) -> Iterator[Scale]:
    if not windowed.model.predictions.entity:  # a row has the same tags in a window of any length
        yield Scale(None, windowed.longest // _BLOCKS_IN_LONGEST_WINDOW)
        return
    for length in windowed.lengths.values():
        for by in (None, *windowed.breakdowns):
            yield Scale(by, length)
    for target in windowed.model.targets:
        of_one_tag = windowed.model.is_multilabel and target.only_tag
        for divisor in _WINDOW_DIVISORS:
            for by in (None, TAG_SEGMENT if of_one_tag else target.by):
                yield Scale(by, length_of(target.window) // divisor)


def _scope(windowed: WindowedMetrics, by: str | None) -> Scope:
    """Targets also judge the values that figures fold into (other)."""
    if by in windowed.model.judged_segments:
        return windowed.scope.unfolded()
    return windowed.scope


def _request(windowed: WindowedMetrics, scale: Scale) -> EntityRequest:
    end = _settled_end(windowed)
    timeline = windowed.timeline
    blocks = 1
    while blocks < _MOST_BLOCKS and end - blocks * scale.length > windowed.oldest:
        buckets = slice(timeline.upto(end - blocks * scale.length), timeline.upto(end))
        if timeline.labelled[:, buckets].sum() >= _ENOUGH_LABELS:
            break
        blocks += 1
    scope = _scope(windowed, scale.by)
    return entity_request(scope, windowed.strata, scale.by, scale.length, blocks, end)


def _settled_end(windowed: WindowedMetrics) -> int:
    """Where the slowest labels have settled, among those that have settled for any row."""
    metrics = [metric for metric in windowed.model.metrics if METRICS[metric].needs_labels]
    ends = [windowed.at - windowed.wait(metric) for metric in metrics]
    return min((end for end in ends if end > windowed.oldest), default=windowed.at)
