"""Delta Lake: its library says which files and rows are current, and DuckDB reads the files."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable

from monitor.core.errors import UserError
from monitor.core.names import folded
from monitor.core.times import micros
from monitor.sources.files.formats import Opened
from monitor.sources.files.lakes.ages import day_of_partitions, is_old
from monitor.sources.files.lakes.failures import reading_table
from monitor.sources.files.listing import digest
from monitor.sources.files.stores import Access, Cutoff, Listing, Store
from monitor.sources.values import Column

_KIND = "Delta Lake"
_NEWEST_READER_VERSION = 3
# Any other feature may change what a file's rows mean.
_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}
_ABSENT = Column("CAST(NULL AS VARCHAR)")


class _Field(NamedTuple):
    """A column of the table, or a field of a struct by its dotted name."""

    name: str
    stored_as: str  # with column mapping, the name in the files
    number: int | None  # with column mapping, the field id in the files
    is_instant: bool


class _Added(NamedTuple):
    """What the log says about a current file."""

    partitions: dict[str, str | None]
    has_deleted_rows: bool


@dataclass
class DeltaListing(Listing):
    """The files of a table's current version."""

    table: DeltaTable
    fields: list[_Field]  # but for the partition columns
    added: dict[str, _Added]
    mapped_by_id: bool

    def partitions(self, path: str) -> dict[str, str | None]:
        return self.added[path].partitions

    def may_be_unfinished(self, path: str) -> bool:
        return False  # a file is committed after it is written

    def fetch(self, paths: Sequence[str], wanted: Sequence[str], scratch: Path) -> dict[str, Path]:
        fetched = super().fetch(paths, wanted, scratch)
        thinned = {path for path in paths if self.added[path].has_deleted_rows}
        if thinned:
            with reading_table(_KIND, self.store.root):
                for path, kept in self._deletion_vectors(thinned):
                    fetched[path] = _copy_of_rows(fetched[path], kept, scratch)
        return fetched

    def _deletion_vectors(self, paths: Collection[str]) -> Iterator[tuple[str, pa.Array]]:
        """For each path, which of its rows are kept."""
        # A file's name is unique, and the library spells its folder in a way of its own.
        awaited = {Path(path).name: path for path in paths}
        for batch in pa.RecordBatchReader.from_stream(self.table.deletion_vectors()):
            for url, kept in zip(batch["filepath"], batch["selection_vector"], strict=True):
                if path := awaited.pop(Path(unquote(url.as_py())).name, None):
                    yield path, kept.values
        if awaited:
            raise UserError(f"the deletion vector of {min(awaited)} is missing")

    def _as_in_table(self, opened: Opened) -> Opened:
        stored = dict(opened.layout.columns)
        if self.mapped_by_id:
            names = dict(_names_by_id(_parquet().read_schema(opened.path)))
            found = [stored.get(names.get(field.number, "")) for field in self.fields]
        else:
            lowered = {name.lower(): column for name, column in stored.items()}
            found = [lowered.get(field.stored_as.lower()) for field in self.fields]
        columns = tuple(
            (field.name, _typed(field, column))
            for field, column in zip(self.fields, found, strict=True)
        )
        return replace(opened, layout=replace(opened.layout, columns=columns))


def list_delta(store: Store, cutoff: Cutoff | None) -> DeltaListing:
    options = _storage_options(store.access())
    with reading_table(_KIND, store.root):
        table = DeltaTable(store.root, storage_options=options)
        _refuse_unknown_features(table)
        metadata = table.metadata()
        mapping = metadata.configuration.get("delta.columnMapping.mode", "none")
        schema = table.schema().to_json()
        fields = list(_fields(json.loads(schema), mapping != "none"))
        stored = [field for field in fields if field.name not in metadata.partition_columns]
        listing = DeltaListing(store, {}, table, stored, {}, mapping == "id")
        for action in _add_actions(table, fields, cutoff):
            values = action.get("partition") or {}
            partitions = {name: _as_text(values[name]) for name in metadata.partition_columns}
            if cutoff and _holds_only_old_rows(action, partitions, cutoff):
                continue
            path = _located(action["path"], store.root)
            vector = action.get("deletion_vector")
            listing.added[path] = _Added(partitions, vector is not None)
            meaning = digest([schema, partitions, vector])
            listing.stamps[path] = [action["size_bytes"], action["modification_time"], meaning]
    return listing


