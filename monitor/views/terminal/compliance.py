"""How targets fared over a period, for a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from monitor.core.metric_specs import METRICS
from monitor.core.times import moment, spoken_time
from monitor.evaluation.compliance import Compliance, ModelCompliance
from monitor.evaluation.standings import Standing
from monitor.views import words
from monitor.views.terminal import blocks

_HEADINGS = ("Target", "Limit", "Figure", "Met", "Budget used", "Hours breached", "Hours unknown")
_MET = {True: "yes", False: "no", None: "-"}
_MOST_INCIDENTS = 20  # of one model; the JSON has them all


def print_compliance(report: Compliance) -> None:
    period = f"From {spoken_time(report.start)} to {spoken_time(report.end)}"
    shown: list[RenderableType] = [
        blocks.text(f"{period}, on the labels known by {spoken_time(report.at)}.", "bold")
    ]
    for result in report.models:
        shown.append(blocks.text(f"{result.model}: {words.counted(result.rows, 'row')}", "bold"))
        if result.standings:
            headings = (*_HEADINGS, "Incidents")
            shown.append(blocks.table(headings, map(_row, result.standings)))
        if remarks := [*_incidents(result), *_notes(report, result)]:
            shown.append(
                blocks.labelled((blocks.text(a, "dim"), blocks.text(b)) for a, b in remarks)
            )
    blocks.show(shown)


def _name(standing: Standing) -> str:
    if standing.segment_value is None:
        return standing.target.name
    return f"{standing.target.name} {standing.segment}={standing.segment_value}"


def _row(standing: Standing) -> list[str]:
    target = standing.target
    spec = METRICS[target.metric]
    limit = f"{target.limit * 100:.10g}%" if spec.is_percentage else f"{target.limit:,.10g}"
    used = standing.budget and standing.budget.used
    return [
        _name(standing),
        f"{target.bound} {limit}",
        words.figure(standing.value, target.metric),
        _MET[standing.met],
        "-" if used is None else f"{used:,.1%}",
        _hours(standing.hours_breached),
        _hours(standing.hours_unknown),
        f"{len(standing.incidents):,}",
    ]


def _hours(hours: float) -> str:
    return f"{round(hours, 2):,g}"


def _incidents(result: ModelCompliance) -> Iterator[tuple[str, str]]:
    listed = sorted((each, _name(one)) for one in result.standings for each in one.incidents)
    for incident, name in listed[:_MOST_INCIDENTS]:
        start, end = (spoken_time(moment(edge)) for edge in incident)
        yield "Incident", f"{start} to {end}: {name}"
    if len(listed) > _MOST_INCIDENTS:
        yield "", f"and {len(listed) - _MOST_INCIDENTS:,} more, which --format json lists"


def _notes(report: Compliance, result: ModelCompliance) -> Iterator[tuple[str, str]]:
    if not result.standings:
        yield "Note", "It has no targets."
    if result.unusable_labels:
        unusable = words.counted(result.unusable_labels, "row")
        yield "Note", f"The label of {unusable} could not be used. `check --explain` shows why."
    notes = {}
    for standing in result.standings:
        name = standing.target.name
        if standing.reason:
            notes[name, standing.reason] = "Undefined", f"{_name(standing)}: {standing.reason}"
        elif (report.end - standing.settled_until).total_seconds() >= 1:
            until = spoken_time(standing.settled_until)
            notes[name, ""] = "Unsettled", f"{name}: the figure is of the rows up to {until}."
    yield from notes.values()
