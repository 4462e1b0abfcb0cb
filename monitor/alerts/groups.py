"""Gathers firing alerts into pages, and decides what each receiver is owed. No I/O and no clock."""

import hashlib
import itertools
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from monitor.alerts.records import CANNOT_PAGE, ESTIMATED_AT_RISK, Alert, AlertState, Transition
from monitor.config.service import Alertmanager, PagerDuty, Receiver, Webhook

TOGETHER = timedelta(hours=1)  # segments of one failing metric reach significance one after another

# "detail" is a change among a page's segments alone: machines are told of it, people are not.
Kind = Literal["opened", "updated", "detail", "repeated", "closed"]


class Told(NamedTuple):
    destination: str
    at: datetime


@dataclass(frozen=True)
class Page:
    """Alerts of one model, name and severity that a person hears of as one."""

    key: str
    opened_at: datetime
    alerts: tuple[Alert, ...]
    told: Mapping[str, Told] = field(default_factory=dict)  # by receiver


@dataclass(frozen=True)
class Message:
    receiver: str
    page: str
    kind: Kind
    at: datetime
    firing: tuple[Alert, ...]
    resolved: tuple[Transition, ...] = ()
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def alerts(self) -> tuple[Alert, ...]:
        """Those that the message is about: the firing ones or, when it closes the page, the resolved."""
        return self.firing or tuple(change.alert for change in self.resolved)


@dataclass(frozen=True)
class ModelState:
    alerting: AlertState = field(default_factory=AlertState)
    pages: tuple[Page, ...] = ()


def notify(
    pages: Sequence[Page],
    alerts: Iterable[Alert],
    transitions: Iterable[Transition],
    receivers: Mapping[str, Receiver],
    now: datetime,
) -> tuple[tuple[Page, ...], list[Message]]:
    """One model's open pages once its alerts are as given, and the messages that tell of the difference."""
    firing = {_identity(alert): alert for alert in alerts if alert.fired_at}
    endings = {
        _identity(change.alert): change for change in transitions if change.status == "resolved"
    }
    earlier = {page.key: page.alerts for page in pages}
    still_open, messages = [], []
    for page in _gather(pages, firing, now):
        before = {_identity(alert): alert for alert in earlier.get(page.key, ())}
        joined = [alert for alert in page.alerts if _identity(alert) not in before]
        resolved = tuple(
            endings.get(identity) or Transition(now, "resolved", alert, "It is no longer firing.")
            for identity, alert in before.items()
            if identity not in firing
        )
        told, owed = _tell(page, joined, resolved, receivers, now)
        messages += owed
        if page.alerts:
            still_open.append(replace(page, told=told))
    return tuple(still_open), messages


def merge(ours: ModelState, theirs: ModelState) -> ModelState:
    """Take over what another replica paged while it was cut off from the state, so that it gets resolved too."""
    pages = {page.key: page for page in ours.pages}
    alerts = {alert.key: alert for alert in ours.alerting.alerts}
    for page in theirs.pages:
        if page.key not in pages:
            # It may not have been delivered, so it is due for a repeat.
            long_ago = page.opened_at.replace(year=2000)
            pages[page.key] = replace(
                page, told={name: told._replace(at=long_ago) for name, told in page.told.items()}
            )
            alerts |= {
                a.key: a for a in page.alerts if a.key not in alerts or not alerts[a.key].fired_at
            }
    return ModelState(replace(ours.alerting, alerts=tuple(alerts.values())), tuple(pages.values()))


def _identity(alert: Alert) -> object:
    return alert.first_key, alert.severity, alert.incident


def _in_order(alerts: Iterable[Alert]) -> tuple[Alert, ...]:
    return tuple(
        sorted(
            alerts,
            key=lambda alert: (alert.key.segment is not None, [part or "" for part in alert.key]),
        )
    )


