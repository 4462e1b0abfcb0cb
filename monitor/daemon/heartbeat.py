"""Calls a dead man's switch, but only while all is well."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta

from monitor.config.service import Heartbeat
from monitor.receivers.http import Caller, Undelivered

log = logging.getLogger(__name__)


class Pulse:
    def __init__(
        self, settings: Heartbeat, interval: timedelta, healthy: Callable[[], bool]
    ) -> None:
        self._caller = Caller("heartbeat", settings)
        self._url = settings.url
        self._seconds = (settings.interval or min(interval, timedelta(minutes=1))).total_seconds()
        self._healthy = healthy
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="heartbeat", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.wait(self._seconds if self._beat() else min(self._seconds, 1.0)):
            pass

    def _beat(self) -> bool:
        if not self._healthy():
            return False
        try:
            self._caller.call("GET", self._url.get_secret_value())
        except Undelivered as error:
            log.warning("The heartbeat failed: %s", error)
        return True
