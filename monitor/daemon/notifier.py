"""One thread for each receiver, so that a slow one delays nothing else."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from monitor.alerts.deliveries import DeliveryStatus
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

# In seconds.
_FIRST_BACKOFF = 1.0
_LONGEST_BACKOFF = 30.0  # so that a page soon follows its receiver's return
_SHORTEST_PAUSE = 1.0  # a follower's refresh is always overdue, and must not spin
# Services advise against trying again after a refusal, but a proxy in mid-deploy answers 404 too.
_RETRY_REFUSED_AFTER = 60.0


def backoff(previous: float) -> float:
    return min(max(2 * previous, _FIRST_BACKOFF), _LONGEST_BACKOFF)


def retry_refused_after(refusal: Refused) -> float:
    return refusal.retry_after or _RETRY_REFUSED_AFTER


class Notifier:
    """Delivers one receiver's queue, and retries what fails. Times are on the monotonic clock."""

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
        # By group: True once a message has arrived, False if its opening was given up before that.
        self._delivered: dict[str, bool] = {}
        self._noted: dict[str, DeliveryStatus] = {}  # the latest stored, by a message's id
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
        if refused:
            return replace(view, refusing=True, error=view.error or self._refusals.answer)
        return view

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
        while task := self._next_task():
            task()
            self.idle.set()

    def _next_task(self) -> Callable[[], None] | None:
        with self._alert_store.changed:
            while not self._stopping:
                self._report_refusals()
                now = time.monotonic()
                if task := self._due(now):
                    self.idle.clear()
                    return task
                self._alert_store.changed.wait(self._pause(now))
        return None

    def _due(self, now: float) -> Callable[[], None] | None:
        transport = self.transport
        if now < self._not_before:
            return None
        refresh_due = now >= self._refresh_at and self._alert_store.sending
        if isinstance(transport, AlertmanagerTransport) and refresh_due:
            self._refresh_at = now + transport.settings.resend_interval.total_seconds()
            return partial(self._refresh, transport)
        messages = self._refusals.due(self._alert_store.sendable(transport.name), transport, now)
        if not messages:
            return None
        # Each model's messages go in order, but one that keeps failing must not hold up the rest.
        first = min(messages, key=lambda each: self._failed_at.get(each.alerts[0].model, 0.0))
        return partial(self._deliver, transport, first)

    def _pause(self, now: float) -> float | None:
        """Seconds until something falls due by time alone."""
        if now < self._not_before:
            return self._not_before - now
        pauses = []
        if retry_at := self._refusals.next_retry(now):
            pauses.append(retry_at - now)
        if isinstance(self.transport, AlertmanagerTransport):
            pauses.append(max(self._refresh_at - now, _SHORTEST_PAUSE))
        return min(pauses, default=None)

    def _report_refusals(self) -> None:
        name = self._view.name
        now = datetime.now(UTC)
        queue = self._alert_store.queue(name)
        if refused := _model_alerts(self._refusals.among(queue)):
            self._alert_store.note_refusing(
                name, refused, self._refusals.answer, self._receivers, now
            )
        elif not _model_alerts(queue):
            # A restart forgets refusals, so only an empty queue shows that they are over.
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
            after_queued_message = self._not_before + _SHORTEST_PAUSE
            self._refresh_at = min(self._refresh_at, after_queued_message)
        for message in repeats:
            if transport.repeated_enough(message.at):
                self._alert_store.finish(message)

    def _deliver(self, transport: Transport[Any], message: Message) -> None:
        model = message.alerts[0].model
        never_opened = self._delivered.get(message.group) is False
        # Where alerts stay open until resolved, a needless resolve is safer than a missing one.
        if never_opened and not message.firing and not transport.destinations():
            self._note(message, "dropped", "The receiver never got the page that this resolves.")
            self._finish(transport, message)
            return
        try:
            transport.send(message)
        except Refused as error:
            self._refused(error, message.group)
            self._note(message, "refused", str(error))
            self._keep_or_give_up(transport, message, error)
            self._failed_at[model] = time.monotonic()
        except Exception as error:  # a fault of ours is tried again too, or the page would be lost
            self._failed(error, message.group)
            self._note(message, "failed", self._view.error or "")
            self._failed_at[model] = time.monotonic()
            return
        else:
            self._succeeded()
            self._note(message, "delivered")
            self._delivered[message.group] = True
            self._finish(transport, message)
            self._failed_at.pop(model, None)
        self._not_before = time.monotonic() + transport.spacing

    def _note(self, message: Message, status: DeliveryStatus, answer: str = "") -> None:
        """Only a change is stored, so that a day of retries does not fill the history."""
        if self._noted.get(message.id) != status:
            self._noted[message.id] = status
            self._alert_store.note_delivery(message, status, answer)

    def _keep_or_give_up(
        self, transport: Transport[Any], message: Message, refusal: Refused
    ) -> None:
        with self._alert_store.changed:
            if message.id not in outdated(self._alert_store.queue(transport.name), transport):
                retry_at = time.monotonic() + retry_refused_after(refusal)
                self._refusals.add(message, str(refusal), retry_at)
                if transport.settings != self.transport.settings:  # reloaded during the attempt
                    self._refusals.retry_now()
                return
        if message.kind == "opened":
            self._delivered.setdefault(message.group, False)
        self._finish(transport, message)

    def _finish(self, transport: Transport[Any], message: Message) -> None:
        self._noted.pop(message.id, None)
        if not message.firing:
            self._delivered.pop(message.group, None)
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
        wait = self._backoff = backoff(self._backoff)
        if isinstance(error, Undelivered):
            reason = str(error)
            wait = max(wait, error.retry_after)
        else:
            reason = cause(error)
        self._not_before = time.monotonic() + wait
        log.warning(
            "Receiver %s did not get the message about %s, next try in %.0fs: %s",
            view.name,
            about,
            wait,
            reason,
        )
        self._view = replace(view, failures=view.failures + 1, error=reason)


def _model_alerts(messages: Iterable[Message]) -> list[Alert]:
    """An alert of each message that is about a model.

    If the other messages counted, two receivers could keep each other's refusal alert firing.
    """
    alerts = (message.alerts[0] for message in messages)
    return [alert for alert in alerts if alert.key.name != RECEIVER_REFUSING]
