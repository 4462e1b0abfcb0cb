"""Line charts, laid out in percent so that they stretch to any width with crisp text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from monitor.core.results import Band
from monitor.views.html.axes import Axis

Sample = tuple[float, Band]  # a position along the horizontal axis, and the figure there


class Line(NamedTuple):
    """One series. Its `limits` are drawn unlabelled in its colour, as several may lie close."""

    name: str
    samples: Sequence[Sample]
    limits: Sequence[float] = ()


class Mark(NamedTuple):
    """A labelled rule across the chart at `x` or `y`, or a dot where it has both."""

    name: str
    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Chart:
    """What the `chart` template draws."""

    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    marks: Sequence[Mark] = ()
    breaches: Sequence[tuple[float, float]] = ()  # spans of the horizontal axis
    diagonal: str = ""  # what the line from corner to corner means, if it is drawn
    follows_slider: bool = False

    def stroke(self, line: Line) -> str:
        """SVG path data. It breaks where the figure is undefined; a lone sample leaves a dot."""
        return "".join(f"M{self._points(run, 'value')}h0" for run in _runs(line, "value"))

    def band(self, line: Line) -> str:
        """SVG path data for the interval: along its lower limit, and back along the upper."""
        return "".join(
            f"M{self._points(run, 'lower')} {self._points(run[::-1], 'upper')}Z"
            for run in _runs(line, "lower", "upper")
        )

    def _points(self, run: list[Sample], field: str) -> str:
        return " ".join(
            f"{self.x.place(x):g},{100 - self.y.place(getattr(band, field)):g}" for x, band in run
        )


def _runs(line: Line, *fields: str) -> Iterator[list[Sample]]:
    """The stretches in which those fields of the band are defined."""

    def is_defined(sample: Sample) -> bool:
        return all(getattr(sample[1], field) is not None for field in fields)

    for defined, run in groupby(line.samples, is_defined):
        if defined:
            yield list(run)
