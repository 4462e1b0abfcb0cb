"""Keeps two daemons out of each other's files. A lock lasts as long as the process, however that ends."""

import fcntl
import itertools
from pathlib import Path
from typing import TextIO

from monitor.errors import UserError


class Claims:
    def __init__(self) -> None:
        self._held: list[TextIO] = []

    def state_file(self, path: Path) -> None:
        if not self._take(path.with_name(path.name + ".lock")):
            raise UserError(
                f"another ontarget is already running on {path}. Stop it, or give this one its own data_dir; "
                "replicas must share PostgreSQL state (state: postgresql://...)"
            )

    def ledger_folder(self, data_dir: Path) -> Path:
        """Replicas on one host may share a configuration, but not a ledger."""
        folders = itertools.chain([data_dir], (data_dir / f"replica-{number}" for number in itertools.count(2)))
        return next(folder for folder in folders if self._take(folder / "daemon.lock"))

    def _take(self, path: Path) -> bool:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # the ledger holds the user's rows
            file = path.open("a")
        except OSError as error:
            raise UserError(f"cannot write in {path.parent}: {error.strerror}; check data_dir and state") from None
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return False
        self._held.append(file)
        return True
