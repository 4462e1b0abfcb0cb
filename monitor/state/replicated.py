"""A daemon's copy of the state, its role among replicas, and which changes are not stored yet."""

import threading
import time
from typing import Literal

from monitor.alerts.groups import Message, ModelState, merge
from monitor.alerts.silences import Silence
from monitor.state.changes import Changes, Exchange, Stored

# A follower mirrors the leader's state and sends nothing.
# A daemon that is alone cannot reach the database, and pages from memory.
Role = Literal["follower", "leader", "alone"]

_EMPTY = ModelState()
_SURE_OF_LEASE = 8.0  # seconds after claiming it: about half of its length


class ReplicatedState:
    """The models' states and the outbox, in memory. The `Synchroniser` stores each change."""

    def __init__(self, shared: bool) -> None:
        self.role: Role = "follower"
        self.epoch = 0  # rises when this daemon inherits alerts, which cycles should look at soon
        self.unsaved = threading.Event()
        # The lock on everything here. It is notified when a message may be ready to send.
        self.changed = threading.Condition()
        self._shared = shared
        self._claimed_at = 0.0
        self._models: dict[str, ModelState] = {}
        self._outbox: dict[str, Message] = {}
        self._silences: tuple[Silence, ...] = ()
        self._saving = Changes()  # handed to the synchroniser, and not yet known to be written
        self._fresh = Changes()  # made since

    @property
    def sending(self) -> bool:
        """A leader that wakes from a freeze sends nothing until it has claimed the lease again."""
        if self.role == "leader" and self._shared:
            return time.monotonic() - self._claimed_at < _SURE_OF_LEASE
        return self.role != "follower"

    def finish(self, message: Message) -> None:
        """Take a message out of the outbox: it was delivered, or given up."""
        with self.changed:
            self._outbox.pop(message.id, None)
            self._fresh.finished[message.id] = message.receiver
        self.unsaved.set()

    def go_alone(self) -> None:
        with self.changed:
            if self.role == "follower":
                self.epoch += 1
            self.role = "alone"
            self.changed.notify_all()

    def mark_all_unsaved(self) -> None:
        with self.changed:
            self._saving.absorb(self._fresh)
            self._saving.messages = dict(self._outbox)
            self._fresh = Changes(models=dict(self._models))

    def take_changes(self) -> tuple[Changes, dict[str, ModelState], bool]:
        """The arguments of an exchange. Call `settle` if that succeeds, and this again if not."""
        with self.changed:
            self._saving.absorb(self._fresh)
            self._fresh = Changes()
            paging = {name: state for name, state in self._models.items() if state.groups}
            return self._saving, paging, self.role == "alone"

    def settle(self, exchange: Exchange, claimed_at: float) -> None:
        """Take in the outcome of an exchange that began at this monotonic time."""
        with self.changed:
            self._silences = exchange.silences
            if exchange.stored:
                self._adopt(exchange.stored, exchange.leader)
            else:
                self._saving = Changes()
            for handover in exchange.handovers:
                self._put(handover.model, merge(self._get(handover.model), handover.state))
                self._fresh.handovers_taken.add(handover.position)
            inherited = self.role == "follower" or exchange.stored or exchange.handovers
            if exchange.leader and inherited:
                self.epoch += 1
                self.unsaved.set()
            self.role = "leader" if exchange.leader else "follower"
            self._claimed_at = claimed_at
            if self._outbox:
                self.changed.notify_all()

    def _adopt(self, stored: Stored, leader: bool) -> None:
        """The database wins, but a leader keeps its deliveries and what it queued while alone."""
        ours = self._saving
        ours.absorb(self._fresh)
        kept = Changes()
        if leader:
            kept.finished = ours.finished
            kept.deliveries = ours.deliveries
        if leader and self.role == "alone":
            kept.messages = {id: m for id, m in ours.messages.items() if id not in stored.outbox}
            kept.log = ours.log
        self._saving = Changes()
        self._fresh = kept
        self._models = stored.models
        outbox = stored.outbox | kept.messages
        self._outbox = {id: message for id, message in outbox.items() if id not in kept.finished}

    def _get(self, name: str) -> ModelState:
        return self._models.get(name, _EMPTY)

    def _put(self, name: str, state: ModelState) -> None:
        self._models[name] = self._fresh.models[name] = state

    def _post(self, message: Message) -> None:
        self._outbox[message.id] = self._fresh.messages[message.id] = message
        self.unsaved.set()
        self.changed.notify_all()
