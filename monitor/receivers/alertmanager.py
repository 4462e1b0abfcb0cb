"""Alertmanager's API, version 2.

It keeps alerts in memory and its instances share none, so firing alerts are sent again and again.
"""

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

# Alertmanager reports an alert that lapses as a recovery, so ours last through an outage of ours.
_LIFETIME = timedelta(days=1)
_TEST_LIFETIME = timedelta(minutes=4)  # nothing else may ever resolve a test
_RESOLVES_REPEATED_FOR = timedelta(minutes=15)  # as Prometheus does
_LATE = timedelta(seconds=30)  # the default group_wait
_SHOWN_FOR = timedelta(minutes=1)  # longer than the default group_wait
_BATCH = 256  # alerts in one request, which keeps it small
_RESENDS_IN_LIFETIME = 4  # as Prometheus does
_PATH = "/api/v2/alerts"


class AlertmanagerTransport(Transport[Alertmanager]):
    """Posts alerts to every instance of one Alertmanager cluster."""

    def __init__(self, name: str, settings: Alertmanager, links: Links) -> None:
        super().__init__(name, settings, links)
        self._urls = [
            url.get_secret_value().rstrip("/").removesuffix(_PATH) + _PATH for url in settings.urls
        ]
        self._lifetime = max(_LIFETIME, _RESENDS_IN_LIFETIME * settings.resend_interval)
        self._shown_until: dict[str, datetime] = {}  # the earliest end of an alert that came late
        self._refreshed_at: dict[
            str, datetime
        ] = {}  # by URL: the latest refresh that it took whole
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
            # Its resolve may be next, and an alert that ends within group_wait reaches nobody.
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
        """Send alerts again, and say whether there were any."""
        now = datetime.now(UTC)
        pending = {key for message in queued for key in self.keys(message)}
        # An alert with a message in the queue may be firing again, so its old resolve is left out.
        resolves = [end for end in resolved if self._identity(end.alert) not in pending]
        entries = self._entries(firing, resolves, now)
        if entries:
            self._broadcast(entries, refresh=now)
        return bool(entries)

    def repeated_enough(self, since: datetime) -> bool:
        """Whether every instance has had a resolve for long enough, or the alert has lapsed.

        An instance that missed the resolve would go on paging.
        """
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
        starts = min(alert.fired_at or now, now, ends)  # the clock may have stepped back
        return {
            "labels": self.labels(alert),
            "annotations": self.annotations(alert, resolution),
            "startsAt": rfc3339(starts),
            "endsAt": rfc3339(ends),
            "generatorURL": self.links.model(alert),
        }

    def _broadcast(self, entries: list[dict[str, Any]], refresh: datetime | None = None) -> None:
        """Post to every instance at once. One is enough: the rest catch up at the next refresh."""
        answers: SimpleQueue[Exception | None] = SimpleQueue()

        def post(url: str) -> None:
            try:
                for start in range(0, len(entries), _BATCH):
                    self.client.call("POST", url, entries[start : start + _BATCH])
            except Exception as error:  # whatever it is, the caller waits for an answer
                self._note_failure(url, error)
                answers.put(error)
                return
            self._failing.discard(url)
            if refresh:
                self._refreshed_at[url] = refresh
            answers.put(None)

        for url in self._urls:
            threading.Thread(target=post, args=(url,), daemon=True).start()
        errors = []
        for _ in self._urls:
            if (error := answers.get()) is None:
                return
            errors.append(error)
        # It is a refusal only if every instance refuses.
        raise next((each for each in errors if not isinstance(each, Refused)), errors[0])

    def _note_failure(self, url: str, error: Exception) -> None:
        if len(self._urls) > 1 and url not in self._failing:
            log.warning(
                "Receiver %s: the Alertmanager at urls[%d] fails: %s",
                self.name,
                self._urls.index(url),
                error,
            )
        self._failing.add(url)