def _storage_options(access: Access | None) -> dict[str, str] | None:
    if access is None:
        return None
    options = {
        "AWS_ENDPOINT_URL": access.endpoint,
        "AWS_REGION": access.region,
        "AWS_ACCESS_KEY_ID": access.key_id,
        "AWS_SECRET_ACCESS_KEY": access.secret,
        "AWS_SESSION_TOKEN": access.token,
    }
    if access.endpoint and access.endpoint.startswith("http:"):
        options["AWS_ALLOW_HTTP"] = "true"
    return {key: value for key, value in options.items() if value}


def _refuse_unknown_features(table: DeltaTable) -> None:
    protocol = table.protocol()
    unknown = sorted(set(protocol.reader_features or ()) - _READER_FEATURES)
    if protocol.min_reader_version > _NEWEST_READER_VERSION:
        unknown.append(f"reader version {protocol.min_reader_version}")
    if unknown:
        raise UserError(
            f"it uses {' and '.join(unknown)}, which cannot be read; query it through its engine"
        )


def _fields(struct: dict[str, Any], is_mapped: bool) -> Iterator[_Field]:
    for field in struct["fields"]:
        name = field["name"]
        kind = field["type"]
        stored_as = name
        if is_mapped:
            stored_as = field["metadata"]["delta.columnMapping.physicalName"]
        if isinstance(kind, dict) and kind["type"] == "struct":
            for inner in _fields(kind, is_mapped):
                yield inner._replace(
                    name=f"{name}.{inner.name}", stored_as=f"{stored_as}.{inner.stored_as}"
                )
        else:
            number = field["metadata"].get("delta.columnMapping.id")
            yield _Field(name, stored_as, number, kind == "timestamp")


def _add_actions(
    table: DeltaTable, fields: list[_Field], cutoff: Cutoff | None
) -> list[dict[str, Any]]:
    """Of the statistics, only the time column's: as `latest`, and the number of `undated` rows."""
    actions = table.get_add_actions()
    wanted = {"path", "size_bytes", "modification_time", "partition", "deletion_vector"}
    columns = {name: actions[name] for name in actions.column_names if name in wanted}
    times = [field for field in fields if cutoff and folded(field.name) == folded(cutoff.column)]
    if times:
        flat = table.get_add_actions(flatten=True)
        statistics = {
            "latest": f"max.{times[0].stored_as}",
            "undated": f"null_count.{times[0].stored_as}",
        }
        columns |= {
            key: flat[name] for key, name in statistics.items() if name in flat.column_names
        }
    rows = zip(*(column.to_pylist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _holds_only_old_rows(
    action: dict[str, Any], partitions: dict[str, str | None], cutoff: Cutoff
) -> bool:
    latest = action.get("latest")
    if isinstance(latest, datetime):
        is_dated = action.get("undated") == 0
        return is_dated and is_old(micros(latest.replace(tzinfo=UTC)), cutoff)
    return is_old(day_of_partitions(partitions, cutoff.column), cutoff)


def _located(logged: str, root: str) -> str:
    """The log has URLs, most of them relative to the table."""
    path = unquote(logged)
    if re.match(r"\w+:/|/", logged):
        return re.sub(r"^file:/+", "/", path)
    return f"{root}/{path}"


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _typed(field: _Field, column: Column | None) -> Column:
    if column is None:  # added to the table after the file was written
        return _ABSENT
    if field.is_instant and "TIME ZONE" not in column.type:  # Spark's INT96 does not say it is UTC
        return Column(f"make_timestamptz(epoch_us({column.sql}))", "TIMESTAMP WITH TIME ZONE")
    return column


def _names_by_id(fields: pa.Schema | pa.StructType) -> Iterator[tuple[int | None, str]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            for number, name in _names_by_id(field.type):
                yield number, f"{field.name}.{name}"
        elif number := (field.metadata or {}).get(b"PARQUET:field_id"):
            yield int(number), field.name


def _copy_of_rows(file: Path, kept: pa.Array, scratch: Path) -> Path:
    parquet = _parquet()
    with (
        parquet.ParquetFile(file, coerce_int96_timestamp_unit="us") as original,
        NamedTemporaryFile(dir=scratch, delete=False) as copy,
        parquet.ParquetWriter(copy, original.schema_arrow) as writer,
    ):
        # A vector may end at its last deleted row.
        is_kept = np.ones(original.metadata.num_rows, bool)
        is_kept[: len(kept)] = kept.to_numpy(zero_copy_only=False)
        start = 0
        for batch in original.iter_batches():
            writer.write_batch(batch.filter(is_kept[start : start + len(batch)]))
            start += len(batch)
    return Path(copy.name)


def _parquet() -> Any:
    """Imported late, since most tables need only DuckDB's reader."""
    import pyarrow.parquet

    return pyarrow.parquet
