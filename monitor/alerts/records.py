"""An alert, a change to one, and what a model's alerts remember between cycles."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from monitor.core.results import (
    Arrivals,
    Checkpoint,
    PastIncidents,
    Severity,
    Stall,
    Subject,
    UsualLag,
)

BREACHED = "ModelTargetBreached"
DEGRADING = "ModelTargetDegrading"
AT_RISK = "ModelTargetAtRisk"
ESTIMATED_AT_RISK = "ModelTargetEstimatedAtRisk"
UNKNOWN = "ModelTargetUnknown"
CANNOT_PAGE = "ModelTargetCannotPage"
DATA_MISSING = "ModelDataMissing"
LABELS_STALLED = "ModelLabelsStalled"
EVALUATION_FAILING = "ModelEvaluationFailing"

_FAILURES_TO_ALERT = 3  # one or two in a row may be no more than a database restarting


class Key(NamedTuple):
    """Which alert of a model this is."""

    name: str
    target: str | None = None
    segment: str | None = None
    segment_value: str | None = None

    @property
    def subject(self) -> Subject:
        """What the alert is about. An alert of the model itself has an empty target."""
        return Subject(self.target or "", self.segment, self.segment_value)


class Details(NamedTuple):
    """The short lines of a page, below its title."""

    since: str
    where: str
    next_step: str
    confidence: str
    rows_command: str | None  # for a shell

    def labelled(self) -> dict[str, str]:
        """By the label that a person sees."""
        labels = ("Since", "Where", "Try", "How sure", "Rows")
        return {label: line for label, line in zip(labels, self, strict=True) if line}


@dataclass(frozen=True)
class Alert:
    """A pending or firing alert.

    Its timers add up the time that the daemon watched, so neither downtime nor a step of the wall
    clock moves them.
    """

    model: str
    key: Key
    severity: Severity
    summary: str  # one line
    description: str  # whole sentences, as of the latest cycle in which it was active
    pending_since: datetime
    fired_at: datetime | None = None  # None while `for` is running
    metric: str | None = None
    waited: timedelta | None = None  # timer toward `for`
    clear_for: timedelta | None = None  # timer toward `keep_firing_for`
    absent_for: timedelta | None = None  # timer since its segment last had rows
    paged_until: datetime | None = None  # the end of the significant period of this breach
    incident: int = 1  # rises when a separate period breaches while the alert is still firing
    fired_as: str | None = None  # its target's name when it fired, if that has changed since
    checkpoint: Checkpoint | None = None  # the source's rows when it was last active
    silenced: bool = False  # a silence covered it in the latest cycle
    details: Details | None = None  # of a target that is past its limit
    labels: tuple[tuple[str, str], ...] = ()  # its model's `alert_labels`

    @property
    def first_key(self) -> Key:
        """The key that it fired under. To a receiver, another key would be another alert."""
        return self.key._replace(target=self.fired_as or self.key.target)


@dataclass(frozen=True)
class Transition:
    """An alert fired or resolved. These are also the lines of the alert log."""

    at: datetime
    status: Literal["firing", "resolved"]
    alert: Alert
    reason: str
    replaced: bool = False  # resolved only because another alert carries on from it


class TargetScope(NamedTuple):
    """What a target judges, overall or by a segment. It tells a renamed target from a new one."""

    target: str
    segment: str | None
    metric: str
    of_class: str | None
    bound: str
    window: str
    limit: float
    severity: Severity


@dataclass(frozen=True)
class AlertState:
    """All that one model's alerts remember from one cycle to the next."""

    alerts: tuple[Alert, ...] = ()  # pending and firing
    # The overall targets that have ever had a verdict other than unknown.
    judged: frozenset[str] = frozenset()
    usual_lag: UsualLag = field(default_factory=UsualLag)
    stall: Stall | None = None
    label_arrivals: Arrivals | None = None
    past_incidents: tuple[PastIncidents, ...] = ()
    scopes: tuple[TargetScope, ...] = ()  # as of the latest cycle
    label_checkpoint: Checkpoint | None = None


class Failure(NamedTuple):
    """A cycle that gave no evaluation."""

    error: str
    in_a_row: int

    @property
    def lasting(self) -> bool:
        return self.in_a_row >= _FAILURES_TO_ALERT
