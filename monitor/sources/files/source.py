"""Rows from files. Each file is one part of the ledger, and is read again only when it changes."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from monitor.core.errors import UserError
from monitor.sources.base import BaseSource, records
from monitor.sources.files.formats import Layout, open_file
from monitor.sources.files.listing import Stamp, list_files, partition_values
from monitor.sources.filters import TimeKind, later_than
from monitor.sources.instants import is_typed_time
from monitor.sources.projection import Projection
from monitor.sources.source import Batch, Bookmark
from monitor.sources.values import Column
from monitor.sql import quoting

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_BEING_WRITTEN = (
    120 * 10**9
)  # nanoseconds after its last change in which a broken file may just be unfinished
_SAMPLED_FILES = 3


@dataclass(frozen=True)
class _File:
    part: int
    path: Path
    layout: Layout
    partitions: dict[str, str | None]
    names: list[str]
    found: dict[str, str]


class FileSource(BaseSource):
    def __init__(self, projection: Projection, pattern: Path) -> None:
        super().__init__(projection)
        self._pattern = pattern

    def pull(
        self, db: DuckDBPyConnection, since: int, bookmark: Bookmark, now: int
    ) -> Iterator[Batch]:
        first = not bookmark
        known: dict[str, list[Any]] = bookmark.get("files", {})
        listed = self._list()
        kept = {path: entry for path, entry in known.items() if entry[1] == listed.get(path)}
        next_part = bookmark.get("next_part", 1)
        files, unfinished = [], False
        with TemporaryDirectory(prefix="ontarget-") as scratch:
            for path in [path for path in listed if path not in kept]:
                try:
                    files += self._open(db, path, next_part, Path(scratch))
                except UserError:
                    if first or abs(time.time_ns() - listed[path][1]) > _BEING_WRITTEN:
                        raise
                    unfinished = True
                    kept |= {path: known[path]} if path in known else {}
                else:
                    kept[path] = [next_part, listed[path]]
                    next_part += 1
            if len(files) == len(kept):
                self._require_somewhere(files)
            stale = tuple(entry[0] for path, entry in known.items() if kept.get(path) != entry)
            if first or files or stale:
                repeatable = all(
                    file.layout.function == "read_parquet"
                    and self.projection.reads_quickly(_columns([file]))
                    for file in files
                )
                parts = None if first else (*stale, *(file.part for file in files))
                yield Batch(self._select(files, since) or None, parts, repeatable=repeatable)
        bookmark.update(
            files=kept, next_part=next_part, checked=bookmark["checked"] if unfinished else now
        )

    def sample(self, db: DuckDBPyConnection, rows: int) -> list[dict[str, Any]]:
        with TemporaryDirectory(prefix="ontarget-") as scratch:
            paths = list(self._list())[-_SAMPLED_FILES:]
            files = [file for path in paths for file in self._open(db, path, 0, Path(scratch))]
            return records(db, self._select(files, None), rows) if files else []

    def _list(self) -> dict[str, Stamp]:
        try:
            return list_files(self._pattern)
        except (UserError, OSError) as error:
            raise UserError(f"{self.projection.place}.path: {error}") from None

    def _open(self, db: DuckDBPyConnection, path: str, part: int, scratch: Path) -> list[_File]:
        projection, partitions = self.projection, partition_values(path)
        in_folders = projection.match(partitions, path)
        wanted = [want.column for want in projection.wants if want.output not in in_folders]
        try:
            opened = open_file(db, Path(path), wanted, projection.rows.encoding, scratch)
        except UserError as error:
            raise UserError(f"{projection.place}.path: {error}") from None
        if opened is None:
            return []
        own = [name for name, _ in opened.layout.columns]
        found, names = in_folders | projection.match(own, path), [*own, *opened.unread, *partitions]
        may_be_absent = [
            want.output for want in projection.wants if want.kind != "id" and want.output != "t"
        ]
        projection.require(
            [*found, *(may_be_absent if opened.layout.sparse else ())], names, path, partial=True
        )
        return [_File(part, opened.path, opened.layout, partitions, names, found)]

    def _require_somewhere(self, files: list[_File]) -> None:
        if files:
            found = {output for file in files for output in file.found}
            self.projection.require(found, files[-1].names, self.projection.origin)

    def _select(self, files: list[_File], since: int | None) -> str:
        alike: dict[tuple[Layout, tuple[str, ...]], list[_File]] = defaultdict(list)
        for file in files:
            alike[file.layout, tuple(file.partitions)].append(file)
        return " UNION ALL BY NAME ".join(
            f"({self._select_alike(group, since)})" for group in alike.values()
        )

    def _select_alike(self, files: list[_File], since: int | None) -> str:
        layout, columns = files[0].layout, _columns(files)
        relation = layout.relation([file.path for file in files])
        if since is not None and (time := columns.get(self.projection.dated_by or "")):
            relation += f" AND {self._skipping_old_row_groups(time, since)}"
        part = _by_file([str(file.part) for file in files], "BIGINT")
        return self.projection.select(relation, columns, since, part, layout.damage)

    def _skipping_old_row_groups(self, time: Column, since: int) -> str:
        is_epoch = time.is_integer and not self.projection.rows.time_format
        kind: TimeKind = "timestamp" if is_typed_time(time) else "epoch" if is_epoch else "other"
        return later_than(
            lambda clock, _: f"TIMESTAMP '{clock}'", time.sql, kind, since, local=True
        )


def _columns(files: list[_File]) -> dict[str, Column]:
    """By output, for files that are alike."""
    columns = {
        key: Column(
            _by_file(
                [
                    "NULL" if (v := file.partitions[key]) is None else quoting.text(v)
                    for file in files
                ],
                "VARCHAR",
            )
        )
        for key in files[0].partitions
    } | dict(files[0].layout.columns)
    return {output: columns[name] for output, name in files[0].found.items()}


def _by_file(values: list[str], kind: str) -> str:
    chosen = (
        values[0]
        if len(set(values)) == 1
        else f"[{', '.join(values)}][CAST(file_index AS BIGINT) + 1]"
    )
    return f"CAST({chosen} AS {kind})"
