"""Where files are kept, and the files that one look at a `path` has found there."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from monitor.core.errors import UserError
from monitor.sources.files.formats import Opened, open_file
from monitor.sources.files.listing import Stamp, list_files, partition_values, stamp

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Nanoseconds after its last change in which a broken file may just be unfinished.
_BEING_WRITTEN = 120 * 10**9


class Cutoff(NamedTuple):
    """Rows whose time in `column` is before `since`, in microseconds, are not wanted."""

    column: str
    since: int


class Access(NamedTuple):
    """What a table's library needs to reach S3."""

    endpoint: str | None
    region: str
    key_id: str
    secret: str
    token: str | None


class Store(Protocol):
    """The local disk or a bucket, as seen from one `path`. Folders are relative to that."""

    root: str

    def files(self, cutoff: Cutoff | None) -> dict[str, Stamp]:
        """The plain files that the path stands for."""

    def has_folder(self, folder: str) -> bool: ...

    def files_in(self, folder: str) -> dict[str, Stamp]:
        """Empty if there is no such folder."""

    def fetch(self, paths: Sequence[str], scratch: Path) -> list[Path]:
        """A local file for each path."""

    def may_be_unfinished(self, stamp: Stamp) -> bool: ...

    def access(self) -> Access | None: ...


class Disk:
    """A `Store` of local files."""

    def __init__(self, pattern: Path) -> None:
        self._pattern = pattern
        self.root = str(pattern.absolute())

    def files(self, cutoff: Cutoff | None) -> dict[str, Stamp]:
        return list_files(self._pattern)

    def has_folder(self, folder: str) -> bool:
        return Path(self.root, folder).is_dir()

    def files_in(self, folder: str) -> dict[str, Stamp]:
        found = {}
        if self.has_folder(folder):
            for path in Path(self.root, folder).iterdir():
                with suppress(FileNotFoundError):  # removed since it was listed
                    found[str(path)] = stamp(path.stat())
        return found

    def fetch(self, paths: Sequence[str], scratch: Path) -> list[Path]:
        return [Path(path) for path in paths]

    def may_be_unfinished(self, stamp: Stamp) -> bool:
        _size, modified, *_ = stamp
        return abs(time.time_ns() - modified) <= _BEING_WRITTEN

    def access(self) -> None:
        return None


@dataclass
class Listing:
    """Plain files, with a stamp that changes when they do. Each table format has a subclass."""

    store: Store
    stamps: dict[str, Stamp]

    def partitions(self, path: str) -> dict[str, str | None]:
        """The columns that have one value for the whole file, and are not stored in it."""
        return partition_values(path)

    def may_be_unfinished(self, path: str) -> bool:
        return self.store.may_be_unfinished(self.stamps[path])

    def fetch(self, paths: Sequence[str], wanted: Sequence[str], scratch: Path) -> dict[str, Path]:
        """A local file for each path, with the `wanted` columns, or with all if none is named."""
        return dict(zip(paths, self.store.fetch(paths, scratch), strict=True))

    def open(
        self,
        db: DuckDBPyConnection,
        path: str,
        fetched: Path,
        wanted: Sequence[str],
        encoding: str | None,
        scratch: Path,
    ) -> Opened | None:
        """As `open_file`, whose errors here name the file and not its copy."""
        try:
            opened = open_file(db, fetched, wanted, encoding, scratch)
        except UserError as error:
            raise UserError(str(error).replace(str(fetched), path)) from None
        return opened and self._as_in_table(opened)

    def _as_in_table(self, opened: Opened) -> Opened:
        """A table's schema may name and type columns otherwise than its files do."""
        return opened
