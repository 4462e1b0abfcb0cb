"""What cycles and notifiers do with alerts and messages. It is all in memory, so that a state
database that hangs stops neither."""

import logging
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from monitor.alerts import deliveries, refusals
from monitor.alerts.groups import AlertGroup, Message, ModelState, notify
from monitor.alerts.records import Alert, AlertState, Failure, Transition
from monitor.alerts.silences import Silence, mark_silenced
from monitor.alerts.transitions import advance, retire
from monitor.config.root import Config
from monitor.config.service import Alertmanager, Receiver
from monitor.core.results import Evaluation, Subject
from monitor.state.replicated import ReplicatedState
from monitor.state.snapshot import Point

log = logging.getLogger(__name__)


class AlertStore(ReplicatedState):
    """Moves alerts on, and queues their messages. A follower's calls change nothing."""

    def alerting(self, model: str) -> AlertState:
        return self._get(model).alerting

    def silences(self, now: datetime) -> tuple[Silence, ...]:
        """Those in force, as of the latest exchange with the database."""
        return tuple(silence for silence in self._silences if silence.in_force(now))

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
            model = config.models[name]
            alerting, transitions = advance(name, model, self.alerting(name), outcome, now, elapsed)
            alerting = mark_silenced(alerting, self.silences(now))
            self._apply(config.receivers, name, alerting, transitions, now)
        _log_transitions(transitions)
        return True

    def plot(self, model: str, points: Mapping[Subject, Point]) -> None:
        with self.changed:
            self._fresh.points += [(model, subject, point) for subject, point in points.items()]
        self.unsaved.set()

    def note_delivery(
        self, message: Message, status: deliveries.DeliveryStatus, answer: str = ""
    ) -> None:
        with self.changed:
            self._fresh.deliveries += deliveries.of_message(
                message, status, datetime.now(UTC), answer
            )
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
            before = self.alerting(name)
            alerting, transitions = refusals.refusing(receiver, before, refused, answer, now)
            self._apply(refusals.audience(receiver, receivers), name, alerting, transitions, now)
        _log_transitions(transitions)

    def end_refusing(self, receiver: str, receivers: Mapping[str, Receiver], now: datetime) -> None:
        name = refusals.RECEIVER_PREFIX + receiver
        with self.changed:
            if self.role == "follower":
                return
            reason = "No refused message is waiting any more."
            transitions = refusals.ended(self.alerting(name), reason, now)
            self._apply(receivers, name, AlertState(), transitions, now)
        _log_transitions(transitions)

    def retain(self, config: Config, now: datetime) -> None:
        """Resolve the alerts of models, and drop the messages of receivers, that were removed."""
        with self.changed:
            if self.role != "follower":
                self._resolve_removed(config, now)
                self._drop_messages_of_removed(config.receivers)

    def queue(self, receiver: str) -> list[Message]:
        with self.changed:
            return [each for each in self._messages(receiver) if not _repeats_resolves(each)]

    def sendable(self, receiver: str) -> list[Message]:
        """The queued messages that may go now.

        A leader stores a message before it goes, and its delivery before the next goes. So a crash
        repeats one message at most.
        """
        with self.changed:
            if not self.sending:
                return []
            if self.role == "alone":
                return self.queue(receiver)
            if receiver in (self._saving.finished | self._fresh.finished).values():
                return []
            unwritten = self._saving.messages.keys() | self._fresh.messages.keys()
            return [message for message in self.queue(receiver) if message.id not in unwritten]

    def groups(self, receiver: str) -> list[AlertGroup]:
        """The open groups that the receiver has been sent, or has in its queue."""
        with self.changed:
            return [group for group in self._all_groups() if receiver in group.notified]

    def firing(self, receiver: str) -> list[Alert]:
        """The alerts that the receiver has been sent, except those with a message in its queue."""
        with self.changed:
            queued = {message.group for message in self.queue(receiver)}
            delivered = [group for group in self.groups(receiver) if group.key not in queued]
            return [alert for group in delivered for alert in group.alerts]

    def repeat(self, receiver: str, group_key: str, now: datetime) -> None:
        """Send the group again, if it is open and the receiver's."""
        with self.changed:
            for group in self.groups(receiver):
                if group.key == group_key and self.role != "follower":
                    self._post(Message(receiver, group.key, "repeated", now, group.alerts))

    def repeat_resolves(
        self, message: Message, resolves: tuple[Transition, ...], now: datetime
    ) -> None:
        """Keep resolves in the outbox but out of the queue, so that repeats outlive a restart."""
        with self.changed:
            self._post(Message(message.receiver, message.group, "repeated", now, (), resolves))

    def repeated_resolves(self, receiver: str) -> list[Message]:
        with self.changed:
            return [each for each in self._messages(receiver) if _repeats_resolves(each)]

    def closing_messages(self, receiver: str, reason: str, at: datetime) -> list[Message]:
        """What would resolve all that may still be open at the receiver. Nothing is queued."""
        resolves: dict[str, list[Transition]] = defaultdict(list)
        with self.changed:
            if self.role == "follower":
                return []
            for message in self._messages(receiver):
                resolves[message.group] += [replace(each, at=at) for each in message.resolved]
            for group in self.groups(receiver):
                resolves[group.key] += [Transition(at, "resolved", a, reason) for a in group.alerts]
        return [
            Message(receiver, key, "closed", at, (), tuple(transitions))
            for key, transitions in resolves.items()
            if transitions
        ]

    def rename_receiver(self, old: str, new: str | None) -> None:
        """Give a receiver's groups and messages to its new name, or with None forget them."""
        with self.changed:
            if self.role == "follower":
                return
            for message in self._messages(old):
                self._drop(message, "The receiver was removed or renamed.")
                if new is not None:
                    self._post(replace(message, receiver=new, id=uuid.uuid4().hex))
            for name, state in self._models.items():
                groups = tuple(_with_receiver_renamed(group, old, new) for group in state.groups)
                if groups != state.groups:
                    self._put(name, replace(state, groups=groups))
            self.unsaved.set()

    def _apply(
        self,
        receivers: Mapping[str, Receiver],
        name: str,
        alerting: AlertState,
        transitions: Sequence[Transition],
        now: datetime,
    ) -> None:
        before = self._get(name)
        groups, messages = notify(before.groups, alerting.alerts, transitions, receivers, now)
        after = ModelState(alerting, groups)
        if after == before:
            return
        self._put(name, after)
        self._fresh.log += transitions
        for message in messages:
            # Repeats must not pile up behind a receiver that is down.
            if message.kind != "repeated" or not self._is_queued(message.receiver, message.group):
                self._post(message)
                self.note_delivery(message, "queued")
        self.unsaved.set()

    def _resolve_removed(self, config: Config, now: datetime) -> None:
        receivers = {refusals.RECEIVER_PREFIX + name for name in config.receivers}
        for name in self._models.keys() - config.models.keys() - receivers:
            if name.startswith(refusals.RECEIVER_PREFIX):
                transitions = refusals.ended(self.alerting(name), "The receiver was removed.", now)
            else:
                transitions = retire(self.alerting(name), now)
            self._apply(config.receivers, name, AlertState(), transitions, now)
            del self._models[name]
            _log_transitions(transitions)

    def _drop_messages_of_removed(self, receivers: Mapping[str, Receiver]) -> None:
        for group in self._all_groups():
            for name in group.notified.keys() - receivers.keys():
                log.warning(
                    "Receiver %s was removed, and will get no resolve for %s", name, group.key
                )
        for message in list(self._outbox.values()):
            name = message.receiver
            if _repeats_resolves(message):
                if not isinstance(receivers.get(name), Alertmanager):
                    self.finish(message)
            elif name not in receivers:
                log.warning(
                    "Dropped a message about %s: receiver %s was removed", message.group, name
                )
                self._drop(message, "The receiver was removed.")

    def _drop(self, message: Message, reason: str) -> None:
        if not _repeats_resolves(message):
            self.note_delivery(message, "dropped", reason)
        self.finish(message)

    def _is_queued(self, receiver: str, group_key: str) -> bool:
        return any(message.group == group_key for message in self.queue(receiver))

    def _messages(self, receiver: str) -> list[Message]:
        return [message for message in self._outbox.values() if message.receiver == receiver]

    def _all_groups(self) -> list[AlertGroup]:
        return [group for state in self._models.values() for group in state.groups]


def _repeats_resolves(message: Message) -> bool:
    return message.kind == "repeated" and not message.firing


def _with_receiver_renamed(group: AlertGroup, old: str, new: str | None) -> AlertGroup:
    notified = dict(group.notified)
    last = notified.pop(old, None)
    if last and new is not None:
        notified[new] = last
    return replace(group, notified=notified)


def _log_transitions(transitions: Iterable[Transition]) -> None:
    for transition in transitions:
        alert = transition.alert
        level = logging.WARNING if transition.status == "firing" else logging.INFO
        fields = {
            "model": alert.model,
            "alert": alert.key.name,
            "status": transition.status,
            "severity": alert.severity,
        }
        heading = f"{transition.status.upper()} {alert.key.name} ({alert.severity})"
        text = f"{heading} {alert.summary}. {transition.reason}"
        log.log(level, "%s", text, extra={"fields": fields})
