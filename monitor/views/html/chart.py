"""Line charts, laid out in percent so that the `chart` template can stretch them to any width with crisp text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from monitor.core.results import Band
from monitor.views.html.axes import Axis

Reading = tuple[float, Band]  # a position along the horizontal axis, and the figure there


class Line(NamedTuple):
    name: str
    readings: Sequence[Reading]
    limits: Sequence[
        float
    ] = ()  # drawn in its colour and unlabelled, as several may lie close together


class Mark(NamedTuple):
    """A labelled rule across the chart at `x` or `y`, or a dot where it has both."""

    name: str
    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    marks: Sequence[Mark] = ()
    breaches: Sequence[tuple[float, float]] = ()  # spans of the horizontal axis
    diagonal: str = ""  # what the line from corner to corner means, if it is drawn
    follows_slider: bool = False

    def stroke(self, line: Line) -> str:
        """SVG path data. It breaks where the figure is undefined, and a lone reading still leaves a dot."""
        return "".join(f"M{self._points(run, 0)}h0" for run in _runs(line, 0))

    def band(self, line: Line) -> str:
        return "".join(
            f"M{self._points(run, 1)} {self._points(run[::-1], 2)}Z" for run in _runs(line, 1, 2)
        )

    def _points(self, run: list[Reading], field: int) -> str:
        return " ".join(
            f"{self.x.place(x):g},{100 - self.y.place(band[field] or 0):g}" for x, band in run
        )


def _runs(line: Line, *fields: int) -> Iterator[list[Reading]]:
    for defined, run in groupby(
        line.readings, lambda reading: all(reading[1][each] is not None for each in fields)
    ):
        if defined:
            yield list(run)
