"""Adds to an evaluation what helps a person act on it: a threshold to try, where a breach is, and what is coming."""

import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from math import log1p

from monitor.analysis.diagnosis.errors import Breach
from monitor.analysis.diagnosis.summary import CutChange, diagnose
from monitor.analysis.estimation.estimator import Estimator
from monitor.analysis.thresholds.advice import ThresholdAnalysis, filled
from monitor.analysis.thresholds.goals import Goal, Requirement, from_breaches, from_targets, moved_metrics
from monitor.core.expiring import Expiring
from monitor.core.metric_specs import METRICS
from monitor.core.results import Advice, Evaluation, Subject, Verdict
from monitor.core.secrets import redact
from monitor.core.times import HOUR, micros
from monitor.metrics.windowed import WindowedMetrics, length_of

_MARKS = 1024
_MOST_SEGMENTS_DIAGNOSED = 5

log = logging.getLogger(__name__)


class Adviser:
    """One for each model. It can outlive a change of configuration, and so notices a new threshold."""

    def __init__(self) -> None:
        self._findings: Expiring[tuple[Advice | None, dict[Subject, str | None]]] = Expiring()
        self._estimator = Estimator()
        self._cuts: dict[str, float | None] = {}
        self._changes: deque[CutChange] = deque(maxlen=20)
        self._breached_at: dict[Subject, int] = {}

    def advise(self, windowed: WindowedMetrics, evaluation: Evaluation) -> Evaluation:
        try:
            return self._advised(windowed, evaluation)
        except Exception as error:  # a page must go out even without its advice
            log.debug("%s: advice failed", evaluation.model, exc_info=True)
            note = redact(f"Advice, diagnosis and estimates could not be worked out: {error!r}")
            return replace(evaluation, notes=(*evaluation.notes, note))

    def _advised(self, windowed: WindowedMetrics, evaluation: Evaluation) -> Evaluation:
        breached = [verdict for verdict in evaluation.verdicts if verdict.status == "breached"]
        self._remember(windowed, breached)
        if not windowed.lengths:
            return evaluation
        circumstances = _circumstances(windowed, evaluation)
        advice, diagnoses = self._findings.get(
            windowed.at,
            self._lifetime(windowed),
            (circumstances, set(self._breached_at)),
            lambda: self._investigate(windowed, breached),
        )
        verdicts = tuple(
            _explained(each, windowed, advice, diagnoses.get(each.subject)) for each in evaluation.verdicts
        )
        evaluation = replace(evaluation, verdicts=verdicts, advice=advice)
        if not windowed.model.scored:
            return evaluation
        return replace(evaluation, estimation=self._estimator.estimation(windowed, evaluation, circumstances))

    def _lifetime(self, windowed: WindowedMetrics) -> int:
        """Findings change fastest early in a breach, while its first rows settle."""
        usual = min(windowed.longest // 24, 3 * HOUR)
        if not self._breached_at:
            return usual
        return min(max((windowed.at - max(self._breached_at.values())) // 2, usual // 18), usual // 3)

    def _remember(self, windowed: WindowedMetrics, breached: list[Verdict]) -> None:
        cuts = {"threshold": windowed.queries.cut, "negative_below": windowed.queries.low_cut}
        for setting, new in cuts.items():
            old = self._cuts.get(setting)
            if old is not None and new is not None and old != new:
                self._changes.append(CutChange(windowed.at, setting, old, new))
        self._cuts = cuts
        self._breached_at = {each.subject: self._breached_at.get(each.subject, windowed.at) for each in breached}

    def _investigate(
        self, windowed: WindowedMetrics, breached: list[Verdict]
    ) -> tuple[Advice | None, dict[Subject, str | None]]:
        windowed = windowed.showing(verdict.subject for verdict in breached)
        breaches, diagnoses = examined(windowed, breached), {}
        for breach in breaches:
            seen = self._breached_at[breach.verdict.subject]
            changes = [change for change in self._changes if 0 <= seen - change.at <= breach.window]
            diagnoses[breach.verdict.subject] = diagnose(breach, changes[-2:])
        if not windowed.model.scored:
            return None, diagnoses
        study = ThresholdAnalysis(
            windowed, filled(windowed, max(windowed.lengths, key=windowed.lengths.__getitem__)), _MARKS
        )
        goal = policy_goal(windowed, breaches)
        advice = study.advice(goal)
        if advice.recommended is None and study.has_two_cuts and goal.requirements:
            point, reason = study.recommend(goal._replace(both_cuts=True))
            advice = replace(advice, recommended=point, reason=reason) if point else advice
        return advice, diagnoses


def _explained(verdict: Verdict, windowed: WindowedMetrics, advice: Advice | None, diagnosis: str | None) -> Verdict:
    if verdict.status != "breached" and not verdict.lingering:
        return verdict
    helps = verdict.metric in moved_metrics(windowed.model) and not verdict.recovering
    return replace(verdict, advice=advice.reason if advice and helps else None, diagnosis=diagnosis)


def examined(windowed: WindowedMetrics, verdicts: Iterable[Verdict]) -> list[Breach]:
    """Every overall breach, and those of the largest segments."""
    breached = [verdict for verdict in verdicts if verdict.status == "breached"]
    segments = [verdict for verdict in breached if verdict.subject.segment]
    segments.sort(key=lambda verdict: -verdict.measurement.n if verdict.measurement else 0)
    overall = [verdict for verdict in breached if not verdict.subject.segment]
    return [Breach(windowed, verdict) for verdict in overall + segments[:_MOST_SEGMENTS_DIAGNOSED]]


def policy_goal(windowed: WindowedMetrics, breaches: list[Breach]) -> Goal:
    """To meet the model's targets, and to mend those that are breached."""
    onsets = {breach.verdict: breach.onset or _unsettled_start(breach.verdict) for breach in breaches}
    requirements = dict.fromkeys([*from_breaches(windowed.model, onsets), *from_targets(windowed.model)])
    return Goal(tuple(_for_history(windowed, each) for each in requirements), of_targets=True)


def _for_history(windowed: WindowedMetrics, requirement: Requirement) -> Requirement:
    """A count over a window that the rows do not fill yet will grow, so it is held to the part that they do."""
    measure, limit = requirement.measure, requirement.limit
    if METRICS[measure.metric].unit != "rows" or measure.window is None:
        return requirement
    window = filled(windowed, measure.window, measure.metric)
    limit *= length_of(window) / length_of(measure.window)
    return requirement._replace(measure=measure._replace(window=window), limit=limit)


def _unsettled_start(verdict: Verdict) -> int | None:
    """Where a breach starts that lies wholly beyond the settled rows."""
    if verdict.period and verdict.measurement and verdict.period[0] > verdict.measurement.window_end:
        return micros(verdict.period[0])
    return None


def _circumstances(windowed: WindowedMetrics, evaluation: Evaluation) -> object:
    """What makes earlier findings stale at once: other settings, or a batch of labels."""
    labels = round(20 * log1p(evaluation.rows.get("labelled", 0)))
    return windowed.model, windowed.queries.cut, windowed.queries.low_cut, labels
