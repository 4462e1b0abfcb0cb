"""Shares out a source's connections, so that the readers of one locked table cannot hold up those of another."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field

from monitor.config.model import Labels, Predictions

MOST_PER_SOURCE = 4
_STUCK_AFTER = 3.0  # seconds; most reads take far less
_LOOK_AGAIN_AFTER = 0.25  # seconds; nothing announces that a reader has become stuck
_TABLE_IN_QUERY = re.compile(r"\b(?:FROM|JOIN)\s+([^\s(),;]+)", re.IGNORECASE)

Tables = frozenset[str]
Waiting = Callable[[], AbstractContextManager[None]]


class NoTurnError(Exception):
    """Earlier readers of the same tables were stuck for the whole timeout."""


def tables_of(*sides: Predictions | Labels) -> Tables:
    return frozenset(
        name
        for side in sides
        for name in ([side.table] if side.table else tables_in(side.query or ""))
    )


def tables_in(query: str) -> Tables:
    """A rough reading, which decides only who waits behind whom."""
    return frozenset(_TABLE_IN_QUERY.findall(query))


@dataclass(eq=False)
class _Reader:
    tables: Tables
    since: float = field(default_factory=time.monotonic)

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self.since > _STUCK_AFTER


class Turns:
    """Four readers at a time. One that is stuck counts only against those that want the same tables."""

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
        is_set_aside = False
        with ExitStack() as stack:
            while not self._has_room(tables):
                if self._is_behind_stuck_reader(tables):
                    if (
                        time.monotonic() - max(began, self._last_read.get(tables, began))
                        > self._timeout
                    ):
                        raise NoTurnError
                    if not is_set_aside:
                        stack.enter_context(self._waiting())
                        is_set_aside = True
                self._changed.wait(_LOOK_AGAIN_AFTER)

    def _has_room(self, tables: Tables) -> bool:
        counted = [
            reader for reader in self._readers if reader.tables == tables or not reader.is_stuck
        ]
        return len(counted) < MOST_PER_SOURCE

    def _is_behind_stuck_reader(self, tables: Tables) -> bool:
        return any(reader.tables == tables and reader.is_stuck for reader in self._readers)
