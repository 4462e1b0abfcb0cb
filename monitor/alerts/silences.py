"""A silence holds back the pages of a model, a target or a segment until a set time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from monitor.alerts.records import Alert, AlertState
from monitor.config.service import Alertmanager, Receiver


@dataclass(frozen=True)
class Silence:
    """Without a target or a segment, it covers every alert of its model."""

    id: str
    model: str
    target: str | None
    segment: str | None
    segment_value: str | None
    starts_at: datetime
    ends_at: datetime
    reason: str
    author: str

    @property
    def scope(self) -> str:
        """What it covers, in words."""
        words = [self.model]
        if self.target:
            words.append(self.target)
        if self.segment:
            words.append(f"for {self.segment}={self.segment_value}")
        return " ".join(words)

    def in_force(self, now: datetime) -> bool:
        """Its start does not count: the host that added it may have a clock that runs ahead."""
        return now < self.ends_at

    def covers(self, alert: Alert) -> bool:
        key = alert.key
        if alert.model != self.model:
            return False
        if self.target and self.target not in (key.target, alert.first_key.target):
            return False
        if self.segment is None:
            return True
        return key.segment == self.segment and key.segment_value == self.segment_value


def mark_silenced(state: AlertState, silences: Sequence[Silence]) -> AlertState:
    """The state, with `silenced` set on just the alerts that one of the silences covers."""
    alerts = tuple(
        replace(alert, silenced=any(silence.covers(alert) for silence in silences))
        for alert in state.alerts
    )
    return replace(state, alerts=alerts)


def obeys_silences(receiver: Receiver) -> bool:
    """Alertmanager has silences of its own, and takes an alert that stops coming for a recovery."""
    return not isinstance(receiver, Alertmanager)
