"""One thread for each receiver, so that a slow one delays nothing else."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from monitor.alerts.pages import Message
from monitor.logs import cause
from monitor.receivers.alertmanager import AlertmanagerTransport
from monitor.receivers.base import Transport
from monitor.receivers.http import Refused, Unreachable
from monitor.snapshot import ReceiverView
from monitor.state.book import Book

log = logging.getLogger(__name__)

_LONGEST_BACKOFF = 30.0


class Courier:
    def __init__(self, book: Book, transport: Transport[Any]) -> None:
        self.transport = transport
        self._book = book
        self._view = ReceiverView(transport.name, transport.settings.type)
        self._backoff = 0.0
        self._not_before = 0.0
        self._refresh_at = 0.0
        self._failed_at: dict[str, float] = {}  # by model
        self._unheard: set[str] = set()  # pages whose opening was refused
        self._stopping = False
        self.thread = threading.Thread(target=self._run, name=f"receiver {transport.name}", daemon=True)
        self.thread.start()

    @property
    def view(self) -> ReceiverView:
        return replace(self._view, queued=len(self._book.queue(self._view.name)))

    def switch(self, transport: Transport[Any]) -> None:
        """Take new settings after a reload, and try them at once."""
        with self._book.changed:
            if transport.settings != self.transport.settings:
                self._backoff = self._not_before = self._refresh_at = 0.0
                self._view = replace(self._view, type=transport.settings.type, refusing=False, error=None)
            self.transport = transport
            self._book.changed.notify_all()

    def stop(self) -> None:
        with self._book.changed:
            self._stopping = True
            self._book.changed.notify_all()

    def _run(self) -> None:
        while errand := self._next_errand():
            errand()

    def _next_errand(self) -> Callable[[], None] | None:
        with self._book.changed:
            while not self._stopping:
                now, transport = time.monotonic(), self.transport
                if now < self._not_before:
                    self._book.changed.wait(self._not_before - now)
                    continue
                refreshed = transport if isinstance(transport, AlertmanagerTransport) else None
                if refreshed and now >= self._refresh_at and self._book.sending:
                    self._refresh_at = now + refreshed.settings.resend_interval.total_seconds()
                    return partial(self._refresh, refreshed)
                if messages := self._book.sendable(transport.name):
                    # Each model's messages go in order, but one that keeps failing must not hold up other models'.
                    first = min(messages, key=lambda message: self._failed_at.get(message.alerts[0].model, 0.0))
                    return partial(self._deliver, transport, first)
                self._book.changed.wait(max(self._refresh_at - now, 1.0) if refreshed else None)
        return None

    def _refresh(self, transport: AlertmanagerTransport) -> None:
        try:
            sent = transport.refresh(self._book.firing(transport.name))
        except Exception as error:
            self._failed(error, "the firing alerts")
            if not isinstance(error, Refused):
                self._refresh_at = min(self._refresh_at, self._not_before + 1)  # after a queued message's turn
        else:
            if sent:
                self._succeeded()

    def _deliver(self, transport: Transport[Any], message: Message) -> None:
        model = message.alerts[0].model
        if message.kind == "closed" and message.page in self._unheard:
            self._unheard.discard(message.page)
            return self._book.finish(message)
        try:
            transport.send(message)
        except Refused as error:
            self._failed(error, message.page)
            if message.kind == "opened":
                self._unheard.add(message.page)
        except Exception as error:  # a fault of ours is tried again too: the alternative is to lose the page
            self._failed(error, message.page)
            self._failed_at[model] = time.monotonic()
            return None
        else:
            self._succeeded()
            self._unheard.discard(message.page)
        self._failed_at.pop(model, None)
        self._not_before = time.monotonic() + transport.spacing
        return self._book.finish(message)

    def _succeeded(self) -> None:
        view = self._view
        if view.error:
            log.info("Receiver %s accepts messages again", view.name)
        self._backoff = 0.0
        self._view = replace(
            view, deliveries=view.deliveries + 1, last_delivery=datetime.now(UTC), error=None, refusing=False
        )

    def _failed(self, error: Exception, about: str) -> None:
        view = self._view
        reason = str(error) if isinstance(error, Refused | Unreachable) else cause(error)
        if isinstance(error, Refused):
            log.error("Receiver %s refused the message about %s: %s", view.name, about, reason)
            self._view = replace(view, refusals=view.refusals + 1, error=reason, refusing=True)
            return
        self._backoff = min(max(2 * self._backoff, 1.0), _LONGEST_BACKOFF)
        wait = max(self._backoff, error.retry_after if isinstance(error, Unreachable) else 0.0)
        self._not_before = time.monotonic() + wait
        log.warning(
            "Receiver %s did not get the message about %s, next try in %.0fs: %s", view.name, about, wait, reason
        )
        self._view = replace(view, failures=view.failures + 1, error=reason)
