"""Alertmanager's API, version 2. It keeps alerts in memory and its instances share none, so they are sent again."""

import logging
import threading
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue
from typing import Any

from monitor.alerts.groups import Message
from monitor.alerts.records import Alert, Transition
from monitor.config.service import Alertmanager
from monitor.core.times import rfc3339
from monitor.receivers.base import TEST_ALERT, Destination, Links, Transport, fingerprint
from monitor.receivers.http import Refused

log = logging.getLogger(__name__)

# Alertmanager reports an alert that lapses as a recovery. We always send resolves, so ours can outlast an outage.
_LIFETIME = timedelta(days=1)
_TEST_LIFETIME = timedelta(minutes=4)  # nothing else may ever resolve a test
_RESOLVES_REPEATED_FOR = timedelta(minutes=15)  # as Prometheus does
_LATE = timedelta(seconds=30)
_SHOWN_FOR = timedelta(minutes=1)  # longer than the default group_wait
_BATCH = 256
_PATH = "/api/v2/alerts"


class AlertmanagerTransport(Transport[Alertmanager]):
    def __init__(self, name: str, settings: Alertmanager, links: Links) -> None:
        super().__init__(name, settings, links)
        self._urls = [
            url.get_secret_value().rstrip("/").removesuffix(_PATH) + _PATH for url in settings.urls
        ]
        self._lifetime = max(_LIFETIME, 4 * settings.resend_interval)
        self._shown_until: dict[str, datetime] = {}
        self._refreshed_at: dict[
            str, datetime
        ] = {}  # by URL: the latest refresh that the instance took whole
        self._failing: set[str] = set()

    def destinations(self) -> dict[Destination, Transport[Any]]:
        scope = fingerprint([self.settings.type, self.settings.labels])
        return {Destination(url, scope): self._only(url) for url in self._urls}

    def keys(self, message: Message) -> set[str]:
        alerts = [*message.firing, *(end.alert for end in message.resolved)]
        return {message.group, *map(self._identity, alerts)}

    def send(self, message: Message) -> None:
        now = datetime.now(UTC)
        self._broadcast(self._entries(message.firing, self.resolves_to_repeat(message), now))
        self._shown_until = {key: until for key, until in self._shown_until.items() if until > now}
        if now - message.at > _LATE:
            # Its resolve may be next in the queue, and an alert that ends within group_wait reaches nobody.
            self._shown_until |= {
                self._identity(alert): now + _SHOWN_FOR for alert in message.firing
            }

    def resolves_to_repeat(self, message: Message) -> tuple[Transition, ...]:
        return tuple(
            replace(end, at=max(end.at, self._shown_until.get(self._identity(end.alert), end.at)))
            for end in message.resolved
        )

    def refresh(
        self,
        firing: Sequence[Alert],
        resolved: Iterable[Transition] = (),
        queued: Iterable[Message] = (),
    ) -> bool:
        """Says whether there was anything to send. No resolve is repeated for an alert that has news in the queue."""
        now = datetime.now(UTC)
        pending = {key for message in queued for key in self.keys(message)}
        entries = self._entries(
            firing, (end for end in resolved if self._identity(end.alert) not in pending), now
        )
        if entries:
            self._broadcast(entries, refresh=now)
        return bool(entries)

    def repeated_enough(self, since: datetime) -> bool:
        """An instance that missed a resolve would go on paging, so each must take it, until the alert lapses."""
        if abs(datetime.now(UTC) - since) > self._lifetime:
            return True
        return all(
            self._refreshed_at.get(url, since) - since >= _RESOLVES_REPEATED_FOR
            for url in self._urls
        )

    def _only(self, url: str) -> "AlertmanagerTransport":
        single = copy(self)
        single._urls = [url]
        single._shown_until = {}
        return single

    def _identity(self, alert: Alert) -> str:
        return fingerprint(self.labels(alert))

    def _entries(
        self, firing: Iterable[Alert], resolved: Iterable[Transition], now: datetime
    ) -> list[dict[str, Any]]:
        entries = {}
        for end in resolved:
            # An end further ahead than we ever put one means that the clock has stepped back.
            ends = end.at if end.at <= now + _SHOWN_FOR else now
            entries[self._identity(end.alert)] = self._entry(end.alert, now, ends, end.reason)
        for alert in firing:
            lifetime = _TEST_LIFETIME if alert.key.name == TEST_ALERT else self._lifetime
            entries[self._identity(alert)] = self._entry(alert, now, now + lifetime)
        return list(entries.values())

    def _entry(
        self, alert: Alert, now: datetime, ends: datetime, resolution: str | None = None
    ) -> dict[str, Any]:
        return {
            "labels": self.labels(alert),
            "annotations": self.annotations(alert, resolution),
            "startsAt": rfc3339(
                min(alert.fired_at or now, now, ends)
            ),  # the clock may have stepped back
            "endsAt": rfc3339(ends),
            "generatorURL": self.links.model(alert),
        }

    def _broadcast(self, entries: list[dict[str, Any]], refresh: datetime | None = None) -> None:
        """Post to every instance at once. One that accepts is enough: the others catch up at the next refresh."""
        answers: SimpleQueue[Exception | None] = SimpleQueue()

        def post(url: str) -> None:
            try:
                for start in range(0, len(entries), _BATCH):
                    self.caller.call("POST", url, entries[start : start + _BATCH])
            except Exception as trouble:  # whatever it is, the caller waits for an answer
                self._note_failure(url, trouble)
                answers.put(trouble)
                return
            self._failing.discard(url)
            if refresh:
                self._refreshed_at[url] = refresh
            answers.put(None)

        for url in self._urls:
            threading.Thread(target=post, args=(url,), daemon=True).start()
        troubles = []
        for _ in self._urls:
            if (trouble := answers.get()) is None:
                return
            troubles.append(trouble)
        raise min(
            troubles, key=lambda trouble: isinstance(trouble, Refused)
        )  # a refusal only if all refuse

    def _note_failure(self, url: str, trouble: Exception) -> None:
        if len(self._urls) > 1 and url not in self._failing:
            log.warning(
                "Receiver %s: the Alertmanager at urls[%d] fails: %s",
                self.name,
                self._urls.index(url),
                trouble,
            )
        self._failing.add(url)
