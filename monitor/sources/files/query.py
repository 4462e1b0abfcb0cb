"""Rows from a `query` over files. Any row may depend on any file, so a change reads them all."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from monitor.core.errors import UserError
from monitor.core.times import MINUTE
from monitor.sources.base import BaseSource, records
from monitor.sources.files.condition import Condition, as_sql, parse_select
from monitor.sources.files.formats import Layout
from monitor.sources.files.inferred import typed_rows
from monitor.sources.files.location import Location
from monitor.sources.files.stores import Listing
from monitor.sources.nested import column_named, reach
from monitor.sources.projection import Projection
from monitor.sources.source import Batch, Bookmark
from monitor.sources.values import Column
from monitor.sql import quoting

_LONGEST_UNREAD = 15 * MINUTE  # a query can depend on the clock

_Partitions = tuple[tuple[str, str | None], ...]


class FileQuerySource(BaseSource):
    """A `Source` over a SELECT in DuckDB's SQL, which calls the files `files`."""

    def __init__(self, projection: Projection, location: Location) -> None:
        super().__init__(projection)
        self._location = location

    def pull(
        self, db: duckdb.DuckDBPyConnection, since: int, bookmark: Bookmark, now: int
    ) -> Iterator[Batch]:
        listing = self._list()
        is_same = listing.stamps == bookmark.get("stamps")
        if not is_same or not 0 <= now - bookmark["read"] < _LONGEST_UNREAD:
            with self._select(db, listing, since) as select:
                yield Batch(select)
            bookmark.update(stamps=listing.stamps, read=now)
        bookmark["checked"] = now

    def sample(self, db: duckdb.DuckDBPyConnection, rows: int) -> list[dict[str, Any]]:
        with self._select(db, self._list(), None) as select:
            return records(db, select, rows) if select else []

    def _list(self) -> Listing:
        try:
            return self._location.list()
        except (UserError, OSError) as error:
            raise UserError(f"{self.projection.place}.path: {error}") from None

    @contextmanager
    def _select(
        self, db: duckdb.DuckDBPyConnection, listing: Listing, since: int | None
    ) -> Iterator[str | None]:
        """The ledger's SELECT, which can run inside the block. None while the files are empty."""
        projection = self.projection
        tree = parse_select(db, projection.rows.query or "", f"{projection.place}.query")
        with TemporaryDirectory(prefix="ontarget-") as scratch:
            files = self._files(db, listing, Path(scratch))
            if files is None:
                yield None
                return
            relation = f"(WITH files AS ({files}) FROM ({as_sql(db, tree)}))"
            answer = db.sql(f"FROM {relation}")
            typed = zip(answer.columns, answer.types, strict=True)
            own = {name: Column(quoting.name(name), str(kind)) for name, kind in typed}
            origin = f"the query over {projection.origin}"
            found = projection.match(own, origin)
            projection.require(found, own, origin)
            steps = projection.steps(found)
            columns = {key: reach(own[name], steps.get(key, ())) for key, name in found.items()}
            if projection.where:
                relation += f" WHERE {self._condition(db, projection.where, own)}"
            yield projection.select(relation, columns, since)

    def _condition(self, db: duckdb.DuckDBPyConnection, where: str, own: dict[str, Column]) -> str:
        place = f"{self.projection.place}.where"
        condition = Condition(db, where, place)
        for name in condition.columns:
            if column_named(name, own) is None:
                raise UserError(f"{place}: the query gives no column {name!r}")
        return condition.sql(partial(column_named, columns=own))

    def _files(self, db: duckdb.DuckDBPyConnection, listing: Listing, scratch: Path) -> str | None:
        """A SELECT of all their rows and columns."""
        encoding = self.projection.rows.encoding
        alike: dict[tuple[Layout, _Partitions], list[Path]] = defaultdict(list)
        try:
            for path, fetched in listing.fetch(list(listing.stamps), (), scratch).items():
                if opened := listing.open(db, path, fetched, (), encoding, scratch):
                    partitions = tuple(listing.partitions(path).items())
                    alike[opened.layout, partitions].append(opened.path)
        except (UserError, OSError) as error:
            raise UserError(f"{self.projection.place}.path: {error}") from None
        if not alike:
            return None
        selects = []
        untyped: set[str] = set()
        for (layout, partitions), paths in alike.items():
            columns = {key: Column(_literal(value)) for key, value in partitions}
            untyped.update(columns)
            columns.update(layout.columns)
            if layout.function != "read_parquet":
                untyped.update(columns)
            selects.append(_rows(layout, paths, columns))
        has_fields = all(layout.function != "read_csv" for layout, _ in alike)
        return typed_rows(db, " UNION ALL BY NAME ".join(selects), untyped, nest=has_fields)


def _literal(value: str | None) -> str:
    return "CAST(NULL AS VARCHAR)" if value is None else quoting.text(value)


def _rows(layout: Layout, paths: list[Path], columns: dict[str, Column]) -> str:
    """A broken row has no values, and so is counted among those that are left out."""
    is_whole = f"{layout.damage or 'NULL'} IS NULL"
    cells = [
        f"CASE WHEN {is_whole} THEN {column.sql} END AS {quoting.name(name)}"
        for name, column in columns.items()
        if name
    ]
    return f"(SELECT {', '.join(cells)} FROM {layout.relation(paths)})"
