"""Picking and ordering an evaluation's figures, the same way in every view."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, get_args

from monitor.core.metric_specs import METRICS
from monitor.core.results import (
    FOLDED_SEGMENT_VALUES,
    Confusion,
    Evaluation,
    Measurement,
    Status,
    Verdict,
)
from monitor.core.times import parse_duration

STATUSES: tuple[Status, ...] = get_args(Status)  # worst first
_HEADLINE = ("precision", "recall", "accuracy", "rmse", "mae", "r2", "coverage")
_IN_MONEY = ("amount_precision", "amount_recall")
_METRICS_IN_BREAKDOWN = 4  # the columns that fit


class Target(NamedTuple):
    """One target's verdicts, worst first. There are several when it is judged by segment."""

    verdicts: list[Verdict]

    @property
    def worst(self) -> Verdict:
        return self.verdicts[0]

    @property
    def order(self) -> tuple[float, ...]:
        """Targets that are met tie, so that they keep their places between evaluations."""
        rank = STATUSES.index(self.worst.status)
        if self.worst.status == "met" and self.worst.degrading:
            return rank, 0
        if self.worst.status == "met":
            return rank, 1
        return rank, *urgency(self.worst)[1:]


class Breakdown(NamedTuple):
    """The values of one segment column, or the classes, weakest first on the first metric."""

    column: str | None  # None for classes
    window: str
    metrics: list[str]
    rows: list[tuple[str, dict[str, Measurement]]]

    def window_end(self, metric: str) -> datetime:
        """It is the same in every row."""
        return next(each[metric].window_end for _, each in self.rows if metric in each)


def urgency(verdict: Verdict) -> tuple[int, bool, bool, bool, float]:
    """Sorts the worst first."""
    in_segment = verdict.subject.segment is not None
    rank = STATUSES.index(verdict.status)
    if in_segment and verdict.status == "unknown":
        rank = len(STATUSES)  # a segment with too few rows is routine, so it comes last
    value = _value(verdict)
    if verdict.status != "met":
        value = _better_limit(verdict.measurement, verdict.bound == "min")
    minor = verdict.severity != "critical"
    return rank, not verdict.degrading, minor, in_segment, headroom(verdict, value)


def headroom(verdict: Verdict, value: float | None) -> float:
    """How far a value is within the limit, as a share of the limit. Past it, negative."""
    if value is None:
        return math.inf
    above = (value - verdict.limit) / (abs(verdict.limit) or 1)
    return above if verdict.bound == "min" else -above


def past_limit(verdict: Verdict) -> bool:
    return headroom(verdict, _value(verdict)) < 0


def _value(verdict: Verdict) -> float | None:
    return verdict.measurement.value if verdict.measurement else None


def model_urgency(evaluation: Evaluation) -> tuple[float, ...]:
    return min((target.order for target in targets(evaluation)), default=(math.inf,))


def targets(evaluation: Evaluation) -> list[Target]:
    """Worst first."""
    by_name = defaultdict(list)
    for verdict in evaluation.verdicts:
        by_name[verdict.subject.target].append(verdict)
    found = [Target(sorted(verdicts, key=urgency)) for verdicts in by_name.values()]
    return sorted(found, key=lambda target: target.order)


def count_statuses(verdicts: Iterable[Verdict]) -> dict[Status, int]:
    counts = Counter(verdict.status for verdict in verdicts)
    return {status: counts[status] for status in STATUSES if counts[status]}


def overall(evaluation: Evaluation) -> list[Measurement]:
    return [
        each for each in evaluation.measurements if each.segment is None and each.of_class is None
    ]


def windows(evaluation: Evaluation) -> list[str]:
    """Shortest first."""
    return sorted(dict.fromkeys(each.window for each in overall(evaluation)), key=parse_duration)


def by_metric(evaluation: Evaluation) -> dict[str, dict[str, Measurement]]:
    """The overall figures, by metric and then by window."""
    table: dict[str, dict[str, Measurement]] = defaultdict(dict)
    for each in overall(evaluation):
        table[each.metric][each.window] = each
    return {metric: table[metric] for metric in METRICS if metric in table}


