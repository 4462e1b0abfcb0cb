"""How many dependent rows are worth one independent row, in a window of any length.

It is the largest of what three things show: bursts between neighbouring buckets, the model's
`entity`, and the dispersion of past windows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.core.formulas import Residuals
from monitor.core.metric_specs import METRICS, Task
from monitor.core.times import DAY
from monitor.counts.design_effect import burst_effect
from monitor.counts.dispersion import LONGEST_HISTORY, LONGEST_STRETCH, SHORTEST_HISTORY, Dispersion
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline
from monitor.metrics.entity_effects import EntityEffects
from monitor.metrics.shares import SHARES

_LEFT_OUT = 2 * DAY  # of the latest rows, so that a drop does not delay its own page


def measured_on(metric: str, task: Task) -> str:
    """The share, or the regression's loss, whose design effect a metric takes."""
    spec = METRICS[metric]
    if isinstance(spec.formula, Residuals):
        return "error" if spec.formula.summary == "mean_absolute" else "error2"
    like = metric if metric in SHARES else spec.design_effect_from
    if task != "binary" and METRICS[like].needs_labels:
        return "accuracy"
    return like


class Scale(NamedTuple):
    """Windows of one length, overall or for each value of a segment."""

    by: str | None
    length: int


@dataclass(frozen=True)
class ByEntity:
    """The design effects by entity that have been counted. Without `entity` there are none."""

    effects: Mapping[Scale, EntityEffects] = field(default_factory=dict)
    independent_within: tuple[str, ...] = ()  # segments in whose values no entity has two rows
    only: tuple[str, str] | None = None  # the segment and the value that all rows in question have

    def of(self, measure: str, by: str | None = None, value: str = "") -> dict[int, float]:
        """By length of window. A segment value that has not been counted takes the overall ones."""
        found: dict[int, float] = {}
        if self.only:
            by, value = self.only
        if by in self.independent_within:
            return found
        for wanted_by, name in ((None, ""), (by, value)):
            for scale, effects in self.effects.items():
                if scale.by == wanted_by and name in effects.of(measure):
                    found[scale.length] = effects.of(measure)[name]
        return found


def at_length(effects: Mapping[int, float], length: int) -> float:
    """That of the nearest length which is no shorter, or else of the longest."""
    if not effects:
        return 1.0
    return effects[min((each for each in effects if each >= length), default=max(effects))]


class Dependence:
    """Of the rows behind one mean, overall or in one segment value."""

    def __init__(
        self,
        timeline: Timeline,
        series: Array,
        wait: int,
        oldest: int,
        by_entity: Mapping[int, float],
    ) -> None:
        """`series` holds the mean's rows, their sum and the sum of their squares, by bucket."""
        self._bursts = burst_effect(timeline, series, wait, oldest)
        self._by_entity = by_entity
        settled = timeline.at - wait
        end = min(settled, max(settled - _LEFT_OUT, oldest + SHORTEST_HISTORY + timeline.width))
        history = slice(timeline.upto(settled - LONGEST_HISTORY), timeline.upto(end))
        self._dispersion = Dispersion(series[:, history], timeline.width)
        self._effects: dict[tuple[int, float], float] = {}

    def design_effect(self, length: int) -> float:
        known = self._known(length)
        key = min(length, LONGEST_STRETCH), known
        if key not in self._effects:
            self._effects[key] = self._dispersion.design_effect(*key)
        return self._effects[key]

    def apart_from_entity(self, length: int) -> float:
        """What is left for a part of the rows that has its own design effect by entity."""
        effect = self.design_effect(length)
        return effect if effect > self._known(length) else self._bursts

    def beyond_entity(self, length: int) -> float:
        """For one tag. A row's tags all fall in one bucket, so the entity is part of the bursts."""
        return self.design_effect(length) / at_length(self._by_entity, length)

    def in_shorter_windows(self, window: int, lengths: list[int]) -> dict[int, float]:
        """By length. They hold fewer rows of each entity, so none has more than the whole window."""
        largest = self.design_effect(window)
        if largest == self._bursts:
            return {}
        return {length: min(self.design_effect(length), largest) for length in lengths}

    def _known(self, length: int) -> float:
        return max(self._bursts, at_length(self._by_entity, length))
