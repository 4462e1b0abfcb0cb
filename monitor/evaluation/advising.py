"""Adds to an evaluation a threshold to try, where each breach is, and what is coming."""

import logging
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import log1p
from typing import NamedTuple

import numpy as np

from monitor.analysis.diagnosis.errors import Breach, breaches_to_diagnose
from monitor.analysis.diagnosis.summary import CutChange, diagnose, diagnosis_requests, onset
from monitor.analysis.estimation.calibration import Calibration, CalibrationPlan
from monitor.analysis.estimation.estimator import (
    Estimator,
    WindowEstimates,
    calibrate,
    estimate_window,
)
from monitor.analysis.thresholds.advice import ThresholdAnalysis
from monitor.analysis.thresholds.exploration import ROUND_THRESHOLDS, Exploration
from monitor.analysis.thresholds.goals import Goal, has_two_cuts, moved_metrics
from monitor.analysis.thresholds.policy_goal import policy_goal
from monitor.analysis.thresholds.proposal import Broken, broken_segment, propose
from monitor.analysis.thresholds.sweep import candidate_requests, candidates, window_within_history
from monitor.core.expiring import Expiring
from monitor.core.results import Advice, Estimation, Evaluation, Subject, Verdict
from monitor.core.secrets import redact
from monitor.core.times import HOUR, MINUTE
from monitor.evaluation.cycle import Count
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.safeguards import why_withheld

_MARKS = 1024  # candidate thresholds: coarser than the command's, since this runs unasked
_CHANGES_REMEMBERED = 20  # a threshold from a query may change in every cycle
_CHANGES_TOLD = 2  # enough for one of each setting
_LABEL_STEPS = 20  # for each factor of e, so that about 5% more labels make results stale
# A result is kept while the rows behind it change little: for a part of its window, up to a limit.
_LONGEST_LIFETIME = 3 * HOUR
_LONGEST_ESTIMATE_LIFETIME = 20 * MINUTE  # bounds the delay of an early warning
_FINDINGS_PER_WINDOW = 24
_CALIBRATIONS_PER_WINDOW = 8
_ESTIMATES_PER_WINDOW = 20
_SPEED_UP_IN_NEW_BREACH = 18  # with a day's window, findings are renewed about every 3 minutes
_SPEED_UP_IN_OLD_BREACH = 3  # and later every 20

log = logging.getLogger(__name__)


class _Diagnosis(NamedTuple):
    """As in a `Verdict`."""

    sentences: str | None = None
    onset: str | None = None


class _Findings(NamedTuple):
    """The threshold advice, and each breach's diagnosis."""

    advice: Advice | None
    diagnoses: dict[Subject, _Diagnosis]


