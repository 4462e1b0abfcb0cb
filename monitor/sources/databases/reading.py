"""One read of a table or a query: builds the database's query, and hands its rows to DuckDB."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import duckdb
import pyarrow as pa

from monitor.core.errors import UserError
from monitor.core.names import suggest
from monitor.sources.arrow import streamed
from monitor.sources.databases.session import Session, subquery
from monitor.sources.filters import TimeKind, later_than
from monitor.sources.nested import Step, reach
from monitor.sources.projection import Projection
from monitor.sources.values import Column


def locate(session: Session, projection: Projection) -> tuple[str, dict[str, str]]:
    """What to select from, and the database's expression for each output."""
    table = projection.rows.table
    origin = projection.origin
    relation = session.table(table) if table else subquery(projection.rows.query or "")
    try:
        session.hold(relation)
        columns = session.columns(relation)
    except Exception as error:
        if table and not session.interrupted and table not in (tables := session.tables()):
            hint = f"{session.describe_error(error)}; {suggest(table, tables)}"
            raise UserError(f"{projection.place}.table: cannot read {origin}: {hint}") from None
        raise
    if projection.where:  # the line break ends a comment
        relation = subquery(f"SELECT * FROM {relation} WHERE ({projection.where}\n)")
    found = projection.match(columns, origin)
    projection.require(found, columns, origin)
    return relation, {output: columns[name] for output, name in found.items()}


@dataclass
class Reading:
    """A relation in an open session, and how much has been fetched from it so far."""

    db: duckdb.DuckDBPyConnection
    session: Session
    projection: Projection
    relation: str
    columns: dict[str, str]  # the database's expression for each output
    # Is told of an error during streaming, which DuckDB would bury in its own.
    on_failure: Callable[[Exception], None]
    seconds: float = 0  # that it takes to fetch the rows
    rows: int = 0

    @property
    def time_column(self) -> str | None:
        if self.projection.dated_by in self._steps:  # the database cannot compare it
            return None
        return self.columns.get(self.projection.dated_by or "")

    @cached_property
    def _steps(self) -> dict[str, list[Step]]:
        projection = self.projection
        if not any(re.search(r"[.\[]", want.column) for want in projection.wants):
            return {}
        names = self.session.columns(self.relation)
        return projection.steps(projection.match(names, projection.origin))

    def time_kind(self) -> TimeKind:
        if not self.time_column:
            return "other"
        kind = self.session.time_kind(self.relation, self.time_column)
        if self.projection.rows.time_format and kind in ("epoch", "sqlite"):
            return "other"
        return kind

    def later_than(self, kind: TimeKind, after: int) -> str:
        local = self.projection.rows.timezone != "UTC"
        if kind == "zoned" and not self.session.in_utc:
            # The server may read the literal in any zone.
            kind = "timestamp"
            local = True
        column = self.time_column or ""
        later = later_than(self.session.time_literal, column, kind, after, local=local)
        if self.session.has_zero_dates and kind in ("zoned", "timestamp"):
            return f"({later} OR {self.time_column} < '1000-01-01')"
        return later

    @cached_property
    def _float_ids(self) -> dict[str, str]:
        """The type of each floating-point id that arrives as text, by output."""
        types = {}
        for want in self.projection.wants:
            if want.kind != "id" or want.output not in self.columns:
                continue
            if kind := self.session.float_type(self.relation, self.columns[want.output]):
                types[want.output] = kind
        return types

    def query(self, where: str, extra: Mapping[str, str] | None = None) -> str:
        # MySQL prints only six digits of a 32-bit number.
        widened = {output: f"{self.columns[output]} + 0e0" for output in self._float_ids}
        expressions = {**self.columns, **widened, **(extra or {})}
        selected = ", ".join(f"{value} AS c_{name}" for name, value in expressions.items())
        return f"SELECT {selected} FROM {self.relation} WHERE {where}"

    @contextmanager
    def select(
        self,
        query: str,
        after: int | None,
        parts_of: Callable[[pa.RecordBatch], pa.Array] | None = None,
    ) -> Iterator[str]:
        """The ledger's SELECT over the answer to `query`. It can run once, inside the block."""
        if self.session.interrupted:  # between two queries, when there was none to cancel
            raise InterruptedError
        nested_outputs = self._steps  # before the session is busy streaming
        started = time.perf_counter()
        schema, batches = self.session.stream(query)
        self.seconds += time.perf_counter() - started
        batches = self._timed(iter(batches))
        part = "0"
        if parts_of:
            part = "in_part"
            schema = schema.append(pa.field(part, pa.int64()))
            batches = (
                batch.append_column(part, parts_of(batch)) for batch in batches if batch.num_rows
            )
        with streamed(self.db, schema, batches) as view:
            types = self.db.table(view).types
            columns = {
                output: Column(f"c_{output}", str(kind))
                for output, kind in zip(self.columns, types, strict=False)
            }
            for output, kind in self._float_ids.items():
                columns[output] = Column(f"CAST(c_{output} AS {kind})", kind)
            for output, steps in nested_outputs.items():
                columns[output] = reach(columns[output], steps)
            yield self.projection.select(view, columns, after, part)

    def _timed(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        while True:
            started = time.perf_counter()
            try:
                batch = next(batches, None)
            except Exception as error:
                self.on_failure(error)
                raise
            self.seconds += time.perf_counter() - started
            if batch is None:
                return
            self.rows += batch.num_rows
            yield batch
