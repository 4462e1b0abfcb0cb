"""Limits the concurrent reads of a database, so that one locked table cannot hold up others."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field

from monitor.config.model import Labels, Predictions

MOST_PER_SOURCE = 4  # connections; a monitor should take little of a production database
_STUCK_AFTER = 3.0  # seconds; most reads take far less
_POLL_INTERVAL = 0.25  # seconds; nothing announces that a reader has become stuck
_TABLE_IN_QUERY = re.compile(r"\b(?:FROM|JOIN)\s+([^\s(),;]+)", re.IGNORECASE)

Tables = frozenset[str]
Waiting = Callable[[], AbstractContextManager[None]]


class WaitTimeoutError(Exception):
    """Earlier readers of the same tables were stuck for the whole timeout."""


def tables_of(*sides: Predictions | Labels) -> Tables:
    names: set[str] = set()
    for side in sides:
        if side.table:
            names.add(side.table)
        else:
            names |= tables_in(side.query or "")
    return frozenset(names)


def tables_in(query: str) -> Tables:
    """A rough reading, which decides only who waits behind whom."""
    return frozenset(_TABLE_IN_QUERY.findall(query))


@dataclass(eq=False)
class _Reader:
    """A read that is under way."""

    tables: Tables
    since: float = field(default_factory=time.monotonic)

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self.since > _STUCK_AFTER


class ReadLimiter:
    """A semaphore in which a stuck reader counts only against readers of the same tables."""

    def __init__(self, timeout: float, waiting: Waiting) -> None:
        """`waiting` is entered by a thread for as long as it is behind a stuck reader."""
        self._timeout = timeout
        self._waiting = waiting
        self._changed = threading.Condition()
        self._readers: set[_Reader] = set()
        self._last_read: dict[Tables, float] = {}

    @contextmanager
    def take(self, tables: Tables) -> Iterator[None]:
        with self._changed:
            self._wait_for_room(tables)
            reader = _Reader(tables)
            self._readers.add(reader)
        try:
            yield
        finally:
            with self._changed:
                self._readers.remove(reader)
                if time.monotonic() - reader.since < self._timeout:
                    self._last_read[tables] = time.monotonic()
                self._changed.notify_all()

    def _wait_for_room(self, tables: Tables) -> None:
        began = time.monotonic()
        is_marked_waiting = False
        with ExitStack() as stack:
            while not self._has_room(tables):
                if self._is_behind_stuck_reader(tables):
                    last_progress = max(began, self._last_read.get(tables, began))
                    if time.monotonic() - last_progress > self._timeout:
                        raise WaitTimeoutError
                    if not is_marked_waiting:
                        stack.enter_context(self._waiting())
                        is_marked_waiting = True
                self._changed.wait(_POLL_INTERVAL)

    def _has_room(self, tables: Tables) -> bool:
        counted = [
            reader for reader in self._readers if reader.tables == tables or not reader.is_stuck
        ]
        return len(counted) < MOST_PER_SOURCE

    def _is_behind_stuck_reader(self, tables: Tables) -> bool:
        return any(reader.tables == tables and reader.is_stuck for reader in self._readers)
