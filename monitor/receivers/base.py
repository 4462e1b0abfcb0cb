"""What the receivers have in common: an alert's labels, links and words."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote

from monitor.alerts.groups import Message
from monitor.alerts.records import Alert, Transition
from monitor.alerts.refusals import RECEIVER_PREFIX, RECEIVER_REFUSING
from monitor.config.service import Route
from monitor.receivers.http import HttpClient

Settings = TypeVar("Settings", bound=Route, covariant=True)
TEST_ALERT = "OntargetTest"
_GROUP_KEY_LENGTH = 200  # PagerDuty takes a dedup_key of up to 255 characters
_FINGERPRINT_LENGTH = 16  # hex digits, as in Alertmanager's


class Links(NamedTuple):
    """The links that a message gives to the status page and the runbook."""

    external_url: str
    runbook_url: str | None

    def model(self, alert: Alert) -> str:
        if alert.key.name in (TEST_ALERT, RECEIVER_REFUSING):  # these are about no model
            return f"{self.external_url}/"
        page = f"{self.external_url}/model?name={quote(alert.model, safe='')}"
        if alert.key.target:
            return f"{page}&target={quote(alert.key.target, safe='')}"
        return page

    def runbook(self, alert: Alert) -> str | None:
        url = self.runbook_url
        fields = {"model": alert.model, "alert": alert.key.name, "target": alert.key.target}
        for field, value in fields.items():
            url = url and url.replace(f"{{{field}}}", quote(value or "", safe=""))
        return url

    def named(self, alert: Alert) -> dict[str, str]:
        links = {"Status page": self.model(alert), "Runbook": self.runbook(alert)}
        return {text: url for text, url in links.items() if url}


class Destination(NamedTuple):
    """A place where an alert stays open until we resolve it."""

    url: str
    scope: str  # a fingerprint of all else that identifies an alert there: a key, and labels


class Transport(ABC, Generic[Settings]):
    """Turns a message into one service's request. Each type of receiver has a subclass."""

    spacing = 0.0  # seconds between messages, for a service with a rate limit

    def __init__(self, name: str, settings: Settings, links: Links) -> None:
        self.name = name
        self.settings = settings
        self.links = links
        self.client = HttpClient(f"receivers.{name}", settings)

    @abstractmethod
    def send(self, message: Message) -> None:
        """Raises Undelivered."""

    def destinations(self) -> dict[Destination, "Transport[Any]"]:
        """Each with a transport to it alone. Empty if the receiver only passes messages on."""
        return {}

    def keys(self, message: Message) -> set[str]:
        """What the receiver files it under. Messages that share a key must arrive in order."""
        return {message.group}

    def resolves_to_repeat(self, message: Message) -> tuple[Transition, ...]:
        """Those of the message's resolves that the receiver needs to hear more than once."""
        return ()

    def labels(self, alert: Alert) -> dict[str, str]:
        """The alert's identity, so nothing that changes while it fires."""
        own = {
            "alertname": alert.key.name,
            "model": alert.model,
            "target": alert.first_key.target,
            "severity": alert.severity,
            "segment": alert.key.segment,
            "segment_value": alert.key.segment_value,
            "incident": str(alert.incident) if alert.incident > 1 else None,
        }
        if alert.key.name == RECEIVER_REFUSING:
            own |= {"model": None, "receiver": alert.model.removeprefix(RECEIVER_PREFIX)}
        given = self.settings.labels | dict(alert.labels)
        return given | {name: value for name, value in own.items() if value}

    def annotations(self, alert: Alert, resolution: str | None = None) -> dict[str, str]:
        notes = {
            "summary": alert.summary,
            "description": alert.description,
            "resolution": resolution,
            "runbook_url": self.links.runbook(alert),
        }
        if alert.details:
            notes |= alert.details._asdict()
        return {name: text for name, text in notes.items() if text}

    def dedup_key(self, message: Message) -> str:
        """The same for all of a group's messages, on every replica."""
        # The labels tell staging from production.
        digest = fingerprint([message.group, self.settings.labels])
        return f"ontarget/{message.group[-_GROUP_KEY_LENGTH:]}/{digest}"


def fingerprint(value: object) -> str:
    digest = hashlib.sha256(json.dumps(value, sort_keys=True).encode())
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


def headline(alerts: Sequence[Alert]) -> str:
    if len(alerts) == 1:
        return alerts[0].summary
    return f"{alerts[0].summary} (and {len(alerts) - 1} more)"


def subject(alert: Alert) -> str:
    key = alert.key
    if key.segment:
        return f"{key.target} for {key.segment}={key.segment_value}"
    return key.target or key.name


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
