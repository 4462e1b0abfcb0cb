"""Sweeps the thresholds, recommends one, and says why in a sentence or two."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from math import isnan, isqrt

import numpy as np

from monitor.analysis.thresholds.cuts import Cuts, thinned
from monitor.analysis.thresholds.goals import Goal, Measure, abstains
from monitor.analysis.thresholds.search import Search, Shortfall
from monitor.analysis.thresholds.sweep import Sweep, figures_per_cut
from monitor.core.metric_specs import METRICS
from monitor.core.names import counted
from monitor.core.results import Advice, SweepPoint
from monitor.core.times import DAY, HOUR, length_of, moment, spoken_age
from monitor.counts.query import Array
from monitor.counts.requests import AnyRequest
from monitor.metrics.measurements import measure
from monitor.metrics.windowed import WindowedMetrics

_CURVE_POINTS = 120  # enough for a smooth chart
_CURVE_FIGURES = 20_000  # a model with many classes gets fewer points, to bound the work
_FEWEST_CURVE_POINTS = 20
_FIGURES_PER_MARK = 24  # likewise for the search: many classes or segments get fewer candidates
_FEWEST_CANDIDATES = 100
_MOST_VALUES_NAMED = 3
_HOURS_PER_DAY = DAY // HOUR
_NO_LABELS = "The scores in question have no labels."
_NO_SCORES = "No row in this window has a score."
_NO_TRADE_OFF = "With no target or requirement, nothing says how much coverage is worth giving up."


def window_within_history(
    windowed: WindowedMetrics, window: str, metric: str = "flagged_per_day"
) -> str:
    """The window, cut to the history, though to no less than a day."""
    hours = max(_HOURS_PER_DAY, -(-(windowed.end(window, metric) - windowed.oldest) // HOUR))
    if hours * HOUR >= length_of(window):
        return window
    return f"{hours}h" if hours % _HOURS_PER_DAY else f"{hours // _HOURS_PER_DAY}d"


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
        affordable = _CURVE_FIGURES // figures_per_cut(self.windowed, Measure("f1"))
        points = min(_CURVE_POINTS, max(_FEWEST_CURVE_POINTS, affordable))
        curve = self.sweep.points(self._at_most(points))
        return Advice(self.window, tuple(curve), self.live, *self.recommend(goal), self.window_ends)

    def recommend(self, goal: Goal) -> tuple[SweepPoint | None, str]:
        """The best point if there is one, and the reason either way."""
        if not len(self.thresholds):
            return None, self._undefined(Measure("accuracy")) or _NO_SCORES
        if abstains(self.windowed.model) and not (goal.requirements or goal.objective):
            return None, _NO_TRADE_OFF
        search = Search(self.sweep, goal, self._candidates(goal))
        if best := search.best():
            (point,) = self.sweep.points(best)
            return point, self._recommendation(search, point)
        if shortfall := search.shortfall():
            return None, self._obstacle(shortfall, goal)
        reason = self._undefined(search.objective) or _NO_LABELS
        return None, f"No threshold can be advised. {reason}"

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep(self.windowed, self.window, np.union1d(self.thresholds, self.extra))

    @cached_property
    def live(self) -> SweepPoint:
        return self.sweep.live()

    @cached_property
    def window_ends(self) -> dict[str, datetime]:
        """Of each figure of a point."""
        return {each: moment(self.windowed.end(self.window, each)) for each in self.live.figures}

    def _at_most(self, count: int) -> Cuts:
        return Cuts(self.thresholds if self.given else thinned(self.thresholds, count))

    def _candidates(self, goal: Goal) -> Cuts:
        figures = figures_per_cut(self.windowed, *goal.measures)
        most = max(_FEWEST_CANDIDATES, _FIGURES_PER_MARK * self.marks // figures)
        if not goal.both_cuts:
            return self._at_most(most)
        thresholds = thinned(self.thresholds, isqrt(2 * most))  # n of them make about n²/2 pairs
        return Cuts.pairs(thresholds[:: self.windowed.model.direction])

    def _recommendation(self, search: Search, point: SweepPoint) -> str:
        goal = search.goal
        live = self.live
        name = f"Threshold {setting(point)}"
        meets = "would meet"
        if (point.threshold, point.negative_below) == (live.threshold, live.negative_below):
            name = f"The live threshold, {spelled(point.threshold)},"
            meets = "meets"
        best = f"the {'highest' if goal.sign > 0 else 'lowest'} {search.objective}"
        if goal.requirements:
            every = "every target" if goal.of_targets else "every requirement"
            targets = self.windowed.model.targets
            if goal.of_targets and any(each.metric not in point.figures for each in targets):
                every += " that a threshold affects"
            surely = "on the rows seen" if goal.plain else "with 95% confidence"
            sentence = f"{name} {meets} {every} {surely}, at {best} over {self.window}"
        else:
            sentence = f"{name} gives {best} on the settled rows over {self.window}"
        if changes := self._changes(search, point):
            sentence += f"; {', '.join(changes)}"
        return " ".join([f"{sentence}.", *_thin_segments(search)])

    def _changes(self, search: Search, point: SweepPoint) -> list[str]:
        """How the figures that matter differ from the live ones."""
        model = self.windowed.model
        shown = ["precision", "recall"] if model.task == "binary" else []
        shown += [each.measure.metric for each in search.goal.requirements]
        if abstains(model):
            shown += ["coverage", "accuracy"]
        changes: dict[str, str] = {}
        for metric in dict.fromkeys([*shown, search.objective.metric]):
            before = self.live.figures[metric].value
            after = point.figures[metric].value
            spell = METRICS[metric].spell
            if before is not None and after is not None and spell(before) != spell(after):
                subject = metric if changes else f"{metric} goes"
                changes[metric] = f"{subject} from {spell(before)} to {spell(after)}"
        if len({self.window_ends[metric] for metric in changes}) <= 1:
            return list(changes.values())
        now = moment(self.windowed.at)
        return [
            f"{change} (up to {spoken_age(self.window_ends[metric], now)})"
            for metric, change in changes.items()
        ]

    def _obstacle(self, shortfall: Shortfall, goal: Goal) -> str:
        requirement = shortfall.requirement
        if shortfall.cuts is None:
            reason = self._undefined(requirement.measure) or _NO_LABELS
            span = self.sweep.span(requirement.measure)
            if span.start == span.end:
                reason = "Those rows have not settled yet."
            return f"No threshold can be advised, because {requirement} cannot be judged. {reason}"
        unmet = f"No threshold meets {requirement}"
        if not shortfall.alone:
            others = "targets" if goal.of_targets else "requirements"
            unmet += f" together with the other {others}"
        spell = METRICS[requirement.measure.metric].spell
        (point,) = self.sweep.points(shortfall.cuts)
        rows = counted(shortfall.rows, "row")
        nearest = f"The nearest is {setting(point)}, which gives {spell(shortfall.value)} on {rows}"
        if shortfall.segment_value:
            nearest += f" for {requirement.measure.by} {shortfall.segment_value}"
        if goal.plain:
            return f"{unmet}. {nearest}."
        promise = spell(shortfall.assured)
        return f"{unmet}, with 95% confidence. {nearest} and can promise {promise}."

    def _undefined(self, wanted: Measure) -> str | None:
        """Why the figure is undefined at the live threshold."""
        window = wanted.window or self.window
        return next(measure(self.windowed, window, wanted.metric, None)).reason


def setting(point: SweepPoint) -> str:
    """Never rounded, so that it can be copied into a configuration."""
    high = "each row's own" if isnan(point.threshold) else spelled(point.threshold)
    if point.negative_below is None:
        return high
    return f"{high} with negative_below {spelled(point.negative_below)}"


def spelled(threshold: float) -> str:
    return repr(threshold).removesuffix(".0")


def _thin_segments(search: Search) -> Iterator[str]:
    for by, values in search.thin_segments().items():
        names = ", ".join(sorted(values)[:_MOST_VALUES_NAMED])
        if len(values) > _MOST_VALUES_NAMED:
            names += f" and {len(values) - _MOST_VALUES_NAMED} more"
        yield f"There are too few labels to be sure of {by} {names}."
