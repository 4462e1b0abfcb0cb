"""Evaluations for a person at a terminal: the verdicts, then each model's figures, cut to what fits a reading."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import RenderableType
from rich.rule import Rule

from monitor.core.results import Confusion, Evaluation, Measurement
from monitor.core.times import spoken_time
from monitor.views import figures, words
from monitor.views.terminal.blocks import labelled, show, table, text
from monitor.views.terminal.verdicts import verdict_lines

_SHOWN = 5  # models, segment values, classes and mistakes, unless everything is asked for
_LARGEST_MATRIX = 6


def print_evaluations(at: datetime, evaluations: Sequence[Evaluation], *, everything: bool) -> None:
    show(_blocks(at, evaluations, None if everything else _SHOWN))


def _blocks(
    at: datetime, evaluations: Sequence[Evaluation], limit: int | None
) -> Iterator[RenderableType]:
    summary = words.statuses(
        target.worst for each in evaluations for target in figures.targets(each)
    )
    yield text(f"Targets at {spoken_time(at)}: {summary or 'none are set'}", "bold")
    if lines := list(verdict_lines(evaluations, everything=limit is None)):
        yield labelled(lines)
    shown = sorted(evaluations, key=figures.model_urgency)[:limit]
    for evaluation in shown:
        yield from _model_blocks(evaluation, limit)
    if hidden := len(evaluations) - len(shown):
        yield text(f"--all adds the figures of {words.counted(hidden, 'more model')}.", "dim")


def _model_blocks(evaluation: Evaluation, limit: int | None) -> Iterator[RenderableType]:
    title = text(evaluation.model, "bold") + text(
        f"  {words.setting(evaluation)}".rstrip(), "not bold"
    )
    yield Rule(title, align="left", style="dim")
    measured, window = figures.by_metric(evaluation), figures.main_window(evaluation)
    headline = [
        each
        for metric in figures.headline_metrics(evaluation)
        for each in measured.pop(metric).values()
    ]
    telling = [each for each in headline if each.value is not None or each.provisional is not None]
    for name in (windows := figures.windows(evaluation)):
        if any(each.window == name for each in telling):
            yield _headline_table(name, [each for each in headline if each.window == name])
    if telling and measured:
        yield _other_metrics_table(measured, windows)
    if confusion := figures.confusion_in(evaluation, window):
        yield _confusion_table(confusion, limit)
    for breakdown in figures.breakdowns(evaluation, window):
        yield _breakdown_table(breakdown, limit)
    if remarks := [
        (text(label, "dim"), text(remark))
        for label, remark in _remarks(evaluation, window, headline)
    ]:
        yield labelled(remarks)


def _headline_table(window: str, measurements: list[Measurement]) -> RenderableType:
    rows = [
        [
            each.metric,
            words.figure(each.value, each.metric),
            words.interval(each),
            words.counts(each).replace(" of ", "/"),
            words.figure(each.provisional, each.metric),
        ]
        for each in measurements
    ]
    headings = [f"Over {window}", "Value", "95% interval", "Rows", "Provisional"]
    width = None if any(each.provisional != each.value for each in measurements) else -1
    return table(headings[:width], [row[:width] for row in rows])


def _other_metrics_table(
    measured: dict[str, dict[str, Measurement]], windows: list[str]
) -> RenderableType:
    rows = [
        [metric, *(_value(by_window.get(window)) for window in windows)]
        for metric, by_window in measured.items()
    ]
    return table(["Other metrics", *windows], rows)


def _value(measurement: Measurement | None) -> str:
    return "-" if measurement is None else words.figure(measurement.value, measurement.metric)


def _confusion_table(confusion: Confusion, limit: int | None) -> RenderableType:
    if len(confusion.classes) > _LARGEST_MATRIX:
        mistakes = figures.commonest_mistakes(confusion, limit or len(confusion.cells))
        headings = [f"Commonest mistakes, {confusion.window}", "Truly", "Rows"]
        return table(
            headings,
            [[f"said {said}", truly, f"{rows:,.0f}"] for (said, truly), rows in mistakes],
            names=2,
        )
    rows = [
        [
            f"said {said}",
            *(f"{confusion.cells.get((said, truly), 0):,.0f}" for truly in confusion.classes),
        ]
        for said in confusion.classes
    ]
    return table(
        [f"Confusion, {confusion.window}", *(f"truly {name}" for name in confusion.classes)], rows
    )


def _breakdown_table(breakdown: figures.Breakdown, limit: int | None) -> RenderableType:
    first, *others = breakdown.metrics[:3]
    rows = [
        [
            name,
            _value(measured.get(first)),
            words.counts(measured[first]) if first in measured else "",
            *(_value(measured.get(metric)) for metric in others),
        ]
        for name, measured in breakdown.rows[:limit]
    ]
    if hidden := len(breakdown.rows) - len(rows):
        rows.append([f"and {hidden:,} more (--all)"])
    return table(
        [f"Weakest by {breakdown.column or 'class'}, {breakdown.window}", first, "Rows", *others],
        rows,
    )


def _remarks(
    evaluation: Evaluation, window: str | None, headline: list[Measurement]
) -> Iterator[tuple[str, str]]:
    if lags := words.settled_lags(evaluation, headline):
        yield "Windows", lags
    for reason in words.undefined_reasons(figures.overall(evaluation)):
        yield "Undefined", reason
    for habit in evaluation.label_profile:
        yield "Labels", words.label_habit(habit)
    for each, _ in figures.reference_gaps(evaluation):
        if each.window == window and each.value is not None:
            gap = words.gap(each.value, evaluation.reference[each.metric], each.metric)
            yield "Reference", f"{each.metric} over {window} is {gap}."
    if lags and (
        guesses := [each for each in evaluation.estimation.estimates if each.window == window]
    ):
        listed = ", ".join(f"{each.metric} {words.estimate(each)}" for each in guesses)
        yield "Estimate", f"From the scores of the last {window}, before labels: {listed}."
    if window in evaluation.estimation.score_drift:
        drift = evaluation.estimation.score_drift[str(window)]
        yield (
            "Drift",
            f"Scores of the last {window} differ from the settled period by {drift:.2f}, out of 1.",
        )
    if evaluation.advice and not any(verdict.advice for verdict in evaluation.verdicts):
        yield "Threshold", evaluation.advice.reason
    if left_out := words.left_out(evaluation):
        yield "Left out", f"{left_out}. --explain shows samples."
    for note in evaluation.notes:
        yield "Note", note
