"""What a threshold must do to meet a model's targets."""

from monitor.analysis.diagnosis.errors import Breach
from monitor.analysis.thresholds.advice import window_within_history
from monitor.analysis.thresholds.goals import Goal, Requirement, from_breaches, from_targets
from monitor.core.metric_specs import METRICS
from monitor.core.results import Verdict
from monitor.core.times import length_of, micros
from monitor.metrics.windowed import WindowedMetrics


def policy_goal(windowed: WindowedMetrics, breaches: list[Breach]) -> Goal:
    """To meet the model's targets, and to mend those that are breached."""
    onsets = {
        breach.verdict: breach.onset or _unsettled_start(breach.verdict) for breach in breaches
    }
    requirements = dict.fromkeys(
        [*from_breaches(windowed.model, onsets), *from_targets(windowed.model)]
    )
    return Goal(tuple(_for_history(windowed, each) for each in requirements), of_targets=True)


def _for_history(windowed: WindowedMetrics, requirement: Requirement) -> Requirement:
    """A count will grow until the rows fill its window, so its limit is scaled down till then."""
    measure = requirement.measure
    if METRICS[measure.metric].unit != "rows" or measure.window is None:
        return requirement
    window = window_within_history(windowed, measure.window, measure.metric)
    limit = requirement.limit * (length_of(window) / length_of(measure.window))
    return requirement._replace(measure=measure._replace(window=window), limit=limit)


def _unsettled_start(verdict: Verdict) -> int | None:
    """Where a breach starts that lies wholly beyond the settled rows."""
    if not (verdict.period and verdict.measurement):
        return None
    start = verdict.period[0]
    return micros(start) if start > verdict.measurement.window_end else None