def headline_metrics(evaluation: Evaluation) -> list[str]:
    """The metrics that everyone looks for, and those with a target or a reference."""
    measured = {each.metric for each in overall(evaluation)}
    wanted = [
        *_HEADLINE,
        *_IN_MONEY,
        *(verdict.metric for verdict in evaluation.verdicts),
        *evaluation.reference,
    ]
    return [metric for metric in dict.fromkeys(wanted) if metric in measured]


def main_window(evaluation: Evaluation) -> str | None:
    """The window to show in depth: the worst verdict's, or else the one with most labels."""
    if evaluation.verdicts:
        return targets(evaluation)[0].worst.window
    fullest = max(
        overall(evaluation),
        key=lambda each: (METRICS[each.metric].needs_labels, each.n),
        default=None,
    )
    return fullest and fullest.window


def reference_gaps(evaluation: Evaluation) -> list[tuple[Measurement, float]]:
    """Each overall figure that has an offline reference, with its value less that reference."""
    return [
        (each, each.value - evaluation.reference[each.metric])
        for each in overall(evaluation)
        if each.metric in evaluation.reference and each.value is not None
    ]


def breakdowns(evaluation: Evaluation, window: str | None) -> list[Breakdown]:
    columns: dict[str | None, dict[str, dict[str, Measurement]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for each in evaluation.measurements:
        if each.window == window and (each.segment is None) != (each.of_class is None):
            columns[each.segment][each.segment_value or each.of_class or ""][each.metric] = each
    targeted = [target.worst.metric for target in targets(evaluation)]
    return [
        _breakdown(column, str(window), rows, [*targeted, *_HEADLINE, "f1"])
        for column, rows in columns.items()
    ]


def _breakdown(
    column: str | None, window: str, rows: dict[str, dict[str, Measurement]], wanted: list[str]
) -> Breakdown:
    measured = {metric for figures in rows.values() for metric in figures}
    metrics = list(dict.fromkeys(each for each in [*wanted, *sorted(measured)] if each in measured))
    weakest_first = sorted(rows.items(), key=lambda row: _strength(row[1].get(metrics[0])))
    return Breakdown(column, window, metrics[:_METRICS_IN_BREAKDOWN], weakest_first)


def _strength(figure: Measurement | None) -> float:
    higher_is_better = figure is None or METRICS[figure.metric].higher_is_better
    value = _better_limit(figure, higher_is_better)
    if value is None:
        return math.inf
    return value if higher_is_better else -value


def _better_limit(figure: Measurement | None, higher_is_better: bool) -> float | None:
    """The interval's better end, so that two errors in two rows do not outrank a thousand."""
    if figure is None or figure.value is None:
        return None
    end = figure.upper if higher_is_better else figure.lower
    return figure.value if end is None else end


def confusion_in(evaluation: Evaluation, window: str | None) -> Confusion | None:
    for confusion in evaluation.confusions:
        if confusion.window == window and any(confusion.cells.values()):
            return confusion
    return None


def label_totals(confusion: Confusion) -> dict[str, float]:
    totals = dict.fromkeys(confusion.classes, 0.0)
    for (_, label), rows in confusion.cells.items():
        totals[label] += rows
    return totals


def commonest_mistakes(confusion: Confusion, limit: int) -> list[tuple[tuple[str, str], float]]:
    mistakes = [
        (pair, rows) for pair, rows in confusion.cells.items() if pair[0] != pair[1] and rows
    ]
    return heapq.nlargest(limit, mistakes, key=lambda mistake: mistake[1])


def fold_confusion(confusion: Confusion, keep: int) -> Confusion:
    """The `keep` classes in the most rows, and one more that stands for the rest."""
    if len(confusion.classes) <= keep:
        return confusion
    sizes = dict.fromkeys(confusion.classes, 0.0)
    for pair, rows in confusion.cells.items():
        for name in pair:
            sizes[name] += rows
    sizes.pop(FOLDED_SEGMENT_VALUES, None)
    kept = {name: name for name in heapq.nlargest(keep, sizes, key=sizes.__getitem__)}
    cells: dict[tuple[str, str], float] = defaultdict(float)
    for (decision, label), rows in confusion.cells.items():
        row = kept.get(decision, FOLDED_SEGMENT_VALUES)
        column = kept.get(label, FOLDED_SEGMENT_VALUES)
        cells[row, column] += rows
    return replace(confusion, classes=(*kept, FOLDED_SEGMENT_VALUES), cells=dict(cells))
