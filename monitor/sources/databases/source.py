"""Rows from a table or a query: the newest each cycle, and all of them as often as is cheap."""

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
from monitor.sources.databases.reading import Reading, locate
from monitor.sources.files.listing import Stamp, stamp
from monitor.sources.projection import Projection
from monitor.sources.source import Batch, Bookmark
from monitor.sources.turns import tables_of

LONGEST_UNCHECKED = 15 * MINUTE
# These charge for the bytes scanned or the time spent scanning, so a quick read is not a cheap one.
_METERED = ("awsathena", "bigquery", "databricks", "redshift", "snowflake")
_METERED_RECHECK_PERIOD = HOUR
_CHEAP_SHARE_OF_INTERVAL = 1 / 20
_SHARE_OF_TIME_FOR_RECHECKS = 1 / 100
_COSTS_KEPT = 3
_FEW_ROWS = 20_000
_SLOW_MOMENT = (
    3 * SECOND
)  # that a read of few rows may take on a busy machine, and still count as cheap
_OVERLAP = 5 * MINUTE  # for rows that are committed a little after their time
_FIRST_OVERLAP = (
    3 * HOUR
)  # until the newest row is known; a warehouse is loaded well behind the clock


class DatabaseSource(BaseSource):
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
        # A view or a query can depend on the clock, so even an unchanged file is read now and then.
        if (
            stamps
            and stamps == bookmark.get("stamps")
            and not self._overdue(bookmark["read"], now, LONGEST_UNCHECKED)
        ):
            bookmark["checked"] = now
            return
        with self._reading(db) as reading:
            in_full = self._recheck_is_due(bookmark, now)
            if in_full:
                kind = reading.time_kind()
                shape = [kind, self._has_row_versions(reading), *reading.columns.values()]
                if shape != bookmark.get("shape"):
                    bookmark.update(shape=shape, mark=None)
            kind, has_row_versions = bookmark["shape"][:2]
            if has_row_versions:
                from monitor.sources.databases.slots import Slots

                in_full = in_full or bookmark["mark"] is None
                yield from Slots(reading, kind, since, bookmark, now).pull(in_full)
            elif in_full or kind != "other":
                yield from self._read(
                    reading, since, None if in_full else bookmark["mark"], bookmark, now
                )
        if in_full:
            costs = [*bookmark.get("costs", []), reading.seconds][-_COSTS_KEPT:]
            bookmark.update(checked=now, read=now, stamps=stamps, costs=costs)

    def sample(self, db: duckdb.DuckDBPyConnection, rows: int) -> list[dict[str, Any]]:
        with self._reading(db) as reading:
            query = reading.session.limited(reading.query("1 = 1"), rows)
            with reading.select(query, None) as select:
                return records(
                    db, select, rows + 1
                )  # one more, so that the answer is read to its end

    def describe_failure(self, error: Exception) -> str:
        return self._failure or super().describe_failure(error)

    @contextmanager
    def _reading(self, db: duckdb.DuckDBPyConnection) -> Iterator[Reading]:
        self._failure = None
        prefix = f"{self.projection.place}: cannot read {self.projection.origin}"
        with self._connections.session(self._source, tables_of(self.projection.rows)) as session:

            def note(error: Exception) -> None:
                self._failure = f"{prefix}: {session.word(error)}"

            try:
                yield Reading(db, session, self.projection, *locate(session, self.projection), note)
            except UserError:
                raise
            except Exception as error:  # each driver has its own classes
                raise UserError(self._failure or f"{prefix}: {session.word(error)}") from None

    def _read(
        self, reading: Reading, since: int, after: int | None, bookmark: Bookmark, now: int
    ) -> Iterator[Batch]:
        """Read the rows later than `after`, or all. Rows dated in the future do not move the mark."""
        kind, start, dated_by = (
            bookmark["shape"][0],
            since if after is None else after,
            self.projection.dated_by,
        )
        with reading.select(reading.query(reading.later_than(kind, start)), start) as select:
            if after is None:
                yield Batch(select)
                bookmark.update(rows=reading.rows, mark=max(since, now - _FIRST_OVERLAP))
                return
            reading.db.execute(
                f"CREATE OR REPLACE TEMP TABLE tail AS FROM ({select}) WHERE {dated_by} IS NOT NULL"
            )
        [(newest,)] = reading.db.execute(
            f"SELECT max({dated_by}) FROM tail WHERE {dated_by} <= {now}"
        ).fetchall()
        yield Batch("FROM tail", after=after)
        reading.db.execute("DROP TABLE tail")
        bookmark["mark"] = after if newest is None else max(after, newest - _OVERLAP)

    def _has_row_versions(self, reading: Reading) -> bool:
        return bool(self.projection.rows.table) and reading.session.has_row_versions(
            reading.relation
        )

    def _recheck_is_due(self, bookmark: Bookmark, now: int) -> bool:
        """One slow read proves nothing: it may have waited for a lock, or for a busy host."""
        if "read" in bookmark and backend(self._connections.url(self._source)) in _METERED:
            return not 0 <= now - bookmark["read"] < _METERED_RECHECK_PERIOD
        costs = bookmark.get("costs", [])
        cost = min(costs, default=0) * SECOND
        is_small = bookmark.get("rows", 0) <= _FEW_ROWS and (
            len(costs) < _COSTS_KEPT or cost <= _SLOW_MOMENT
        )
        if is_small or cost <= self._interval * _CHEAP_SHARE_OF_INTERVAL:
            return True
        return self._overdue(
            bookmark["read"], now, min(LONGEST_UNCHECKED, cost / _SHARE_OF_TIME_FOR_RECHECKS)
        )

    def _overdue(self, last: int, now: int, period: float) -> bool:
        """Whether waiting for the next cycle, which may start a little late, would overrun the period."""
        return not 0 <= now - last < period - 1.5 * self._interval

    def _stamps(self) -> list[Stamp] | None:
        path = database_file(self._connections.url(self._source))
        if path is None:
            return None
        files = (Path(f"{path.resolve()}{suffix}") for suffix in ("", "-wal", ".wal"))
        with suppress(OSError):
            return [stamp(file.stat()) for file in files if file.exists() and file.stat().st_size]
        return None
