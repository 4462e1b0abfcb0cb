"""The chart of a target's past."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median

from monitor.core.results import Band, Verdict
from monitor.state.snapshot import Point
from monitor.views import words
from monitor.views.html.axes import time_axis
from monitor.views.html.chart import Chart, Line, Mark
from monitor.views.html.plots import metric_axis


def history_chart(verdict: Verdict, points: Sequence[Point]) -> Chart | None:
    values = [point.value for point in points if point.value is not None]
    if len(points) < 2 or not values:
        return None
    # A new model's first intervals are huge, and would flatten the line if the axis held them.
    widths = [each.upper - each.lower for each in points if each.upper and each.lower is not None]
    margin = median(widths or [0]) / 2
    samples = [
        (point.at.timestamp(), Band(point.value, point.lower, point.upper)) for point in points
    ]
    spans = groupby(pairwise(points), lambda pair: pair[0].status == "breached")
    breaches = [list(pairs) for breached, pairs in spans if breached]
    return Chart(
        "History, in UTC",
        time_axis(samples[0][0], samples[-1][0]),
        metric_axis(verdict.metric, [*values, verdict.limit], margin),
        [Line(verdict.metric, samples)],
        [Mark(words.limit(verdict), y=verdict.limit)],
        [(pairs[0][0].at.timestamp(), pairs[-1][1].at.timestamp()) for pairs in breaches],
    )
