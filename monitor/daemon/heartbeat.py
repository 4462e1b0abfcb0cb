"""Calls a dead man's switch, but only while all is well."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta

from monitor.config.service import Heartbeat
from monitor.receivers.http import HttpClient, Undelivered

log = logging.getLogger(__name__)

_LONGEST_DEFAULT_INTERVAL = timedelta(minutes=1)
_RECHECK_HEALTH_AFTER = 1.0  # seconds, so that the first beat after a start is not late


class HeartbeatSender:
    """A thread that calls the heartbeat's URL at each interval."""

    def __init__(
        self, settings: Heartbeat, interval: timedelta, healthy: Callable[[], bool]
    ) -> None:
        self._client = HttpClient("heartbeat", settings)
        self._url = settings.url
        default_interval = min(interval, _LONGEST_DEFAULT_INTERVAL)
        self._seconds = (settings.interval or default_interval).total_seconds()
        self._healthy = healthy
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="heartbeat", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            if self._healthy():
                self._beat()
                self._stopped.wait(self._seconds)
            else:
                self._stopped.wait(min(self._seconds, _RECHECK_HEALTH_AFTER))

    def _beat(self) -> None:
        try:
            self._client.call("GET", self._url.get_secret_value())
        except Undelivered as error:
            log.warning("The heartbeat failed: %s", error)
