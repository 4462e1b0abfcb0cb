"""Puts the daemon together, reloads it and stops it."""

import logging
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from monitor.config.files import ConfigPaths
from monitor.config.load import load_config
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.logs import cause
from monitor.daemon.former_receivers import FormerReceivers
from monitor.daemon.heartbeat import HeartbeatSender
from monitor.daemon.locks import StateFile, lock_ledger_folder
from monitor.daemon.notifier import Notifier
from monitor.daemon.orders import Order
from monitor.daemon.runners import ModelRunners
from monitor.daemon.server import App, Listener, tls_context
from monitor.daemon.silence_watch import SilenceWatch
from monitor.receivers.base import Transport
from monitor.receivers.open import open_transport
from monitor.state.alert_store import AlertStore
from monitor.state.database import locate, open_engine
from monitor.state.history import StoredHistory
from monitor.state.session import DatabaseSession
from monitor.state.snapshot import Snapshot
from monitor.state.synchroniser import Synchroniser
from monitor.views.gauges.exposition import Exposition

log = logging.getLogger(__name__)

# In seconds.
_TICK = 0.5  # how often the main thread does its upkeep
_STATE_READ_WITHIN = 2.0  # the first cycles wait this long to know what is already firing
_READY_WITHIN = 30.0  # one slow model must not keep the daemon out of service
_STOP_WITHIN = 3.0  # inside the five that `ontarget run --help` promises
_LAST_WRITE = 1.0  # the part of that which is kept for storing the state


class Loaded(NamedTuple):
    """A configuration, and all that is built from it, so that putting it to use cannot fail."""

    config: Config
    transports: dict[str, Transport[Any]]
    heartbeat: HeartbeatSender | None
    tls: ssl.SSLContext | None
    at: datetime


