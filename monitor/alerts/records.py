"""An alert, and a change to one."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from monitor.core.results import Footing, PastIncidents, Patience, Severity, Stall

BREACHED = "ModelTargetBreached"
AT_RISK = "ModelTargetAtRisk"
ESTIMATED_AT_RISK = "ModelTargetEstimatedAtRisk"
UNKNOWN = "ModelTargetUnknown"
CANNOT_PAGE = "ModelTargetCannotPage"
DATA_MISSING = "ModelDataMissing"
LABELS_STALLED = "ModelLabelsStalled"
EVALUATION_FAILING = "ModelEvaluationFailing"


class Key(NamedTuple):
    """Which alert of a model this is."""

    name: str
    target: str | None = None
    segment: str | None = None
    segment_value: str | None = None


@dataclass(frozen=True)
class Alert:
    model: str
    key: Key
    severity: Severity
    summary: str  # one line
    description: str  # whole sentences, as of the latest evaluation that bore the alert out
    pending_since: datetime
    fired_at: datetime | None = None  # None while `for` is running
    metric: str | None = None
    # The clocks add up time that the daemon watched, so downtime and steps of the wall clock move none of them.
    waited: timedelta | None = None  # toward `for`
    clear_for: timedelta | None = None  # toward `keep_firing_for`
    absent_for: timedelta | None = None  # since its segment last had rows
    paged_until: datetime | None = (
        None  # the end of the significant period that this breach stands for
    )
    incident: int = 1  # rises when a separate period breaches while the alert is still firing
    fired_as: str | None = None  # its target's name when it fired, if that has changed since

    @property
    def first_key(self) -> Key:
        """What receivers know it by. To them another name would be one alert ending and another beginning."""
        return self.key._replace(target=self.fired_as or self.key.target)

    footing: Footing | None = None  # the rows that last bore it out


@dataclass(frozen=True)
class Transition:
    """An alert fired or resolved. These are also the lines of the alert log."""

    at: datetime
    status: Literal["firing", "resolved"]
    alert: Alert
    reason: str
    replaced: bool = False  # resolved only because another page carries on from it


class Scope(NamedTuple):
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
    judged: frozenset[str] = (
        frozenset()
    )  # the overall targets that have ever had a verdict other than unknown
    patience: Patience = field(default_factory=Patience)
    stall: Stall | None = None
    past_incidents: tuple[PastIncidents, ...] = ()
    scopes: tuple[Scope, ...] = ()  # as of the latest cycle
    label_footing: Footing | None = None


class Failure(NamedTuple):
    """A cycle that gave no evaluation."""

    error: str
    in_a_row: int

    @property
    def lasting(self) -> bool:
        return self.in_a_row >= 3
