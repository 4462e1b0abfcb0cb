"""The stretch of thresholds that is worth drawing, and an axis that spreads it out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from monitor.core.names import exact
from monitor.core.results import Band, SweepPoint
from monitor.counts.query import Array
from monitor.views.html.axes import Axis, tight_axis

_UNDEFINED = Band(None, None, None)
_LEAST_F1 = 0.25  # of the best. Below it, a threshold flags nearly all rows or nearly none
_MOST_FLAGS = 10  # times the live volume, where there is no F1 to go by
_FEWEST_POINTS = 5  # a shorter stretch is no curve
_MOVING = ("recall", "coverage", "flagged_per_day")  # these change in one direction, without noise
# An even axis is unreadable if so narrow a part of it holds so large a share of the change.
_NARROW = 0.05
_CROWDED = 0.3
_BY_RANK = 0.1  # the share of an uneven axis that keeps thresholds of equal effect apart
# In percent of the narrowest chart:
_TICK_PLACES = (8, 29, 50, 71, 92)
_TICK_REACH = 8
_CHARACTER = 3
_MARGIN = 6  # beyond each end
_LONGEST_EVEN_LABEL = 6  # characters. An even axis has too many ticks for longer ones


@dataclass(frozen=True)
class UnevenAxis(Axis):
    """Thresholds lie as far apart as their figures differ."""

    thresholds: Array = field(kw_only=True)
    places: Array = field(kw_only=True)

    def place(self, value: float) -> float:
        return round(float(np.interp(value, self.thresholds, self.places)), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The shortest label near each usual place."""
        labels = list(zip(self.places.tolist(), map(self.spell, self.thresholds), strict=True))
        ticks: list[tuple[float, str]] = []
        for aim in _TICK_PLACES:
            near = [each for each in labels if abs(each[0] - aim) <= _TICK_REACH]
            fitting = [each for each in near if _fits(each, ticks)]
            if fitting:
                ticks.append(min(fitting, key=lambda each: len(each[1])))
        return ticks or labels[:1]


def _fits(tick: tuple[float, str], before: list[tuple[float, str]]) -> bool:
    """Whether its label stays on the chart, and clear of the one before."""
    place, label = tick
    reach = _CHARACTER * len(label) / 2
    if place + reach > 100 + _MARGIN or place - reach < -_MARGIN:
        return False
    return all(at + _CHARACTER * (len(text) / 2 + 1) <= place - reach for at, text in before)


def band_of(point: SweepPoint, metric: str) -> Band:
    return point.figures.get(metric, _UNDEFINED)


def over_all_scored(point: SweepPoint, metric: str) -> Band:
    """An abstention counts as a pass, so that it cannot hide a miss."""
    return (point.all_scored or point.figures).get(metric, _UNDEFINED)


def is_curve(values: Sequence[float | None]) -> bool:
    """Without labels on passed rows, a figure may still be defined where nothing is passed."""
    defined = sum(value is not None for value in values)
    return defined >= min(_FEWEST_POINTS, len(values) / 2)


def worth_drawing(points: list[SweepPoint], named: Sequence[SweepPoint]) -> list[SweepPoint]:
    """The points between the useless ends. `named` stay in, and the first of them is live."""
    thresholds = [point.threshold for point in (*_useful(points, named), *named)]
    low = min(thresholds, default=0)
    high = max(thresholds, default=0)
    within = [point for point in points if low <= point.threshold <= high]
    return within if len(within) >= _FEWEST_POINTS else points


def _useful(points: list[SweepPoint], named: Sequence[SweepPoint]) -> list[SweepPoint]:
    if "flagged_per_day" not in points[0].figures:  # multiclass, where every threshold has a use
        return points
    f1 = [over_all_scored(point, "f1").value for point in points]
    if is_curve(f1):
        least = _LEAST_F1 * max(own or 0 for own in f1)
        return [point for point, own in zip(points, f1, strict=True) if (own or 0) >= least]
    if not named or not _flags(named[0]):
        return points
    return [point for point in points if _flags(point) <= _MOST_FLAGS * _flags(named[0])]


def _flags(point: SweepPoint) -> float:
    return band_of(point, "flagged_per_day").value or 0


def threshold_axis(points: Sequence[SweepPoint]) -> Axis:
    thresholds = np.array([point.threshold for point in points])
    even = tight_axis(points[0].threshold, points[-1].threshold, "threshold")
    change = _change(points)
    ahead = np.interp(thresholds + _NARROW * (even.high - even.low), thresholds, change)
    labels = [label for _, label in even.ticks]
    is_legible = len(set(labels)) == len(labels) and max(map(len, labels)) <= _LONGEST_EVEN_LABEL
    if is_legible and (ahead - change).max() <= _CROWDED:
        return even
    places = 100 * ((1 - _BY_RANK) * change + _BY_RANK * np.linspace(0, 1, len(points)))
    title = "threshold, spaced by its effect"
    return UnevenAxis(
        even.low,
        even.high,
        even.step,
        exact,
        title,
        thresholds=thresholds,
        places=places.round(2),
    )


def _change(points: Sequence[SweepPoint]) -> Array:
    """From 0 to 1: how much of the figures' whole change lies before each point."""
    steps = np.zeros(len(points) - 1)
    for metric in _MOVING:
        values = np.array([over_all_scored(point, metric).value for point in points], float)
        own = np.nan_to_num(np.abs(np.diff(values)))
        if own.any():
            steps += own / own.sum()
    if not steps.any():
        return np.linspace(0, 1, len(points))
    change: Array = np.append(0, steps.cumsum()) / steps.sum()
    return change
