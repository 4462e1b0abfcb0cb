"""Chooses which evaluations of a model are kept for its chart."""

from monitor.core.results import Evaluation, Status, Verdict
from monitor.state.snapshot import Point

_STEPS_IN_UPTIME = 100  # so that a chart has a line to draw soon after a start
_WIDEST_STEP = 15 * 60  # seconds: about a hundred points a day


class ChartSampler:
    """Keeps every evaluation just after a start, then ever fewer, and each change of status."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._kept_at = 0.0
        self._statuses: dict[str, Status] = {}

    def points(self, evaluation: Evaluation, now: float) -> dict[str, Point]:
        if self._began is None:
            self._began = now
        overall = {v.subject.target: v for v in evaluation.verdicts if v.subject.segment is None}
        statuses = {target: verdict.status for target, verdict in overall.items()}
        step = min((now - self._began) / _STEPS_IN_UPTIME, _WIDEST_STEP)
        if statuses == self._statuses and now - self._kept_at < step:
            return {}
        self._kept_at = now
        self._statuses = statuses
        return {target: _point(evaluation, verdict) for target, verdict in overall.items()}


def _point(evaluation: Evaluation, verdict: Verdict) -> Point:
    measured = verdict.measurement
    if measured is None:
        return Point(evaluation.at, None, None, None, verdict.status)
    return Point(evaluation.at, measured.value, measured.lower, measured.upper, verdict.status)
