"""The figures that a model's settled rows would have at other thresholds."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from math import isnan

import numpy as np

from monitor.analysis.thresholds.cuts import Cuts, between
from monitor.analysis.thresholds.decided import Decided
from monitor.analysis.thresholds.goals import Measure, moved_metrics
from monitor.analysis.thresholds.ranked import (
    Population,
    Ranked,
    rank,
    rank_requests,
    with_older,
    without_labels,
)
from monitor.core.cells import ABSTAINED, DECISIONS, FLAGGED, PASSED
from monitor.core.metric_specs import METRICS, USUAL_TAIL
from monitor.core.results import Band, SweepPoint
from monitor.core.tags import TAG_SEGMENT
from monitor.core.times import DAY, HOUR, length_of
from monitor.counts.decision_rule import BinEdges
from monitor.counts.query import Array, Span
from monitor.counts.requests import AnyRequest, SampleRequest
from monitor.metrics.figures import decisions_judged
from monitor.metrics.intervals import Figure, class_mean
from monitor.metrics.windowed import WindowedMetrics

_MOST_FIGURES_AT_ONCE = 50_000  # bounds the memory of one step to tens of megabytes
_ROWS_PER_MARK = 32  # in the sample that candidates are drawn from
_HOURS_PER_DAY = DAY // HOUR


def span_of(windowed: WindowedMetrics, window: str, metric: str) -> Span:
    """The rows of the metric's `value`."""
    end = windowed.end(window, metric)
    return Span(end - length_of(window), end)


