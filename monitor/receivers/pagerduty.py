"""PagerDuty's Events API, version 2."""

from typing import Any

from monitor.alerts.groups import Message
from monitor.config.service import PagerDuty
from monitor.core.times import rfc3339
from monitor.receivers.base import Destination, Transport, clip, fingerprint, headline, subject

_SUMMARY_LENGTH = 1024  # PagerDuty's limit
# Together these keep an event under PagerDuty's 512 KB.
_LISTED = 20
_SUBJECT_LENGTH = 200
_DESCRIPTION_LENGTH = 2000
_UNLISTED_LENGTH = 20_000


class PagerDutyTransport(Transport[PagerDuty]):
    """Opens and resolves one incident for each group of alerts."""

    spacing = 0.5  # PagerDuty takes 120 events a minute for each key

    def destinations(self) -> dict[Destination, Transport[Any]]:
        scope = fingerprint([self.settings.routing_key.get_secret_value(), self.settings.labels])
        return {Destination(self.settings.url.get_secret_value(), scope): self}

    def send(self, message: Message) -> None:
        event: dict[str, Any] = {
            "routing_key": self.settings.routing_key.get_secret_value(),
            "event_action": "trigger" if message.firing else "resolve",
            "dedup_key": self.dedup_key(message),
        }
        if message.firing:
            event |= self._incident(message)
        self.client.call("POST", self.settings.url.get_secret_value(), event)

    def _incident(self, message: Message) -> dict[str, Any]:
        alerts = message.firing
        first = alerts[0]
        details = {
            clip(subject(alert), _SUBJECT_LENGTH): clip(alert.description, _DESCRIPTION_LENGTH)
            for alert in alerts[:_LISTED]
        }
        if alerts[_LISTED:]:
            details["also"] = clip(", ".join(map(subject, alerts[_LISTED:])), _UNLISTED_LENGTH)
        summary = f"{headline(alerts)}. {first.description}"
        if first.details:
            summary = headline(alerts)
            lines = first.details.labelled().items()
            details = {label: clip(line, _DESCRIPTION_LENGTH) for label, line in lines} | details
        return {
            "payload": {
                "summary": clip(summary, _SUMMARY_LENGTH),
                "source": first.model,
                "severity": first.severity,
                "timestamp": rfc3339(message.at),
                "class": first.key.name,
                "custom_details": self.settings.labels | dict(first.labels) | details,
            },
            "links": [{"href": url, "text": text} for text, url in self.links.named(first).items()],
            "client": "ontarget",
            "client_url": self.links.external_url,
        }
