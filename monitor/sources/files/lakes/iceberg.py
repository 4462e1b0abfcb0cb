"""Iceberg without a catalog: its library reads each current file, and applies its deletes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile

import pyarrow.parquet as pq
from pyiceberg.conversions import from_bytes
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFile, PyArrowFileIO, schema_to_pyarrow
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import DataScan, FileScanTask
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.types import TimestampType, TimestamptzType

from monitor.core.errors import UserError
from monitor.core.names import folded
from monitor.sources.files.formats import Opened
from monitor.sources.files.lakes.ages import is_old
from monitor.sources.files.lakes.failures import reading_table
from monitor.sources.files.listing import Stamp, digest
from monitor.sources.files.stores import Access, Cutoff, Listing, Store

_KIND = "Iceberg"
_VERSION = re.compile(r"v(\d+)\.|(\d+)-[0-9a-f]{8}-")  # v3.metadata.json, 00003-UUID.metadata.json


class _Files(PyArrowFileIO):
    """Metadata has absolute paths, which are out of date if the table is copied or mounted."""

    def __init__(self, store: Store) -> None:
        super().__init__(_properties(store.access()))
        self._root = store.root
        self.written_at = store.root

    def new_input(self, location: str) -> PyArrowFile:
        folder = f"{self.written_at.rstrip('/')}/"
        if location.startswith(folder):
            location = f"{self._root}/{location.removeprefix(folder)}"
        return super().new_input(location)


@dataclass
class IcebergListing(Listing):
    """The data files of a table's current snapshot."""

    metadata: TableMetadata
    tasks: dict[str, FileScanTask]
    basis: tuple[dict[str, Stamp], Cutoff | None]  # while it is the same, so is the listing

    def partitions(self, path: str) -> dict[str, str | None]:
        return {}  # the library gives them as columns

    def may_be_unfinished(self, path: str) -> bool:
        return False  # a file is committed after it is written

    def fetch(self, paths: Sequence[str], wanted: Sequence[str], scratch: Path) -> dict[str, Path]:
        if not paths:
            return {}
        files = _Files(self.store)
        files.written_at = self.metadata.location
        with reading_table(_KIND, self.store.root):
            schema = _narrowed(self.metadata.schema(), wanted)
            scan = ArrowScan(self.metadata, files, schema, AlwaysTrue())
            return {path: _copy(scan, self.tasks[path], schema, scratch) for path in paths}

    def _as_in_table(self, opened: Opened) -> Opened:
        return replace(opened, unread=tuple(self.metadata.schema().column_names))


def list_iceberg(
    store: Store, versions: dict[str, Stamp], cutoff: Cutoff | None, last: Listing | None
) -> IcebergListing:
    """`versions` are the table's metadata files."""
    basis = (versions, cutoff)
    if isinstance(last, IcebergListing) and last.basis == basis:
        return replace(last, store=store)
    files = _Files(store)
    with reading_table(_KIND, store.root):
        metadata = _current_metadata(versions, files)
        files.written_at = metadata.location
        schema = metadata.schema()
        listing = IcebergListing(store, {}, metadata, {}, basis)
        for task in DataScan(metadata, files).plan_files():
            if cutoff and is_old(_latest_time(task.file, schema, cutoff.column), cutoff):
                continue
            path = task.file.file_path
            if path in listing.tasks:
                raise UserError(f"its snapshot lists {path} twice")
            deletes = sorted(file.file_path for file in task.delete_files)
            listing.tasks[path] = task
            listing.stamps[path] = [task.file.file_size_in_bytes, schema.schema_id, digest(deletes)]
    return listing


def _properties(access: Access | None) -> dict[str, str]:
    if access is None:
        return {}
    properties = {
        "s3.endpoint": access.endpoint,
        "s3.region": access.region,
        "s3.access-key-id": access.key_id,
        "s3.secret-access-key": access.secret,
        "s3.session-token": access.token,
    }
    return {key: value for key, value in properties.items() if value}


def _current_metadata(versions: dict[str, Stamp], files: _Files) -> TableMetadata:
    """The highest version, unless the table has since been made anew in the same folder."""
    highest = max(map(_version, versions))
    first, *rivals = sorted(path for path in versions if _version(path) == highest)
    last_written = max(versions, key=lambda path: (_modified(versions[path]), _version(path)))
    paths = {first, *rivals, last_written}
    read = {path: FromInputFile.table_metadata(files.new_input(path)) for path in paths}
    table = max(read.values(), key=lambda metadata: metadata.last_updated_ms).table_uuid
    own = [path for path in paths if read[path].table_uuid == table]
    current, *tied = sorted(path for path in own if _version(path) == max(map(_version, own)))
    if tied:
        raise UserError(
            f"{Path(current).name} and {Path(tied[0]).name} have the same version, and only its"
            " catalog knows which was committed; remove the other, or wait for the next commit"
        )
    return read[current]


def _version(path: str) -> int:
    found = _VERSION.match(Path(path).name)
    if found is None:
        return 0
    return int(found[1] or found[2])


def _modified(stamp: Stamp) -> int:
    _size, modified, *_ = stamp
    return modified


def _latest_time(file: DataFile, schema: Schema, column: str) -> int | None:
    """In microseconds, if the manifest has it and every row has a time."""
    for field in schema.fields:
        kind = field.field_type
        if isinstance(kind, TimestampType | TimestamptzType) and folded(field.name) == folded(
            column
        ):
            bound = (file.upper_bounds or {}).get(field.field_id)
            if bound and (file.null_value_counts or {}).get(field.field_id) == 0:
                return int(from_bytes(kind, bound))
    return None


def _narrowed(schema: Schema, wanted: Sequence[str]) -> Schema:
    """The columns that are wanted or hold a wanted field, or else all."""
    outermost = {folded(re.split(r"[.\[]", name)[0]) for name in wanted}
    names = outermost | set(map(folded, wanted))
    fields = [field for field in schema.fields if folded(field.name) in names]
    return Schema(*(fields or schema.fields))


def _copy(scan: ArrowScan, task: FileScanTask, schema: Schema, scratch: Path) -> Path:
    """The file's current rows as Parquet, with the table's current names and types."""
    columns = schema_to_pyarrow(schema, include_field_ids=False)
    with (
        NamedTemporaryFile(dir=scratch, delete=False) as copy,
        pq.ParquetWriter(copy, columns, compression="none", use_dictionary=False) as writer,
    ):
        for batch in scan.to_record_batches([task]):
            writer.write_batch(batch.cast(columns))
    return Path(copy.name)
