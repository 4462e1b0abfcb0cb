"""Rows from a data frame. Only the columns that the model uses are read."""

import uuid
from collections.abc import Iterator
from functools import partial
from typing import Any

import duckdb
import pyarrow as pa

from monitor.config.frames import Frame
from monitor.core.errors import UserError
from monitor.core.names import folded, suggest
from monitor.sources.arrow import ROW_GROUP
from monitor.sources.base import BaseSource, records
from monitor.sources.files.condition import Condition
from monitor.sources.nested import column_named, outer_column, reach
from monitor.sources.projection import Projection
from monitor.sources.source import Batch, Bookmark
from monitor.sources.values import Column


class _Rereadable:
    """A table as a stream, which DuckDB reads in row groups and without pyarrow.dataset."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self.__arrow_c_schema__ = table.schema.__arrow_c_schema__

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.to_reader(ROW_GROUP).__arrow_c_stream__(requested_schema)


class FrameSource(BaseSource):
    """A `Source` whose rows never change."""

    def __init__(self, projection: Projection, frame: Frame) -> None:
        super().__init__(projection)
        self._frame = frame

    def pull(
        self, db: duckdb.DuckDBPyConnection, since: int, bookmark: Bookmark, now: int
    ) -> Iterator[Batch]:
        if not bookmark:
            yield Batch(self._select(db, since))
        bookmark["checked"] = now

    def sample(self, db: duckdb.DuckDBPyConnection, rows: int) -> list[dict[str, Any]]:
        return records(db, self._select(db, None), rows)

    def _select(self, db: duckdb.DuckDBPyConnection, since: int | None) -> str:
        projection = self.projection
        names = self._frame.columns
        found = projection.match(names, projection.origin)
        projection.require(found, names, projection.origin)
        used = set(found.values())
        condition = None
        if projection.where:
            condition = Condition(db, projection.where, f"{projection.place}.where")
            used.update(map(self._tested_column, condition.columns))
        relation, own = self._register(db, sorted(used))
        if condition:
            relation += f" WHERE {condition.sql(partial(column_named, columns=own))}"
        steps = projection.steps(found)
        columns = {key: reach(own[name], steps.get(key, ())) for key, name in found.items()}
        return projection.select(relation, columns, since)

    def _tested_column(self, name: str) -> str:
        names = self._frame.columns
        alike = [each for each in names if folded(each) == folded(name)]
        if name in alike:
            return name
        column = next(iter(alike), None) or outer_column(name, names)
        if column is None:
            raise UserError(
                f"{self.projection.place}.where: {self._frame} has no column {name!r};"
                f" {suggest(name, names)}. Text goes in single quotes"
            )
        return column

    def _register(
        self, db: duckdb.DuckDBPyConnection, names: list[str]
    ) -> tuple[str, dict[str, Column]]:
        """A view of those columns, which lasts as long as `db`, and each one by its own name."""
        # DuckDB's names ignore letter case, and a frame's do not.
        aliases = [f"c{place}" for place in range(len(names))]
        arrays = [self._frame.read(self._frame.columns.index(name)) for name in names]
        view = f"frame_{uuid.uuid4().hex}"
        db.register(view, _Rereadable(pa.table(arrays, aliases)))
        types = map(str, db.sql(f"FROM {view}").types)
        return view, dict(zip(names, map(Column, aliases, types), strict=True))
