"""Estimates the latest figures from scores alone, before their labels come, and warns when one is clearly off."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from math import isnan

from monitor.analysis.estimation.calibration import Calibration
from monitor.core.expiring import Expiring
from monitor.core.metric_specs import METRICS
from monitor.core.results import Estimate, Estimation, Evaluation, Verdict
from monitor.core.times import HOUR, MINUTE
from monitor.counts.query import Array
from monitor.metrics.windowed import WindowedMetrics

_ESTIMATED = {"binary": ["precision", "recall", "f1", "accuracy"], "multiclass": ["accuracy"]}
_STANDARD_ERRORS = 3


class Estimator:
    def __init__(self) -> None:
        self._calibration: Expiring[Calibration] = Expiring()
        self._recent: dict[str, Expiring[tuple[Array, list[Estimate]]]] = defaultdict(Expiring)
        self._warned: set[str] = set()

    def estimation(self, windowed: WindowedMetrics, evaluation: Evaluation, circumstances: object) -> Estimation:
        make = partial(Calibration, windowed, _ESTIMATED[windowed.model.task])
        calibration = self._calibration.get(windowed.at, min(windowed.longest // 8, 3 * HOUR), circumstances, make)
        estimates, drifts, warnings = [], {}, {}
        cleared = {each.name for each in windowed.model.targets if each.metric not in _ESTIMATED[windowed.model.task]}
        for window, length in windowed.lengths.items():
            look = partial(_look, windowed, calibration, window)
            rows, own = self._recent[window].get(windowed.at, min(length // 20, 20 * MINUTE), calibration, look)
            estimates += own
            if (drift := calibration.drift(window, rows)) is not None:
                drifts[window] = drift
            for verdict, estimate in _targeted(evaluation, own):
                if min(_shortfalls(verdict, estimate, calibration)) <= 0:
                    cleared.add(verdict.subject.target)
                elif warning := self._warning(windowed, verdict, estimate, calibration, rows):
                    warnings[verdict.subject.target] = warning
        self._warned = set(warnings)
        return Estimation(tuple(estimates), drifts, warnings, frozenset(cleared))

    def _warning(
        self, windowed: WindowedMetrics, verdict: Verdict, estimate: Estimate, calibration: Calibration, rows: Array
    ) -> str | None:
        """Only a move in the scores warns: a drop that is in the calibration has been told by its labels already."""
        metric, sign, chances = estimate.metric, 1 if verdict.bound == "min" else -1, calibration.chances
        beyond, drop = _shortfalls(verdict, estimate, calibration)
        usual = chances.figure(metric, calibration.rows)
        margin = 0.0
        if verdict.subject.target not in self._warned:
            if verdict.status == "breached" or not windowed.wait(metric):
                return None
            margin = _STANDARD_ERRORS * chances.noise(metric, rows) * windowed.design_effect(metric) ** 0.5
            if verdict.measurement and verdict.measurement.value is not None:
                beyond -= max(0, sign * (verdict.measurement.value - usual))  # an incident that is over
        if not (beyond > margin and drop > margin):
            return None
        spell = METRICS[metric].spell
        record = "" if estimate.past_error is None else f", typically off by {estimate.past_error * 100:.1f} points"
        return (
            f"The scores of the last {estimate.window} put {metric} at about {spell(estimate.value)}, where those of"
            f" the settled rows give {spell(usual)}, against a target of at {'least' if sign > 0 else 'most'}"
            f" {spell(verdict.limit)}. This is an estimate ahead of the labels{record}."
        )


def _shortfalls(verdict: Verdict, estimate: Estimate, calibration: Calibration) -> tuple[float, float]:
    """How much worse the estimate is than the limit, and than that of the settled rows."""
    sign = 1 if verdict.bound == "min" else -1
    usual = calibration.chances.figure(estimate.metric, calibration.rows)
    return sign * (verdict.limit - estimate.value), sign * (usual - estimate.value)


def _look(windowed: WindowedMetrics, calibration: Calibration, window: str) -> tuple[Array, list[Estimate]]:
    rows = calibration.latest(windowed, window)
    values = {metric: calibration.chances.figure(metric, rows) for metric in _ESTIMATED[windowed.model.task]}
    return rows, [
        Estimate(window, metric, value, calibration.past_errors[window, metric])
        for metric, value in values.items()
        if not isnan(value)
    ]


def _targeted(evaluation: Evaluation, estimates: list[Estimate]) -> Iterator[tuple[Verdict, Estimate]]:
    for verdict in evaluation.verdicts:
        for estimate in estimates if verdict.subject.segment is None else ():
            if (verdict.metric, verdict.window) == (estimate.metric, estimate.window):
                yield verdict, estimate
