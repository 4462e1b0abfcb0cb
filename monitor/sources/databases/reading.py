"""One visit to a table or a query: builds what is asked of the database, and hands its answer to DuckDB."""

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
from monitor.sources.projection import Projection
from monitor.sources.values import Column


def locate(session: Session, projection: Projection) -> tuple[str, dict[str, str]]:
    """What to select from, and the database's expression for each output."""
    table, origin = projection.rows.table, projection.origin
    relation = session.table(table) if table else subquery(projection.rows.query or "")
    try:
        session.hold(relation)
        columns = session.columns(relation)
    except Exception as error:
        if table and not session.interrupted and table not in (tables := session.tables()):
            hint = f"{session.word(error)}; {suggest(table, tables)}"
            raise UserError(f"{projection.place}.table: cannot read {origin}: {hint}") from None
        raise
    found = projection.match(columns, origin)
    projection.require(found, columns, origin)
    return relation, {output: columns[name] for output, name in found.items()}


@dataclass
class Reading:
    db: duckdb.DuckDBPyConnection
    session: Session
    projection: Projection
    relation: str
    columns: dict[str, str]
    on_failure: Callable[
        [Exception], None
    ]  # while streaming, when DuckDB would bury the error in its own
    seconds: float = 0  # that it takes to fetch the rows
    rows: int = 0

    @property
    def time_column(self) -> str | None:
        return self.columns.get(self.projection.dated_by or "")

    def time_kind(self) -> TimeKind:
        kind = (
            self.session.time_kind(self.relation, self.time_column) if self.time_column else "other"
        )
        return "other" if self.projection.rows.time_format and kind in ("epoch", "sqlite") else kind

    def later_than(self, kind: TimeKind, after: int) -> str:
        local = self.projection.rows.timezone != "UTC"
        if (
            kind == "zoned" and not self.session.in_utc
        ):  # the server may read the literal in any zone
            kind, local = "timestamp", True
        later = later_than(
            self.session.time_literal, self.time_column or "", kind, after, local=local
        )
        if self.session.has_zero_dates and kind in ("zoned", "timestamp"):
            return f"({later} OR {self.time_column} < '1000-01-01')"
        return later

    @cached_property
    def _float_ids(self) -> dict[str, str]:
        """The type of each floating-point id that arrives as text, by output. It says which ids can be exact."""
        ids = [
            want.output
            for want in self.projection.wants
            if want.kind == "id" and want.output in self.columns
        ]
        types = {
            output: self.session.float_type(self.relation, self.columns[output]) for output in ids
        }
        return {output: kind for output, kind in types.items() if kind}

    def query(self, where: str, extra: Mapping[str, str] | None = None) -> str:
        # MySQL prints only six digits of a 32-bit number.
        widened = {output: f"{self.columns[output]} + 0e0" for output in self._float_ids}
        selected = (
            f"{value} AS c_{name}"
            for name, value in {**self.columns, **widened, **(extra or {})}.items()
        )
        return f"SELECT {', '.join(selected)} FROM {self.relation} WHERE {where}"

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
        started = time.perf_counter()
        schema, batches = self.session.stream(query)
        self.seconds += time.perf_counter() - started
        batches = self._timed(iter(batches))
        if parts_of:
            schema = schema.append(pa.field("in_part", pa.int64()))
            batches = (
                batch.append_column("in_part", parts_of(batch))
                for batch in batches
                if batch.num_rows
            )
        with streamed(self.db, schema, batches) as view:
            types = self.db.table(view).types
            columns = {
                output: Column(f"c_{output}", str(kind))
                for output, kind in zip(self.columns, types, strict=False)
            }
            for output, kind in self._float_ids.items():
                columns[output] = Column(f"CAST(c_{output} AS {kind})", kind)
            yield self.projection.select(view, columns, after, "in_part" if parts_of else "0")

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
