"""Adds to an evaluation what helps a person act on it: a threshold to try, where a breach is, and what is coming."""

import logging
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import log1p

import numpy as np

from monitor.analysis.diagnosis.errors import breaches_to_diagnose
from monitor.analysis.diagnosis.summary import CutChange, diagnose, diagnosis_requests
from monitor.analysis.estimation.calibration import Calibration, CalibrationPlan
from monitor.analysis.estimation.estimator import (
    Estimator,
    WindowEstimates,
    calibrate,
    estimate_window,
)
from monitor.analysis.thresholds.advice import ThresholdAnalysis, filled
from monitor.analysis.thresholds.goals import Goal, moved_metrics
from monitor.analysis.thresholds.policy_goal import policy_goal
from monitor.analysis.thresholds.sweep import candidate_requests, candidates
from monitor.core.expiring import Expiring
from monitor.core.results import Advice, Estimation, Evaluation, Subject, Verdict
from monitor.core.secrets import redact
from monitor.core.times import HOUR, MINUTE
from monitor.evaluation.cycle import Count
from monitor.metrics.windowed import WindowedMetrics

_MARKS = 1024

log = logging.getLogger(__name__)


class Adviser:
    """One for each model. It can outlive a change of configuration, and so notices a new threshold."""

    def __init__(self) -> None:
        self._findings: Expiring[tuple[Advice | None, dict[Subject, str | None]]] = Expiring()
        self._calibration: Expiring[Calibration] = Expiring()
        self._estimates: dict[str, Expiring[WindowEstimates]] = defaultdict(Expiring)
        self._estimator = Estimator()
        self._cuts: dict[str, float | None] = {}
        self._changes: deque[CutChange] = deque(maxlen=20)
        self._breached_at: dict[Subject, int] = {}

    def advise(self, windowed: WindowedMetrics, evaluation: Evaluation, count: Count) -> Evaluation:
        try:
            return self._advised(windowed, evaluation, count)
        except Exception as error:  # a page must go out even without its advice
            log.debug("%s: advice failed", evaluation.model, exc_info=True)
            note = redact(f"Advice, diagnosis and estimates could not be worked out: {error!r}")
            return replace(evaluation, notes=(*evaluation.notes, note))

    def _advised(
        self, windowed: WindowedMetrics, evaluation: Evaluation, count: Count
    ) -> Evaluation:
        breached = [verdict for verdict in evaluation.verdicts if verdict.status == "breached"]
        self._remember(windowed, breached)
        if not windowed.lengths:
            return evaluation
        circumstances = _circumstances(windowed, evaluation)
        advice, diagnoses = self._findings.get(
            windowed.at,
            self._lifetime(windowed),
            (circumstances, set(self._breached_at)),
            lambda: self._investigate(windowed, breached, count),
        )
        verdicts = tuple(
            _explained(each, windowed, advice, diagnoses.get(each.subject))
            for each in evaluation.verdicts
        )
        evaluation = replace(evaluation, verdicts=verdicts, advice=advice)
        if not windowed.model.scored:
            return evaluation
        return replace(
            evaluation, estimation=self._estimate(windowed, evaluation, circumstances, count)
        )

    def _estimate(
        self, windowed: WindowedMetrics, evaluation: Evaluation, circumstances: object, count: Count
    ) -> Estimation:
        def learn() -> Calibration:
            plan = CalibrationPlan(windowed)
            count([plan.scores_request])
            count([plan.counts_request])
            return calibrate(plan)

        def estimate(window: str) -> WindowEstimates:
            count([calibration.latest_request(windowed, window)])
            return estimate_window(windowed, calibration, window)

        lifetime = min(windowed.longest // 8, 3 * HOUR)
        calibration = self._calibration.get(windowed.at, lifetime, circumstances, learn)
        by_window = {}
        for window, length in windowed.lengths.items():
            lifetime = min(length // 20, 20 * MINUTE)
            by_window[window] = self._estimates[window].get(
                windowed.at, lifetime, calibration, partial(estimate, window)
            )
        return self._estimator.estimation(windowed, evaluation.verdicts, calibration, by_window)

    def _lifetime(self, windowed: WindowedMetrics) -> int:
        """Findings change fastest early in a breach, while its first rows settle."""
        usual = min(windowed.longest // 24, 3 * HOUR)
        if not self._breached_at:
            return usual
        return min(
            max((windowed.at - max(self._breached_at.values())) // 2, usual // 18), usual // 3
        )

    def _remember(self, windowed: WindowedMetrics, breached: list[Verdict]) -> None:
        cuts = {"threshold": windowed.queries.cut, "negative_below": windowed.queries.low_cut}
        for setting, new in cuts.items():
            old = self._cuts.get(setting)
            if old is not None and new is not None and old != new:
                self._changes.append(CutChange(windowed.at, setting, old, new))
        self._cuts = cuts
        self._breached_at = {
            each.subject: self._breached_at.get(each.subject, windowed.at) for each in breached
        }

    def _investigate(
        self, windowed: WindowedMetrics, breached: list[Verdict], count: Count
    ) -> tuple[Advice | None, dict[Subject, str | None]]:
        windowed = windowed.showing(verdict.subject for verdict in breached)
        breaches, diagnoses = breaches_to_diagnose(windowed, breached), {}
        count(request for breach in breaches for request in diagnosis_requests(breach))
        for breach in breaches:
            seen = self._breached_at[breach.verdict.subject]
            changes = [change for change in self._changes if 0 <= seen - change.at <= breach.window]
            diagnoses[breach.verdict.subject] = diagnose(breach, changes[-2:])
        if not windowed.model.scored:
            return None, diagnoses
        goal = policy_goal(windowed, breaches)
        window = filled(windowed, max(windowed.lengths, key=windowed.lengths.__getitem__))
        analysis = analyse_thresholds(windowed, count, window, _MARKS, [goal])
        advice = analysis.advice(goal)
        if advice.recommended is None and analysis.has_two_cuts and goal.requirements:
            point, reason = analysis.recommend(goal._replace(both_cuts=True))
            advice = replace(advice, recommended=point, reason=reason) if point else advice
        return advice, diagnoses


def _explained(
    verdict: Verdict, windowed: WindowedMetrics, advice: Advice | None, diagnosis: str | None
) -> Verdict:
    if verdict.status != "breached" and not verdict.lingering:
        return verdict
    helps = verdict.metric in moved_metrics(windowed.model) and not verdict.recovering
    return replace(verdict, advice=advice.reason if advice and helps else None, diagnosis=diagnosis)


def analyse_thresholds(
    windowed: WindowedMetrics,
    count: Count,
    window: str,
    marks: int,
    goals: Sequence[Goal],
    given: Sequence[float] = (),
    extra: Sequence[float] = (),
) -> ThresholdAnalysis:
    """Ready to answer for those goals. `given` are the only thresholds to consider; `extra` are to be shown too."""
    metrics = moved_metrics(windowed.model)
    windows = [
        window,
        *(measure.window for goal in goals for measure in goal.measures if measure.window),
    ]
    count(request for each in windows for request in windowed.requests(each, metrics))
    if given:
        thresholds = np.unique(given)
    else:
        count(candidate_requests(windowed, window, marks))
        thresholds = candidates(windowed, window, marks)
    analysis = ThresholdAnalysis(windowed, window, marks, thresholds, bool(given), extra)
    count(analysis.requests(goals))
    return analysis


def _circumstances(windowed: WindowedMetrics, evaluation: Evaluation) -> object:
    """What makes earlier findings stale at once: other settings, or a batch of labels."""
    labels = round(20 * log1p(evaluation.rows.get("labelled", 0)))
    return windowed.model, windowed.queries.cut, windowed.queries.low_cut, labels
