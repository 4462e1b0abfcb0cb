"""The text at each stop of the threshold explorer's slider. The script only swaps it in."""

from collections.abc import Iterator
from typing import NamedTuple

from monitor.core.metric_specs import METRICS
from monitor.core.names import exact
from monitor.core.results import Evaluation, SweepPoint, TargetFigure, Verdict
from monitor.core.times import spoken_time
from monitor.views import figures, words
from monitor.views.html.threshold_axis import band_of, is_curve, over_all_scored
from monitor.views.html.threshold_plots import Curves

_TILES = (
    *("precision", "recall", "accuracy", "coverage", "flagged_per_day"),
    *("amount_precision", "amount_recall", "missed_amount_per_day", "value_per_day"),
)
_CELLS = ("true_positives", "false_positives", "false_negatives", "true_negatives")
# Each with the cell that the rows would be in if they were passed.
_ABSTAINED_CELLS = {
    "abstained_positives": "false_negatives",
    "abstained_negatives": "true_negatives",
}
_MET = "\N{CHECK MARK}"
_MISSED = "\N{BALLOT X}"
_IN_DOUBT = "?"


class Tile(NamedTuple):
    """One figure of the explorer."""

    slot: str
    title: str
    metric: str


class Explorer(NamedTuple):
    """What the template needs to draw the slider and its figures."""

    tiles: list[Tile]
    has_matrix: bool
    abstains: bool
    targets: dict[str, Verdict]  # by slot: each target's worst verdict
    texts: dict[str, list[str]]  # by the slot that they fill, one for each stop
    values: dict[str, list[float | None]]  # of the tiles, likewise
    start: int
    jumps: dict[str, int]  # the stops that have a button

    def text(self, slot: str) -> str:
        return self.texts[slot][self.start]


def explorer(evaluation: Evaluation, curves: Curves) -> Explorer:
    points = _stops(curves)
    jumps = {name: points.index(point) for name, point in curves.named.items()}
    values = {metric: _values(points, metric) for metric in (*_TILES, *_CELLS)}
    values = {metric: column for metric, column in values.items() if is_curve(column)}
    tiles = [Tile(each, words.plain(each).capitalize(), each) for each in _TILES if each in values]
    texts = _settings(evaluation, curves, points)
    texts |= {metric: _spelled(column, metric) for metric, column in values.items()}

    abstains = any(point.all_scored for point in points)
    if abstains:
        for tile, column in _abstention_tiles(points):
            tiles.append(tile)
            values[tile.slot] = column
            texts[tile.slot] = _spelled(column, tile.metric)
        for slot, cell in _ABSTAINED_CELLS.items():
            texts[slot] = _spelled([_abstained(point, cell) for point in points], cell)

    has_matrix = any(cell in values for cell in _CELLS)
    for cell in _CELLS:
        texts.setdefault(cell, _spelled([None] * len(points), cell))

    swept = {figure.target for figure in points[0].targets}
    worst = [target.worst for target in figures.targets(evaluation)]
    worst = [verdict for verdict in worst if verdict.subject.target in swept]
    targets = {f"target_{verdict.subject.target}": verdict for verdict in worst}
    for slot, verdict in targets.items():
        judge = _Judge(verdict, curves.named.get("live"))
        texts[slot] = [judge.text(point) for point in points]

    tile_values = {tile.slot: values[tile.slot] for tile in tiles}
    start = jumps.get("live", len(points) // 2)
    return Explorer(tiles, has_matrix, abstains, targets, texts, tile_values, start, jumps)


def _stops(curves: Curves) -> list[SweepPoint]:
    """Two may share a threshold, where the advice moves only negative_below."""
    points = [*curves.points, *reversed(curves.named.values())]
    by_setting = {(point.threshold, point.negative_below): point for point in points}
    return sorted(by_setting.values(), key=lambda point: point.threshold)


def _settings(
    evaluation: Evaluation, curves: Curves, points: list[SweepPoint]
) -> dict[str, list[str]]:
    return {
        "threshold": [exact(point.threshold) for point in points],
        "lower_cut": [_lower_cut(evaluation, point) for point in points],
        "cursor": [_cursor(curves, point) for point in points],
    }


def _lower_cut(evaluation: Evaluation, point: SweepPoint) -> str:
    if point.negative_below is None:
        return ""
    return words.negative_side(evaluation, point.negative_below)


def _cursor(curves: Curves, point: SweepPoint) -> str:
    """Empty beyond the ends of the charts."""
    axis = curves.axis
    return f"{axis.place(point.threshold)}%" if axis.low <= point.threshold <= axis.high else ""


def _values(points: list[SweepPoint], metric: str) -> list[float | None]:
    return [band_of(point, metric).value for point in points]


def _spelled(values: list[float | None], metric: str) -> list[str]:
    return [words.figure(value, metric) for value in values]


def _abstention_tiles(points: list[SweepPoint]) -> Iterator[tuple[Tile, list[float | None]]]:
    shares = [_abstained(point, "coverage") for point in points]
    yield Tile("abstained", "Abstained", "coverage"), shares
    recalls = [over_all_scored(point, "recall").value for point in points]
    if is_curve(recalls):
        yield Tile("recall_of_all_scored", "Recall of all scored rows", "recall"), recalls


def _abstained(point: SweepPoint, metric: str) -> float | None:
    """What the abstained rows would add to the metric if they were passed."""
    with_them = over_all_scored(point, metric).value
    without = band_of(point, metric).value
    if with_them is None or without is None:
        return None
    return max(with_them - without, 0)


class _Judge:
    """Says how one target fares at a stop. At the live threshold, a breach never gets a tick."""

    def __init__(self, verdict: Verdict, live: SweepPoint | None) -> None:
        self._verdict = verdict
        self._live = live
        shows_breach = figures.past_limit(verdict)
        if live:
            shows_breach = any(map(self._misses, self._figures(live)))
        # As when the rows that breach it are too recent to have settled.
        self._hides_breach = verdict.status == "breached" and not shows_breach

    def text(self, point: SweepPoint) -> str:
        found = self._figures(point)
        described = "; ".join(map(self._described, found))
        if any(map(self._misses, found)):
            return f"{_MISSED} {described}"
        if self._hides_breach:
            mark = _MISSED if point is self._live else _IN_DOUBT
            return f"{mark} {described}; these settled rows do not show the breach"
        if any(figure.value is None for figure in found):
            return f"{_IN_DOUBT} {described}"
        return f"{_MET} {described}"

    def _figures(self, point: SweepPoint) -> list[TargetFigure]:
        return [each for each in point.targets if each.target == self._verdict.subject.target]

    def _misses(self, figure: TargetFigure) -> bool:
        return figures.headroom(self._verdict, figure.value) < 0

    def _described(self, figure: TargetFigure) -> str:
        text = "no value"
        if figure.value is not None:
            text = METRICS[self._verdict.metric].spell(figure.value)
        if figure.segment_value is not None:
            text += f" in {figure.segment_value}"
        if figure.since:
            text += f" since {spoken_time(figure.since)}"
        return text
