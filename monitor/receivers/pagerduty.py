"""PagerDuty's Events API, version 2."""

from typing import Any

from monitor.alerts.groups import Message
from monitor.config.service import PagerDuty
from monitor.core.times import rfc3339
from monitor.receivers.base import Destination, Transport, clip, fingerprint, headline, subject

_LISTED = 20  # with each text clipped, this keeps an event under 512 KB


class PagerDutyTransport(Transport[PagerDuty]):
    spacing = 0.5

    def destinations(self) -> dict[Destination, Transport[Any]]:
        scope = fingerprint([self.settings.routing_key.get_secret_value(), self.settings.labels])
        return {Destination(self.settings.url.get_secret_value(), scope): self}

    def send(self, message: Message) -> None:
        event = {
            "routing_key": self.settings.routing_key.get_secret_value(),
            "event_action": "trigger" if message.firing else "resolve",
            "dedup_key": self.page_key(message),
            **(self._incident(message) if message.firing else {}),
        }
        self.caller.call("POST", self.settings.url.get_secret_value(), event)

    def _incident(self, message: Message) -> dict[str, Any]:
        alerts = message.firing
        first = alerts[0]
        details = {
            clip(subject(alert), 200): clip(alert.description, 2000) for alert in alerts[:_LISTED]
        }
        if alerts[_LISTED:]:
            details["also"] = clip(", ".join(map(subject, alerts[_LISTED:])), 20_000)
        return {
            "payload": {
                "summary": clip(f"{headline(alerts)}. {first.description}", 1024),
                "source": first.model,
                "severity": first.severity,
                "timestamp": rfc3339(message.at),
                "class": first.key.name,
                "custom_details": self.settings.labels | details,
            },
            "links": [{"href": url, "text": text} for text, url in self.links.named(first).items()],
            "client": "ontarget",
            "client_url": self.links.external_url,
        }
