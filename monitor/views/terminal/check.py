"""Evaluations for a person at a terminal: the verdicts, then each model's main figures."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import RenderableType
from rich.rule import Rule

from monitor.core.results import Confusion, Evaluation, Measurement
from monitor.core.times import spoken_age, spoken_time
from monitor.views import figures, words
from monitor.views.terminal.blocks import labelled, show, table, text
from monitor.views.terminal.verdicts import verdict_lines

_SHOWN = 5  # models, segment values, classes and mistakes, unless everything is asked for
_LARGEST_MATRIX = 6  # classes that fit across a terminal
_METRICS_IN_BREAKDOWN = 3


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
    setting = text(f"  {words.setting(evaluation)}".rstrip(), "not bold")
    yield Rule(text(evaluation.model, "bold") + setting, align="left", style="dim")
    at = evaluation.at
    measured = figures.by_metric(evaluation)
    window = figures.main_window(evaluation)
    windows = figures.windows(evaluation)
    headline = [
        each
        for metric in figures.headline_metrics(evaluation)
        for each in measured.pop(metric).values()
    ]
    defined = [each for each in headline if each.value is not None or each.provisional is not None]
    for name in windows:
        if any(each.window == name for each in defined):
            yield _headline_table(name, [each for each in headline if each.window == name], at)
    if defined and measured:
        yield _other_metrics_table(measured, windows, at)
    if confusion := figures.confusion_in(evaluation, window):
        yield _confusion_table(confusion, limit, at)
    for breakdown in figures.breakdowns(evaluation, window):
        yield _breakdown_table(breakdown, limit, at)
    if remarks := list(_remarks(evaluation, window, headline)):
        yield labelled((text(label, "dim"), text(remark)) for label, remark in remarks)


def _headline_table(window: str, measurements: list[Measurement], at: datetime) -> RenderableType:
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
    if any(words.value_up_to(each, at) for each in measurements):
        headings.insert(-1, "Up to")
        for row, each in zip(rows, measurements, strict=True):
            row.insert(-1, _window_end(each, at))
    if all(each.provisional == each.value for each in measurements):
        return table(headings[:-1], [row[:-1] for row in rows])
    return table(headings, rows)


def _other_metrics_table(
    measured: dict[str, dict[str, Measurement]], windows: list[str], at: datetime
) -> RenderableType:
    headings = ["Other metrics"]
    columns = [list(measured)]
    for window in windows:
        column = [by_window.get(window) for by_window in measured.values()]
        headings.append(window)
        columns.append([_value(each) for each in column])
        if any(words.value_up_to(each, at) for each in column):
            headings.append("Up to")
            columns.append([_window_end(each, at) for each in column])
    return table(headings, zip(*columns, strict=True))


def _window_end(measurement: Measurement | None, at: datetime) -> str:
    if measurement is None or measurement.value is None:
        return ""
    return spoken_age(measurement.window_end, at)


def _value(measurement: Measurement | None) -> str:
    return "-" if measurement is None else words.figure(measurement.value, measurement.metric)


def _confusion_table(confusion: Confusion, limit: int | None, at: datetime) -> RenderableType:
    period = f"{confusion.window} {words.up_to(confusion.window_end, at)}".rstrip()
    if len(confusion.classes) > _LARGEST_MATRIX:
        return _mistakes_table(confusion, limit, period)
    rows = []
    for decision in confusion.classes:
        counts = [confusion.cells.get((decision, label), 0) for label in confusion.classes]
        rows.append([f"said {decision}", *(f"{count:,.0f}" for count in counts)])
    labels = [f"truly {label}" for label in confusion.classes]
    return table([f"Confusion, {period}", *labels], rows)


def _mistakes_table(confusion: Confusion, limit: int | None, period: str) -> RenderableType:
    mistakes = figures.commonest_mistakes(confusion, limit or len(confusion.cells))
    rows = [[f"said {decision}", label, f"{count:,.0f}"] for (decision, label), count in mistakes]
    return table([f"Commonest mistakes, {period}", "Truly", "Rows"], rows, names=2)


def _breakdown_table(
    breakdown: figures.Breakdown, limit: int | None, at: datetime
) -> RenderableType:
    first, *others = breakdown.metrics[:_METRICS_IN_BREAKDOWN]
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
    ends = [breakdown.window_end(metric) for metric in (first, *others)]
    if min(ends) < at:
        first_end, *other_ends = [spoken_age(end, at) for end in ends]
        rows.append(["(up to)", first_end, "", *other_ends])
    title = f"Weakest by {breakdown.column or 'class'}, {breakdown.window}"
    return table([title, first, "Rows", *others], rows)


def _remarks(
    evaluation: Evaluation, window: str | None, headline: list[Measurement]
) -> Iterator[tuple[str, str]]:
    if lags := words.settled_lags(evaluation, headline):
        yield "Windows", lags
    for reason in words.undefined_reasons(figures.overall(evaluation)):
        yield "Undefined", reason
    for summary in evaluation.label_profile:
        yield "Labels", words.label_summary(summary)
    for each, _ in figures.reference_gaps(evaluation):
        if each.window == window and each.value is not None:
            gap = words.gap(each.value, evaluation.reference[each.metric], each.metric)
            yield "Reference", f"{each.metric} over {window} is {gap}."
    estimates = [each for each in evaluation.estimation.estimates if each.window == window]
    if lags and estimates:
        listed = ", ".join(f"{each.metric} {words.estimate(each)}" for each in estimates)
        yield "Estimate", f"From the scores of the last {window}, before labels: {listed}."
    if window in evaluation.estimation.score_drift:
        drift = evaluation.estimation.score_drift[str(window)]
        scores = f"Scores of the last {window}"
        yield "Drift", f"{scores} differ from the settled period by {drift:.2f}, out of 1."
    if evaluation.advice and not any(verdict.advice for verdict in evaluation.verdicts):
        yield "Threshold", evaluation.advice.reason
    if left_out := words.left_out(evaluation):
        yield "Left out", f"{left_out}. --explain shows samples."
    for note in evaluation.notes:
        yield "Note", note
