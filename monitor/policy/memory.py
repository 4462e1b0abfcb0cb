"""Remembers past incidents, so that each one pages once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from monitor.core.results import OpenAlerts, PastIncidents, Subject, Verdict
from monitor.metrics.windowed import WindowedMetrics


@dataclass
class IncidentMemory:
    """What is carried from one cycle to the next. The times are those of `PastIncidents`."""

    known_until: dict[Subject, int] = field(default_factory=dict)
    resolved_until: dict[Subject, int] = field(default_factory=dict)
    # The segment values that are folded into (other), and were breached when last judged.
    folded_breaches: set[Subject] = field(default_factory=set)

    def recall(self, stored: Iterable[PastIncidents]) -> None:
        """What is stored wins: a restart remembers nothing, and a follower less than the leader."""
        for past in stored:
            self.known_until[past.subject] = past.known_until
            if past.resolved_until is not None:
                self.resolved_until[past.subject] = past.resolved_until

    def past_incidents(self) -> tuple[PastIncidents, ...]:
        """What to store."""
        return tuple(
            PastIncidents(subject, until, self.resolved_until.get(subject))
            for subject, until in self.known_until.items()
        )

    def prune(self, windowed: WindowedMetrics) -> None:
        """Forgets the times and the segment values that have left the history."""
        self.resolved_until = {
            subject: until
            for subject, until in self.resolved_until.items()
            if windowed.scope.since < until <= windowed.at
        }
        if not windowed.timeline.rows.any():
            return  # a source that is empty for a moment says nothing of its segments
        values = {
            by: {*windowed.queries.groups(by), *windowed.folded_values(by)}
            for by in windowed.model.segments
        }
        self.known_until = {
            subject: until
            for subject, until in self.known_until.items()
            if subject.segment is None or subject.segment_value in values[subject.segment]
        }

    def note_folded(self, verdict: Verdict) -> None:
        if verdict.status == "breached":
            self.folded_breaches.add(verdict.subject)
        else:
            self.folded_breaches.discard(verdict.subject)

    def alerting(self, open_alerts: OpenAlerts) -> frozenset[Subject]:
        """The subjects that may have a pending or firing alert, which needs a verdict to end."""
        firing = open_alerts.breached | open_alerts.lingering | open_alerts.unknown
        return firing | open_alerts.degrading | self.folded_breaches
