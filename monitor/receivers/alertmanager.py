"""Alertmanager's API, version 2. It keeps alerts in memory and lets them lapse, so they are sent again and again."""

import logging
import threading
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue
from typing import Any

from monitor.alerts.pages import Message
from monitor.alerts.records import Alert, Transition
from monitor.config.service import Alertmanager
from monitor.receivers.base import Links, Transport, fingerprint
from monitor.receivers.http import Undelivered, Unreachable
from monitor.times import rfc3339

log = logging.getLogger(__name__)

_MINUTE = timedelta(minutes=1)
_RESOLVED_FOR = 15 * _MINUTE  # as Prometheus does, for an instance that missed the first word of it
_LATE = timedelta(seconds=30)
_BATCH = 256


class AlertmanagerTransport(Transport[Alertmanager]):
    def __init__(self, name: str, settings: Alertmanager, links: Links) -> None:
        super().__init__(name, settings, links)
        self._resolved: dict[str, tuple[Transition, datetime]] = {}
        self._shown_until: dict[str, datetime] = {}
        self._failing: set[int] = set()

    def send(self, message: Message) -> None:
        now = datetime.now(UTC)
        resolved = {}
        for end in message.resolved:
            identity = fingerprint(self.labels(end.alert))
            resolved[identity] = end, self._shown_until.get(identity, min(end.at, now))
        self._post(message.firing, resolved.values(), now)
        self._resolved |= resolved
        if now - message.at > _LATE:
            # Its resolve may be next in the queue, and an alert that ends within group_wait reaches nobody.
            self._shown_until |= {fingerprint(self.labels(alert)): now + _MINUTE for alert in message.firing}

    def refresh(self, firing: Sequence[Alert]) -> bool:
        """Says whether there was anything to send."""
        now = datetime.now(UTC)
        self._resolved = {key: end for key, end in self._resolved.items() if abs(now - end[1]) < _RESOLVED_FOR}
        self._shown_until = {key: until for key, until in self._shown_until.items() if until > now}
        self._post(firing, self._resolved.values(), now)
        return bool(firing or self._resolved)

    def _post(self, firing: Iterable[Alert], resolved: Iterable[tuple[Transition, datetime]], now: datetime) -> None:
        entries = {
            fingerprint(self.labels(end.alert)): self._entry(end.alert, now, at, end.reason) for end, at in resolved
        }
        lapse = now + 4 * max(_MINUTE, self.settings.resend_interval)
        for alert in firing:
            identity = fingerprint(self.labels(alert))
            entries[identity] = self._entry(alert, now, lapse)
            self._resolved.pop(identity, None)
        alerts = list(entries.values())
        for start in range(0, len(alerts), _BATCH):
            self._broadcast(alerts[start : start + _BATCH])

    def _entry(self, alert: Alert, now: datetime, ends: datetime, resolution: str | None = None) -> dict[str, Any]:
        return {
            "labels": self.labels(alert),
            "annotations": self.annotations(alert, resolution),
            "startsAt": rfc3339(min(alert.fired_at or now, now, ends)),  # the clock may have stepped back
            "endsAt": rfc3339(ends),
            "generatorURL": self.links.model(alert),
        }

    def _broadcast(self, alerts: list[dict[str, Any]]) -> None:
        """Post to every instance at once. One that accepts is enough: the others catch up at the next refresh."""
        answers: SimpleQueue[Undelivered | None] = SimpleQueue()

        def post(number: int, url: str) -> None:
            try:
                self.caller.call("POST", url.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts", alerts)
            except Undelivered as trouble:
                if self.settings.urls[1:] and number not in self._failing:
                    log.warning("Receiver %s: the Alertmanager at urls[%d] fails: %s", self.name, number, trouble)
                self._failing.add(number)
                answers.put(trouble)
            else:
                self._failing.discard(number)
                answers.put(None)

        for number, url in enumerate(self.settings.urls):
            threading.Thread(target=post, args=(number, url.get_secret_value()), daemon=True).start()
        troubles = []
        for _ in self.settings.urls:
            if (trouble := answers.get()) is None:
                return
            troubles.append(trouble)
        raise max(troubles, key=lambda trouble: isinstance(trouble, Unreachable))
