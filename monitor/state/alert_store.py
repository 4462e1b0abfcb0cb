"""Alert state and the outbox, in memory. Cycles and couriers use only this, so a hung database stops neither."""

import logging
import threading
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal

from monitor.alerts import refusals
from monitor.alerts.groups import AlertGroup, Message, ModelState, merge, notify
from monitor.alerts.records import Alert, AlertState, Failure, Transition
from monitor.alerts.transitions import advance, retire
from monitor.config.root import Config
from monitor.config.service import Alertmanager, Receiver
from monitor.core.results import Evaluation
from monitor.state.changes import Changes, Exchange, Stored
from monitor.state.snapshot import Point

log = logging.getLogger(__name__)

# A follower mirrors the leader's state. A daemon that is alone cannot reach the database, and pages from memory.
Role = Literal["follower", "leader", "alone"]

_NOTHING = ModelState()
_SURE_OF_LEASE = 8.0  # seconds after claiming it; it lasts 15


class AlertStore:
    def __init__(self, shared: bool) -> None:
        self.role: Role = "follower"
        self.epoch = (
            0  # rises when this daemon inherits alerts, which its next cycles should look at soon
        )
        self.unsaved = threading.Event()
        self.changed = (
            threading.Condition()
        )  # the lock on everything here; notified when a message may be ready
        self._shared = shared
        self._claimed = 0.0
        self._models: dict[str, ModelState] = {}
        self._outbox: dict[str, Message] = {}
        self._saving = Changes()  # given to the keeper, and not yet known to be written
        self._fresh = Changes()

    def alerting(self, model: str) -> AlertState:
        return self._models.get(model, _NOTHING).alerting

    def record(
        self,
        config: Config,
        name: str,
        outcome: Evaluation | Failure,
        now: datetime,
        elapsed: timedelta,
    ) -> bool:
        """Move a model's alerts on, and say whether that was this daemon's to do."""
        with self.changed:
            if self.role == "follower":
                return False
            alerting, transitions = advance(
                name, config.models[name], self.alerting(name), outcome, now, elapsed
            )
            self._apply(config.receivers, name, alerting, transitions, now)
        _announce(transitions)
        return True

    def plot(self, model: str, points: Mapping[str, Point]) -> None:
        with self.changed:
            self._fresh.points += [(model, target, point) for target, point in points.items()]
        self.unsaved.set()

    def note_refusing(
        self,
        receiver: str,
        refused: Sequence[Alert],
        answer: str,
        receivers: Mapping[str, Receiver],
        now: datetime,
    ) -> None:
        """Tell the other receivers that this one has refused messages about these alerts."""
        name = refusals.RECEIVER_PREFIX + receiver
        with self.changed:
            if self.role == "follower":
                return
            alerting, transitions = refusals.refusing(
                receiver, self.alerting(name), refused, answer, now
            )
            self._apply(refusals.audience(receiver, receivers), name, alerting, transitions, now)
        _announce(transitions)

    def end_refusing(self, receiver: str, receivers: Mapping[str, Receiver], now: datetime) -> None:
        name = refusals.RECEIVER_PREFIX + receiver
        with self.changed:
            if self.role == "follower":
                return
            transitions = refusals.ended(
                self.alerting(name), "No refused message is waiting any more.", now
            )
            self._apply(receivers, name, AlertState(), transitions, now)
        _announce(transitions)

    def retain(self, config: Config, now: datetime) -> None:
        """Resolve the alerts of models, and drop the messages of receivers, that are no longer configured."""
        with self.changed:
            if self.role == "follower":
                return
            receivers = {refusals.RECEIVER_PREFIX + name for name in config.receivers}
            for name in self._models.keys() - config.models.keys() - receivers:
                if name.startswith(refusals.RECEIVER_PREFIX):
                    transitions = refusals.ended(
                        self.alerting(name), "The receiver was removed.", now
                    )
                else:
                    transitions = retire(self.alerting(name), now)
                self._apply(config.receivers, name, AlertState(), transitions, now)
                del self._models[name]
                _announce(transitions)
            for page in self._pages():
                for name in page.notified.keys() - config.receivers.keys():
                    log.warning(
                        "Receiver %s was removed, and will get no resolve for %s", name, page.key
                    )
            for message in list(self._outbox.values()):
                receiver = config.receivers.get(message.receiver)
                if _repeats_resolves(message):
                    if not isinstance(receiver, Alertmanager):
                        self.finish(message)
                elif receiver is None:
                    log.warning(
                        "Dropped a message about %s: receiver %s was removed",
                        message.group,
                        message.receiver,
                    )
                    self.finish(message)

    def _apply(
        self,
        receivers: Mapping[str, Receiver],
        name: str,
        alerting: AlertState,
        transitions: Sequence[Transition],
        now: datetime,
    ) -> None:
        before = self._models.get(name, _NOTHING)
        pages, messages = notify(before.groups, alerting.alerts, transitions, receivers, now)
        if (after := ModelState(alerting, pages)) == before:
            return
        self._models[name] = self._fresh.models[name] = after
        self._fresh.log += transitions
        for message in messages:
            if message.kind != "repeated" or all(
                each.group != message.group for each in self.queue(message.receiver)
            ):
                self._post(message)
        self.unsaved.set()

    def _post(self, message: Message) -> None:
        self._outbox[message.id] = self._fresh.messages[message.id] = message
        self.unsaved.set()
        self.changed.notify_all()

    @property
    def sending(self) -> bool:
        """A leader that wakes from a freeze sends nothing until it has claimed the lease again."""
        sure = not self._shared or time.monotonic() - self._claimed < _SURE_OF_LEASE
        return self.role == "alone" or (self.role == "leader" and sure)

    def queue(self, receiver: str) -> list[Message]:
        with self.changed:
            return [each for each in self._messages(receiver) if not _repeats_resolves(each)]

    def _messages(self, receiver: str) -> list[Message]:
        return [message for message in self._outbox.values() if message.receiver == receiver]

    def _pages(self) -> list[AlertGroup]:
        return [page for state in self._models.values() for page in state.groups]

    def pages(self, receiver: str) -> list[AlertGroup]:
        """The open pages that the receiver has been told of, or has in its queue."""
        with self.changed:
            return [page for page in self._pages() if receiver in page.notified]

    def sendable(self, receiver: str) -> list[Message]:
        """A leader stores a message before it goes, and records that before the next: a crash repeats one at most."""
        with self.changed:
            unwritten = () if self.role == "alone" else (self._saving, self._fresh)
            if not self.sending or any(
                receiver in changes.finished.values() for changes in unwritten
            ):
                return []
            return [
                each
                for each in self.queue(receiver)
                if all(each.id not in c.messages for c in unwritten)
            ]

    def firing(self, receiver: str) -> list[Alert]:
        """The alerts that the receiver has been told of, but for those with news still in its queue."""
        with self.changed:
            queued = {message.group for message in self.queue(receiver)}
            return [
                alert
                for page in self.pages(receiver)
                if page.key not in queued
                for alert in page.alerts
            ]

    def repeat(self, receiver: str, page_key: str, now: datetime) -> None:
        """Send the page again, if it is open and the receiver's."""
        with self.changed:
            for page in self.pages(receiver):
                if page.key == page_key and self.role != "follower":
                    self._post(Message(receiver, page.key, "repeated", now, page.alerts))

    def repeat_resolves(
        self, message: Message, resolves: tuple[Transition, ...], now: datetime
    ) -> None:
        """Keep resolves in the outbox but out of the queue, so that their repeats outlive a reload or restart."""
        with self.changed:
            self._post(Message(message.receiver, message.group, "repeated", now, (), resolves))

    def repeated_resolves(self, receiver: str) -> list[Message]:
        with self.changed:
            return [each for each in self._messages(receiver) if _repeats_resolves(each)]

    def closing_messages(self, receiver: str, reason: str, at: datetime) -> list[Message]:
        """What would resolve all that may still be open at the receiver. Nothing is queued."""
        ends: dict[str, list[Transition]] = {}
        with self.changed:
            if self.role == "follower":
                return []
            for message in self._messages(receiver):
                ends.setdefault(message.group, []).extend(
                    replace(end, at=at) for end in message.resolved
                )
            for page in self.pages(receiver):
                ends.setdefault(page.key, []).extend(
                    Transition(at, "resolved", a, reason) for a in page.alerts
                )
        return [
            Message(receiver, page, "closed", at, (), tuple(found))
            for page, found in ends.items()
            if found
        ]

    def readdress(self, old: str, new: str | None) -> None:
        """Give a receiver's pages and messages to its new name, or forget them."""
        with self.changed:
            if self.role == "follower":
                return
            for message in self._messages(old):
                self.finish(message)
                if new is not None:
                    self._post(replace(message, receiver=new, id=uuid.uuid4().hex))
            for name, state in self._models.items():
                pages = tuple(_readdressed(page, old, new) for page in state.groups)
                if pages != state.groups:
                    self._models[name] = self._fresh.models[name] = replace(state, groups=pages)
            self.unsaved.set()

    def finish(self, message: Message) -> None:
        with self.changed:
            self._outbox.pop(message.id, None)
            self._fresh.finished[message.id] = message.receiver
        self.unsaved.set()

    def go_alone(self) -> None:
        with self.changed:
            self.epoch += self.role == "follower"
            self.role = "alone"
            self.changed.notify_all()

    def mark_all_unsaved(self) -> None:
        with self.changed:
            self._saving.absorb(self._fresh)
            self._saving.messages = dict(self._outbox)
            self._fresh = Changes(models=dict(self._models))

    def take_changes(self) -> tuple[Changes, dict[str, ModelState], bool]:
        """The arguments of an exchange. The keeper's next call is `settle`, or this again."""
        with self.changed:
            self._saving.absorb(self._fresh)
            self._fresh = Changes()
            paging = {name: state for name, state in self._models.items() if state.groups}
            return self._saving, paging, self.role == "alone"

    def settle(self, exchange: Exchange, claimed: float) -> None:
        with self.changed:
            if exchange.stored:
                self._adopt(exchange.stored, exchange.leader)
            else:
                self._saving = Changes()
            for handover in exchange.handovers:
                merged = merge(self._models.get(handover.model, _NOTHING), handover.state)
                self._models[handover.model] = self._fresh.models[handover.model] = merged
                self._fresh.handovers_taken.add(handover.position)
            if exchange.leader and (
                self.role == "follower" or exchange.stored or exchange.handovers
            ):
                self.epoch += 1
                self.unsaved.set()
            self.role = "leader" if exchange.leader else "follower"
            self._claimed = claimed
            if self._outbox:
                self.changed.notify_all()

    def _adopt(self, stored: Stored, leader: bool) -> None:
        """The database's version wins. A leader keeps only its record of deliveries, and what it queued while alone."""
        self._saving.absorb(self._fresh)
        ours, self._saving, self._fresh = self._saving, Changes(), Changes()
        if leader:
            self._fresh.finished = ours.finished
        if leader and self.role == "alone":
            self._fresh.messages = {
                id: each for id, each in ours.messages.items() if id not in stored.outbox
            }
            self._fresh.log = ours.log
        self._models = stored.models
        self._outbox = {
            id: m
            for id, m in (stored.outbox | self._fresh.messages).items()
            if id not in self._fresh.finished
        }


def _repeats_resolves(message: Message) -> bool:
    return message.kind == "repeated" and not message.firing


def _readdressed(page: AlertGroup, old: str, new: str | None) -> AlertGroup:
    told = dict(page.notified)
    last = told.pop(old, None)
    if last and new is not None:
        told[new] = last
    return replace(page, notified=told)


def _announce(transitions: Iterable[Transition]) -> None:
    for change in transitions:
        alert = change.alert
        level = logging.WARNING if change.status == "firing" else logging.INFO
        fields = {
            "model": alert.model,
            "alert": alert.key.name,
            "status": change.status,
            "severity": alert.severity,
        }
        text = f"{change.status.upper()} {alert.key.name} ({alert.severity}) {alert.summary}. {change.reason}"
        log.log(level, "%s", text, extra={"fields": fields})
