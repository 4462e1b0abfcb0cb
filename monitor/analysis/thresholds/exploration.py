"""What the threshold explorer shows besides the curve: each target, and the abstained rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isfinite, isnan

import numpy as np

from monitor.analysis.thresholds.advice import ThresholdAnalysis
from monitor.analysis.thresholds.cuts import Cuts
from monitor.analysis.thresholds.decided import Decided
from monitor.analysis.thresholds.goals import Measure, moved_metrics
from monitor.analysis.thresholds.ranked import Ranked
from monitor.analysis.thresholds.sweep import Sweep
from monitor.config.model import Target
from monitor.core.metric_specs import METRICS
from monitor.core.results import Advice, SweepPoint, TargetFigure, Verdict
from monitor.core.times import moment
from monitor.counts.query import Array

# People type these. Unlike the candidates, they also stay the same from one cycle to the next.
ROUND_THRESHOLDS = tuple(hundredths / 100 for hundredths in range(101))


class Exploration:
    """Adds to the points of an analysis that was made with `ROUND_THRESHOLDS` as extras."""

    def __init__(
        self,
        analysis: ThresholdAnalysis,
        targets: Sequence[Target],
        verdicts: Sequence[Verdict],
        since: int | None,
    ) -> None:
        """`since` is the onset of the incident, if there is one."""
        self._sweep = analysis.sweep
        self._verdicts = verdicts
        moved = moved_metrics(self._sweep.model)
        self._measures = [
            (target, measure)
            for target in targets
            if target.metric in moved
            for measure in self._measures_of(target, since)
        ]

    @property
    def measures(self) -> list[Measure]:
        """What the sweep must have counted."""
        by_segment = [
            measure._replace(by=target.by) for target, measure in self._measures if target.by
        ]
        return [*(measure for _, measure in self._measures), *by_segment]

    def added_to(self, advice: Advice) -> Advice:
        if not advice.curve:
            return advice
        curve = self._fuller_curve(advice)
        named = [advice.live, advice.recommended]
        placed = [point for point in named if point and isfinite(point.threshold)]
        explored = self._explored([*curve, *placed])
        by_identity = dict(zip(map(id, placed), explored[len(curve) :], strict=True))
        live, recommended = (by_identity.get(id(point), point) for point in named)
        curve = explored[: len(curve)]
        return replace(advice, curve=tuple(curve), live=live, recommended=recommended)

    def _measures_of(self, target: Target, since: int | None) -> Iterator[Measure]:
        where = tuple(target.where.items())
        measure = Measure(target.metric, target.of_class, window=target.window, where=where)
        yield measure
        is_breached = any(each.status == "breached" for each in self._verdicts_on(target))
        if since is None or not is_breached or METRICS[target.metric].is_volume:
            return
        if self._sweep.span(measure).start < since:  # so that earlier rows dilute the breach
            yield measure._replace(since=since)

    def _verdicts_on(self, target: Target) -> list[Verdict]:
        return [each for each in self._verdicts if each.subject.target == target.name]

    def _fuller_curve(self, advice: Advice) -> list[SweepPoint]:
        curve = advice.curve
        wanted = set(ROUND_THRESHOLDS)
        if advice.proposal:
            wanted.add(advice.proposal.threshold)
        low = curve[0].threshold
        high = curve[-1].threshold
        missing = wanted - {point.threshold for point in curve}
        within = np.array([threshold for threshold in missing if low < threshold < high])
        points = [*curve, *self._sweep.points(Cuts(within))]
        return sorted(points, key=lambda point: point.threshold)

    def _explored(self, points: list[SweepPoint]) -> list[SweepPoint]:
        cuts = Cuts(np.array([point.threshold for point in points]))
        if points[0].negative_below is not None:
            cuts = cuts._replace(low=np.array([point.negative_below for point in points]))
        by_target = [self._figures(target, measure, cuts) for target, measure in self._measures]
        points = [
            replace(point, targets=tuple(figures[place] for figures in by_target))
            for place, point in enumerate(points)
        ]
        if self._sweep.model.negative_below is None:
            return points
        sweep = self._sweep
        answering = _NeverAbstaining(sweep.windowed, sweep.window, sweep.thresholds, sweep.part)
        return [
            replace(point, all_scored=answered.figures)
            for point, answered in zip(points, answering.points(cuts), strict=True)
        ]

    def _figures(self, target: Target, measure: Measure, cuts: Cuts) -> list[TargetFigure]:
        """At each candidate: of all rows or, if that is weaker, of a segment value."""
        names: list[str | None] = [None]
        values = [self._sweep.figure(measure, cuts, None).value[0]]
        for name, of_segment in self._judged_segments(target, measure, cuts):
            names.append(name)
            values.append(of_segment)
        table = np.array(values)
        strength = table if target.bound == "min" else -table
        weakest = np.where(np.isnan(table), np.inf, strength).argmin(axis=0)
        since = None if measure.since is None else moment(measure.since)
        figures = []
        for place, row in enumerate(weakest):
            value = float(table[row, place])
            figures.append(
                TargetFigure(target.name, None if isnan(value) else value, names[row], since)
            )
        return figures

    def _judged_segments(
        self, target: Target, measure: Measure, cuts: Cuts
    ) -> Iterator[tuple[str, Array]]:
        """A value with too few rows for a verdict would be the weakest by chance."""
        if not target.by:
            return
        verdicts = self._verdicts_on(target)
        judged = {each.subject.segment_value for each in verdicts if each.status != "unknown"}
        values = self._sweep.figure(measure._replace(by=target.by), cuts, None).value
        names = self._sweep.windowed.queries.groups(target.by)
        yield from (pair for pair in zip(names, values, strict=True) if pair[0] in judged)


class _NeverAbstaining(Sweep):
    """Passes every scored row that it does not flag, as an ROC curve does."""

    def _decided(self, rows: Ranked, groups: int, cuts: Cuts) -> Decided:
        high = self.first_bins(cuts.high)
        return Decided(rows._replace(unsure=np.zeros_like(rows.unsure)), groups, high, high)
