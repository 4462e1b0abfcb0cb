"""Keeps two daemons out of each other's files."""

import fcntl
import itertools
import os
import threading
from pathlib import Path
from typing import TextIO

from sqlalchemy import Engine, event

from monitor.core.errors import UserError


class FileLock:
    """A lock that lasts as long as the process, however that ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: TextIO | None = None
        self._taking = threading.Lock()

    def take(self) -> bool:
        """False if another process has it. If the file was deleted, a new one is locked."""
        with self._taking:
            if self._file and _is_at(self.path, os.fstat(self._file.fileno())):
                return True
            folder = self.path.parent
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds the user's rows
                file = self.path.open("a")
            except OSError as error:
                raise UserError(
                    f"cannot write in {folder}: {error.strerror}; check data_dir and state"
                ) from None
            if self._file:
                self._file.close()
                self._file = None
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
                return False
            self._file = file
            return True


def lock_ledger_folder(data_dir: Path) -> FileLock:
    """Replicas on one host may share a configuration, but not a ledger."""
    numbered = (data_dir / f"replica-{number}" for number in itertools.count(2))
    folders = itertools.chain([data_dir], numbered)
    locks = (FileLock(folder / "daemon.lock") for folder in folders)
    return next(lock for lock in locks if lock.take())


class StateFile:
    """The SQLite state, which the engine can open only while this daemon has its lock."""

    def __init__(self, path: Path, engine: Engine) -> None:
        self.path = path
        self.lock = FileLock(path.with_name(path.name + ".lock"))
        self._opened: os.stat_result | None = None
        self._require_lock()
        event.listen(engine, "do_connect", self._require_lock)
        event.listen(engine, "connect", self._note_opened)

    def just_deleted(self) -> bool:
        """True once for each loss. SQLite itself would go on writing to the deleted file."""
        if self._opened is None or _is_at(self.path, self._opened):
            return False
        self._opened = None
        return True

    def _require_lock(self, *_: object) -> None:
        if not self.lock.take():
            raise UserError(
                f"another ontarget is already running on {self.path}. Stop it, or give this one "
                "its own data_dir; replicas must share PostgreSQL state (state: postgresql://...)"
            )

    def _note_opened(self, *_: object) -> None:
        self._opened = self._opened or self.path.stat()


def _is_at(path: Path, file: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), file)
    except OSError:
        return False
