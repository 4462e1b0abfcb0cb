"""Turns a model's figures into the records of its evaluation."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import isnan

import numpy as np

from monitor.core.cells import FLAGGED, PASSED
from monitor.core.metric_specs import METRICS, USUAL_TAIL
from monitor.core.results import CalibrationBin, Confusion, Measurement
from monitor.core.times import moment
from monitor.counts.query import Array
from monitor.counts.requests import AnyRequest
from monitor.counts.vocabulary import ANOTHER_CLASS
from monitor.metrics.figures import decisions_judged
from monitor.metrics.intervals import Figure
from monitor.metrics.labels_needed import labels_needed
from monitor.metrics.undefined import too_few_labels, why_undefined
from monitor.metrics.windowed import WindowedMetrics

_OVERALL = -1  # the group of all rows together


def measurement_requests(windowed: WindowedMetrics) -> Iterator[AnyRequest]:
    """What `measurements` reads."""
    for window in _shortest_first(windowed):
        for by in (None, *windowed.breakdowns):
            yield from windowed.requests(window, windowed.model.metrics, by)


def measurements(windowed: WindowedMetrics) -> Iterator[Measurement]:
    """A class is measured within a segment only where a target asks for it."""
    model = windowed.model
    per_class = [metric for metric in model.metrics if METRICS[metric].is_class_mean(model.task)]
    with_classes = {None, *(target.by for target in model.targets if target.of_class)}
    for window in _shortest_first(windowed):
        for by in (None, *windowed.breakdowns):
            for metric in model.metrics:
                yield from measure(windowed, window, metric, by)
            if by in with_classes:
                for metric in per_class:
                    yield from measure(windowed, window, metric, by, per_class=True)


def measure(
    windowed: WindowedMetrics, window: str, metric: str, by: str | None, *, per_class: bool = False
) -> Iterator[Measurement]:
    """Overall without `by`; else for each segment value that has rows, settled or recent."""
    figures = windowed.trusted(window, metric, by)
    figure_at = partial(figure_of, windowed, window, metric, by, per_class)
    figure = figure_at(USUAL_TAIL)
    provisionals = _provisional(windowed, window, metric, by, per_class, figure)
    all_hits = figure.n * np.nan if figure.hits is None else figure.hits
    needed = labels_needed(windowed, figure, figure_at, window, metric, by, per_class)
    columns = [figure.value, figure.lower, figure.upper, provisionals, figure.n, all_hits, needed]
    groups = _groups_with_rows(windowed, window, metric, by)
    classes: Sequence[str | None] = windowed.queries.vocabulary.classes if per_class else [None]
    chosen = np.array(columns)[:, list(groups)].reshape(len(columns), len(groups), len(classes))
    end = moment(windowed.end(window, metric))
    for group, by_class in zip(groups, chosen.transpose(1, 2, 0).tolist(), strict=True):
        for of_class, numbers in zip(classes, by_class, strict=True):
            if of_class == ANOTHER_CLASS:
                continue
            value, lower, upper, provisional, n, hits, more_labels = numbers
            reason = None
            if isnan(value):
                reason = why_undefined(windowed, figures, window, metric, group, of_class)
            elif more_labels:
                reason = too_few_labels(metric, lower, upper, more_labels)
            if reason:
                value = lower = upper = None
            yield Measurement(
                window,
                end,
                by,
                groups[group],
                of_class,
                metric,
                value,
                lower,
                upper,
                None if isnan(provisional) else provisional,
                round(n),
                None if isnan(hits) else round(hits),
                reason,
            )


def figure_of(
    windowed: WindowedMetrics,
    window: str,
    metric: str,
    by: str | None,
    per_class: bool,
    tail: float,
) -> Figure:
    """Of the settled window, by group, and by class if `per_class`."""
    figures = windowed.trusted(window, metric, by)
    design_effect = windowed.design_effect_by_group(metric, window, by)
    if per_class:
        return figures.by_class(metric, design_effect, tail)
    return figures.of(metric, design_effect, tail)


def confusion(windowed: WindowedMetrics, window: str) -> Confusion | None:
    outcomes = windowed.trusted(window, "accuracy").outcomes
    chosen = (outcomes.group == outcomes.groups - 1) & outcomes.answered & outcomes.labelled
    if windowed.model.task == "regression" or not chosen.any():
        return None
    if outcomes.unrepresented[_OVERALL, [PASSED, FLAGGED]].any():
        return None
    if windowed.model.hides_true_class:
        return None
    classes = windowed.queries.vocabulary.classes
    codes = outcomes.predicted_class * len(classes) + outcomes.true_class
    pairs, slots = np.unique(codes[chosen], return_inverse=True)
    totals = np.bincount(slots, outcomes.total[chosen])
    cells = {
        (classes[pair // len(classes)], classes[pair % len(classes)]): total
        for pair, total in zip(pairs.tolist(), totals.tolist(), strict=True)
    }
    return Confusion(window, tuple(classes), cells, moment(windowed.end(window, "accuracy")))


def calibration(windowed: WindowedMetrics) -> tuple[CalibrationBin, ...]:
    """Of the longest window."""
    if not windowed.lengths or "brier" not in windowed.model.metrics:
        return ()
    figures = windowed.trusted(max(windowed.lengths, key=windowed.lengths.__getitem__), "brier")
    if figures.outcomes.unrepresented[_OVERALL, decisions_judged("brier")].any():
        return ()
    return figures.probabilities.bins()


def _shortest_first(windowed: WindowedMetrics) -> list[str]:
    return sorted(windowed.lengths, key=windowed.lengths.__getitem__)


def _provisional(
    windowed: WindowedMetrics,
    window: str,
    metric: str,
    by: str | None,
    per_class: bool,
    settled: Figure,
) -> Array:
    """The unweighted value in the window that ends now, on the labels in so far."""
    if windowed.model.labels.constant and METRICS[metric].needs_labels:
        return np.full(settled.value.shape, np.nan)  # labels of one kind alone give no figure
    recent = windowed.figures(window, windowed.at, by, settled=False)
    if recent is windowed.trusted(window, metric, by):
        return settled.value
    if per_class:
        return recent.by_class(metric, 1, None).value
    return recent.of(metric, 1, None).value


def _groups_with_rows(
    windowed: WindowedMetrics, window: str, metric: str, by: str | None
) -> dict[int, str | None]:
    """Each one's segment value."""
    if not by:
        return {_OVERALL: None}
    settled = windowed.trusted(window, metric, by).outcomes.rows
    recent = windowed.figures(window, windowed.at, by, settled=False).outcomes.rows
    has_rows = (settled + recent)[:_OVERALL].any(axis=(1, 2))
    names = windowed.queries.groups(by)
    return {group: names[group] for group in np.flatnonzero(has_rows).tolist()}