class Daemon:
    """The whole of `ontarget run`. `serve` is the main thread."""

    def __init__(
        self, config_path: Path | ConfigPaths, listen: str | None, orders: SimpleQueue[Order]
    ) -> None:
        self._path = config_path
        self._listen = listen
        self._orders = orders
        self._began = time.monotonic()
        self._reload_error: str | None = None
        self._notifiers: dict[str, Notifier] = {}
        self._silence_watch = SilenceWatch()
        self._loaded = self._load()
        config = self._loaded.config

        place = locate(config.state.get_secret_value() if config.state else None, config.data_dir)
        engine = open_engine(place)
        self._state_file = StateFile(place, engine) if isinstance(place, Path) else None
        self._ledger_lock = lock_ledger_folder(config.data_dir)
        session = DatabaseSession(engine, config.retention)
        self._alert_store = AlertStore(session.shared)
        self._former_receivers = FormerReceivers(self._alert_store)
        self._synchroniser = Synchroniser(self._alert_store, session)
        gauges = Exposition()
        folder = self._ledger_lock.path.parent
        self._runners = ModelRunners(config, folder, self._alert_store, gauges)
        history = StoredHistory(engine, lambda: self._synchroniser.error is None)
        self._app = App(config.web, self._snapshot, gauges, history, self._ready, self._ask_reload)
        self._listener = Listener(config.listen, self._app, self._loaded.tls)

    def serve(self) -> None:
        config = self._loaded.config
        log.info(
            "Watching %d model(s); the status page is at %s", len(config.models), config.public_url
        )
        if not config.receivers:
            log.info("No receiver is configured, so alerts are only logged")
        self._synchroniser.start()
        self._start_sending()
        self._synchroniser.tried.wait(_STATE_READ_WITHIN)
        self._refuse_newer_state()
        epoch = self._alert_store.epoch
        self._alert_store.retain(config, datetime.now(UTC))
        self._runners.start()
        while (order := self._next_order()) != "stop":
            self._refuse_newer_state()
            if order:
                self._reload(order)
            self._restore_files()
            self._runners.tend()
            self._follow_silences()
            if epoch != self._alert_store.epoch:
                epoch = self._alert_store.epoch
                self._alert_store.retain(self._loaded.config, datetime.now(UTC))
                self._runners.wake()
        self._stop()

    def _follow_silences(self) -> None:
        """A cycle sends what a silence held back, with fresh figures, so it must not wait."""
        for model in self._silence_watch.released(self._alert_store.silences(datetime.now(UTC))):
            self._runners.wake_model(model)

    def _refuse_newer_state(self) -> None:
        """Paging from memory would repeat its open pages, and resolve none of them."""
        if refusal := self._synchroniser.refusal:
            self._stop()
            raise refusal

    def _restore_files(self) -> None:
        """Put back what was deleted from data_dir."""
        # The state and the ledger each report a folder that they cannot write in.
        with suppress(UserError):
            self._ledger_lock.take()
        if self._state_file is None:
            return
        with suppress(UserError):
            self._state_file.lock.take()
        if self._state_file.just_deleted():
            log.error(
                "%s was deleted. Alerts will be stored again, but their history is lost",
                self._state_file.path,
            )
            self._synchroniser.start_afresh()

    def _next_order(self) -> Order | None:
        began = time.monotonic()
        try:
            return self._orders.get(timeout=_TICK)
        except Empty:
            return None
        finally:
            self._synchroniser.tick(min(time.monotonic() - began, _TICK))

    def _load(self) -> Loaded:
        config = load_config(self._path)
        config = config.model_copy(update={"listen": self._listen or config.listen})
        transports = {name: open_transport(name, config) for name in config.receivers}
        heartbeat = None
        if config.heartbeat:
            heartbeat = HeartbeatSender(config.heartbeat, config.interval, self._healthy)
        return Loaded(config, transports, heartbeat, tls_context(config.web.tls), datetime.now(UTC))

    def _reload(self, order: Order) -> None:
        try:
            loaded = self._load()
            _refuse_restart_only(self._loaded.config, loaded.config)
        except Exception as error:
            self._reload_error = cause(error)
            log.error(
                "The reload was rejected, and the previous configuration stays in use: %s",
                self._reload_error,
            )
        else:
            if self._loaded.heartbeat:
                self._loaded.heartbeat.stop()
            self._loaded = loaded
            self._reload_error = None
            self._synchroniser.session.retention = loaded.config.retention
            self._app.settings = loaded.config.web
            self._listener.use(loaded.tls)
            self._start_sending()
            self._runners.configure(loaded.config)
            self._alert_store.retain(loaded.config, datetime.now(UTC))
            log.info("Reloaded %s", self._path)
        if isinstance(order, SimpleQueue):
            order.put(self._reload_error)

    def _ask_reload(self) -> str | None:
        answer: SimpleQueue[str | None] = SimpleQueue()
        self._orders.put(answer)
        return answer.get()

    def _start_sending(self) -> None:
        receivers = self._loaded.config.receivers
        earlier = dict(self._notifiers)
        notifiers = {}
        with self._alert_store.changed:
            self._former_receivers.reconfigure(earlier, self._loaded.transports)
            for name, transport in self._loaded.transports.items():
                notifier = earlier.pop(name, None) or Notifier(
                    self._alert_store, transport, receivers
                )
                notifier.switch(transport, receivers)
                notifiers[name] = notifier
            for notifier in earlier.values():
                notifier.stop()
        self._notifiers = notifiers
        if self._loaded.heartbeat:
            self._loaded.heartbeat.start()

    def _snapshot(self) -> Snapshot:
        return Snapshot(
            models=self._runners.views(),
            receivers={name: notifier.view for name, notifier in self._notifiers.items()},
            external_url=self._loaded.config.public_url,
            reloaded_at=self._loaded.at,
            reload_error=self._reload_error,
            leader=self._alert_store.sending,
            state_error=self._synchroniser.error,
            silences=self._alert_store.silences(datetime.now(UTC)),
        )

    def _ready(self) -> bool:
        late = time.monotonic() - self._began > _READY_WITHIN
        return late or all(view.evaluations for view in self._runners.views().values())

    def _healthy(self) -> bool:
        receivers = [notifier.view for notifier in self._notifiers.values()]
        undelivered = any(receiver.error and receiver.queued for receiver in receivers)
        return self._alert_store.sending and self._runners.healthy() and not undelivered

    def _stop(self) -> None:
        log.info("Stopping")
        deadline = time.monotonic() + _STOP_WITHIN
        self._runners.pause()
        closers = [
            threading.Thread(target=part.close, daemon=True)
            for part in (self._runners, self._listener)
        ]
        for thread in closers:
            thread.start()
        if self._loaded.heartbeat:
            self._loaded.heartbeat.stop()
        for notifier in self._notifiers.values():
            notifier.stop()
        # A message that is on its way gets recorded, so that it is not sent again.
        for notifier in self._notifiers.values():
            notifier.thread.join(deadline - _LAST_WRITE - time.monotonic())
        self._former_receivers.wait(deadline - _LAST_WRITE)
        self._synchroniser.stop(deadline - time.monotonic())
        for thread in closers:
            thread.join(deadline - time.monotonic())


def _refuse_restart_only(old: Config, new: Config) -> None:
    keys = ("listen", "state", "data_dir", "memory")
    changed = [key for key in keys if getattr(old, key) != getattr(new, key)]
    if bool(old.web.tls) != bool(new.web.tls):
        changed.append("web.tls")
    if changed:
        raise UserError(f"{', '.join(changed)} can be changed only by a restart")
