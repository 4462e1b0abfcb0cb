"""SQLite, through Python's own driver: a second copy of SQLite in one process would break the first one's locks."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from monitor.config.urls import database_file
from monitor.errors import UserError
from monitor.sources.databases.session import ROWS_PER_FETCH, Row, Session
from monitor.sources.files.listing import Stamp, stamp
from monitor.sources.filters import TimeKind

_WAIT_FOR_WRITER = 15
_OWNER_WAITS_FOR_WRITER = 0.5  # since side files that the owner leaves do no harm
_PAUSE_BEFORE_RETRY = 0.05


def existing_file(url: str) -> Path:
    path = database_file(url)
    if path is None or not path.is_file():
        raise UserError(f"there is no file {path}")
    return path.resolve()


class SqliteSession(Session):
    """Opening a WAL database that nobody has open would create -wal and -shm files that its owner may not write to.

    Such a file is opened as immutable, without locks, and an answer counts only if the file did not change meanwhile.
    """

    keeps_open = False  # the file may be replaced by another

    def __init__(self, url: str) -> None:
        self._file = existing_file(url)
        self._open()

    def _open(self) -> None:
        self._unlocked_at: Stamp | None = stamp(self._file.stat()) if self._is_idle_wal() else None
        self._db = self._connect("mode=ro&immutable=1" if self._unlocked_at else "mode=ro")

    def _connect(self, options: str) -> sqlite3.Connection:
        address = f"{self._file.as_uri()}?{options}"
        return sqlite3.connect(address, _WAIT_FOR_WRITER, uri=True, check_same_thread=False)

    def _is_idle_wal(self) -> bool:
        """SQLite is asked, since closing the file after reading its header would drop this process's locks on it."""
        log = Path(f"{self._file}-wal")
        if log.exists():
            return False
        with closing(self._connect("mode=ro&nolock=1")) as probe:
            try:
                probe.execute("PRAGMA schema_version")
            except sqlite3.Error as error:
                return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN and not log.exists()  # WAL needs locks
        return False

    def _execute(self, query: str) -> sqlite3.Cursor:
        is_owner = os.name == "nt" or os.geteuid() in (0, self._file.stat().st_uid)  # root's side files go to the owner
        deadline = time.monotonic() + (_OWNER_WAITS_FOR_WRITER if is_owner else _WAIT_FOR_WRITER)
        while self._unlocked_at:
            if self._copy_answer(query):
                return self._db.execute("SELECT * FROM temp.ontarget_answer")
            if self.interrupted:
                raise InterruptedError
            self._db.close()
            if time.monotonic() < deadline:
                time.sleep(_PAUSE_BEFORE_RETRY)
                self._open()
            elif is_owner:
                self._unlocked_at = None
                self._db = self._connect("mode=ro")
            else:
                raise sqlite3.OperationalError(
                    "the file changed during every read; run ontarget as its owner, or have its writer keep it open"
                )
        return self._db.execute(query)

    def _copy_answer(self, query: str) -> bool:
        """Whether the file stayed as it was. If not, the answer and any error may come of half-written pages."""
        try:
            self._db.execute("DROP TABLE IF EXISTS temp.ontarget_answer")
            self._db.execute(f"CREATE TEMP TABLE ontarget_answer AS {query}")
        except sqlite3.Error:
            if self._is_unchanged():
                raise
        return self._is_unchanged()

    def _is_unchanged(self) -> bool:
        return stamp(self._file.stat()) == self._unlocked_at

    def begin(self) -> None:
        self.tables()  # fails if the file is no database

    def fetch(self, query: str) -> tuple[list[str], Iterator[Sequence[Row]]]:
        cursor = self._execute(query)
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
