"""Chooses which evaluations of a model are kept for its charts."""

from datetime import datetime, timedelta
from typing import NamedTuple

from monitor.core.results import Evaluation, Status, Subject, Verdict
from monitor.state.snapshot import Point

_STEPS_IN_UPTIME = 100  # so that a chart has a line to draw soon after a start
_WIDEST_STEP = 15 * 60  # seconds: about a hundred points a day
_QUIET_SEGMENT_STEPS = 4  # segments are many, so those that are not in trouble get fewer points


class _Kept(NamedTuple):
    """A subject's latest point."""

    at: float  # monotonic
    status: Status
    target_breached: bool


class ChartSampler:
    """Keeps every evaluation just after a start, then ever fewer, and each change of status."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._evaluated_at: datetime | None = None
        self._kept: dict[Subject, _Kept] = {}  # of the subjects that have been watched since

    def interrupt(self) -> None:
        """A cycle gave nothing to chart, so the next points come after a gap."""
        self._kept = {}

    def points(
        self, evaluation: Evaluation, now: float, longest_pause: timedelta
    ) -> dict[Subject, Point]:
        if self._began is None:
            self._began = now
        if self._evaluated_at and evaluation.at - self._evaluated_at > longest_pause:
            self.interrupt()
        self._evaluated_at = evaluation.at
        step = min((now - self._began) / _STEPS_IN_UPTIME, _WIDEST_STEP)
        breached = {
            each.subject.target for each in evaluation.verdicts if each.status == "breached"
        }
        earlier = self._kept
        self._kept = {}
        points = {}
        for verdict in evaluation.verdicts:
            subject = verdict.subject
            before = earlier.get(subject)
            latest = _Kept(now, verdict.status, subject.target in breached)
            if before and not _is_due(verdict, before, latest, step):
                self._kept[subject] = before
                continue
            self._kept[subject] = latest
            point = _point(evaluation, verdict)
            points[subject] = point._replace(
                after_gap=before is None, target_breached=latest.target_breached
            )
        return points


def _is_due(verdict: Verdict, before: _Kept, latest: _Kept, step: float) -> bool:
    if before.status != latest.status or before.target_breached != latest.target_breached:
        return True
    if verdict.subject.segment and verdict.status in ("met", "unknown"):
        step *= _QUIET_SEGMENT_STEPS
    return latest.at - before.at >= step


def _point(evaluation: Evaluation, verdict: Verdict) -> Point:
    measured = verdict.measurement
    if measured is None:
        return Point(evaluation.at, None, None, None, verdict.status)
    return Point(evaluation.at, measured.value, measured.lower, measured.upper, verdict.status)
