"""Rows from a table or a query: the newest each cycle, and all of them as often as is cheap.

The bookmark holds:

    shape    the kind of time column, whether rows have versions, and the columns
    mark     the watermark: each cycle reads the rows after it
    read     when all rows were last read
    rows     how many there were
    costs    the seconds that the last few such reads took
    stamps   those of the database's files, if it has any
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import duckdb

from monitor.config.urls import backend, database_file
from monitor.core.errors import UserError
from monitor.core.times import HOUR, MINUTE, SECOND, micros
from monitor.sources.base import BaseSource, records
from monitor.sources.databases.connections import Connections
from monitor.sources.databases.limiter import tables_of
from monitor.sources.databases.reading import Reading, locate
from monitor.sources.files.listing import Stamp, stamp
from monitor.sources.filters import TimeKind
from monitor.sources.projection import Projection
from monitor.sources.source import Batch, Bookmark

LONGEST_UNCHECKED = 15 * MINUTE  # a correction to an old row shows within this time
# These charge for the bytes scanned or the time spent scanning, so a quick read is not a cheap one.
_METERED = ("awsathena", "bigquery", "databricks", "redshift", "snowflake")
_METERED_RECHECK_PERIOD = HOUR
# A full read that takes up to this share of the interval is made each cycle.
_CHEAP_SHARE_OF_INTERVAL = 1 / 20
# Dearer ones are spaced out to take this share of the database's time.
_SHARE_OF_TIME_FOR_RECHECKS = 1 / 100
_COSTS_KEPT = 3  # the least of them counts
# A read of few rows may take seconds on a busy machine, and is still cheap.
_FEW_ROWS = 20_000
_LONGEST_READ_OF_FEW_ROWS = 3 * SECOND
_OVERLAP = 5 * MINUTE  # for rows that are committed a little after their time
_FIRST_OVERLAP = 3 * HOUR  # until the newest row is known; a warehouse is loaded well behind time
_INTERVALS_TO_NEXT_CYCLE = 1.5  # it may start a little late


class DatabaseSource(BaseSource):
    """A `Source` over a table or a query."""

    def __init__(
        self, projection: Projection, connections: Connections, interval: timedelta
    ) -> None:
        super().__init__(projection)
        self._source = projection.rows.source or ""
        self._connections = connections
        self._interval = micros(interval)
        self._failure: str | None = None

    def pull(
        self, db: duckdb.DuckDBPyConnection, since: int, bookmark: Bookmark, now: int
    ) -> Iterator[Batch]:
        stamps = self._stamps()
        is_unchanged = stamps and stamps == bookmark.get("stamps")
        # A view or a query can depend on the clock, so even an unchanged file is read now and then.
        if is_unchanged and not self._overdue(bookmark["read"], now, LONGEST_UNCHECKED):
            bookmark["checked"] = now
            return
        with self._reading(db) as reading:
            in_full = self._recheck_is_due(bookmark, now)
            if in_full:
                self._update_shape(reading, bookmark)
            kind, has_row_versions, *_ = bookmark["shape"]
            if has_row_versions:
                from monitor.sources.databases.slots import Slots

                in_full = in_full or bookmark["mark"] is None
                yield from Slots(reading, kind, since, bookmark, now).pull(check_older=in_full)
            elif in_full:
                yield from _read_all(reading, kind, since, bookmark, now)
            elif kind != "other":
                yield from _read_newest(reading, kind, bookmark, now)
        if in_full:
            costs = [*bookmark.get("costs", []), reading.seconds][-_COSTS_KEPT:]
            bookmark.update(checked=now, read=now, stamps=stamps, costs=costs)

    def sample(self, db: duckdb.DuckDBPyConnection, rows: int) -> list[dict[str, Any]]:
        with self._reading(db) as reading:
            query = reading.session.limited(reading.query("1 = 1"), rows)
            with reading.select(query, None) as select:
                # One more than there can be, so that the answer is read to its end.
                return records(db, select, rows + 1)

    def describe_failure(self, error: Exception) -> str:
        return self._failure or super().describe_failure(error)

    @contextmanager
    def _reading(self, db: duckdb.DuckDBPyConnection) -> Iterator[Reading]:
        self._failure = None
        prefix = f"{self.projection.place}: cannot read {self.projection.origin}"
        with self._connections.session(self._source, tables_of(self.projection.rows)) as session:

            def keep_failure(error: Exception) -> None:
                self._failure = f"{prefix}: {session.describe_error(error)}"

            try:
                relation, columns = locate(session, self.projection)
                yield Reading(db, session, self.projection, relation, columns, keep_failure)
            except UserError:
                raise
            except Exception as error:  # each driver has its own classes
                raise UserError(
                    self._failure or f"{prefix}: {session.describe_error(error)}"
                ) from None

    def _update_shape(self, reading: Reading, bookmark: Bookmark) -> None:
        kind = reading.time_kind()
        is_table = bool(self.projection.rows.table) and not self.projection.where
        has_row_versions = is_table and reading.session.has_row_versions(reading.relation)
        shape = [kind, has_row_versions, *reading.columns.values()]
        if shape != bookmark.get("shape"):
            bookmark.update(shape=shape, mark=None)

    def _recheck_is_due(self, bookmark: Bookmark, now: int) -> bool:
        """One slow read proves nothing: it may have waited for a lock, or for a busy host."""
        if "read" in bookmark and backend(self._connections.url(self._source)) in _METERED:
            return not 0 <= now - bookmark["read"] < _METERED_RECHECK_PERIOD
        costs = bookmark.get("costs", [])
        cost = min(costs, default=0) * SECOND
        may_be_quick = len(costs) < _COSTS_KEPT or cost <= _LONGEST_READ_OF_FEW_ROWS
        if may_be_quick and bookmark.get("rows", 0) <= _FEW_ROWS:
            return True
        if cost <= self._interval * _CHEAP_SHARE_OF_INTERVAL:
            return True
        period = min(LONGEST_UNCHECKED, cost / _SHARE_OF_TIME_FOR_RECHECKS)
        return self._overdue(bookmark["read"], now, period)

    def _overdue(self, last: int, now: int, period: float) -> bool:
        """Whether waiting for the next cycle would overrun the period."""
        return not 0 <= now - last < period - _INTERVALS_TO_NEXT_CYCLE * self._interval

    def _stamps(self) -> list[Stamp] | None:
        path = database_file(self._connections.url(self._source))
        if path is None:
            return None
        files = (Path(f"{path.resolve()}{suffix}") for suffix in ("", "-wal", ".wal"))
        with suppress(OSError):
            return [stamp(file.stat()) for file in files if file.exists() and file.stat().st_size]
        return None


def _read_all(
    reading: Reading, kind: TimeKind, since: int, bookmark: Bookmark, now: int
) -> Iterator[Batch]:
    query = reading.query(reading.later_than(kind, since))
    with reading.select(query, since) as select:
        yield Batch(select)
    bookmark.update(rows=reading.rows, mark=max(since, now - _FIRST_OVERLAP))


def _read_newest(reading: Reading, kind: TimeKind, bookmark: Bookmark, now: int) -> Iterator[Batch]:
    """The rows after the watermark. Those dated in the future do not move it."""
    db = reading.db
    time = reading.projection.dated_by
    watermark = bookmark["mark"]
    query = reading.query(reading.later_than(kind, watermark))
    with reading.select(query, watermark) as select:
        db.execute(f"CREATE OR REPLACE TEMP TABLE tail AS FROM ({select}) WHERE {time} IS NOT NULL")
    [(newest,)] = db.execute(f"SELECT max({time}) FROM tail WHERE {time} <= {now}").fetchall()
    yield Batch("FROM tail", after=watermark)
    db.execute("DROP TABLE tail")
    if newest is not None:
        bookmark["mark"] = max(watermark, newest - _OVERLAP)
