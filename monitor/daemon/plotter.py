"""Chooses which evaluations of a model are kept for its chart."""

from monitor.core.results import Evaluation, Status, Verdict
from monitor.state.snapshot import Point

_WIDEST_STEP = 15 * 60


class Plotter:
    """Keeps every one just after a start, then ever fewer, and always a change of status."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._latest = 0.0
        self._statuses: dict[str, Status] = {}

    def points(self, evaluation: Evaluation, now: float) -> dict[str, Point]:
        self._began = now if self._began is None else self._began
        overall = {
            each.subject.target: each
            for each in evaluation.verdicts
            if each.subject.segment is None
        }
        statuses = {target: verdict.status for target, verdict in overall.items()}
        if statuses == self._statuses and now - self._latest < min(
            (now - self._began) / 100, _WIDEST_STEP
        ):
            return {}
        self._latest, self._statuses = now, statuses
        return {target: _point(evaluation, verdict) for target, verdict in overall.items()}


def _point(evaluation: Evaluation, verdict: Verdict) -> Point:
    found = verdict.measurement
    if found is None:
        return Point(evaluation.at, None, None, None, verdict.status)
    return Point(evaluation.at, found.value, found.lower, found.upper, verdict.status)
