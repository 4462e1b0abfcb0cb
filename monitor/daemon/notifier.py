"""One thread for each receiver, so that a slow one delays nothing else."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from monitor.alerts.groups import Message
from monitor.alerts.records import Alert
from monitor.alerts.refusals import RECEIVER_REFUSING
from monitor.config.service import Receiver
from monitor.core.logs import cause
from monitor.daemon.refusals import Refusals, outdated
from monitor.receivers.alertmanager import AlertmanagerTransport
from monitor.receivers.base import Transport
from monitor.receivers.http import Refused, Undelivered
from monitor.state.alert_store import AlertStore
from monitor.state.snapshot import ReceiverView

log = logging.getLogger(__name__)

_LONGEST_BACKOFF = 30.0
# Services advise against trying again after a refusal, but a proxy in mid-deploy answers 404 too.
_RETRY_REFUSED_AFTER = 60.0


def backoff(previous: float) -> float:
    return min(max(2 * previous, 1.0), _LONGEST_BACKOFF)


def retry_refused_after(refusal: Refused) -> float:
    return refusal.retry_after or _RETRY_REFUSED_AFTER


class Notifier:
    def __init__(
        self, alert_store: AlertStore, transport: Transport[Any], receivers: Mapping[str, Receiver]
    ) -> None:
        """`receivers` has them all, since the others are told when this one refuses."""
        self.transport = transport
        self.idle = threading.Event()  # set between attempts
        self.idle.set()
        self._alert_store = alert_store
        self._receivers = receivers
        self._view = ReceiverView(transport.name, transport.settings.type)
        self._backoff = 0.0
        self._not_before = 0.0
        self._refresh_at = 0.0
        self._failed_at: dict[str, float] = {}  # by model
        self._refusals = Refusals()
        self._heard: dict[
            str, bool
        ] = {}  # by page; False if its opening was given up and nothing has arrived
        self._stopping = False
        self.thread = threading.Thread(
            target=self._run, name=f"receiver {transport.name}", daemon=True
        )
        self.thread.start()

    @property
    def view(self) -> ReceiverView:
        with self._alert_store.changed:
            queue = self._alert_store.queue(self._view.name)
            refused = self._refusals.among(queue)
        view = replace(self._view, queued=len(queue))
        return (
            replace(view, refusing=True, error=view.error or self._refusals.answer)
            if refused
            else view
        )

    def switch(self, transport: Transport[Any], receivers: Mapping[str, Receiver]) -> None:
        """Take new settings after a reload, and try them at once."""
        with self._alert_store.changed:
            if transport.settings != self.transport.settings:
                self._backoff = self._not_before = self._refresh_at = 0.0
                self._refusals.retry_now()
                self._view = replace(
                    self._view, type=transport.settings.type, refusing=False, error=None
                )
            self.transport = transport
            self._receivers = receivers
            self._alert_store.changed.notify_all()

    def stop(self) -> None:
        with self._alert_store.changed:
            self._stopping = True
            self._alert_store.changed.notify_all()

    def _run(self) -> None:
        while errand := self._next_errand():
            errand()
            self.idle.set()

    def _next_errand(self) -> Callable[[], None] | None:
        with self._alert_store.changed:
            while not self._stopping:
                self._report_refusals()
                now = time.monotonic()
                if errand := self._due(now):
                    self.idle.clear()
                    return errand
                self._alert_store.changed.wait(self._pause(now))
        return None

    def _due(self, now: float) -> Callable[[], None] | None:
        transport = self.transport
        if now < self._not_before:
            return None
        if (
            isinstance(transport, AlertmanagerTransport)
            and now >= self._refresh_at
            and self._alert_store.sending
        ):
            self._refresh_at = now + transport.settings.resend_interval.total_seconds()
            return partial(self._refresh, transport)
        if messages := self._refusals.due(
            self._alert_store.sendable(transport.name), transport, now
        ):
            # Each model's messages go in order, but one that keeps failing must not hold up other models'.
            first = min(
                messages, key=lambda message: self._failed_at.get(message.alerts[0].model, 0.0)
            )
            return partial(self._deliver, transport, first)
        return None

    def _pause(self, now: float) -> float | None:
        """Seconds until something falls due by time alone."""
        if now < self._not_before:
            return self._not_before - now
        pauses = []
        if retry_at := self._refusals.next_retry(now):
            pauses.append(retry_at - now)
        if isinstance(self.transport, AlertmanagerTransport):
            pauses.append(max(self._refresh_at - now, 1.0))
        return min(pauses, default=None)

    def _report_refusals(self) -> None:
        name, now = self._view.name, datetime.now(UTC)
        queue = self._alert_store.queue(name)
        if refused := _subjects(self._refusals.among(queue)):
            self._alert_store.note_refusing(
                name, refused, self._refusals.answer, self._receivers, now
            )
        elif not _subjects(
            queue
        ):  # until then, as after a restart, it is not known that the receiver takes them
            self._alert_store.end_refusing(name, self._receivers, now)

    def _refresh(self, transport: AlertmanagerTransport) -> None:
        name = transport.name
        with self._alert_store.changed:
            firing = self._alert_store.firing(name)
            queue = self._alert_store.queue(name)
            repeats = self._alert_store.repeated_resolves(name)
        try:
            if transport.refresh(firing, [end for each in repeats for end in each.resolved], queue):
                self._succeeded()
        except Refused as error:
            self._refused(error, "the firing alerts")
            self._refresh_at = min(self._refresh_at, time.monotonic() + _RETRY_REFUSED_AFTER)
            if error.retry_after:
                self._refresh_at = time.monotonic() + error.retry_after
        except Exception as error:
            self._failed(error, "the firing alerts")
            self._refresh_at = min(
                self._refresh_at, self._not_before + 1
            )  # after a queued message's turn
        for message in repeats:
            if transport.repeated_enough(message.at):
                self._alert_store.finish(message)

    def _deliver(self, transport: Transport[Any], message: Message) -> None:
        model = message.alerts[0].model
        # Where alerts stay open until resolved, a needless resolve does no harm and a missing one does.
        if (
            not message.firing
            and self._heard.get(message.group) is False
            and not transport.destinations()
        ):
            self._finish(transport, message)
            return
        try:
            transport.send(message)
        except Refused as error:
            self._refused(error, message.group)
            self._keep_or_give_up(transport, message, error)
        except (
            Exception
        ) as error:  # a fault of ours is tried again too: the alternative is to lose the page
            self._failed(error, message.group)
            self._failed_at[model] = time.monotonic()
            return
        else:
            self._succeeded()
            self._heard[message.group] = True
            self._finish(transport, message)
        self._failed_at.pop(model, None)
        self._not_before = time.monotonic() + transport.spacing

    def _keep_or_give_up(
        self, transport: Transport[Any], message: Message, refusal: Refused
    ) -> None:
        with self._alert_store.changed:
            if message.id not in outdated(self._alert_store.queue(transport.name), transport):
                self._refusals.add(
                    message, str(refusal), time.monotonic() + retry_refused_after(refusal)
                )
                if (
                    transport.settings != self.transport.settings
                ):  # a reload came during the attempt
                    self._refusals.retry_now()
                return
        if message.kind == "opened":
            self._heard.setdefault(message.group, False)
        self._finish(transport, message)

    def _finish(self, transport: Transport[Any], message: Message) -> None:
        if not message.firing:
            self._heard.pop(message.group, None)
        with self._alert_store.changed:
            self._alert_store.finish(message)
            if resolves := transport.resolves_to_repeat(message):
                self._alert_store.repeat_resolves(message, resolves, datetime.now(UTC))

    def _succeeded(self) -> None:
        view = self._view
        if view.error:
            log.info("Receiver %s accepts messages again", view.name)
        self._backoff = 0.0
        self._view = replace(
            view,
            deliveries=view.deliveries + 1,
            last_delivery=datetime.now(UTC),
            error=None,
            refusing=False,
        )

    def _refused(self, error: Refused, about: str) -> None:
        view = self._view
        log.error("Receiver %s refused the message about %s: %s", view.name, about, error)
        self._view = replace(view, refusals=view.refusals + 1, error=str(error), refusing=True)

    def _failed(self, error: Exception, about: str) -> None:
        view = self._view
        reason = str(error) if isinstance(error, Undelivered) else cause(error)
        self._backoff = backoff(self._backoff)
        wait = max(self._backoff, error.retry_after if isinstance(error, Undelivered) else 0.0)
        self._not_before = time.monotonic() + wait
        log.warning(
            "Receiver %s did not get the message about %s, next try in %.0fs: %s",
            view.name,
            about,
            wait,
            reason,
        )
        self._view = replace(view, failures=view.failures + 1, error=reason)


def _subjects(messages: Iterable[Message]) -> list[Alert]:
    """An alert of each message about a model. Counting the rest, two receivers could keep each other's alert firing."""
    return [
        message.alerts[0] for message in messages if message.alerts[0].key.name != RECEIVER_REFUSING
    ]
