"""The charts that the status page and the report draw."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monitor.core.metric_specs import METRICS
from monitor.core.results import Advice, Band, Evaluation, SweepPoint, Verdict
from monitor.views import words
from monitor.views.html.axes import Axis, number_axis, tight_axis
from monitor.views.html.chart import Chart, Line, Mark

_AGAINST_THRESHOLD = {
    "Precision, recall and F1": ("precision", "recall", "f1"),
    "Precision and recall by amount": ("amount_precision", "amount_recall"),
    "Missed amount per day": ("missed_amount_per_day",),
    "Flagged per day": ("flagged_per_day",),
    "Coverage and accuracy": ("coverage", "accuracy"),
}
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


def sweep(advice: Advice) -> list[SweepPoint]:
    """The curve, with the live and the recommended threshold on it."""
    points = {
        point.threshold: point
        for point in (*advice.curve, advice.recommended, advice.live)
        if point
    }
    return [points[threshold] for threshold in sorted(points) if math.isfinite(threshold)]


def threshold_axis(points: Sequence[SweepPoint]) -> Axis:
    return tight_axis(points[0].threshold, points[-1].threshold, "threshold")


def overall_limits(evaluation: Evaluation, metric: str) -> list[Verdict]:
    """The verdicts on this metric for the model as a whole."""
    return [
        each
        for each in evaluation.verdicts
        if each.metric == metric
        and not each.subject.segment
        and each.measurement
        and not each.measurement.of_class
    ]


def threshold_charts(evaluation: Evaluation) -> Iterator[Chart]:
    if not evaluation.advice or len(points := sweep(evaluation.advice)) < 2:
        return
    named = {"live": evaluation.advice.live, "advised": evaluation.advice.recommended}
    cuts = {
        point.threshold: name
        for name, point in reversed(named.items())
        if point and point in points
    }
    marks = [Mark(name, x=threshold) for threshold, name in cuts.items()]
    for title, metrics in _AGAINST_THRESHOLD.items():
        lines = [_swept_line(evaluation, points, metric) for metric in metrics]
        lines = [line for line in lines if any(band.value is not None for _, band in line.samples)]
        if not lines:
            continue
        values = [band.value for line in lines for _, band in line.samples]
        limits = [limit for line in lines for limit in line.limits]
        y = metric_axis(metrics[0], [0, *values, *limits])
        yield Chart(title, threshold_axis(points), y, lines, marks, follows_slider=True)


def _swept_line(evaluation: Evaluation, points: Sequence[SweepPoint], metric: str) -> Line:
    limits = [verdict.limit for verdict in overall_limits(evaluation, metric)]
    return Line(metric, [(point.threshold, band_of(point, metric)) for point in points], limits)


def score_charts(evaluation: Evaluation) -> Iterator[Chart]:
    """How well the scores rank and how well they are calibrated, whatever the threshold."""
    advice = evaluation.advice
    if advice and any("false_positive_rate" in point.figures for point in advice.curve):
        yield from _trade_off("ROC curve", advice, "false_positive_rate", "recall", "chance")
        yield from _trade_off("Precision against recall", advice, "recall", "precision")
    if evaluation.calibration:
        samples = [
            (each.mean_score, Band(each.positive_share, None, None))
            for each in evaluation.calibration
        ]
        chance = "1 - score" if evaluation.lower_is_positive else "score"
        x = number_axis([0, 1], chance)
        y = number_axis([0, 1], ratio=True)
        yield Chart(
            "Calibration", x, y, [Line("share that is positive", samples)], diagonal="perfect"
        )


def _trade_off(
    title: str, advice: Advice, across: str, up: str, diagonal: str = ""
) -> Iterator[Chart]:
    pairs = [(band_of(point, across).value, band_of(point, up)) for point in sweep(advice)]
    samples = [(x, band) for x, band in pairs if x is not None and band.value is not None]
    if not samples:
        return
    marks = []
    if advice.live:
        live = Mark("live", band_of(advice.live, across).value, band_of(advice.live, up).value)
        if live.x is not None and live.y is not None:
            marks.append(live)
    x = number_axis([0, 1], words.plain(across), ratio=True)
    y = number_axis([0, 1], ratio=True)
    yield Chart(title, x, y, [Line(up, samples)], marks, diagonal=diagonal)


def band_of(point: SweepPoint, metric: str) -> Band:
    return point.figures.get(metric, Band(None, None, None))


def metric_axis(metric: str, values: Sequence[float | None], margin: float = 0) -> Axis:
    return number_axis(values, ratio=METRICS[metric].is_percentage, margin=margin)
