"""What passes between the daemon's memory and the state database."""

from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.alerts.groups import Message, ModelState
from monitor.alerts.records import Transition
from monitor.state.snapshot import Point

_HISTORY_HELD = 10_000  # rows of history that wait for a database that is down


@dataclass
class Changes:
    """Written in one transaction."""

    models: dict[str, ModelState] = field(default_factory=dict)
    messages: dict[str, Message] = field(default_factory=dict)  # by id, oldest first
    finished: dict[str, str] = field(
        default_factory=dict
    )  # the receiver of each delivered or refused message, by id
    log: list[Transition] = field(default_factory=list)
    points: list[tuple[str, str, Point]] = field(default_factory=list)  # model, target, point
    handovers_taken: set[int] = field(default_factory=set)

    def absorb(self, later: "Changes") -> None:
        self.models |= later.models
        self.finished |= later.finished
        self.messages = {
            id: each
            for id, each in (self.messages | later.messages).items()
            if id not in self.finished
        }
        self.log = (self.log + later.log)[-_HISTORY_HELD:]
        self.points = (self.points + later.points)[-_HISTORY_HELD:]
        self.handovers_taken |= later.handovers_taken


class Stored(NamedTuple):
    models: dict[str, ModelState]
    outbox: dict[str, Message]


class Handover(NamedTuple):
    position: int
    model: str
    state: ModelState


class Exchange(NamedTuple):
    """The outcome of one transaction. The changes were written if `leader` is set and `stored` is not."""

    leader: bool
    stored: Stored | None  # everything, when another process has written since the exchange before
    handovers: list[Handover]
