"""Estimates the latest figures from scores alone, and warns when one is clearly off target."""

from collections.abc import Iterable, Mapping
from math import isnan, sqrt
from typing import NamedTuple

from monitor.analysis.estimation.calibration import Calibration, CalibrationPlan
from monitor.core.metric_specs import METRICS, estimated_metrics
from monitor.core.results import Estimate, Estimation, Verdict
from monitor.counts.query import Array
from monitor.metrics.windowed import WindowedMetrics

_STANDARD_ERRORS = 3  # to begin a warning; with fewer, chance would begin many over the cycles


class WindowEstimates(NamedTuple):
    """The window that ends now."""

    rows: Array  # by decision and bin
    estimates: list[Estimate]


def calibrate(plan: CalibrationPlan) -> Calibration:
    return Calibration(plan, estimated_metrics(plan.windowed.model.task))


class _Comparison(NamedTuple):
    """An estimate beside its target's limit, and beside what the settled rows' scores give."""

    verdict: Verdict
    estimate: Estimate
    usual: float

    @property
    def sign(self) -> int:
        return 1 if self.verdict.bound == "min" else -1

    @property
    def past_limit(self) -> float:
        return self.sign * (self.verdict.limit - self.estimate.value)

    @property
    def drop(self) -> float:
        return self.sign * (self.usual - self.estimate.value)

    @property
    def recovery(self) -> float:
        """How much better the labels are now than in the calibration, as after an incident."""
        measurement = self.verdict.measurement
        if measurement is None or measurement.value is None:
            return 0
        return max(0, self.sign * (measurement.value - self.usual))


class Estimator:
    """One model's warnings. One that has begun holds on less evidence than it began with."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def estimation(
        self,
        windowed: WindowedMetrics,
        verdicts: Iterable[Verdict],
        calibration: Calibration,
        by_window: Mapping[str, WindowEstimates],
    ) -> Estimation:
        estimates = {
            (estimate.window, estimate.metric): estimate
            for latest in by_window.values()
            for estimate in latest.estimates
        }
        drifts = {}
        for window, latest in by_window.items():
            if (drift := calibration.drift(window, latest.rows)) is not None:
                drifts[window] = drift

        model = windowed.model
        estimated = estimated_metrics(model.task)
        cleared = {each.name for each in model.targets if each.metric not in estimated}
        warnings = {}
        for verdict in verdicts:
            estimate = estimates.get((verdict.window, verdict.metric))
            if estimate is None or verdict.subject.segment is not None:
                continue
            usual = calibration.probabilities.figure(verdict.metric, calibration.settled_rows)
            comparison = _Comparison(verdict, estimate, usual)
            if min(comparison.past_limit, comparison.drop) <= 0:
                cleared.add(verdict.subject.target)
            elif self._warns(windowed, comparison, calibration, by_window[verdict.window].rows):
                warnings[verdict.subject.target] = _warning(comparison)
        self._warned = set(warnings)
        return Estimation(tuple(estimates.values()), drifts, warnings, frozenset(cleared))

    def _warns(
        self,
        windowed: WindowedMetrics,
        comparison: _Comparison,
        calibration: Calibration,
        rows: Array,
    ) -> bool:
        """Only a move in the scores warns: labels have already shown a drop in the calibration."""
        verdict = comparison.verdict
        if verdict.subject.target in self._warned:
            return comparison.past_limit > 0 and comparison.drop > 0
        if verdict.status == "breached" or not windowed.wait(verdict.metric):
            return False
        standard_error = calibration.probabilities.standard_error(verdict.metric, rows)
        margin = _STANDARD_ERRORS * standard_error * sqrt(windowed.design_effect(verdict.metric))
        return comparison.past_limit - comparison.recovery > margin and comparison.drop > margin


def _warning(comparison: _Comparison) -> str:
    verdict, estimate, usual = comparison
    spell = METRICS[estimate.metric].spell
    side = "least" if verdict.bound == "min" else "most"
    past_error = ""
    if estimate.past_error is not None:
        past_error = f", typically off by {estimate.past_error * 100:.1f} points"
    return (
        f"The scores of the last {estimate.window} put {estimate.metric} at about"
        f" {spell(estimate.value)}, where those of the settled rows give {spell(usual)}, against a"
        f" target of at {side} {spell(verdict.limit)}."
        f" This is an estimate ahead of the labels{past_error}."
    )


def estimate_window(
    windowed: WindowedMetrics, calibration: Calibration, window: str
) -> WindowEstimates:
    rows = calibration.latest(windowed, window)
    estimates = []
    for metric in estimated_metrics(windowed.model.task):
        value = calibration.probabilities.figure(metric, rows)
        if not isnan(value):
            past_error = calibration.past_errors[window, metric]
            estimates.append(Estimate(window, metric, value, past_error))
    return WindowEstimates(rows, estimates)
