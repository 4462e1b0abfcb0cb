"""The chart of a target's past."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from statistics import median

from monitor.core.metric_specs import METRICS
from monitor.core.results import Band, Subject, Verdict
from monitor.state.snapshot import Point
from monitor.views import words
from monitor.views.html.axes import number_axis, time_axis
from monitor.views.html.chart import Chart, Line, Mark, Sample

_NO_FIGURE = Band(None, None, None)


def history_chart(
    verdict: Verdict, subject: Subject, points: Sequence[Point], until: datetime | None = None
) -> Chart | None:
    """The points of `subject` against the verdict's limit. The axis runs on to `until`."""
    values = [point.value for point in points if point.value is not None]
    if len(points) < 2 or not values:
        return None
    # A new model's first intervals are huge, and would flatten the line if the axis held them.
    widths = [each.upper - each.lower for each in points if each.upper and each.lower is not None]
    margin = median(widths or [0]) / 2
    end = max(points[-1].at, until or points[-1].at)
    ratio = METRICS[verdict.metric].is_percentage
    return Chart(
        _title(subject, points),
        time_axis(points[0].at.timestamp(), end.timestamp()),
        number_axis([*values, verdict.limit], ratio=ratio, margin=margin),
        [Line(verdict.metric, _samples(points))],
        [Mark(words.limit(verdict), y=verdict.limit)],
        _breaches(points),
    )


def _title(subject: Subject, points: Sequence[Point]) -> str:
    title = "History, in UTC"
    if subject.segment:
        title = f"History of {subject.segment} = {subject.segment_value}, in UTC"
    if any(point.target_breached and point.status != "breached" for point in points):
        title += ", with the breaches of all segments"
    return title


def _samples(points: Sequence[Point]) -> list[Sample]:
    samples = []
    for point in points:
        if point.after_gap:
            samples.append((point.at.timestamp(), _NO_FIGURE))
        samples.append((point.at.timestamp(), Band(point.value, point.lower, point.upper)))
    return samples


def _breaches(points: Sequence[Point]) -> list[tuple[float, float]]:
    """Nothing is known of a gap, so no breach runs across one."""
    spans: list[tuple[float, float]] = []
    for before, after in pairwise(points):
        if not before.target_breached or after.after_gap:
            continue
        start = before.at.timestamp()
        if spans and spans[-1][1] == start:
            start = spans.pop()[0]
        spans.append((start, after.at.timestamp()))
    return spans
