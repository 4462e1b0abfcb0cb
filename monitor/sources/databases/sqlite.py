"""SQLite, through Python's own driver: two copies of it in a process break each other's locks."""

import sqlite3
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.config.urls import database_file
from monitor.core.errors import UserError
from monitor.sources.databases.session import ROWS_PER_FETCH, Row, Session
from monitor.sources.filters import TimeKind

if TYPE_CHECKING:
    from monitor.sources.databases.wal import SideFiles

_WAIT_FOR_WRITER = 15  # seconds


def existing_file(url: str) -> Path:
    path = database_file(url)
    if path is None or not path.is_file():
        raise UserError(f"there is no file {path}")
    return path.resolve()


class SqliteSession(Session):
    """Opens an idle WAL database as immutable, which creates no side files (see wal.py)."""

    keeps_open = False  # the file may be replaced by another

    def __init__(self, url: str) -> None:
        self._file = existing_file(url)
        self._side_files: SideFiles | None = None
        if sys.platform == "linux":
            from monitor.sources.databases import wal

            if wal.is_in_wal_mode(self._file):
                self._side_files = wal.SideFiles(self._file, _WAIT_FOR_WRITER)
        self._open()

    def _open(self) -> None:
        self._immutable = self._is_idle()
        address = f"{self._file.as_uri()}?mode=ro&immutable={self._immutable:d}"
        self._db = sqlite3.connect(address, _WAIT_FOR_WRITER, uri=True, check_same_thread=False)

    def _is_idle(self) -> bool:
        return self._side_files is not None and not self._side_files.exist()

    def _execute(self, query: str) -> sqlite3.Cursor:
        if self._immutable:
            if self._copy_answer(query):
                return self._db.execute("SELECT * FROM temp.ontarget_answer")
            if self.interrupted:
                raise InterruptedError
            self._db.close()
            self._open()
        return self._db.execute(query)

    def _copy_answer(self, query: str) -> bool:
        """False if a writer came meanwhile: the answer, or an error, may be from torn pages."""
        try:
            self._db.execute("DROP TABLE IF EXISTS temp.ontarget_answer")
            self._db.execute(f"CREATE TEMP TABLE ontarget_answer AS {query}")
        except sqlite3.Error:
            if self._is_idle():
                raise
        return self._is_idle()

    def begin(self) -> None:
        self.tables()  # fails if the file is no database

    def fetch(self, query: str) -> tuple[list[str], Iterator[Sequence[Row]]]:
        cursor = self._execute(query)
        names = [column[0] for column in cursor.description]
        return names, iter(lambda: cursor.fetchmany(ROWS_PER_FETCH), [])

    def tables(self) -> list[str]:
        listing = """SELECT name FROM sqlite_master
            WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'"""
        return [self.quote(name) if "." in name else name for (name,) in self.rows(listing)]

    def time_kind(self, relation: str, column: str) -> TimeKind:
        return "sqlite"

    def cancel(self) -> None:
        self._db.interrupt()

    def close(self) -> None:
        self._db.close()
        if self._side_files:
            self._side_files.close()
