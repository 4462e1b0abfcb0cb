"""What passes between the daemon's memory and the state database."""

from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.alerts.deliveries import Delivery
from monitor.alerts.groups import Message, ModelState
from monitor.alerts.records import Transition
from monitor.alerts.silences import Silence
from monitor.core.results import Subject
from monitor.state.snapshot import Point

_HISTORY_HELD = 10_000  # rows of history that wait in memory for a database that is down


@dataclass
class Changes:
    """What one transaction writes."""

    models: dict[str, ModelState] = field(default_factory=dict)
    messages: dict[str, Message] = field(default_factory=dict)  # by id, oldest first
    # The receiver of each message that was delivered or given up, by the message's id.
    finished: dict[str, str] = field(default_factory=dict)
    log: list[Transition] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    points: list[tuple[str, Subject, Point]] = field(default_factory=list)  # with their model
    handovers_taken: set[int] = field(default_factory=set)

    def absorb(self, later: "Changes") -> None:
        self.models |= later.models
        self.finished |= later.finished
        messages = self.messages | later.messages
        self.messages = {id: each for id, each in messages.items() if id not in self.finished}
        self.log = (self.log + later.log)[-_HISTORY_HELD:]
        self.deliveries = (self.deliveries + later.deliveries)[-_HISTORY_HELD:]
        self.points = (self.points + later.points)[-_HISTORY_HELD:]
        self.handovers_taken |= later.handovers_taken


class Stored(NamedTuple):
    """All the alert state and queued messages in the database."""

    models: dict[str, ModelState]
    outbox: dict[str, Message]


class Handover(NamedTuple):
    """What a replica paged for a model while it was cut off, for the leader to take over."""

    position: int
    model: str
    state: ModelState


class Exchange(NamedTuple):
    """One transaction's outcome. It wrote the changes if `leader` is set and `stored` is not."""

    leader: bool
    stored: Stored | None  # when another process has written since the exchange before
    handovers: list[Handover]
    silences: tuple[Silence, ...] = ()