class Adviser:
    """One for each model. It outlives a reload, and so notices a new threshold."""

    def __init__(self) -> None:
        self._findings: Expiring[_Findings] = Expiring()
        self._calibration: Expiring[Calibration] = Expiring()
        self._estimates: dict[str, Expiring[WindowEstimates]] = defaultdict(Expiring)
        self._estimator = Estimator()
        self._cuts: dict[str, float | None] = {}
        self._changes: deque[CutChange] = deque(maxlen=_CHANGES_REMEMBERED)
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
        key = _cache_key(windowed, evaluation)
        advice, diagnoses = self._findings.get(
            windowed.at,
            self._lifetime(windowed),
            (key, set(self._breached_at)),
            lambda: self._investigate(windowed, evaluation.verdicts, count),
        )
        if why_withheld(windowed.model, evaluation.verdicts):
            advice = None
        verdicts = tuple(
            _explained(each, windowed, advice, diagnoses.get(each.subject, _Diagnosis()))
            for each in evaluation.verdicts
        )
        evaluation = replace(evaluation, verdicts=verdicts, advice=advice)
        if not windowed.model.scored:
            return evaluation
        return replace(evaluation, estimation=self._estimate(windowed, evaluation, key, count))

    def _estimate(
        self, windowed: WindowedMetrics, evaluation: Evaluation, key: object, count: Count
    ) -> Estimation:
        def learn() -> Calibration:
            plan = CalibrationPlan(windowed)
            count([plan.scores_request])
            count([plan.counts_request])
            return calibrate(plan)

        def estimate(window: str) -> WindowEstimates:
            count([calibration.latest_request(windowed, window)])
            return estimate_window(windowed, calibration, window)

        lifetime = min(windowed.longest // _CALIBRATIONS_PER_WINDOW, _LONGEST_LIFETIME)
        calibration = self._calibration.get(windowed.at, lifetime, key, learn)
        by_window = {}
        for window, length in windowed.lengths.items():
            lifetime = min(length // _ESTIMATES_PER_WINDOW, _LONGEST_ESTIMATE_LIFETIME)
            by_window[window] = self._estimates[window].get(
                windowed.at, lifetime, calibration, partial(estimate, window)
            )
        of_all_rows = {target.name for target in windowed.model.targets}  # so none with `where`
        verdicts = [each for each in evaluation.verdicts if each.subject.target in of_all_rows]
        return self._estimator.estimation(windowed, verdicts, calibration, by_window)

    def _lifetime(self, windowed: WindowedMetrics) -> int:
        """Findings change fastest early in a breach, while its first rows settle."""
        usual = min(windowed.longest // _FINDINGS_PER_WINDOW, _LONGEST_LIFETIME)
        if not self._breached_at:
            return usual
        age = windowed.at - max(self._breached_at.values())
        shortest = usual // _SPEED_UP_IN_NEW_BREACH
        return min(max(age // 2, shortest), usual // _SPEED_UP_IN_OLD_BREACH)

    def _remember(self, windowed: WindowedMetrics, breached: list[Verdict]) -> None:
        rule = windowed.queries.rule
        cuts = {"threshold": rule.fixed_threshold, "negative_below": rule.fixed_negative_below}
        for setting, new in cuts.items():
            old = self._cuts.get(setting)
            if old is not None and new is not None and old != new:
                self._changes.append(CutChange(windowed.at, setting, old, new))
        self._cuts = cuts
        self._breached_at = {
            each.subject: self._breached_at.get(each.subject, windowed.at) for each in breached
        }

    def _investigate(
        self, windowed: WindowedMetrics, verdicts: Sequence[Verdict], count: Count
    ) -> _Findings:
        breached = [verdict for verdict in verdicts if verdict.status == "breached"]
        windowed = windowed.showing(verdict.subject for verdict in breached)
        count(request for each in windowed.lengths for request in windowed.requests(each, ()))
        breaches = breaches_to_diagnose(windowed, breached)
        count(request for breach in breaches for request in diagnosis_requests(breach))
        diagnoses = {}
        for breach in breaches:
            seen = self._breached_at[breach.verdict.subject]
            changes = [change for change in self._changes if 0 <= seen - change.at <= breach.window]
            sentences = diagnose(breach, changes[-_CHANGES_TOLD:])
            diagnoses[breach.verdict.subject] = _Diagnosis(sentences, onset(breach))
        if not windowed.model.scored:
            return _Findings(None, diagnoses)
        goal = policy_goal(windowed, [*breaches, *recent_drops(windowed, verdicts, count)])
        window = window_within_history(
            windowed, max(windowed.lengths, key=windowed.lengths.__getitem__)
        )
        broken = broken_segment(breaches) if goal.in_breach else None
        part = broken.by if broken else None
        analysis = analyse_thresholds(
            windowed, count, window, _MARKS, [goal], extra=ROUND_THRESHOLDS, part=part
        )
        advice = analysis.advice(goal)
        if advice.recommended is None and has_two_cuts(windowed.model) and goal.requirements:
            point, reason = analysis.recommend(goal._replace(both_cuts=True))
            if point:
                advice = replace(advice, recommended=point, reason=reason)
        advice = with_proposal(advice, analysis, goal, broken)
        exploration = Exploration(analysis, windowed.model.all_targets, verdicts, goal.since)
        count(analysis.sweep.requests(exploration.measures))
        return _Findings(exploration.added_to(advice), diagnoses)


def recent_drops(
    windowed: WindowedMetrics, verdicts: Sequence[Verdict], count: Count
) -> list[Breach]:
    """The targets that are only at risk, but whose errors have clearly risen."""
    at_risk = [
        Breach(windowed, verdict)
        for verdict in verdicts
        if verdict.status == "at_risk" and not verdict.subject.segment
    ]
    count(each.request(None) for each in at_risk)
    return [each for each in at_risk if each.onset]


def with_proposal(
    advice: Advice, analysis: ThresholdAnalysis, goal: Goal, broken: Broken | None = None
) -> Advice:
    """Mending the segment that broke comes first, because it leaves the other rows alone."""
    proposal = propose(analysis, goal, broken) if broken else None
    if advice.recommended:
        is_as_sure = proposal and not proposal.unproven
        return replace(advice, proposal=proposal) if is_as_sure else advice
    proposal = proposal or propose(analysis, goal, None)
    return replace(advice, proposal=proposal, reason=proposal.sentences) if proposal else advice


def _explained(
    verdict: Verdict, windowed: WindowedMetrics, advice: Advice | None, diagnosis: _Diagnosis
) -> Verdict:
    if verdict.status != "breached" and not verdict.lingering:
        return verdict
    helps = verdict.metric in moved_metrics(windowed.model) and not verdict.recovering
    sentences = None
    if advice and helps:
        sentences = advice.proposal.sentences if advice.proposal else advice.reason
    return replace(
        verdict,
        advice=sentences,
        diagnosis=diagnosis.sentences,
        onset=diagnosis.onset,
    )


def analyse_thresholds(
    windowed: WindowedMetrics,
    count: Count,
    window: str,
    marks: int,
    goals: Sequence[Goal],
    given: Sequence[float] = (),
    extra: Sequence[float] = (),
    part: str | None = None,
) -> ThresholdAnalysis:
    """Counts what the goals need. `given` are the only candidates; `extra` are shown as well."""
    metrics = moved_metrics(windowed.model)
    measures = [measure for goal in goals for measure in goal.measures]
    windows = [window, *(measure.window for measure in measures if measure.window)]
    count(request for each in windows for request in windowed.requests(each, metrics))
    if given:
        thresholds = np.unique(given)
    else:
        count(candidate_requests(windowed, window, marks))
        thresholds = candidates(windowed, window, marks)
    analysis = ThresholdAnalysis(windowed, window, marks, thresholds, bool(given), extra, part)
    count(analysis.requests(goals))
    return analysis


def _cache_key(windowed: WindowedMetrics, evaluation: Evaluation) -> object:
    """What makes earlier findings stale at once: other settings, or a batch of labels."""
    labels = round(_LABEL_STEPS * log1p(evaluation.rows.get("labelled", 0)))
    return windowed.model, windowed.queries.rule, labels
