"""Charts of what other thresholds would give, and of how good the scores are at any."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from monitor.core.results import Advice, Band, Evaluation, SweepPoint
from monitor.views import words
from monitor.views.html.axes import Axis, number_axis
from monitor.views.html.chart import Chart, Line, Mark
from monitor.views.html.plots import metric_axis, overall_limits
from monitor.views.html.threshold_axis import (
    band_of,
    is_curve,
    over_all_scored,
    threshold_axis,
    worth_drawing,
)

_AGAINST_THRESHOLD = {
    "Precision, recall and F1": ("precision", "recall", "f1"),
    "Precision and recall by amount": ("amount_precision", "amount_recall"),
    "Missed amount per day": ("missed_amount_per_day",),
    "Value per day": ("value_per_day",),
    "Flagged per day": ("flagged_per_day",),
    "Coverage and accuracy": ("coverage", "accuracy"),
}
_OF_DECISIONS_SERVED = ("coverage", "accuracy", "value_per_day")  # abstentions are their subject
_ALL_SCORED = ", over all scored rows"
_MOST_ZOOMED_RATE = 0.2  # an ROC curve whose useful part is wider than this is drawn whole


class Curves:
    """One evaluation's sweep, laid out for drawing."""

    def __init__(self, evaluation: Evaluation, advice: Advice) -> None:
        self._evaluation = evaluation
        self._advice = advice
        named = {"live": advice.live, "advised": _advised(advice)}
        self.named = {
            name: point for name, point in named.items() if point and math.isfinite(point.threshold)
        }
        by_threshold = {each.threshold: each for each in reversed(self.named.values())}
        # The curve's own point comes first, since the advice may move negative_below too.
        by_threshold |= {
            each.threshold: each for each in advice.curve if math.isfinite(each.threshold)
        }
        self.points = [by_threshold[threshold] for threshold in sorted(by_threshold)]
        self._rows = _ALL_SCORED if any(point.all_scored for point in self.points) else ""

    @cached_property
    def drawn(self) -> list[SweepPoint]:
        return worth_drawing(self.points, list(self.named.values()))

    @cached_property
    def axis(self) -> Axis:
        return threshold_axis(self.drawn)

    def against_threshold(self) -> Iterator[Chart]:
        names = {point.threshold: name for name, point in reversed(self.named.items())}
        marks = [Mark(name, x=threshold) for threshold, name in names.items()]
        for title, metrics in _AGAINST_THRESHOLD.items():
            lines = list(filter(None, map(self._line, metrics)))
            if not lines:
                continue
            values = [band.value for line in lines for _, band in line.samples]
            values += [limit for line in lines for limit in line.limits]
            if metrics[0] != "coverage":  # with rare positives, both stay close to 100%
                values.append(0)
            y = metric_axis(metrics[0], values)
            rows = "" if metrics[0] in _OF_DECISIONS_SERVED else self._rows
            yield Chart(title + rows, self.axis, y, lines, marks, follows_slider=True)

    def _line(self, metric: str) -> Line | None:
        figure = band_of if metric in _OF_DECISIONS_SERVED else over_all_scored
        samples = [(point.threshold, figure(point, metric)) for point in self.drawn]
        if not is_curve([band.value for _, band in samples]):
            return None
        if figure(self.points[-1], metric) != band_of(self.points[-1], metric):
            return Line(metric, samples)  # targets are about the answered rows
        verdicts = overall_limits(self._evaluation, metric)
        limits = [each.limit for each in verdicts if each.window == self._advice.window]
        return Line(metric, samples, limits)

    def trade_offs(self) -> Iterator[Chart]:
        rates = [over_all_scored(point, "false_positive_rate").value or 0 for point in self.drawn]
        roc = partial(self._trade_off, "ROC curve", "false_positive_rate", "recall")
        if 0 < max(rates) < _MOST_ZOOMED_RATE:
            yield from roc(widest=max(rates))
        else:
            yield from roc(diagonal="chance")
        if any("false_positive_rate" in point.figures for point in self.points):
            yield from self._trade_off("Precision against recall", "recall", "precision")

    def _trade_off(
        self, title: str, across: str, up: str, widest: float = 1, diagonal: str = ""
    ) -> Iterator[Chart]:
        x = number_axis([0, widest], words.plain(across), ratio=True)
        y = number_axis([0, 1], ratio=True)

        def sample(point: SweepPoint) -> Iterator[tuple[float, Band]]:
            position = over_all_scored(point, across).value
            band = over_all_scored(point, up)
            if position is not None and position <= x.high and band.value is not None:
                yield position, band

        samples = [each for point in self.points for each in sample(point)]
        if len(samples) <= 1:
            return
        marks = []
        if live := self._advice.live:
            marks = [Mark("live", position, band.value) for position, band in sample(live)]
        yield Chart(title + self._rows, x, y, [Line(up, samples)], marks, diagonal=diagonal)


def _advised(advice: Advice) -> SweepPoint | None:
    """In a breach, it may be a proposal that cannot yet vouch for every target."""
    proposal = advice.proposal
    if advice.recommended or proposal is None or proposal.segment:
        return advice.recommended
    return next((each for each in advice.curve if each.threshold == proposal.threshold), None)


def curves(evaluation: Evaluation) -> Curves | None:
    if evaluation.advice is None:
        return None
    found = Curves(evaluation, evaluation.advice)
    return found if len(found.points) > 1 else None


def score_charts(evaluation: Evaluation, swept: Curves | None) -> Sequence[Chart]:
    """How well the scores rank and how well they are calibrated, whatever the threshold."""
    charts = list(swept.trade_offs()) if swept else []
    if len(evaluation.calibration) > 1:
        charts.append(_calibration(evaluation))
    return charts


def _calibration(evaluation: Evaluation) -> Chart:
    bins = evaluation.calibration
    samples = [(each.mean_score, Band(each.positive_share, None, None)) for each in bins]
    # One range for both axes, so that the diagonal is where they are equal.
    values = [0, *(each.mean_score for each in bins), *(each.positive_share for each in bins)]
    x = number_axis(values, "1 - score" if evaluation.lower_is_positive else "score")
    y = number_axis(values, ratio=True)
    return Chart("Calibration", x, y, [Line("share that is positive", samples)], diagonal="perfect")