def window_within_history(
    windowed: WindowedMetrics, window: str, metric: str = "flagged_per_day"
) -> str:
    """The window, cut to the history, though to no less than a day."""
    hours = max(_HOURS_PER_DAY, -(-(windowed.end(window, metric) - windowed.oldest) // HOUR))
    if hours * HOUR >= length_of(window):
        return window
    return f"{hours}h" if hours % _HOURS_PER_DAY else f"{hours // _HOURS_PER_DAY}d"


def candidate_requests(windowed: WindowedMetrics, window: str, marks: int) -> list[SampleRequest]:
    spans = {span_of(windowed, window, metric) for metric in ("precision", "accuracy", "coverage")}
    return [
        windowed.sample_request(span.start, span.end, marks, _ROWS_PER_MARK * marks)
        for span in spans
    ]


def candidates(windowed: WindowedMetrics, window: str, marks: int) -> Array:
    """Every threshold that makes a difference, up to twice `marks` rows; else a spread of them."""
    scores = [
        windowed.answers[request].overall.marks
        for request in candidate_requests(windowed, window, marks)
    ]
    rising = between(np.concatenate(scores), windowed.model.strict)
    thresholds = windowed.model.direction * rising + 0.0  # never -0
    return np.union1d(thresholds, live_cuts(windowed)) if len(thresholds) else thresholds


def live_cuts(windowed: WindowedMetrics) -> list[float]:
    rule = windowed.queries.rule
    return [cut for cut in (rule.fixed_threshold, rule.fixed_negative_below) if cut is not None]


class Sweep:
    """Works out any measure at any of the thresholds that it was made for."""

    def __init__(
        self, windowed: WindowedMetrics, window: str, thresholds: Array, part: str | None = None
    ) -> None:
        """`thresholds` holds every cut that will be asked about, besides the live ones.

        `part` is the segment whose values may be given thresholds of their own.
        """
        self.thresholds = thresholds
        self.part = part
        self.windowed = windowed
        self.window = window
        self.model = windowed.model
        self._rule = windowed.queries.rule
        self._edges = self._rule.bin_edges(np.union1d(thresholds, live_cuts(windowed)))
        self._ranked: dict[Population, Ranked] = {}

    def requests(self, measures: Iterable[Measure]) -> Iterator[AnyRequest]:
        """What the figures of those measures read, and those of every point."""
        shown = map(Measure, moved_metrics(self.model))
        wanted = {
            population: None
            for measure in (*shown, *measures)
            for population in self._populations(measure)
        }
        for population in wanted:
            yield from filter(None, rank_requests(self.windowed, population, self._edges))

    def figure(self, measure: Measure, cuts: Cuts, tail: float | None) -> Figure:
        """Its arrays have the shape (segment values, candidates)."""
        rows = self.rows(measure)
        groups = self._groups(measure.by)
        step = max(1, _MOST_FIGURES_AT_ONCE // figures_per_cut(self.windowed, measure))
        parts = []
        for start in range(0, len(cuts.high) or 1, step):
            decided = self._decided(rows, groups, cuts.take(slice(start, start + step)))
            part = self._figure(measure, decided, tail)
            parts.append((part.value, part.lower, part.upper, part.n))
        joined: Array = np.concatenate(parts, axis=-1)
        if measure.by:
            joined = joined[:, :-1]  # without the group of all rows
        return Figure(*joined)

    def usual_figure(self, measure: Measure, candidates: Cuts) -> Figure:
        """At the live threshold or, where that differs between rows, at the middle candidate."""
        threshold = self._rule.fixed_threshold
        if threshold is None:
            threshold = candidates.high[len(candidates.high) // 2]
        return self.figure(measure, Cuts(np.array([threshold])), None)

    def figures_by(self, by: str, cut: Cuts) -> list[dict[str, Band]]:
        """By segment value and metric, at one candidate."""
        figures = {
            metric: self.figure(Measure(metric, by=by), cut, USUAL_TAIL)
            for metric in moved_metrics(self.model)
        }
        return [
            {metric: _bands(figure, group)[0] for metric, figure in figures.items()}
            for group in range(len(self.windowed.queries.groups(by)))
        ]

    def change(self, cuts: Cuts) -> Array:
        """How far each candidate is from the live setting."""
        change = abs(cuts.high - (self._rule.fixed_threshold or 0))
        if cuts.low is not None:
            change += abs(cuts.low - (self._rule.fixed_negative_below or 0))
        return change

    def choices(self, measure: Measure) -> int:
        """How many thresholds are fitted to the rows of one of the measure's figures."""
        return 1

    def first_bins(self, thresholds: Array) -> Array:
        """The first bin that meets each."""
        return self._first_bin(self._rule.threshold_edges(thresholds))

    def has_rows(self, measure: Measure) -> Array:
        """By segment value."""
        return np.bincount(self.rows(measure).group, minlength=self._groups(measure.by))[:-1] > 0

    def moves_unlabelled(self, cuts: Cuts) -> Array:
        """Whether each candidate changes the decision on a range of scores that has no labels."""
        rows = self._unlabelled
        decided = self._decided(rows, 1, cuts)
        # By candidate and live decision.
        flagged = decided.flagged(rows.n, rows.decision, DECISIONS)[0]
        passed = decided.passed(rows.n, rows.decision, DECISIONS)[0]
        abstained = rows.n[rows.decision == ABSTAINED].sum()
        still_abstained = abstained - flagged[:, ABSTAINED] - passed[:, ABSTAINED]
        moved: Array = flagged[:, FLAGGED] + passed[:, PASSED] + still_abstained < rows.n.sum()
        return moved

    def points(self, cuts: Cuts) -> list[SweepPoint]:
        if not len(cuts.high):
            return []
        bands = {
            metric: _bands(self.figure(Measure(metric), cuts, USUAL_TAIL), 0)
            for metric in moved_metrics(self.model)
        }
        low = self._low(cuts)
        lows = [None] * len(cuts.high) if low is None else low.tolist()
        return [
            SweepPoint(
                threshold, {metric: each[place] for metric, each in bands.items()}, lows[place]
            )
            for place, threshold in enumerate(cuts.high.tolist())
        ]

    def live(self) -> SweepPoint:
        """The figures that `check` gives. The threshold is NaN where each row brings its own."""
        bands = {}
        for metric in moved_metrics(self.model):
            figures = self.windowed.trusted(self.window, metric)
            figure = figures.of(metric, self.windowed.design_effect(metric), USUAL_TAIL)
            bands[metric] = _bands(figure, slice(-1, None))[0]
        threshold = self._rule.fixed_threshold
        if self.model.threshold is None:
            threshold = 0.0
        elif threshold is None:
            threshold = np.nan
        return SweepPoint(threshold, bands, self._rule.fixed_negative_below)

    def span(self, measure: Measure) -> Span:
        span = span_of(self.windowed, measure.window or self.window, measure.metric)
        return Span(min(max(span.start, measure.since or span.start), span.end), span.end)

    @cached_property
    def _unlabelled(self) -> Ranked:
        return without_labels(self.rows(Measure("precision")))

    def _groups(self, by: str | None) -> int:
        return len(self.windowed.queries.groups(by)) + 1 if by else 1

    def _spans(self, measure: Measure) -> list[Span]:
        """The measure's own, and an older one too where only its flagged rows have settled."""
        window = measure.window or self.window
        span = self.span(measure)
        settled = self.windowed.at - self.windowed.label_profile.wait()
        if (
            not METRICS[measure.metric].needs_labels
            or span.end <= settled
            or self.windowed.complete(window)
        ):
            return [span]
        start = max(settled - length_of(window), min(measure.since or 0, settled))
        return [span, Span(start, settled)]

    def _populations(self, measure: Measure) -> list[Population]:
        spans = self._spans(measure)
        return [Population(span, measure.by, self.part, measure.where) for span in spans]

    def rows(self, measure: Measure) -> Ranked:
        rows, *older = map(self._rank, self._populations(measure))
        return with_older(rows, older[0], self._groups(measure.by)) if older else rows

    def _rank(self, population: Population) -> Ranked:
        if population not in self._ranked:
            self._ranked[population] = rank(self.windowed, population, self._edges)
        return self._ranked[population]

    def _low(self, cuts: Cuts) -> Array | None:
        live = self._rule.fixed_negative_below
        if cuts.low is not None or live is None:
            return cuts.low
        nearer_negative = np.maximum if self.model.lower_is_positive else np.minimum
        low: Array = nearer_negative(cuts.high, live)
        return low

    def _first_bin(self, edges: BinEdges) -> Array:
        return self._edges.needed_for(edges) + 1

    def _decided(self, rows: Ranked, groups: int, cuts: Cuts) -> Decided:
        high = self.first_bins(cuts.high)
        low = self._low(cuts)
        if self.model.task == "multiclass":
            return Decided(rows, groups, high, np.ones_like(high))
        if low is None:
            return Decided(rows, groups, high, high)
        return Decided(rows, groups, high, self._first_bin(self._rule.negative_below_edges(low)))

    def _figure(self, measure: Measure, decided: Decided, tail: float | None) -> Figure:
        metric = measure.metric
        span = self.span(measure)
        design_effect = self._design_effect(measure)
        if METRICS[metric].is_class_mean(self.model.task):
            totals = decided.class_totals(self._classes(measure))
            figure = class_mean(totals.figure(metric, design_effect, tail))
        else:
            rows = decided.rows
            label = (
                rows.true_class
                if self.model.task == "binary"
                else rows.true_class == rows.predicted
            )
            totals = decided.totals(label, METRICS[metric].needs_labels)
            days = np.float64(self.windowed.days_between(span.start, span.end))
            costs = self.model.costs
            if self.model.counts_money(metric):
                amounts = decided.amount_totals(for_limits=tail is not None)
                figure = totals.money_figure(
                    metric, amounts, design_effect, tail, days=days, costs=costs
                )
            else:
                figure = totals.figure(metric, design_effect, tail, days=days, costs=costs)
        lacking = decided.lacking(decisions_judged(metric)) | np.isnan(figure.value)
        value, lower, upper = np.where(lacking, np.nan, figure[:3])
        return Figure(value, lower, upper, figure.n)

    def _design_effect(self, measure: Measure) -> float:
        """That a row's tags go together does not weaken the evidence on any one of them."""
        windowed = self.windowed
        tags = dict(measure.where).get(TAG_SEGMENT, ())
        is_by_tag = self.model.is_multilabel and (measure.by == TAG_SEGMENT or len(tags) == 1)
        if is_by_tag and not self.model.predictions.entity:
            return windowed.dependence(measure.metric).beyond_entity(windowed.longest)
        return windowed.design_effect(measure.metric)

    def _classes(self, measure: Measure) -> range:
        queries = self.windowed.queries
        if measure.of_class is None:
            return range(max(queries.classes, 1))
        code = queries.vocabulary.class_code(measure.of_class)
        first = queries.classes if code is None else code  # no answered row has that one
        return range(first, first + 1)


def figures_per_cut(windowed: WindowedMetrics, *measures: Measure) -> int:
    """The most that any of the measures takes: one for each segment value and class."""
    most = 1
    for measure in measures:
        figures = len(windowed.queries.groups(measure.by))
        if METRICS[measure.metric].is_class_mean(windowed.model.task, measure.of_class):
            figures *= max(windowed.queries.classes, 1)
        most = max(most, figures)
    return most


def _bands(figure: Figure, group: int | slice) -> list[Band]:
    limits: Iterable[list[float]] = np.array(figure[:3])[:, group].T.tolist()
    return [Band(None, None, None) if isnan(band[0]) else Band(*band) for band in limits]
