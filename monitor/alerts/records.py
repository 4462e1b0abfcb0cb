"""An alert, and a change to one."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from monitor.results import Severity

BREACHED = "ModelTargetBreached"
AT_RISK = "ModelTargetAtRisk"
ESTIMATED_AT_RISK = "ModelTargetEstimatedAtRisk"
UNKNOWN = "ModelTargetUnknown"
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
    clear_since: datetime | None = None  # set while `keep_firing_for` is running
    absent_since: datetime | None = None  # set while its segment has no verdict
    paged_until: datetime | None = None  # the end of the significant period that this breach stands for
    incident: int = 1  # rises when a separate period breaches while the alert is still firing


@dataclass(frozen=True)
class Transition:
    """An alert fired or resolved. These are also the lines of the alert log."""

    at: datetime
    status: Literal["firing", "resolved"]
    alert: Alert
    reason: str
