"""The connections to the configured databases, which all models share."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

from monitor.config.root import Config
from monitor.config.urls import backend
from monitor.core.errors import UserError
from monitor.core.times import spoken_duration
from monitor.sources.base import error_summary
from monitor.sources.databases.limiter import (
    MOST_PER_SOURCE,
    ReadLimiter,
    Tables,
    Waiting,
    WaitTimeoutError,
    tables_in,
)

if TYPE_CHECKING:
    from monitor.sources.databases.session import Session

_LONGEST_ROW_SHOWN = 200  # characters


class Connections:
    """A small pool of sessions for each entry of `sources`."""

    def __init__(self, config: Config, waiting: Waiting = nullcontext) -> None:
        self._config = config
        self._lock = threading.Lock()
        timeout = config.query_timeout.total_seconds()
        self._limiters = {source: ReadLimiter(timeout, waiting) for source in config.sources}
        self._idle: dict[str, list[Session]] = {source: [] for source in config.sources}
        self._busy: set[Session] = set()
        self._closed = False

    def url(self, source: str) -> str:
        return self._config.sources[source].get_secret_value()

    @contextmanager
    def session(self, source: str, tables: Tables = frozenset()) -> Iterator[Session]:
        """A read-only transaction that ends with the block, or after `query_timeout`."""
        with self._within_limit(source, tables):
            session = self._begin(source)
            timeout = self._config.query_timeout.total_seconds()
            too_slow = f"the query took longer than {self._timeout_setting}"
            timer = threading.Timer(timeout, session.interrupt, [too_slow])
            timer.daemon = True
            timer.start()
            reusable = False
            try:
                yield session
                reusable = session.keeps_open
            finally:
                timer.cancel()
                timer.join()
                self._end(source, session, reusable)

    def scalar(self, source: str, query: str) -> float:
        """The one number that a threshold's query gives."""
        with self.session(source, tables_in(query)) as session:
            try:
                rows = session.first_rows_as_text(query, 2)  # a second shows that there are several
            except Exception as error:
                raise UserError(
                    f"sources.{source}: the threshold's query failed: {session.describe_error(error)}"
                ) from None
        with suppress(TypeError, ValueError):
            [(value,)] = rows
            if math.isfinite(number := float(value)):
                return number
        if not rows:
            found = "no row"
        elif len(rows) > 1:
            found = "several rows"
        else:
            found = repr(rows[0])[:_LONGEST_ROW_SHOWN]
        raise UserError(
            f"sources.{source}: the threshold's query must give one row with one number,"
            f" and gave {found}"
        )

    def interrupt(self) -> None:
        with self._lock:
            busy = list(self._busy)
        for session in busy:
            session.interrupt("the query was interrupted")

    def close(self) -> None:
        """Close the idle connections now, and the others when their work ends."""
        with self._lock:
            self._closed = True
            idle = [session for sessions in self._idle.values() for session in sessions]
            self._idle = {source: [] for source in self._idle}
        for session in idle:
            _discard(session)

    @contextmanager
    def _within_limit(self, source: str, tables: Tables) -> Iterator[None]:
        try:
            with self._limiters[source].take(tables):
                yield
        except WaitTimeoutError:
            raise UserError(
                f"sources.{source}: waited longer than {self._timeout_setting}"
                f" behind other reads of {', '.join(sorted(tables))}"
            ) from None

    @property
    def _timeout_setting(self) -> str:
        return f"query_timeout ({spoken_duration(self._config.query_timeout)})"

    def _begin(self, source: str) -> Session:
        while True:
            with self._lock:
                reused = self._idle[source].pop() if self._idle[source] else None
            session = reused
            try:
                session = reused or self._connect(source)
                session.begin()
            except Exception as error:  # each driver has its own classes
                if session:
                    _discard(session)
                if not reused:  # or it may only have been dropped while idle
                    raise UserError(
                        f"sources.{source}: cannot connect: {error_summary(error)}"
                    ) from None
            else:
                with self._lock:
                    self._busy.add(session)
                return session

    def _end(self, source: str, session: Session, reusable: bool) -> None:
        with self._lock:
            self._busy.discard(session)
        if reusable and not session.interrupted:
            with suppress(Exception):
                session.end()
                with self._lock:
                    if not self._closed and len(self._idle[source]) < MOST_PER_SOURCE:
                        self._idle[source].append(session)
                        return
        _discard(session)

    def _connect(self, source: str) -> Session:
        """Each driver is imported only when it is needed, since importing is slow."""
        url = self.url(source)
        timeout = self._config.query_timeout
        try:
            match backend(url):
                case "sqlite":
                    from monitor.sources.databases.sqlite import SqliteSession

                    return SqliteSession(url)
                case "duckdb":
                    from monitor.sources.databases.duck import DuckSession

                    return DuckSession(url)
                case "postgresql":
                    from monitor.sources.databases.postgres import PostgresSession

                    return PostgresSession(url, timeout)
                case "mysql" | "mariadb":
                    from monitor.sources.databases.mysql import MysqlSession

                    return MysqlSession(url, timeout)
                case "clickhousedb":
                    from monitor.sources.databases.clickhouse import ClickHouseSession

                    return ClickHouseSession(url, timeout)
                case "trino":
                    from monitor.sources.databases.trino import TrinoSession

                    return TrinoSession(url, timeout)
                case _:
                    from monitor.sources.databases.generic import GenericSession

                    return GenericSession(url)
        except ImportError as error:
            from monitor.sources.databases.drivers import missing_driver

            raise UserError(missing_driver(url, error)) from None


def _discard(session: Session) -> None:
    with suppress(Exception):
        session.close()
