"""The text at each stop of the threshold explorer's slider. The script only swaps it in."""

from typing import NamedTuple

from monitor.core.results import Evaluation, SweepPoint, Verdict
from monitor.views import words
from monitor.views.figures import headroom
from monitor.views.html.plots import band_of, overall_limits, sweep, threshold_axis

_TILES = ("precision", "recall", "accuracy", "coverage", "flagged_per_day")
_CELLS = ("true_positives", "false_positives", "false_negatives", "true_negatives")


class Explorer(NamedTuple):
    """What the template needs to draw the slider and its tiles."""

    tiles: list[str]
    has_matrix: bool
    stops: list[dict[str, str]]  # text by the name of the slot that it fills
    start: int
    jumps: dict[str, int]  # the stops that have a button


def explorer(evaluation: Evaluation) -> Explorer | None:
    advice = evaluation.advice
    if advice is None or len(points := sweep(advice)) < 2:
        return None
    defined = {
        metric
        for point in points
        for metric, band in point.figures.items()
        if band.value is not None
    }
    limits = {metric: overall_limits(evaluation, metric) for metric in _TILES if metric in defined}
    axis = threshold_axis(points)
    places = {point.threshold: place for place, point in enumerate(points)}
    named = {"Live": advice.live, "Advised": advice.recommended}
    jumps = {
        name: places[point.threshold]
        for name, point in named.items()
        if point and point.threshold in places
    }
    stops = [
        _stop(evaluation, point, limits) | {"cursor": f"{axis.place(point.threshold)}%"}
        for point in points
    ]
    start = jumps.get("Live", len(stops) // 2)
    return Explorer(list(limits), not defined.isdisjoint(_CELLS), stops, start, jumps)


def _stop(
    evaluation: Evaluation, point: SweepPoint, limits: dict[str, list[Verdict]]
) -> dict[str, str]:
    values = {metric: band_of(point, metric).value for metric in (*limits, *_CELLS)}
    stop = {metric: words.figure(value, metric) for metric, value in values.items()}
    for metric, verdicts in limits.items():
        stop[f"{metric}_target"] = _against_targets(values[metric], verdicts)
    lower_cut = ""
    if point.negative_below is not None:
        lower_cut = words.negative_side(evaluation, point.negative_below)
    return stop | {"threshold": f"{point.threshold:.6g}", "lower_cut": lower_cut}


def _against_targets(value: float | None, verdicts: list[Verdict]) -> str:
    if value is None or not verdicts:
        return ""
    missed = [each for each in verdicts if headroom(each, value) < 0]
    if missed:
        return f"\N{BALLOT X} needs {words.limit(missed[0])}"
    return f"\N{CHECK MARK} {words.limit(verdicts[0])}"
