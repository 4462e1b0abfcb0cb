"""What the pages' charts share, and the gauge beside a target's figure."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.core.metric_specs import METRICS
from monitor.core.results import Evaluation, Verdict
from monitor.views import figures
from monitor.views.html.axes import Axis, number_axis

_GAUGE_MIDDLE = 50  # in percent of its width, where the limit is
_GAUGE_REACH = 46  # to each side, which leaves room for the dot
_LEAST_SCALE = 0.1  # of the limit, so that a tiny gap does not fill the gauge


class Gauge(NamedTuple):
    """A figure and its interval beside the limit, which is at 50 of 100."""

    value: float
    lower: float
    upper: float


def gauge(verdict: Verdict) -> Gauge | None:
    figure = verdict.measurement
    if figure is None or figure.value is None:
        return None
    edges = [figure.value if edge is None else edge for edge in (figure.lower, figure.upper)]
    gaps = [each - verdict.limit for each in (figure.value, *edges)]
    scale = max(*map(abs, gaps), abs(verdict.limit) * _LEAST_SCALE) or 1
    return Gauge(*(round(_GAUGE_MIDDLE + _GAUGE_REACH * gap / scale, 1) for gap in gaps))


def overall_limits(evaluation: Evaluation, metric: str) -> list[Verdict]:
    """The verdicts on this metric for the model as a whole."""
    overall = figures.overall(evaluation)
    return [
        each
        for each in evaluation.verdicts
        if each.metric == metric and each.measurement in overall
    ]


def metric_axis(metric: str, values: Sequence[float | None], margin: float = 0) -> Axis:
    return number_axis(values, ratio=METRICS[metric].is_percentage, margin=margin)
