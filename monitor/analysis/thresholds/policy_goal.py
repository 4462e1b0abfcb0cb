"""What a threshold must do to meet a model's targets."""

from collections.abc import Sequence

import numpy as np

from monitor.analysis.diagnosis.errors import Breach, Errors
from monitor.analysis.thresholds.goals import Goal, Requirement, from_breaches, from_targets
from monitor.analysis.thresholds.sweep import span_of, window_within_history
from monitor.core.metric_specs import METRICS
from monitor.core.times import length_of, micros
from monitor.counts.query import Array
from monitor.labels.g_test import g_if_lower
from monitor.metrics.intervals import ratio
from monitor.metrics.windowed import WindowedMetrics

_WORSE = 6  # a G statistic that a steady error rate reaches less than once in 100 times
_LEVELLED_OFF = 4  # the chi-squared by which a step must beat a steady rise: two standard errors


def policy_goal(windowed: WindowedMetrics, breaches: Sequence[Breach]) -> Goal:
    """To meet the model's targets. In an incident, earlier rows say nothing of the next ones."""
    model = windowed.model
    since = incident_start(breaches)
    verdicts = [each.verdict for each in breaches if each.verdict.status == "breached"]
    breached = list(from_breaches(model, verdicts))
    wanted = [*breached, *from_targets(model, verdicts)]
    requirements = [_for_history(windowed, each) for each in wanted]
    goal = Goal(tuple(dict.fromkeys(requirements)), of_targets=True, in_breach=bool(breached))
    return on_rows_since(windowed, goal, since)._replace(worsening=any(map(_worsens, breaches)))


def incident_start(breaches: Sequence[Breach]) -> int | None:
    """The time of the latest change for the worse, if there is one in sight."""
    return max(filter(None, map(_start, breaches)), default=None)


def on_rows_since(windowed: WindowedMetrics, goal: Goal, since: int | None) -> Goal:
    if since is None:
        return goal
    recent = [_since(windowed, each, since) for each in goal.requirements]
    # A few hours may be the day's quietest, so a volume must hold over its whole window too.
    volumes = [each for each in goal.requirements if METRICS[each.measure.metric].is_volume]
    return goal._replace(requirements=tuple(dict.fromkeys([*recent, *volumes])), since=since)


def _since(windowed: WindowedMetrics, requirement: Requirement, since: int) -> Requirement:
    """The limit of a count shrinks with the time that it covers."""
    measure = requirement.measure
    requirement = requirement._replace(measure=measure._replace(since=since))
    if METRICS[measure.metric].unit != "rows" or measure.window is None:
        return requirement
    span = span_of(windowed, measure.window, measure.metric)
    if not span.start < since < span.end:
        return requirement
    share = (span.end - since) / (span.end - span.start)
    return requirement._replace(limit=requirement.limit * share)


def _for_history(windowed: WindowedMetrics, requirement: Requirement) -> Requirement:
    """A count will grow until the rows fill its window, so its limit is scaled down till then."""
    measure = requirement.measure
    if METRICS[measure.metric].unit != "rows" or measure.window is None:
        return requirement
    window = window_within_history(windowed, measure.window, measure.metric)
    limit = requirement.limit * (length_of(window) / length_of(measure.window))
    return requirement._replace(measure=measure._replace(window=window), limit=limit)


def _start(breach: Breach) -> int | None:
    if breach.periods.before:
        return breach.time_of(_last_rise(breach))
    verdict = breach.verdict
    if not (verdict.period and verdict.measurement):
        return None
    start = verdict.period[0]
    is_unsettled = start > verdict.measurement.window_end
    return micros(start) if is_unsettled else None


def _worsens(breach: Breach) -> bool:
    """Whether a steady rise fits the error rate about as well as one step up does, or better.

    The next rows may then be worse than any that have been seen.
    """
    if breach.onset is None:
        return False
    errors = breach.overall
    age = np.arange(breach.buckets) - np.arange(1, breach.buckets)[:, None]  # by start and bucket
    lead_of_step = _best_fit(errors, age >= 0) - _best_fit(errors, np.maximum(age + 1, 0))
    rate = errors.within(breach.periods.during).rate
    return lead_of_step < _LEVELLED_OFF * errors.scale * rate * (1 - rate)


def _best_fit(errors: Errors, shapes: Array) -> float:
    """The most of the error rate's squared deviation that a rise of any of the shapes explains."""
    rows = errors.rows[0]
    centred = shapes - (shapes @ rows / rows.sum())[:, None]
    rise = np.maximum(centred @ errors.bad[0], 0)
    return float(np.nan_to_num(ratio(rise**2, centred**2 @ rows)).max(initial=0))


def _last_rise(breach: Breach) -> int:
    """The bucket of the onset, or of a later half for as long as that is worse than the earlier."""
    errors = breach.overall
    start: int = breach.periods.during.start
    while (middle := (start + breach.buckets) // 2) > start:
        early = errors.within(slice(start, middle))
        late = errors.within(slice(middle, None))
        if g_if_lower(early.bad, early.rows, late.bad, late.rows)[0] < _WORSE * errors.scale:
            break
        start = middle
    return start
