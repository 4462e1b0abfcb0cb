"""Rows from files. Each file is one part of the ledger, and is read again only if it changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from monitor.core.errors import UserError
from monitor.core.names import suggest
from monitor.sources.base import BaseSource, records
from monitor.sources.files.condition import Condition
from monitor.sources.files.formats import Layout
from monitor.sources.files.location import Location
from monitor.sources.files.stores import Cutoff, Listing
from monitor.sources.filters import TimeKind, later_than
from monitor.sources.instants import is_typed_time
from monitor.sources.nested import column_named, reach
from monitor.sources.projection import Projection
from monitor.sources.source import Batch, Bookmark
from monitor.sources.values import Column
from monitor.sql import quoting

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SAMPLED_FILES = 3


@dataclass(frozen=True)
class _File:
    """An opened file, and the wanted columns that it has."""

    part: int
    path: Path
    layout: Layout
    partitions: dict[str, str | None]
    names: list[str]  # of all its columns
    found: dict[str, str]  # the name of each wanted column, by output


class FileSource(BaseSource):
    """A `Source` over a file, a folder, a glob or a table of files."""

    def __init__(self, projection: Projection, location: Location) -> None:
        super().__init__(projection)
        self._location = location
        self._condition: Condition | None = None

    def pull(
        self, db: DuckDBPyConnection, since: int, bookmark: Bookmark, now: int
    ) -> Iterator[Batch]:
        self._parse_condition(db)
        is_first = not bookmark
        known: dict[str, list[Any]] = bookmark.get("files", {})  # [part, stamp] by path
        listing = self._list(since)
        listed = listing.stamps
        current = {path: entry for path, entry in known.items() if entry[1] == listed.get(path)}
        changed = [path for path in listed if path not in current]
        next_part = bookmark.get("next_part", 1)
        files = []
        checked = now
        with TemporaryDirectory(prefix="ontarget-") as scratch:
            for path, fetched in self._fetch(listing, changed, Path(scratch)).items():
                try:
                    files += self._open(db, listing, path, fetched, next_part, Path(scratch))
                except UserError:
                    if is_first or not listing.may_be_unfinished(path):
                        raise
                    checked = bookmark["checked"]
                    if path in known:  # its earlier rows stay until it can be read
                        current[path] = known[path]
                else:
                    current[path] = [next_part, listed[path]]
                    next_part += 1
            if len(files) == len(current):
                self._require_somewhere(files)
            stale = [entry[0] for path, entry in known.items() if current.get(path) != entry]
            if is_first or files or stale:
                parts = None if is_first else (*stale, *(file.part for file in files))
                any_copied = any(file.path.is_relative_to(scratch) for file in files)
                repeatable = not any_copied and all(map(self._is_cheap_to_reread, files))
                yield Batch(self._select(files, since) or None, parts, repeatable=repeatable)
        bookmark.update(files=current, next_part=next_part, checked=checked)

    def sample(self, db: DuckDBPyConnection, rows: int) -> list[dict[str, Any]]:
        self._parse_condition(db)
        with TemporaryDirectory(prefix="ontarget-") as scratch:
            listing = self._list(None)
            paths = list(listing.stamps)[-_SAMPLED_FILES:]
            files = []
            for path, fetched in self._fetch(listing, paths, Path(scratch)).items():
                files += self._open(db, listing, path, fetched, 0, Path(scratch))
            if not files:
                return []
            return records(db, self._select(files, None), rows)

    def _parse_condition(self, db: DuckDBPyConnection) -> None:
        if self.projection.where and self._condition is None:
            self._condition = Condition(db, self.projection.where, self._place_of_where)

    @property
    def _place_of_where(self) -> str:
        return f"models.{self.projection.name}.predictions.where"

    @property
    def _tested_columns(self) -> list[str]:
        return self._condition.columns if self._condition else []

    def _is_cheap_to_reread(self, file: _File) -> bool:
        is_parquet = file.layout.function == "read_parquet"
        return is_parquet and self.projection.reads_quickly(self._columns([file]))

    @contextmanager
    def _naming_the_setting(self) -> Iterator[None]:
        try:
            yield
        except (UserError, OSError) as error:
            raise UserError(f"{self.projection.place}.path: {error}") from None

    def _list(self, since: int | None) -> Listing:
        cutoff = None
        for want in self.projection.wants:
            if want.output == self.projection.dated_by and since is not None:
                cutoff = Cutoff(want.column, since)
        with self._naming_the_setting():
            return self._location.list(cutoff)

    def _fetch(self, listing: Listing, paths: list[str], scratch: Path) -> dict[str, Path]:
        with self._naming_the_setting():
            wanted = [want.column for want in self.projection.wants]
            return listing.fetch(paths, wanted + self._tested_columns, scratch)

    def _open(
        self,
        db: DuckDBPyConnection,
        listing: Listing,
        path: str,
        fetched: Path,
        part: int,
        scratch: Path,
    ) -> list[_File]:
        """One file, or none if it is still empty."""
        projection = self.projection
        partitions = listing.partitions(path)
        in_folders = projection.match(partitions, path)
        wanted = [want.column for want in projection.wants if want.output not in in_folders]
        wanted += [name for name in self._tested_columns if name not in partitions]
        with self._naming_the_setting():
            opened = listing.open(db, path, fetched, wanted, projection.rows.encoding, scratch)
        if opened is None:
            return []
        own = [name for name, _ in opened.layout.columns]
        found = in_folders | projection.match(own, path)
        names = [*own, *opened.unread, *partitions]
        present = set(found)
        if opened.layout.sparse:  # any field but the id and the time may have no value yet
            present |= {
                want.output for want in projection.wants if want.kind != "id" and want.output != "t"
            }
        projection.require(present, names, path, partial=True)
        return [_File(part, opened.path, opened.layout, partitions, names, found)]

    def _require_somewhere(self, files: list[_File]) -> None:
        if files:
            found = {output for file in files for output in file.found}
            self.projection.require(found, files[-1].names, self.projection.origin)
        for name in self._tested_columns:
            if files and not any(column_named(name, _own_columns([file])) for file in files):
                raise UserError(
                    f"{self._place_of_where}: {self.projection.origin} has no column {name!r};"
                    f" {suggest(name, files[-1].names)}. Text goes in single quotes"
                )

    def _columns(self, files: list[_File]) -> dict[str, Column]:
        """By output, for files that are alike."""
        own = _own_columns(files)
        found = files[0].found
        steps = self.projection.steps(found)
        return {output: reach(own[name], steps.get(output, ())) for output, name in found.items()}

    def _select(self, files: list[_File], since: int | None) -> str:
        alike: dict[tuple[Layout, tuple[str, ...]], list[_File]] = defaultdict(list)
        for file in files:
            alike[file.layout, tuple(file.partitions)].append(file)
        return " UNION ALL BY NAME ".join(
            f"({self._select_alike(group, since)})" for group in alike.values()
        )

    def _select_alike(self, files: list[_File], since: int | None) -> str:
        layout = files[0].layout
        columns = self._columns(files)
        relation = layout.relation([file.path for file in files])
        if since is not None and (time := columns.get(self.projection.dated_by or "")):
            relation += f" AND {self._skipping_old_row_groups(time, since)}"
        if self._condition:
            is_met = self._condition.sql(partial(column_named, columns=_own_columns(files)))
            # A broken row stays, to be counted as one.
            relation += f" AND ({is_met} OR {layout.damage or 'NULL'} IS NOT NULL)"
        part = _by_file([str(file.part) for file in files], "BIGINT")
        return self.projection.select(relation, columns, since, part, layout.damage)

    def _skipping_old_row_groups(self, time: Column, since: int) -> str:
        kind: TimeKind = "other"
        if is_typed_time(time):
            kind = "timestamp"
        elif time.is_integer and not self.projection.rows.time_format:
            kind = "epoch"
        return later_than(_timestamp_literal, time.sql, kind, since, local=True)


def _timestamp_literal(clock: datetime, _kind: TimeKind) -> str:
    return f"TIMESTAMP '{clock}'"


def _own_columns(files: list[_File]) -> dict[str, Column]:
    """By name, for files that are alike."""
    columns = {}
    for key in files[0].partitions:
        values = [file.partitions[key] for file in files]
        literals = ["NULL" if value is None else quoting.text(value) for value in values]
        columns[key] = Column(_by_file(literals, "VARCHAR"))
    columns.update(files[0].layout.columns)
    return columns


def _by_file(literals: list[str], type_name: str) -> str:
    """SQL for the literal that belongs to a row's file."""
    if len(set(literals)) == 1:
        return f"CAST({literals[0]} AS {type_name})"
    return f"CAST([{', '.join(literals)}][CAST(file_index AS BIGINT) + 1] AS {type_name})"
