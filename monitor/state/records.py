"""The JSON that the state database holds. It imports nothing else of ontarget, on purpose.

These names are a file format, and do not follow renames in the code: `mapping` translates.

To store one more thing, give its record a field with a default, and map it both ways. To rename,
remove or reinterpret a field, also write a migration. If the format has been released, either
change raises `VERSION`, so that an older ontarget refuses the records and does not drop a part.
"""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict

VERSION = 1

Severity = Literal["critical", "warning"]
Microseconds = int  # a length of time, or a time since 1970


class Record(BaseModel):
    """A field that is not known is an error, so nothing that was stored is dropped in silence."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class Versioned(Record):
    """A record that fills a column of a row."""

    version: int


class Checkpoint(Record):
    """The rows that a verdict rested on."""

    start: Microseconds
    end: Microseconds
    rows: int
    labels: int
    non_errors: int
    figure_rows: int
    min_window_end: Microseconds


class Details(Record):
    """The short lines of a page."""

    since: str
    where: str
    next_step: str
    confidence: str
    rows_command: str | None


class Alert(Record):
    """A pending or firing alert, with its clocks."""

    model: str
    name: str
    target: str | None
    segment: str | None
    segment_value: str | None
    severity: Severity
    summary: str
    description: str
    metric: str | None
    pending_since: datetime
    fired_at: datetime | None
    pending_for: timedelta | None
    clear_for: timedelta | None
    absent_for: timedelta | None
    paged_until: datetime | None
    incident: int
    fired_as: str | None = None
    checkpoint: Checkpoint | None = None
    silenced: bool = False
    details: Details | None = None
    labels: dict[str, str] = {}


class Transition(Record):
    """An alert fired or resolved."""

    at: datetime
    status: Literal["firing", "resolved"]
    alert: Alert
    reason: str
    replaced: bool


class Notified(Record):
    """When a receiver was last sent a group, and a fingerprint of its address then."""

    destination: str
    at: datetime


class Group(Record):
    """An open page."""

    key: str
    opened_at: datetime
    alerts: list[Alert]
    notified: dict[str, Notified]  # by receiver


class LabelArrivals(Record):
    """When labels that carry no time were seen to arrive."""

    began: Microseconds
    by_hour: list[tuple[Microseconds, int]]
    labelled_rows: int
    history: Microseconds


class LabelStall(Record):
    """A stop in labels that carry no time."""

    since: Microseconds
    noticed_at: Microseconds
    labelled_rows: int
    history: Microseconds


class PastIncidents(Record):
    """Where the earlier incidents of one target and segment ended."""

    target: str
    segment: str | None
    segment_value: str | None
    known_until: Microseconds
    resolved_until: Microseconds | None


class Target(Record):
    """What a target judged, by which it is recognised under a new name."""

    name: str
    segment: str | None
    metric: str
    of_class: str | None
    bound: str
    window: str
    limit: float
    severity: Severity


class ModelState(Versioned):
    """All that one model remembers over a restart."""

    alerts: list[Alert]
    groups: list[Group]
    judged_targets: list[str]
    targets: list[Target]
    usual_prediction_lag: Microseconds | None
    usual_label_lag: Microseconds | None
    label_stall: LabelStall | None = None
    label_arrivals: LabelArrivals | None = None
    label_checkpoint: Checkpoint | None = None
    past_incidents: list[PastIncidents] = []


class Message(Versioned):
    """A message in the outbox."""

    id: str
    receiver: str
    group: str
    kind: Literal["opened", "updated", "detail", "repeated", "closed"]
    at: datetime
    firing: list[Alert]
    resolved: list[Transition]


class LogLine(Versioned):
    """A line of the alert log."""

    transition: Transition


class Delivery(Versioned):
    """How far the news of a line of the alert log had got towards one receiver."""

    event: str
    receiver: str
    status: Literal["queued", "delivered", "failed", "refused", "dropped"]
    at: datetime
    answer: str


class Silence(Versioned):
    """Whose pages are held back, until when, and why."""

    id: str
    model: str
    target: str | None
    segment: str | None
    segment_value: str | None
    starts_at: datetime
    ends_at: datetime
    reason: str
    author: str
