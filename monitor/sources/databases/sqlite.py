"""SQLite, through Python's own driver: a second copy of SQLite in one process would break the first one's locks."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from monitor.config.urls import database_file
from monitor.errors import UserError
from monitor.sources.databases.session import ROWS_PER_FETCH, Row, Session
from monitor.sources.filters import TimeKind

_WAIT_FOR_WRITER = 15


def existing_file(url: str) -> Path:
    path = database_file(url)
    if path is None or not path.is_file():
        raise UserError(f"there is no file {path}")
    return path.resolve()


class SqliteSession(Session):
    keeps_open = False  # the file may be replaced by another

    def __init__(self, url: str) -> None:
        address = f"{existing_file(url).as_uri()}?mode=ro"
        self._db = sqlite3.connect(address, _WAIT_FOR_WRITER, uri=True, check_same_thread=False)

    def begin(self) -> None:
        self.tables()  # fails if the file is no database

    def fetch(self, query: str) -> tuple[list[str], Iterator[Sequence[Row]]]:
        cursor = self._db.execute(query)
        return [column[0] for column in cursor.description], iter(lambda: cursor.fetchmany(ROWS_PER_FETCH), [])

    def tables(self) -> list[str]:
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'"
        return [self.quote(name) if "." in name else name for (name,) in self.rows(listing)]

    def time_kind(self, relation: str, column: str) -> TimeKind:
        return "sqlite"

    def cancel(self) -> None:
        self._db.interrupt()

    def close(self) -> None:
        self._db.close()
