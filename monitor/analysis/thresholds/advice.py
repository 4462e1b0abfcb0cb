"""Sweeps the thresholds, recommends one, and says why in a sentence or two."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import numpy as np

from monitor.analysis.thresholds.cuts import Cuts, thinned
from monitor.analysis.thresholds.goals import Goal, Measure, abstains
from monitor.analysis.thresholds.search import Search, Shortfall
from monitor.analysis.thresholds.sweep import Sweep, width
from monitor.config.model import ThresholdColumn
from monitor.core.metric_specs import METRICS
from monitor.core.names import counted
from monitor.core.results import Advice, SweepPoint
from monitor.core.times import HOUR, length_of
from monitor.counts.query import Array
from monitor.counts.requests import AnyRequest
from monitor.metrics.measurements import measure
from monitor.metrics.windowed import WindowedMetrics

_CURVE_POINTS = 120
_CURVE_FIGURES = 20_000  # a model with many classes gets fewer points
_FIGURES_PER_MARK = 24
_NO_LABELS = "The scores in question have no labels."


def filled(windowed: WindowedMetrics, window: str, metric: str = "flagged_per_day") -> str:
    """The window, cut to the history, though to no less than a day."""
    hours = max(24, -(-(windowed.end(window, metric) - windowed.oldest) // HOUR))
    if hours * HOUR >= length_of(window):
        return window
    return f"{hours}h" if hours % 24 else f"{hours // 24}d"


@dataclass(eq=False)
class ThresholdAnalysis:
    """One window's rows at other thresholds. It is exact up to twice `marks` rows."""

    windowed: WindowedMetrics
    window: str
    marks: int
    thresholds: Array  # the candidates, sorted
    given: bool = False  # whether they were named one by one, so that none may be skipped
    extra: Sequence[float] = ()  # others whose figures will be asked for

    def requests(self, goals: Iterable[Goal]) -> Iterator[AnyRequest]:
        """What `advice` and `recommend` read for those goals."""
        return self.sweep.requests(measure for goal in goals for measure in goal.measures)

    def advice(self, goal: Goal) -> Advice:
        count = min(_CURVE_POINTS, max(20, _CURVE_FIGURES // width(self.windowed, Measure("f1"))))
        curve = self.sweep.points(
            Cuts(self.thresholds if self.given else thinned(self.thresholds, count))
        )
        return Advice(self.window, tuple(curve), self.live, *self.recommend(goal))

    def recommend(self, goal: Goal) -> tuple[SweepPoint | None, str]:
        if not len(self.thresholds):
            return None, self._undefined(
                Measure("accuracy")
            ) or "No row in this window has a score."
        if abstains(self.windowed.model) and not (goal.requirements or goal.objective):
            return (
                None,
                "With no target or requirement, nothing says how much coverage is worth giving up.",
            )
        measures = [each.measure for each in goal.requirements] + [
            goal.objective or Measure("coverage")
        ]
        most = max(100, _FIGURES_PER_MARK * self.marks // width(self.windowed, *measures))
        cuts = Cuts(self.thresholds if self.given else thinned(self.thresholds, most))
        if goal.both_cuts:
            cuts = Cuts.pairs(
                thinned(self.thresholds, int((2 * most) ** 0.5))[:: self.windowed.model.direction]
            )
        search = Search(self.sweep, goal, cuts)
        if best := search.best():
            (point,) = self.sweep.points(best)
            return point, self._recommendation(search, point) + _thin_segments(search)
        if shortfall := search.shortfall():
            return None, self._obstacle(shortfall, goal)
        return (
            None,
            f"No threshold can be advised. {self._undefined(search.objective) or _NO_LABELS}",
        )

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep(self.windowed, self.window, np.union1d(self.thresholds, self.extra))

    @cached_property
    def live(self) -> SweepPoint:
        return self.sweep.live()

    @property
    def has_two_cuts(self) -> bool:
        low = self.windowed.model.negative_below
        return low is not None and not isinstance(low, ThresholdColumn)

    def _recommendation(self, search: Search, point: SweepPoint) -> str:
        goal, live = search.goal, self.live
        same = (point.threshold, point.negative_below) == (live.threshold, live.negative_below)
        name = (
            f"The live threshold, {spelled(point.threshold)},"
            if same
            else f"Threshold {setting(point)}"
        )
        best = f"the {'highest' if goal.sign > 0 else 'lowest'} {search.objective}"
        sentence = f"{name} gives {best} on the settled rows over {self.window}"
        if goal.requirements:
            every = "every target" if goal.of_targets else "every requirement"
            if goal.of_targets and any(
                each.metric not in point.figures for each in self.windowed.model.targets
            ):
                every += " that a threshold affects"
            surely = "on the rows seen" if goal.plain else "with 95% confidence"
            sentence = f"{name} {'meets' if same else 'would meet'} {every} {surely}, at {best} over {self.window}"
        binary = self.windowed.model.task == "binary"
        shown = [
            *(("precision", "recall") if binary else ()),
            *(each.measure.metric for each in goal.requirements),
        ]
        if abstains(self.windowed.model):
            shown += ["coverage", "accuracy"]
        changes: list[str] = []
        for metric in dict.fromkeys([*shown, search.objective.metric]):
            before, after = (each.figures[metric].value for each in (live, point))
            spell = METRICS[metric].spell
            if before is not None and after is not None and spell(before) != spell(after):
                changes.append(
                    f"{metric} {'goes ' * (not changes)}from {spell(before)} to {spell(after)}"
                )
        return f"{sentence}{'; ' * bool(changes)}{', '.join(changes)}."

    def _obstacle(self, shortfall: Shortfall, goal: Goal) -> str:
        requirement = shortfall.requirement
        if shortfall.cuts is None:
            reason = self._undefined(requirement.measure) or _NO_LABELS
            span = self.sweep.span(requirement.measure)
            if span.start == span.end:
                reason = "Those rows have not settled yet."
            return f"No threshold can be advised, because {requirement} cannot be judged. {reason}"
        spell, (point,) = (
            METRICS[requirement.measure.metric].spell,
            self.sweep.points(shortfall.cuts),
        )
        sentence = f"No threshold meets {requirement}"
        if not shortfall.alone:
            sentence += (
                f" together with the other {'targets' if goal.of_targets else 'requirements'}"
            )
        sentence += "." if goal.plain else ", with 95% confidence."
        rows = counted(shortfall.rows, "row")
        sentence += (
            f" The nearest is {setting(point)}, which gives {spell(shortfall.value)} on {rows}"
        )
        if shortfall.segment_value:
            sentence += f" for {requirement.measure.by} {shortfall.segment_value}"
        return sentence + ("." if goal.plain else f" and can promise {spell(shortfall.assured)}.")

    def _undefined(self, wanted: Measure) -> str | None:
        """Why the figure is undefined at the live threshold."""
        return next(
            measure(self.windowed, wanted.window or self.window, wanted.metric, None)
        ).reason


def setting(point: SweepPoint) -> str:
    """Never rounded, so that it can be copied into a configuration."""
    high = "each row's own" if isnan(point.threshold) else spelled(point.threshold)
    return (
        high
        if point.negative_below is None
        else f"{high} with negative_below {spelled(point.negative_below)}"
    )


def spelled(threshold: float) -> str:
    return repr(threshold).removesuffix(".0")


def _thin_segments(search: Search) -> str:
    sentences = ""
    for by, values in search.thin_segments().items():
        names = ", ".join(sorted(values)[:3]) + (
            f" and {len(values) - 3} more" if len(values) > 3 else ""
        )
        sentences += f" There are too few labels to be sure of {by} {names}."
    return sentences
