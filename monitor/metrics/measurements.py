"""Turns a scene's figures into measurements, each undefined one with its reason."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from monitor.core.cells import FN, FP, TP, cells_where
from monitor.core.metric_specs import METRICS, USUAL_TAIL
from monitor.core.results import CalibrationBin, Confusion, Measurement
from monitor.core.times import moment, spoken_duration, spoken_time
from monitor.counts.model_queries import ABSTAINED, FLAGGED, NO, PASSED, PENDING
from monitor.counts.requests import AnyRequest
from monitor.metrics.figures import Figures, decisions_judged
from monitor.metrics.intervals import Figure
from monitor.metrics.windowed import WindowedMetrics

NO_ROWS = "There are no predictions in this window."
_DECISION_NAMES = {PASSED: "unflagged", FLAGGED: "flagged", ABSTAINED: "abstained"}


def measurement_requests(windowed: WindowedMetrics) -> Iterator[AnyRequest]:
    """What `measurements` reads."""
    for window in sorted(windowed.lengths, key=windowed.lengths.__getitem__):
        for by in (None, *windowed.breakdowns):
            yield from windowed.requests(window, windowed.model.metrics, by)


def measurements(windowed: WindowedMetrics) -> Iterator[Measurement]:
    model = windowed.model
    classed = {target.by for target in model.targets if target.of_class} | {None}
    for window in sorted(windowed.lengths, key=windowed.lengths.__getitem__):
        for by in (None, *windowed.breakdowns):
            for metric in model.metrics:
                yield from measure(windowed, window, metric, by)
            for metric in model.metrics if model.task == "multiclass" and by in classed else ():
                if METRICS[metric].per_class:
                    yield from measure(windowed, window, metric, by, per_class=True)


def measure(
    windowed: WindowedMetrics, window: str, metric: str, by: str | None, *, per_class: bool = False
) -> Iterator[Measurement]:
    """Overall without `by`; else for each segment value that has rows, settled or recent."""
    trusted, recent = (
        windowed.trusted(window, metric, by),
        windowed.figures(window, windowed.at, by, settled=False),
    )
    figure = figure_of(windowed, window, metric, by, per_class, USUAL_TAIL)
    plain = (
        figure.value
        if trusted is recent
        else (recent.by_class if per_class else recent.of)(metric, 1, None).value
    )
    if windowed.model.labels.constant and METRICS[metric].needs_labels:
        plain = np.full(plain.shape, np.nan)
    groups, names = [-1], [None]
    if by:
        groups = np.flatnonzero(
            (trusted.outcomes.rows + recent.outcomes.rows)[:-1].any(axis=(1, 2))
        ).tolist()
        names = windowed.queries.groups(by)  # type: ignore[assignment]
    hits = figure.n * np.nan if figure.hits is None else figure.hits
    table = np.array([figure.value, figure.lower, figure.upper, plain, figure.n, hits])[
        :, groups if by else slice(-1, None)
    ]
    classes = windowed.queries.vocabulary.classes if per_class else [None]
    end = moment(windowed.end(window, metric))
    for group, rows in zip(
        groups, table.reshape(6, len(groups), len(classes)).transpose(1, 2, 0).tolist(), strict=True
    ):
        for of_class, (value, lower, upper, provisional, n, hit) in zip(classes, rows, strict=True):
            reason = None
            if isnan(value):
                value = lower = upper = None
                reason = _why_undefined(windowed, trusted, window, metric, group, of_class)
            provisional, hit = (
                None if isnan(provisional) else provisional,
                None if isnan(hit) else round(hit),
            )
            yield Measurement(
                window,
                end,
                by,
                names[group],
                of_class,
                metric,
                value,
                lower,
                upper,
                provisional,
                round(n),
                hit,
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
    figures = windowed.trusted(window, metric, by)
    return (figures.by_class if per_class else figures.of)(
        metric, windowed.design_effect(metric), tail
    )


def confusion(windowed: WindowedMetrics, window: str) -> Confusion | None:
    outcomes = windowed.trusted(window, "accuracy").outcomes
    chosen = (outcomes.group == outcomes.groups - 1) & outcomes.answered & outcomes.labelled
    if (
        windowed.model.task == "regression"
        or not chosen.any()
        or outcomes.unrepresented[-1, [PASSED, FLAGGED]].any()
    ):
        return None
    classes = windowed.queries.vocabulary.classes
    pairs, slots = np.unique(
        (outcomes.predicted_class * len(classes) + outcomes.true_class)[chosen], return_inverse=True
    )
    rows = np.bincount(slots, (outcomes.n * outcomes.weight)[chosen]).tolist()
    names = [
        (classes[pair // len(classes)], classes[pair % len(classes)]) for pair in pairs.tolist()
    ]
    return Confusion(window, tuple(classes), dict(zip(names, rows, strict=True)))


def calibration(windowed: WindowedMetrics) -> tuple[CalibrationBin, ...]:
    if not windowed.lengths or "brier" not in windowed.model.metrics:
        return ()
    figures = windowed.trusted(max(windowed.lengths, key=windowed.lengths.__getitem__), "brier")
    return (
        ()
        if figures.outcomes.unrepresented[-1, decisions_judged("brier")].any()
        else figures.probabilities.bins()
    )


def _why_undefined(
    windowed: WindowedMetrics,
    figures: Figures,
    window: str,
    metric: str,
    group: int,
    of_class: str | None,
) -> str:
    outcomes, end = figures.outcomes, windowed.end(window, metric)
    if not outcomes.rows[group].any():
        return (
            _not_settled(windowed, metric)
            if end < windowed.oldest and windowed.timeline.rows.any()
            else NO_ROWS
        )
    blind = [
        decision for decision in decisions_judged(metric) if outcomes.unrepresented[group, decision]
    ]
    if blind:
        return _not_given_by_labels(windowed, figures, metric, group, blind[0])
    if not outcomes.rows[group, : ABSTAINED + METRICS[metric].needs_scores].any():
        return "The model answered no row in this window."
    if of_class is not None:
        return f"No labelled row was {'predicted' if metric == 'precision' else 'found'} to be of this class."
    if metric == "precision" and not outcomes.rows[group, FLAGGED].any():
        return "The model flagged no row in this window."
    if metric in ("brier", "calibration_error") and not figures.probabilities.apply[group]:
        return "The scores are not probabilities: some lie outside 0 to 1."
    return METRICS[metric].if_undefined


def _not_settled(windowed: WindowedMetrics, metric: str) -> str:
    wait = windowed.wait(metric)
    if "still growing" in windowed.label_profile.bases.values():
        return (
            f"No row has settled yet: labels are still arriving for the oldest predictions, made"
            f" {spoken_duration(wait)} ago. Expect a figure after {spoken_time(moment(windowed.at + wait * 3 // 7))} at"
            " the earliest, or declare how long labels take in labels.maturity."
        )
    expected = spoken_time(moment(windowed.oldest + wait))
    return f"No row has settled yet: labels take {spoken_duration(wait)}. Expect a figure from {expected}."


def _not_given_by_labels(
    windowed: WindowedMetrics, figures: Figures, metric: str, group: int, decision: int
) -> str:
    outcomes, labels, binary = (
        figures.outcomes,
        windowed.model.labels,
        windowed.model.task == "binary",
    )
    rows = f"{_DECISION_NAMES[decision] if binary else 'answered'} rows"
    if labels.default is not None and windowed.queries.default is None:
        return "The source has no labels at all, so labels.default is not applied. If it has been emptied, restore it."
    if not windowed.timeline.labelled.any():
        return "No prediction has a label yet."
    if not outcomes.labelled_rows[group, decision].any() and not labels.constant:
        if windowed.timeline.labelled[decision].any():
            return f"None of the {rows} in this window has a label."
        cause = f"No {rows} ever get a label"
    elif labels.missing == "unknown":
        cause = f"Some {rows} have no label, and labels.missing says that the others do not stand for them"
    elif decision in windowed.unsampled:
        cause = f"The {rows} only ever get one kind of label"
    else:
        cause = (
            f"Some of the {rows}, by {'score' if binary else 'score or class'}, never get a label"
        )
    only_negatives = labels.constant == "negative" or (
        decision == FLAGGED and windowed.label_profile.one_sided.get(decision) == NO
    )
    default = ("positive" if only_negatives else "negative") if binary else "predicted"
    return (
        f"{cause}, so the labels cannot give this figure{_ceiling(figures, metric, group) if binary else ''}. Label a"
        f" random sample of them, or if silence has a meaning, set labels.default: {default} and labels.maturity."
    )


def _ceiling(figures: Figures, metric: str, group: int) -> str:
    """The most that the figure could be, were every missing label in the model's favour."""
    errors = {"precision": FP, "recall": FN}.get(metric)
    if errors is None:
        return ""
    totals = figures.outcomes.totals
    right = totals.rows_in(TP | cells_where([FLAGGED], [PENDING])).rows[group]
    wrong = totals.rows_in(errors).rows[group]
    return f" ({metric} is at most {right / (right + wrong):.1%})" if wrong else ""
