"""Sends version 4 of the payload that Alertmanager gives its webhooks."""

from collections.abc import Sequence
from typing import Any

from monitor.alerts.groups import Message
from monitor.alerts.records import Alert, Transition
from monitor.config.service import Webhook
from monitor.core.times import rfc3339
from monitor.receivers.base import Transport, fingerprint

_NOT_ENDED = "0001-01-01T00:00:00Z"  # Go's zero time, which Alertmanager sends for a firing alert


class WebhookTransport(Transport[Webhook]):
    """Posts a group's alerts at each change to it."""

    def send(self, message: Message) -> None:
        alerts = [
            *map(self._entry, message.firing),
            *(self._entry(end.alert, end) for end in message.resolved),
        ]
        labels = alerts[0]["labels"]
        body = {
            "version": "4",
            "groupKey": self.dedup_key(message),
            "truncatedAlerts": 0,
            "status": "firing" if message.firing else "resolved",
            "receiver": self.name,
            "groupLabels": {
                name: labels[name] for name in ("alertname", "model", "severity") if name in labels
            },
            "commonLabels": _common([alert["labels"] for alert in alerts]),
            "commonAnnotations": _common([alert["annotations"] for alert in alerts]),
            "externalURL": self.links.external_url,
            "alerts": alerts,
        }
        self.client.call("POST", self.settings.url.get_secret_value(), body)

    def _entry(self, alert: Alert, end: Transition | None = None) -> dict[str, Any]:
        labels = self.labels(alert)
        entry = {
            "status": "firing",
            "labels": labels,
            "annotations": self.annotations(alert, end.reason if end else None),
            "startsAt": rfc3339(alert.fired_at or alert.pending_since),
            "endsAt": _NOT_ENDED,
            "generatorURL": self.links.model(alert),
            "fingerprint": fingerprint(labels),
        }
        if end:
            entry |= {"status": "resolved", "endsAt": rfc3339(end.at)}
        return entry


def _common(mappings: Sequence[dict[str, str]]) -> dict[str, str]:
    return {
        name: value
        for name, value in mappings[0].items()
        if all(each.get(name) == value for each in mappings)
    }
