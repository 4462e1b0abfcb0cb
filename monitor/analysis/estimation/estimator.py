"""Estimates the latest figures from scores alone, before their labels come, and warns when one is clearly off."""

from collections.abc import Iterator, Mapping
from math import isnan
from typing import NamedTuple

from monitor.analysis.estimation.calibration import Calibration, CalibrationPlan
from monitor.core.metric_specs import METRICS
from monitor.core.results import Estimate, Estimation, Evaluation, Verdict
from monitor.counts.query import Array
from monitor.metrics.windowed import WindowedMetrics

_ESTIMATED = {"binary": ["precision", "recall", "f1", "accuracy"], "multiclass": ["accuracy"]}
_STANDARD_ERRORS = 3


class WindowEstimates(NamedTuple):
    """The window that ends now."""

    rows: Array  # by decision and step
    estimates: list[Estimate]


def calibrate(plan: CalibrationPlan) -> Calibration:
    return Calibration(plan, _ESTIMATED[plan.windowed.model.task])


class Estimator:
    """One for each model. It remembers its warnings, which hold on less evidence than they begin with."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def estimation(
        self,
        windowed: WindowedMetrics,
        evaluation: Evaluation,
        calibration: Calibration,
        by_window: Mapping[str, WindowEstimates],
    ) -> Estimation:
        estimates, drifts, warnings = [], {}, {}
        cleared = {
            each.name
            for each in windowed.model.targets
            if each.metric not in _ESTIMATED[windowed.model.task]
        }
        for window, (rows, own) in by_window.items():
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
        self,
        windowed: WindowedMetrics,
        verdict: Verdict,
        estimate: Estimate,
        calibration: Calibration,
        rows: Array,
    ) -> str | None:
        """Only a move in the scores warns: a drop that is in the calibration has been told by its labels already."""
        metric, sign, chances = (
            estimate.metric,
            1 if verdict.bound == "min" else -1,
            calibration.chances,
        )
        beyond, drop = _shortfalls(verdict, estimate, calibration)
        usual = chances.figure(metric, calibration.rows)
        margin = 0.0
        if verdict.subject.target not in self._warned:
            if verdict.status == "breached" or not windowed.wait(metric):
                return None
            margin = (
                _STANDARD_ERRORS
                * chances.noise(metric, rows)
                * windowed.design_effect(metric) ** 0.5
            )
            if verdict.measurement and verdict.measurement.value is not None:
                beyond -= max(
                    0, sign * (verdict.measurement.value - usual)
                )  # an incident that is over
        if not (beyond > margin and drop > margin):
            return None
        spell = METRICS[metric].spell
        record = (
            ""
            if estimate.past_error is None
            else f", typically off by {estimate.past_error * 100:.1f} points"
        )
        return (
            f"The scores of the last {estimate.window} put {metric} at about {spell(estimate.value)}, where those of"
            f" the settled rows give {spell(usual)}, against a target of at {'least' if sign > 0 else 'most'}"
            f" {spell(verdict.limit)}. This is an estimate ahead of the labels{record}."
        )


def _shortfalls(
    verdict: Verdict, estimate: Estimate, calibration: Calibration
) -> tuple[float, float]:
    """How much worse the estimate is than the limit, and than that of the settled rows."""
    sign = 1 if verdict.bound == "min" else -1
    usual = calibration.chances.figure(estimate.metric, calibration.rows)
    return sign * (verdict.limit - estimate.value), sign * (usual - estimate.value)


def estimate_window(
    windowed: WindowedMetrics, calibration: Calibration, window: str
) -> WindowEstimates:
    rows = calibration.latest(windowed, window)
    values = {
        metric: calibration.chances.figure(metric, rows)
        for metric in _ESTIMATED[windowed.model.task]
    }
    estimates = [
        Estimate(window, metric, value, calibration.past_errors[window, metric])
        for metric, value in values.items()
        if not isnan(value)
    ]
    return WindowEstimates(rows, estimates)


def _targeted(
    evaluation: Evaluation, estimates: list[Estimate]
) -> Iterator[tuple[Verdict, Estimate]]:
    for verdict in evaluation.verdicts:
        for estimate in estimates if verdict.subject.segment is None else ():
            if (verdict.metric, verdict.window) == (estimate.metric, estimate.window):
                yield verdict, estimate
