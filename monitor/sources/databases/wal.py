"""The side files of a SQLite database in WAL mode, which a reader must not be the one to create.

Whoever opens the database first creates them, and its owner may be unable to write to another
user's. Whoever closes it last removes them, unless somebody holds a shared lock.
See https://sqlite.org/walformat.html.
"""

import fcntl
import sqlite3
import struct
import time
from contextlib import closing
from pathlib import Path

_SHARED_LOCK_BYTES = (0x40000002, 510)  # the first, and how many; fixed by SQLite's file format
_WAIT_FOR_INDEX = 1.0  # seconds; a writer creates -shm right after -wal
_PAUSE = 0.01  # seconds between tries
_STRUCT_FLOCK = "hhqqi0q"  # type, whence, start, length, pid


def is_in_wal_mode(file: Path) -> bool:
    """Asks SQLite: reading the header and closing the file would drop this process's locks."""
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro&nolock=1", uri=True)) as probe:
        try:
            probe.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN  # WAL cannot do without locks
    return False


class SideFiles:
    """A shared lock, under which side files stay. It needs Linux's open file description locks."""

    def __init__(self, file: Path, timeout: float) -> None:
        self._log = Path(f"{file}-wal")
        self._index = Path(f"{file}-shm")
        self._file = file.open("rb")
        deadline = time.monotonic() + timeout
        while not self._lock():
            if time.monotonic() > deadline:
                self.close()
                raise sqlite3.OperationalError("database is locked")
            time.sleep(_PAUSE)

    def exist(self) -> bool:
        """If not, nobody has written to the database since the lock was taken."""
        if not self._log.exists():
            return False
        deadline = time.monotonic() + _WAIT_FOR_INDEX
        while not self._index.exists() and time.monotonic() < deadline:
            time.sleep(_PAUSE)
        return True

    def close(self) -> None:
        self._file.close()

    def _lock(self) -> bool:
        request = struct.pack(_STRUCT_FLOCK, fcntl.F_RDLCK, 0, *_SHARED_LOCK_BYTES, 0)
        try:
            fcntl.fcntl(self._file, fcntl.F_OFD_SETLK, request)
        except BlockingIOError:
            return False
        return True
