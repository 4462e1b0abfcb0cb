"""A sweep for a person at a terminal."""

import json
from collections.abc import Iterator, Sequence
from math import isnan

import numpy as np
from rich.console import RenderableType

from monitor.analysis.thresholds.by_segment import SegmentAdvice
from monitor.analysis.thresholds.cuts import thinned
from monitor.analysis.thresholds.wording import setting
from monitor.core.metric_specs import METRICS
from monitor.core.names import exact
from monitor.core.results import Advice, SweepPoint
from monitor.core.times import spoken_age, spoken_time
from monitor.evaluation.thresholds import Answer
from monitor.views import words
from monitor.views.terminal.blocks import WIDEST, console, table, text

_ROWS = 20  # of the curve, so that the table fits a screen
_NAMES_WIDTH = 14  # the characters that a table's first two columns take, at least
_PART_WIDTH = 5  # a figure takes about two of these, and its margin one


def print_answer(answer: Answer) -> None:
    terminal = console()
    if not terminal.is_terminal:
        terminal.width = WIDEST  # a file or a pipe has no edge to fold at
    for place, block in enumerate(_blocks(answer, terminal.width)):
        if place:
            terminal.print()
        terminal.print(block)


def _blocks(answer: Answer, width: int) -> Iterator[RenderableType]:
    advice = answer.advice
    ends = _own_ends(answer)
    end = spoken_time(answer.window_end)
    if ends:
        end = f"where each figure's labels have settled, as of {spoken_time(answer.at)}"
    yield text(f"{answer.model}: the {advice.window} up to {end}", "bold")
    if found_by := answer.by_segment:
        yield _points_table(found_by.by, _by_value(found_by, advice), ends, width)
    elif advice.curve:
        yield _points_table("", _marked(advice), ends, width)
    if answer.compared:
        yield from _comparison(answer.compared, ends)
    found = [
        (f"{each.flags_per_day:,.10g}", each.recommended)
        for each in answer.capacities
        if each.recommended
    ]
    if found:
        yield _points_table("Capacity", found, ends, width)
    yield from (text(each.reason) for each in answer.capacities if not each.recommended)
    yield text(advice.reason, "bold")
    if answer.by_segment:
        yield text(_as_yaml(answer.by_segment))


def _by_value(found: SegmentAdvice, advice: Advice) -> list[tuple[str, SweepPoint]]:
    rows = [*found.points.items(), ("all, advised", found.overall)]
    return [*rows, ("all, live", advice.live)] if advice.live else rows


def _as_yaml(found: SegmentAdvice) -> str:
    """To be copied into the configuration. A JSON string is a YAML string too."""
    lines = ["threshold:", f"  by: {json.dumps(found.by, ensure_ascii=False)}"]
    lines.append("  values:" if found.values else "  values: {}")
    for value, threshold in found.values.items():
        lines.append(f"    {json.dumps(value, ensure_ascii=False)}: {exact(threshold)}")
    return "\n".join([*lines, f"  default: {exact(found.default)}"])


def _own_ends(answer: Answer) -> dict[str, str]:
    """Where each metric's window ends. It is empty if they all end together."""
    if answer.shares_period:
        return {}
    ends = answer.advice.window_ends
    return {metric: spoken_age(end, answer.at) for metric, end in ends.items()}


def _marked(advice: Advice) -> list[tuple[str, SweepPoint]]:
    shown = thinned(np.array([point.threshold for point in advice.curve]), _ROWS).tolist()
    rows = {setting(point): ("", point) for point in advice.curve if point.threshold in shown}
    for mark, point in (("live", advice.live), ("advised", advice.recommended)):
        if point:
            earlier_mark, _ = rows.get(setting(point), ("", point))
            rows[setting(point)] = f"{earlier_mark} {mark}".strip(), point
    return sorted(rows.values(), key=lambda row: (not isnan(row[1].threshold), row[1].threshold))


def _points_table(
    heading: str, rows: Sequence[tuple[str, SweepPoint]], ends: dict[str, str], width: int
) -> RenderableType:
    points = [point for _, point in rows]
    headings = _headings(points)
    if all(point.figures["coverage"].value == 1 for point in points):
        del headings["coverage"]
    # In a narrow terminal only the first columns have room for their margins.
    margins = (width - _NAMES_WIDTH) // _PART_WIDTH - 2 * len(headings)
    lines = []
    for mark, point in rows:
        cells = [_cell(point, metric, place < margins) for place, metric in enumerate(headings)]
        lines.append([mark, _cuts(point), *cells])
    if ends:
        lines.append(["", "(up to)", *(ends[metric] for metric in headings)])
    drawn = table([heading, "Threshold", *headings.values()], lines, names=2)
    drawn.caption = text("± reaches the further end of the 95% interval", "dim")
    drawn.caption_justify = "left"
    return drawn


def _headings(points: Sequence[SweepPoint]) -> dict[str, str]:
    """Of the metrics that the tables show."""
    return {name: heading for name in points[0].figures if (heading := METRICS[name].heading)}


def _cuts(point: SweepPoint) -> str:
    high = "per row" if isnan(point.threshold) else exact(point.threshold)
    if point.negative_below is None:
        return high
    if point.negative_below > point.threshold:  # where lower is positive
        return f"{high} to {exact(point.negative_below)}"
    return f"{exact(point.negative_below)} to {high}"


def _cell(point: SweepPoint, metric: str, with_margin: bool) -> str:
    value, lower, upper = point.figures[metric]
    if value is None or lower is None or upper is None or not with_margin:
        return words.figure(value, metric)
    margin = max(value - lower, upper - value)
    if METRICS[metric].unit == "ratio":
        margin *= 100  # in points
    return f"{words.figure(value, metric)} ±{_rounded(margin)}"


def _rounded(margin: float) -> str:
    if margin >= 10:
        return f"{margin:,.0f}"
    return f"{margin:.1f}" if margin >= 0.1 else f"{margin:.2f}"


def _comparison(points: Sequence[SweepPoint], ends: dict[str, str]) -> Iterator[RenderableType]:
    if "true_positives" in points[0].figures:
        yield _confusion_matrices(points, ends)
    rows = [
        [
            _dated(heading, ends.get(metric)),
            *(_cell(point, metric, with_margin=True) for point in points),
        ]
        for metric, heading in _headings(points).items()
    ]
    yield table(["Threshold", *(exact(point.threshold) for point in points)], rows)


def _dated(heading: str, end: str | None) -> str:
    return f"{heading}, up to {end}" if end else heading


def _confusion_matrices(points: Sequence[SweepPoint], ends: dict[str, str]) -> RenderableType:
    """Side by side, one for each point."""

    def counts(*metrics: str) -> list[str]:
        return [_cell(point, metric, with_margin=False) for point in points for metric in metrics]

    headings = [
        f"At {exact(point.threshold)}\n{label}"
        for point in points
        for label in ("positive", "negative")
    ]
    flagged = [
        _dated("Flagged", ends.get("true_positives")),
        *counts("true_positives", "false_positives"),
    ]
    passed = [
        _dated("Passed", ends.get("false_negatives")),
        *counts("false_negatives", "true_negatives"),
    ]
    return table(["\nTruly", *headings], [flagged, passed])
