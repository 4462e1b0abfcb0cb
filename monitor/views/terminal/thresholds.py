"""A sweep for a person at a terminal."""

from collections.abc import Iterator, Sequence
from math import isnan

import numpy as np
from rich.console import RenderableType

from monitor.analysis.thresholds.advice import setting, spelled
from monitor.analysis.thresholds.cuts import thinned
from monitor.core.metric_specs import METRICS
from monitor.core.results import Advice, SweepPoint
from monitor.core.times import spoken_time
from monitor.evaluation.thresholds import Answer
from monitor.metrics.shares import OUTCOMES
from monitor.views import words
from monitor.views.terminal.blocks import console, table, text

_ROWS = 20


def print_answer(answer: Answer) -> None:
    terminal = console()
    if not terminal.is_terminal:
        terminal.width = 120  # a file or a pipe has no edge to fold at
    for place, block in enumerate(_blocks(answer, terminal.width)):
        if place:
            terminal.print()
        terminal.print(block)


def _blocks(answer: Answer, width: int) -> Iterator[RenderableType]:
    advice = answer.advice
    yield text(
        f"{answer.model}: the {advice.window} up to {spoken_time(answer.window_end)}", "bold"
    )
    if advice.curve:
        yield _points_table("", _marked(advice), width)
    if answer.compared:
        yield from _comparison(answer.compared)
    if found := [
        (f"{each.flags_per_day:,.10g}", each.recommended)
        for each in answer.capacities
        if each.recommended
    ]:
        yield _points_table("Capacity", found, width)
    yield from (text(each.reason) for each in answer.capacities if not each.recommended)
    yield text(advice.reason, "bold")


def _marked(advice: Advice) -> list[tuple[str, SweepPoint]]:
    shown = thinned(np.array([point.threshold for point in advice.curve]), _ROWS).tolist()
    rows = {setting(point): ("", point) for point in advice.curve if point.threshold in shown}
    for mark, point in (("live", advice.live), ("advised", advice.recommended)):
        if point:
            rows[setting(point)] = f"{rows.get(setting(point), ('',))[0]} {mark}".strip(), point
    return sorted(rows.values(), key=lambda row: (not isnan(row[1].threshold), row[1].threshold))


def _points_table(
    heading: str, rows: Sequence[tuple[str, SweepPoint]], width: int
) -> RenderableType:
    points = [point for _, point in rows]
    metrics = list(_headings(points))
    if all(point.figures["coverage"].value == 1 for point in points):
        metrics.remove("coverage")
    # In a narrow terminal only the first columns have room for their margins.
    margins = max(0, (width - 14) // 5 - 2 * len(metrics))
    cells = [
        [
            mark,
            _cuts(point),
            *(_cell(point, metric, place < margins) for place, metric in enumerate(metrics)),
        ]
        for mark, point in rows
    ]
    drawn = table(
        [heading, "Threshold", *map(_headings(points).__getitem__, metrics)], cells, names=2
    )
    drawn.caption, drawn.caption_justify = (
        text("± reaches the further end of the 95% interval", "dim"),
        "left",
    )
    return drawn


def _headings(points: Sequence[SweepPoint]) -> dict[str, str]:
    """Of the metrics that the tables show."""
    return {name: heading for name in points[0].figures if (heading := METRICS[name].heading)}


def _cuts(point: SweepPoint) -> str:
    high = "per row" if isnan(point.threshold) else spelled(point.threshold)
    if point.negative_below is None:
        return high
    if point.negative_below > point.threshold:  # where lower is positive
        return f"{high} to {spelled(point.negative_below)}"
    return f"{spelled(point.negative_below)} to {high}"


def _cell(point: SweepPoint, metric: str, with_margin: bool) -> str:
    value, lower, upper = point.figures[metric]
    if value is None or lower is None or upper is None or not with_margin:
        return words.figure(value, metric)
    margin = max(value - lower, upper - value) * (100 if METRICS[metric].unit == "ratio" else 1)
    reach = f"{margin:,.{0 if margin >= 10 else 1 if margin >= 0.1 else 2}f}"
    return f"{words.figure(value, metric)} ±{reach}"


def _comparison(points: Sequence[SweepPoint]) -> Iterator[RenderableType]:
    if "true_positives" in points[0].figures:
        tp, fp, fn, tn = (
            [words.figure(point.figures[cell].value, cell) for point in points] for cell in OUTCOMES
        )
        headings = [
            f"At {spelled(point.threshold)}\n{truth}"
            for point in points
            for truth in ("positive", "negative")
        ]
        rows = [
            [decision, *(count for pair in zip(positive, negative, strict=True) for count in pair)]
            for decision, positive, negative in (("Flagged", tp, fp), ("Passed", fn, tn))
        ]
        yield table(["\nTruly", *headings], rows)
    metrics = list(_headings(points))
    rows = [
        [_headings(points)[metric], *(_cell(point, metric, with_margin=True) for point in points)]
        for metric in metrics
    ]
    yield table(["Threshold", *(spelled(point.threshold) for point in points)], rows)
