"""What the daemon knows at one moment. Scrapes and pages read this, and never query a source."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol

from monitor.alerts.deliveries import Delivery
from monitor.alerts.records import Alert, Transition
from monitor.alerts.silences import Silence
from monitor.config.model import Model
from monitor.core.results import Evaluation, Status, Subject

DURATION_BOUNDS = (0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, float("inf"))


class Durations(NamedTuple):
    """A histogram of seconds. As in Prometheus, each count includes those of the lower bounds."""

    counts: tuple[int, ...] = (0,) * len(DURATION_BOUNDS)
    total: float = 0.0

    def plus(self, seconds: float) -> "Durations":
        counts = tuple(
            count + 1 if seconds <= bound else count
            for count, bound in zip(self.counts, DURATION_BOUNDS, strict=True)
        )
        return Durations(counts, self.total + seconds)


@dataclass(frozen=True)
class ModelView:
    """One model's latest evaluation, its alerts, and how its cycles are doing."""

    name: str
    config: Model
    interval: timedelta
    # None until the first success, and from the third failure in a row.
    evaluation: Evaluation | None = None
    error: str | None = None  # why the latest cycle failed, if it did
    last_success: datetime | None = None
    stale: bool = False  # the latest cycle succeeded, but the next is long overdue
    evaluations: int = 0  # failed ones included
    failures: int = 0
    missed: int = 0  # cycles skipped because the one before was still waiting or running
    durations: Durations = field(default_factory=Durations)
    alerts: tuple[Alert, ...] = ()  # pending and firing


@dataclass(frozen=True)
class ReceiverView:
    """How deliveries to one receiver are doing."""

    name: str
    type: str
    last_delivery: datetime | None = None
    error: str | None = None  # why the latest attempt failed, if it did
    deliveries: int = 0
    failures: int = 0  # attempts that will be made again
    refusals: int = 0  # attempts that were refused
    refusing: bool = False  # whether the latest attempt was, or a message that still waits
    queued: int = 0


@dataclass(frozen=True)
class Snapshot:
    """The models, the receivers and the daemon itself."""

    models: Mapping[str, ModelView] = field(default_factory=dict)
    receivers: Mapping[str, ReceiverView] = field(default_factory=dict)
    external_url: str = ""  # without a closing slash
    reloaded_at: datetime | None = None  # when the configuration in use was loaded
    reload_error: str | None = None  # why the latest reload was rejected, if it was
    leader: bool = False  # whether this replica is the one that sends
    state_error: str | None = None  # why the state database cannot be used, while it cannot
    silences: tuple[Silence, ...] = ()  # those in force, the first to end first


class Point(NamedTuple):
    """A target, overall or in one segment, at one time."""

    at: datetime
    value: float | None
    lower: float | None
    upper: float | None
    status: Status
    after_gap: bool = False  # it was not watched all the time since the point before
    target_breached: bool = False  # overall or in any segment


class History(Protocol):
    """What the daemon has stored. It is empty while the state database is down."""

    def log(self, model: str | None = None, limit: int = 50, skip: int = 0) -> Sequence[Transition]:
        """The latest transitions of one model or of all, newest first."""

    def deliveries(self, events: Collection[str]) -> Mapping[str, Sequence[Delivery]]:
        """By event, how it fared at each receiver."""

    def last_delivery(self, receiver: str) -> datetime | None:
        """When the receiver last accepted a message, from any replica."""

    def series(self, model: str, subject: Subject) -> Sequence[Point]:
        """Oldest first: enough points for a chart, with every change of status and every gap."""

    def charted_subject(self, model: str, target: str) -> Subject:
        """The whole model, unless only segments of the target have points. Then one of those."""
