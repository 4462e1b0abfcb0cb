"""The thread that keeps the book and the state database in step, and notices when it cannot."""

import logging
import threading
import time

from monitor.core.logs import cause
from monitor.state.alert_store import AlertStore
from monitor.state.store import Store

log = logging.getLogger(__name__)

_POLL = 2.0
_RETRY = 0.5
_PATIENCE = 4.0  # seconds without the database before pages go out from memory


class Keeper:
    def __init__(self, alert_store: AlertStore, store: Store) -> None:
        self.tried = threading.Event()  # set once the first exchange has ended, well or not
        self.store = store
        self._alert_store = alert_store
        self._cause: str | None = None
        self._waited: float | None = 0.0  # on the exchange under way and the failed ones before it
        self._stopping = False
        self._lost = threading.Event()
        self._thread = threading.Thread(target=self._run, name="state", daemon=True)

    @property
    def error(self) -> str | None:
        return (self._cause or "it does not answer") if self._alert_store.role == "alone" else None

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float) -> None:
        self._stopping = True
        self._alert_store.unsaved.set()
        self._thread.join(timeout)

    def start_afresh(self) -> None:
        """The database's file is gone. Pages go out from memory until a new one holds all that the book does."""
        with self._alert_store.changed:
            self._alert_store.go_alone()
            self._cause = "its file was deleted"
            self._lost.set()
        self._alert_store.unsaved.set()

    def tick(self, seconds: float) -> None:
        """Time is counted in ticks, not by a clock: a process that was frozen must not blame the database."""
        with self._alert_store.changed:
            if self._waited is None:
                return
            self._waited += seconds
            if self._waited >= _PATIENCE and self._alert_store.role != "alone":
                self._alert_store.go_alone()
                log.error(
                    "The state database cannot be used, so pages go out from memory: %s", self.error
                )

    def _run(self) -> None:
        while True:
            last = self._stopping
            self._alert_store.unsaved.clear()
            worked = self._exchange()
            self.tried.set()
            if last:
                return self.store.resign()
            if not worked:
                time.sleep(_RETRY)
            elif not self._stopping:
                self._alert_store.unsaved.wait(_POLL if self.store.shared else None)

    def _exchange(self) -> bool:
        alert_store, began = self._alert_store, time.monotonic()
        with alert_store.changed:
            self._waited = self._waited or 0.0
        if self._lost.is_set():
            self._lost.clear()
            self.store.start_afresh()
            alert_store.mark_all_unsaved()
        try:
            exchange = self.store.exchange(*alert_store.take_changes())
        except Exception as error:  # whatever it is, paging must go on
            if (reason := cause(error)) != self._cause:
                log.warning("The state database failed: %s", reason)
            self._cause = reason
            return False
        with alert_store.changed:
            role = alert_store.role
            alert_store.settle(exchange, began)
            self._waited = None
        if self._cause or role == "alone":
            log.info("The state database is back")
        if self.store.shared and (role != alert_store.role or not self.tried.is_set()):
            log.info(
                "This replica is %s",
                "the leader, and sends" if exchange.leader else "a follower, and does not send",
            )
        self._cause = None
        return True
