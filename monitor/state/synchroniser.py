"""The thread that keeps the alert store and the state database in step."""

import logging
import threading
import time

from monitor.core.logs import cause
from monitor.state.alert_store import AlertStore
from monitor.state.database import NewerState
from monitor.state.session import DatabaseSession

log = logging.getLogger(__name__)

# In seconds.
_POLL_EVERY = 2.0  # finds new silences, and renews the lease several times before it could end
_RETRY_AFTER = 0.5
_PAGE_FROM_MEMORY_AFTER = 4.0  # without the database; several retries, but no long wait for a page


class Synchroniser:
    """Saves each change, follows other replicas, and notices when the database cannot be used."""

    def __init__(self, alert_store: AlertStore, session: DatabaseSession) -> None:
        self.tried = threading.Event()  # set once the first exchange has ended, well or not
        self.refusal: NewerState | None = None  # once this is set, the daemon must stop
        self.session = session
        self._alert_store = alert_store
        self._cause: str | None = None
        self._waited: float | None = 0.0  # on the exchange under way and the failed ones before it
        self._stopping = False
        self._file_deleted = threading.Event()
        self._thread = threading.Thread(target=self._run, name="state", daemon=True)

    @property
    def error(self) -> str | None:
        if self._alert_store.role != "alone":
            return None
        return self._cause or "it does not answer"

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float) -> None:
        self._stopping = True
        self._alert_store.unsaved.set()
        self._thread.join(timeout)

    def start_afresh(self) -> None:
        """The database's file is gone. Pages go out from memory until a new one is filled."""
        with self._alert_store.changed:
            self._alert_store.go_alone()
            self._cause = "its file was deleted"
            self._file_deleted.set()
        self._alert_store.unsaved.set()

    def tick(self, seconds: float) -> None:
        """Counts time in ticks, not by a clock: a frozen process must not blame the database."""
        # A migration may be slow, and paging before the state is read would repeat open pages.
        if self.session.migrating or self.refusal:
            return
        with self._alert_store.changed:
            if self._waited is None:
                return
            self._waited += seconds
            if self._waited >= _PAGE_FROM_MEMORY_AFTER and self._alert_store.role != "alone":
                self._alert_store.go_alone()
                log.error(
                    "The state database cannot be used, so pages go out from memory: %s", self.error
                )

    def _run(self) -> None:
        while not self.refusal:
            last = self._stopping
            self._alert_store.unsaved.clear()
            worked = self._exchange()
            self.tried.set()
            if last:
                self.session.resign()
                return
            if not worked:
                time.sleep(_RETRY_AFTER)
            elif not self._stopping:
                self._alert_store.unsaved.wait(_POLL_EVERY)

    def _exchange(self) -> bool:
        alert_store = self._alert_store
        began = time.monotonic()
        with alert_store.changed:
            self._waited = self._waited or 0.0
        if self._file_deleted.is_set():
            self._file_deleted.clear()
            self.session.start_afresh()
            alert_store.mark_all_unsaved()
        try:
            exchange = self.session.exchange(*alert_store.take_changes())
        except NewerState as refusal:
            self.refusal = refusal
            return False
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
        if self.session.shared and (role != alert_store.role or not self.tried.is_set()):
            if exchange.leader:
                log.info("This replica is the leader, and sends")
            else:
                log.info("This replica is a follower, and does not send")
        self._cause = None
        return True
