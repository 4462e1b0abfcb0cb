"""What a threshold must do to meet a model's targets."""

from monitor.analysis.diagnosis.errors import Breach
from monitor.analysis.thresholds.advice import filled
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
    """A count over a window that the rows do not fill yet will grow, so it is held to the part that they do."""
    measure, limit = requirement.measure, requirement.limit
    if METRICS[measure.metric].unit != "rows" or measure.window is None:
        return requirement
    window = filled(windowed, measure.window, measure.metric)
    limit *= length_of(window) / length_of(measure.window)
    return requirement._replace(measure=measure._replace(window=window), limit=limit)


def _unsettled_start(verdict: Verdict) -> int | None:
    """Where a breach starts that lies wholly beyond the settled rows."""
    if (
        verdict.period
        and verdict.measurement
        and verdict.period[0] > verdict.measurement.window_end
    ):
        return micros(verdict.period[0])
    return None
