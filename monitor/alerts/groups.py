"""Groups firing alerts, and decides what to send each receiver. No I/O and no clock."""

import hashlib
import itertools
import uuid
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from monitor.alerts.records import CANNOT_PAGE, ESTIMATED_AT_RISK, Alert, AlertState, Transition
from monitor.alerts.silences import obeys_silences
from monitor.config.service import Alertmanager, PagerDuty, Receiver, Webhook

# How long a group takes in more alerts: a failing metric's segments reach significance one by one.
JOIN_WITHIN = timedelta(hours=1)
_LONG_AGO_YEAR = 2000  # a leap year, so that any date exists in it
_DESTINATION_DIGITS = 5  # too few to test guesses at a password against

# "detail" is a change among a group's segments alone. It is sent to machines, not to people.
Kind = Literal["opened", "updated", "detail", "repeated", "closed"]


class LastNotified(NamedTuple):
    """When a receiver was last sent a group, and a hash of where to."""

    destination: str
    at: datetime


@dataclass(frozen=True)
class AlertGroup:
    """Alerts of one model, name and severity that are sent as one notification."""

    key: str
    opened_at: datetime
    alerts: tuple[Alert, ...]
    notified: Mapping[str, LastNotified] = field(default_factory=dict)  # by receiver


@dataclass(frozen=True)
class Message:
    """One notification of one group, for one receiver."""

    receiver: str
    group: str  # its key
    kind: Kind
    at: datetime
    firing: tuple[Alert, ...]
    resolved: tuple[Transition, ...] = ()
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def alerts(self) -> tuple[Alert, ...]:
        """The firing alerts or, when the message closes the group, the resolved ones."""
        return self.firing or tuple(change.alert for change in self.resolved)


@dataclass(frozen=True)
class ModelState:
    """All that a model must remember over a restart."""

    alerting: AlertState = field(default_factory=AlertState)
    groups: tuple[AlertGroup, ...] = ()


class _Change(NamedTuple):
    """What one cycle did to a group."""

    joined: Sequence[Alert]
    resolved: tuple[Transition, ...]
    released: bool  # a silence on one of its alerts has ended


def notify(
    groups: Sequence[AlertGroup],
    alerts: Iterable[Alert],
    transitions: Iterable[Transition],
    receivers: Mapping[str, Receiver],
    now: datetime,
) -> tuple[tuple[AlertGroup, ...], list[Message]]:
    """A model's open groups once its alerts are as given, and the messages about what changed."""
    firing = {_identity(alert): alert for alert in alerts if alert.fired_at}
    endings = {_identity(each.alert): each for each in transitions if each.status == "resolved"}
    earlier = {group.key: group.alerts for group in groups}
    still_open = []
    messages = []
    for group in _regroup(groups, firing, now):
        before = {_identity(alert): alert for alert in earlier.get(group.key, ())}
        joined = [alert for alert in group.alerts if _identity(alert) not in before]
        resolved = tuple(
            endings.get(identity) or Transition(now, "resolved", alert, "It is no longer firing.")
            for identity, alert in before.items()
            if identity not in firing
        )
        was_silenced = {identity for identity, alert in before.items() if alert.silenced}
        released = any(_identity(each) in was_silenced for each in _unsilenced(group.alerts))
        notified, due = _messages(group, _Change(joined, resolved, released), receivers, now)
        messages += due
        if group.alerts:
            still_open.append(replace(group, notified=notified))
    return tuple(still_open), messages


def merge(ours: ModelState, theirs: ModelState) -> ModelState:
    """Takes over what a replica sent while cut off from the state, so that it is resolved too."""
    groups = {group.key: group for group in ours.groups}
    alerts = {alert.key: alert for alert in ours.alerting.alerts}
    for group in theirs.groups:
        if group.key in groups:
            continue
        # It may not have been delivered, so it is made due for a repeat.
        long_ago = group.opened_at.replace(year=_LONG_AGO_YEAR)
        notified = {name: last._replace(at=long_ago) for name, last in group.notified.items()}
        groups[group.key] = replace(group, notified=notified)
        for alert in group.alerts:
            if alert.key not in alerts or not alerts[alert.key].fired_at:
                alerts[alert.key] = alert
    alerting = replace(ours.alerting, alerts=tuple(alerts.values()))
    return ModelState(alerting, tuple(groups.values()))


def _identity(alert: Alert) -> object:
    return alert.first_key, alert.severity, alert.incident


def _unsilenced(alerts: Iterable[Alert]) -> tuple[Alert, ...]:
    return tuple(alert for alert in alerts if not alert.silenced)


def _in_order(alerts: Iterable[Alert]) -> tuple[Alert, ...]:
    """Those of the whole model first, then by key."""

    def order(alert: Alert) -> tuple[bool, list[str]]:
        return alert.key.segment is not None, [part or "" for part in alert.key]

    return tuple(sorted(alerts, key=order))


