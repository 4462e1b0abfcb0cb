"""Resolves what is open at a PagerDuty or Alertmanager that a reload leaves behind.

The old address and key are secrets and are never stored, so this works from memory.
"""

import logging
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from monitor.alerts.groups import Message
from monitor.daemon.notifier import Notifier, backoff, retry_refused_after
from monitor.receivers.base import Destination, Transport
from monitor.receivers.http import Refused, Undelivered
from monitor.state.alert_store import AlertStore

log = logging.getLogger(__name__)

_TRIED_FOR = 3600.0  # seconds; a receiver is often removed because it is gone for good
_CLOCK_SKEW = timedelta(minutes=1)  # Alertmanager ignores an end that is ahead by its own clock
_REASON = "Not over: the receiver was removed, or its address or labels changed."


class FormerReceivers:
    """Sends the last resolves to each destination that is no longer configured, in a thread."""

    def __init__(self, alert_store: AlertStore) -> None:
        self._alert_store = alert_store
        self._transports: Mapping[str, Transport[Any]] = {}
        self._threads: list[threading.Thread] = []

    def reconfigure(
        self, notifiers: Mapping[str, Notifier], transports: Mapping[str, Transport[Any]]
    ) -> None:
        """Call it with the alert store locked, before the notifiers get these new transports."""
        self._transports = transports
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        added = transports.keys() - notifiers.keys()
        for name, notifier in notifiers.items():
            self._resolve_dropped(name, notifier, added)

    def wait(self, deadline: float) -> None:
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    def _resolve_dropped(self, name: str, notifier: Notifier, added: set[str]) -> None:
        ended_at = datetime.now(UTC) - _CLOCK_SKEW
        resolves = self._alert_store.closing_messages(name, _REASON, ended_at)
        new_name = None
        destinations = notifier.transport.destinations()
        for destination, transport in destinations.items():
            users = self._receivers_at(destination)
            if name in users:
                continue
            if users & added:
                new_name = min(users & added)
                continue
            kept = {group.key for user in users for group in self._alert_store.groups(user)}
            if messages := [message for message in resolves if message.group not in kept]:
                arguments = notifier.idle, destination, transport, messages
                thread = threading.Thread(target=self._send, args=arguments, daemon=True)
                thread.start()
                self._threads.append(thread)
        if destinations and name not in self._transports:
            self._alert_store.rename_receiver(name, new_name)

    def _receivers_at(self, destination: Destination) -> set[str]:
        return {name for name, new in self._transports.items() if destination in new.destinations()}

    def _send(
        self,
        idle: threading.Event,
        destination: Destination,
        transport: Transport[Any],
        messages: list[Message],
    ) -> None:
        idle.wait()  # a page that is on its way must arrive before its resolve
        name = transport.name
        deadline = time.monotonic() + _TRIED_FOR
        pause = 0.0
        while messages and time.monotonic() < deadline:
            message = messages.pop(0)
            try:
                transport.send(message)
            except Undelivered as error:
                log.warning("Former receiver %s did not resolve %s: %s", name, message.group, error)
                messages.append(message)
                pause = backoff(pause)
                if isinstance(error, Refused):
                    time.sleep(retry_refused_after(error))
                else:
                    time.sleep(max(pause, error.retry_after))
            else:
                log.info("Former receiver %s resolved %s", name, message.group)
                self._reopen(destination, message.group)
                time.sleep(transport.spacing)
        for message in messages:
            log.error(
                "Gave up on resolving %s at former receiver %s; close it there", message.group, name
            )

    def _reopen(self, former: Destination, group_key: str) -> None:
        """A new URL may lead to the same service, where the resolve has closed an open page."""
        for name, transport in self._transports.items():
            if any(destination.scope == former.scope for destination in transport.destinations()):
                self._alert_store.repeat(name, group_key, datetime.now(UTC))
