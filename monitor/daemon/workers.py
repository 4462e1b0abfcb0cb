"""The threads that run cycles. They are few, but more are added while all of them are stuck."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_USUAL = min((os.cpu_count() or 1) + 1, 8)  # each cycle that runs takes memory
_MOST = 32  # bounds the threads that sources which hang can tie up
_STUCK_AFTER = 3.0  # seconds in which jobs wait and none is begun


class Workers:
    """Daemon threads, so that a query that cannot be interrupted does not delay the exit."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._jobs: deque[Callable[[], None]] = deque()
        self._threads = 0
        self._busy = 0
        self._waiting = 0  # of the busy threads
        self._progress = time.monotonic()
        self._stopping = False

    def submit(self, job: Callable[[], None]) -> None:
        with self._changed:
            if self._stopping:
                return
            self._jobs.append(job)
            if self._working < _USUAL and self._threads < self._busy + len(self._jobs):
                self._add_thread()
            self._changed.notify()

    def tend(self) -> None:
        """Keep the models of a hung source from starving the rest."""
        with self._changed:
            stuck = time.monotonic() - self._progress > _STUCK_AFTER
            if stuck and self._jobs and self._working < _MOST:
                self._add_thread()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For a job that only waits inside the block. Another thread takes its place."""
        with self._changed:
            self._waiting += 1
            if self._jobs:
                self._add_thread()
        try:
            yield
        finally:
            with self._changed:
                self._waiting -= 1

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._jobs.clear()
            self._changed.notify_all()

    def wait(self, timeout: float) -> bool:
        """Whether every job has ended."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._threads, timeout)

    @property
    def _working(self) -> int:
        return self._threads - self._waiting

    def _add_thread(self) -> None:
        self._threads += 1
        threading.Thread(target=self._work, name="cycle", daemon=True).start()

    def _work(self) -> None:
        while job := self._take():
            try:
                job()
            finally:
                with self._changed:
                    self._busy -= 1

    def _take(self) -> Callable[[], None] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._stopping or self._working > _USUAL)
            if not self._jobs:
                self._threads -= 1
                self._changed.notify_all()
                return None
            self._busy += 1
            self._progress = time.monotonic()
            return self._jobs.popleft()
