"""Finds out what a `path` is: plain files or a table, on the disk or on S3."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from monitor.core.errors import UserError
from monitor.sources.files.listing import DELTA_LOG, ICEBERG_METADATA, Stamp, is_iceberg_metadata
from monitor.sources.files.stores import Cutoff, Disk, Listing, Store


class Location:
    """A local path, or an s3:// URL as text. Libraries are imported when they are first needed."""

    def __init__(self, path: Path | str, endpoint: str | None = None) -> None:
        self._path = path
        self._endpoint = endpoint
        self._store: Store | None = None
        self._last: Listing | None = None

    def list(self, cutoff: Cutoff | None = None) -> Listing:
        """The current files. Those known to hold only rows before `cutoff` may be left out."""
        try:
            self._store = self._store or self._connect()
            self._last = self._list(self._store, cutoff)
        except UserError:
            self._store = None  # so that replaced credentials are found next time
            raise
        return self._last

    def _connect(self) -> Store:
        if isinstance(self._path, Path):
            return Disk(self._path)
        _require("boto3", "s3", "S3")
        from monitor.sources.files.lakes.s3 import Bucket

        return Bucket(self._path, self._endpoint)

    def _list(self, store: Store, cutoff: Cutoff | None) -> Listing:
        if store.has_folder(DELTA_LOG):
            _require("deltalake", "delta", f"the Delta Lake table {store.root}")
            from monitor.sources.files.lakes.delta import list_delta

            return list_delta(store, cutoff)
        if versions := _iceberg_versions(store):
            _require("pyiceberg", "iceberg", f"the Iceberg table {store.root}")
            from monitor.sources.files.lakes.iceberg import list_iceberg

            return list_iceberg(store, versions, cutoff, self._last)
        return Listing(store, store.files(cutoff))


def is_table(folder: Path) -> bool:
    """Whether it is the folder of a Delta Lake or Iceberg table."""
    disk = Disk(folder)
    return disk.has_folder(DELTA_LOG) or bool(_iceberg_versions(disk))


def _iceberg_versions(store: Store) -> dict[str, Stamp]:
    files = store.files_in(ICEBERG_METADATA)
    return {path: stamp for path, stamp in files.items() if is_iceberg_metadata(path)}


def _require(package: str, extra: str, purpose: str) -> None:
    if find_spec(package) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", package])
        raise UserError(f"reading {purpose} needs the extra ontarget[{extra}]. Run: {command}")
