"""Sweeps the thresholds, recommends one, and says why in a sentence or two."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from math import isqrt

import numpy as np

from monitor.analysis.thresholds.cuts import Cuts, thinned
from monitor.analysis.thresholds.goals import Goal, Measure, abstains
from monitor.analysis.thresholds.search import Search, Shortfall
from monitor.analysis.thresholds.sweep import Sweep, figures_per_cut
from monitor.analysis.thresholds.wording import (
    everything_met,
    promise,
    setting,
    thin_segments,
)
from monitor.core.metric_specs import METRICS
from monitor.core.names import counted, exact
from monitor.core.results import Advice, SweepPoint
from monitor.core.times import moment, spoken_age
from monitor.counts.query import Array
from monitor.counts.requests import AnyRequest
from monitor.metrics.measurements import measure
from monitor.metrics.windowed import WindowedMetrics

_CURVE_POINTS = 120  # enough for a smooth chart
_CURVE_FIGURES = 20_000  # a model with many classes gets fewer points, to bound the work
_FEWEST_CURVE_POINTS = 20
_FIGURES_PER_MARK = 24  # likewise for the search: many classes or segments get fewer candidates
_FEWEST_CANDIDATES = 100
_NO_LABELS = "The scores in question have no labels."
_NO_SCORES = "No row in this window has a score."
_NO_TRADE_OFF = "With no target or requirement, nothing says how much coverage is worth giving up."


@dataclass(eq=False)
class ThresholdAnalysis:
    """One window's rows at other thresholds. It is exact up to twice `marks` rows."""

    windowed: WindowedMetrics
    window: str
    marks: int
    thresholds: Array  # the candidates, sorted
    given: bool = False  # whether they were named one by one, so that none may be skipped
    extra: Sequence[float] = ()  # others whose figures will be asked for
    part: str | None = None  # the segment whose values may get thresholds of their own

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
        if reason := self.nothing_to_search(goal):
            return None, reason
        search = Search(self.sweep, goal, self.candidates(goal))
        best = search.best()
        if best is None or goal.worsening:
            return None, self.why_not(search, "No threshold")
        (point,) = self.sweep.points(best)
        live = self.live
        if (point.threshold, point.negative_below) == (live.threshold, live.negative_below):
            name = f"The live threshold, {exact(point.threshold)},"
            return point, self.recommendation(search, best, name, "meets")
        return point, self.recommendation(search, best, f"Threshold {setting(point)}")

    def nothing_to_search(self, goal: Goal) -> str | None:
        """The reason, if so."""
        if not len(self.thresholds):
            return self._undefined(Measure("accuracy")) or _NO_SCORES
        if abstains(self.windowed.model) and not (goal.requirements or goal.objective):
            return _NO_TRADE_OFF
        return None

    def why_not(self, search: Search, none: str) -> str:
        """`none` begins the sentence, as "No threshold" does."""
        if search.goal.worsening:
            return f"{none} can be promised, because the errors may still be rising."
        if shortfall := search.shortfall():
            return self._obstacle(shortfall, search, none)
        reason = self._undefined(search.objective) or _NO_LABELS
        return f"{none} can be advised. {reason}"

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep(self.windowed, self.window, np.union1d(self.thresholds, self.extra), self.part)

    @cached_property
    def live(self) -> SweepPoint:
        return self.sweep.live()

    @cached_property
    def window_ends(self) -> dict[str, datetime]:
        """Of each figure of a point."""
        return {each: moment(self.windowed.end(self.window, each)) for each in self.live.figures}

    def _at_most(self, count: int) -> Cuts:
        return Cuts(self.thresholds if self.given else thinned(self.thresholds, count))

    def candidates(self, goal: Goal) -> Cuts:
        figures = figures_per_cut(self.windowed, *goal.measures)
        most = max(_FEWEST_CANDIDATES, _FIGURES_PER_MARK * self.marks // figures)
        if not goal.both_cuts:
            return self._at_most(most)
        thresholds = thinned(self.thresholds, isqrt(2 * most))  # n of them make about n²/2 pairs
        return Cuts.pairs(thresholds[:: self.windowed.model.direction])

    def recommendation(
        self, search: Search, best: Cuts, name: str, meets: str = "would meet"
    ) -> str:
        goal = search.goal
        if goal.in_breach or goal.since:
            return promise(search, best, name)
        aim = f"the {'highest' if goal.sign > 0 else 'lowest'} {search.objective}"
        if goal.requirements:
            sentence = f"{name} {meets} {everything_met(search)}, at {aim} over {self.window}"
        else:
            sentence = f"{name} gives {aim} on the settled rows over {self.window}"
        if changes := self._changes(search, search.sweep.points(best)[0]):
            sentence += f"; {', '.join(changes)}"
        return " ".join([f"{sentence}.", *thin_segments(search)])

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

    def _obstacle(self, shortfall: Shortfall, search: Search, none: str) -> str:
        goal = search.goal
        requirement = shortfall.requirement
        if shortfall.cuts is None:
            reason = self._undefined(requirement.measure) or _NO_LABELS
            span = self.sweep.span(requirement.measure)
            if span.start == span.end:
                reason = "Those rows have not settled yet."
            return f"{none} can be advised, because {requirement} cannot be judged. {reason}"
        unmet = f"{none} meets {requirement}"
        if not shortfall.alone:
            others = "targets" if goal.of_targets else "requirements"
            unmet += f" together with the other {others}"
        spell = METRICS[requirement.measure.metric].spell
        rows = counted(shortfall.rows, "row")
        nearest = "The nearest"
        if search.sweep is self.sweep:  # so that it is one threshold for all rows
            nearest += f" is {setting(self.sweep.points(shortfall.cuts)[0])}, which"
        nearest += f" gives {spell(shortfall.value)} on {rows}"
        if shortfall.segment_value:
            nearest += f" for {requirement.measure.by} {shortfall.segment_value}"
        if goal.plain:
            return f"{unmet}. {nearest}."
        assured = spell(shortfall.assured)
        return f"{unmet}, with 95% confidence. {nearest} and can promise {assured}."

    def _undefined(self, wanted: Measure) -> str | None:
        """Why the figure is undefined at the live threshold."""
        window = wanted.window or self.window
        return next(measure(self.windowed, window, wanted.metric, None)).reason