def _regroup(
    groups: Sequence[AlertGroup], firing: Mapping[object, Alert], now: datetime
) -> list[AlertGroup]:
    """Puts every firing alert in a group. One whose alerts have all resolved comes back empty."""
    by_key = {group.key: group for group in groups}
    members = {
        group.key: [firing[each] for each in map(_identity, group.alerts) if each in firing]
        for group in groups
    }
    placed = {_identity(alert) for group in groups for alert in group.alerts}
    for alert in _in_order(alert for identity, alert in firing.items() if identity not in placed):
        for key, group in by_key.items():
            if _belongs(alert, members[key], now - group.opened_at):
                members[key].append(alert)
                break
        else:
            key = _free_key(alert, by_key)
            by_key[key] = AlertGroup(key, now, ())
            members[key] = [alert]
    return [replace(group, alerts=_in_order(members[key])) for key, group in by_key.items()]


def _free_key(alert: Alert, taken: Container[str]) -> str:
    """With the lowest free number, so that replicas that cannot confer choose the same key."""
    prefix = f"{alert.model}/{alert.key.name}/{alert.severity}"
    keys = (f"{prefix}/{number}" for number in itertools.count(1))
    return next(key for key in keys if key not in taken)


def _belongs(alert: Alert, members: Sequence[Alert], age: timedelta) -> bool:
    """An old group must not take in a new problem: once acknowledged, it wakes nobody again."""
    if not members:
        return False
    if members[0].key.name != alert.key.name or members[0].severity != alert.severity:
        return False
    if alert.silenced != all(member.silenced for member in members):
        return False  # or one would carry the other past its silence, or hold back its resolve
    if not age:
        return True
    same_metric = [member for member in members if member.metric == alert.metric]
    if alert.incident != 1 or not same_metric:
        return False
    if age < JOIN_WITHIN:
        return True
    # A segment is no news while the same metric is firing for the whole model.
    return alert.key.segment is not None and any(each.key.segment is None for each in same_metric)


def _messages(
    group: AlertGroup, change: _Change, receivers: Mapping[str, Receiver], now: datetime
) -> tuple[dict[str, LastNotified], list[Message]]:
    """The group's `notified` once the messages that are due have been sent, and those messages."""
    notified = {}
    messages = []
    for name, receiver in receivers.items():
        last = group.notified.get(name)
        # A receiver that was sent a group follows it to its end, even if its route has changed.
        if last is None and not (group.alerts and _is_routed(group.alerts[0], receiver)):
            continue
        shown = _unsilenced(group.alerts) if obeys_silences(receiver) else group.alerts
        if group.alerts and not shown:
            kind = _kind_due_in_silence(change, receiver, last)
        else:
            kind = _kind_due(group, change, receiver, last, now)
        if kind not in (None, "detail"):
            notified[name] = LastNotified(_destination(receiver), now)
        elif last:
            notified[name] = last
        if kind:
            ended = () if kind == "opened" else change.resolved
            messages.append(Message(name, group.key, kind, now, shown or group.alerts, ended))
    return notified, messages


def _kind_due_in_silence(
    change: _Change, receiver: Receiver, last: LastNotified | None
) -> Kind | None:
    """While all of an open group is silenced, only news of a resolve goes out."""
    if last is None or not change.resolved or last.destination != _destination(receiver):
        return None
    if isinstance(receiver, PagerDuty):
        return None  # it resolves whole groups only, and would take the message for a trigger
    if any(end.alert.key.segment is None for end in change.resolved):
        return "updated"
    return "detail" if isinstance(receiver, Webhook) else None


def _kind_due(
    group: AlertGroup,
    change: _Change,
    receiver: Receiver,
    last: LastNotified | None,
    now: datetime,
) -> Kind | None:
    if last is None:
        return "opened"
    if not group.alerts:
        return "closed"
    if last.destination != _destination(receiver):
        return "opened"
    if change.released and obeys_silences(receiver):
        return "updated"
    changed = [*change.joined, *(end.alert for end in change.resolved)]
    if any(alert.key.segment is None for alert in changed):
        return "updated"
    if _repeat_is_due(group, receiver, abs(now - last.at)):
        return "updated" if changed else "repeated"
    if changed and isinstance(receiver, Alertmanager | Webhook):
        return "detail"
    return None


def _repeat_is_due(group: AlertGroup, receiver: Receiver, since_last: timedelta) -> bool:
    if isinstance(receiver, Alertmanager) or since_last < receiver.repeat_interval:
        return False
    # That a target cannot page is a lasting fact, and is said once.
    return any(alert.key.name != CANNOT_PAGE for alert in group.alerts)


def _is_routed(alert: Alert, receiver: Receiver) -> bool:
    if alert.key.name == ESTIMATED_AT_RISK and isinstance(receiver, PagerDuty):
        return False
    if not receiver.takes(alert.model, dict(alert.labels)):
        return False
    return alert.severity in receiver.severities


def _destination(receiver: Receiver) -> str:
    """Changes with a receiver's address or credentials, so that open groups are sent again."""
    secrets = "\n".join(secret.get_secret_value() for secret in receiver.secrets)
    digest = hashlib.sha256(f"{sorted(receiver.labels.items())}{secrets}".encode())
    return digest.hexdigest()[:_DESTINATION_DIGITS]