def _gather(pages: Sequence[Page], firing: Mapping[object, Alert], now: datetime) -> list[Page]:
    """Put every firing alert on a page. A page whose alerts have all resolved comes back empty."""
    members = {
        page.key: [firing[i] for i in map(_identity, page.alerts) if i in firing] for page in pages
    }
    gathered = {page.key: page for page in pages}
    placed = {_identity(alert) for page in pages for alert in page.alerts}
    for alert in _in_order(alert for identity, alert in firing.items() if identity not in placed):
        fitting = (
            key
            for key, page in gathered.items()
            if _belongs(alert, members[key], now - page.opened_at)
        )
        # The lowest free number, not a time or a random one: replicas that cannot confer choose the same key.
        keys = (
            f"{alert.model}/{alert.key.name}/{alert.severity}/{number}"
            for number in itertools.count(1)
        )
        key = next(fitting, None) or next(key for key in keys if key not in gathered)
        gathered.setdefault(key, Page(key, now, ()))
        members.setdefault(key, []).append(alert)
    return [replace(page, alerts=_in_order(members[key])) for key, page in gathered.items()]


def _belongs(alert: Alert, members: Sequence[Alert], age: timedelta) -> bool:
    """An old page must not swallow news: once acknowledged, it wakes nobody again."""
    if not members or (members[0].key.name, members[0].severity) != (
        alert.key.name,
        alert.severity,
    ):
        return False
    if not age:
        return True
    alike = [member for member in members if member.metric == alert.metric]
    covered = alert.key.segment is not None and any(member.key.segment is None for member in alike)
    return alert.incident == 1 and bool(alike) and (age < TOGETHER or covered)


def _tell(
    page: Page,
    joined: Sequence[Alert],
    resolved: tuple[Transition, ...],
    receivers: Mapping[str, Receiver],
    now: datetime,
) -> tuple[dict[str, Told], list[Message]]:
    changed = [*joined, *(change.alert for change in resolved)]
    repeats = any(
        alert.key.name != CANNOT_PAGE for alert in page.alerts
    )  # that one is a standing fact, said once
    told, messages = {}, []
    for name, receiver in _audience(page, receivers):
        destination, last = _destination(receiver), page.told.get(name)
        kind: Kind
        if last is None or (page.alerts and last.destination != destination):
            kind = "opened"
        elif not page.alerts:
            kind = "closed"
        elif any(alert.key.segment is None for alert in changed):
            kind = "updated"
        elif (
            not isinstance(receiver, Alertmanager)
            and abs(now - last.at) >= receiver.repeat_interval
            and repeats
        ):
            kind = "updated" if changed else "repeated"
        elif changed and isinstance(receiver, Alertmanager | Webhook):
            kind = "detail"
        else:
            told[name] = last
            continue
        told[name] = last if last and kind == "detail" else Told(destination, now)
        messages.append(
            Message(name, page.key, kind, now, page.alerts, () if kind == "opened" else resolved)
        )
    return told, messages


def _audience(page: Page, receivers: Mapping[str, Receiver]) -> Iterator[tuple[str, Receiver]]:
    """A receiver that has heard of a page hears it out, even if its route has changed since."""
    for name, receiver in receivers.items():
        if name in page.told or (page.alerts and _routed(page.alerts[0], receiver)):
            yield name, receiver


def _routed(alert: Alert, receiver: Receiver) -> bool:
    if alert.key.name == ESTIMATED_AT_RISK and isinstance(receiver, PagerDuty):
        return False
    return alert.severity in receiver.severities and (
        not receiver.models or alert.model in receiver.models
    )


def _destination(receiver: Receiver) -> str:
    """Changes when a reload mends a receiver's address or credentials, so that open pages are sent again.

    Too short to test guesses at a password against.
    """
    secrets = "\n".join(secret.get_secret_value() for secret in receiver.secrets)
    return hashlib.sha256(f"{sorted(receiver.labels.items())}{secrets}".encode()).hexdigest()[:5]
