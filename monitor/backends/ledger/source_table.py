"""Keeps one table of the ledger equal to one source, and notes which ids that touched."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb

from monitor.core.errors import UserError
from monitor.counts.query import Span
from monitor.sources.source import Batch, Bookmark, Source
from monitor.sources.values import hashed

# A row's `ident` is the hash of its id. Without an id it is below this, where no hash will fall.
LEAST_ID_HASH = 2**16
HAS_ID = f"ident >= {LEAST_ID_HASH}"
# Faults of the ledger itself, which no change to a source's settings would mend.
_LEDGER_FAULTS = (
    duckdb.FatalException,
    duckdb.InternalException,
    duckdb.OutOfMemoryException,
    duckdb.TransactionException,
    duckdb.InterruptException,
)


@dataclass
class SourceTable:
    """The ledger's copy of one source's rows."""

    name: str
    columns: dict[str, str]  # SQL types by name, besides `ident`, `fault` and `part`
    source: Source
    persistent: bool
    entry: int = 0  # which of the model's label sources
    tagged: bool = False  # whether each row is one tag's, in a multilabel model
    bookmark: Bookmark = field(default_factory=dict)

    @property
    def dated_by(self) -> str:
        """The time from which a row exists."""
        for column in ("t", "known"):
            if column in self.columns:
                return column
        return "CAST(NULL AS BIGINT)"

    @property
    def _id_hash(self) -> str:
        return f"hash({hashed('id')}, s0)" if self.tagged else hashed("id")

    @contextmanager
    def source_errors(self) -> Iterator[None]:
        """Report DuckDB's errors as failures to read the source."""
        try:
            yield
        except _LEDGER_FAULTS:
            raise
        except duckdb.Error as error:
            raise UserError(self.source.describe_failure(error)) from error

    def pull(self, db: duckdb.DuckDBPyConnection, since: int, now: int) -> bool:
        """Apply what changed. Return whether all was replaced; if not, `touched` gets the ids."""
        with self.source_errors():
            if not self.persistent:
                self._read_once(db, since, now)
                return True
            replaced = not self.bookmark
            if replaced:
                self._empty(db)
            is_empty = replaced
            for batch in self.source.pull(db, since, self.bookmark, now):
                if batch.parts is None and batch.after is None:
                    self._empty(db)
                    replaced = is_empty = True
                if is_empty:
                    db.execute(f"INSERT INTO {self.name} {self._table_rows(batch.select)}")
                    is_empty = False
                else:
                    self._merge(db, batch)
            return replaced

    def read_ids(self, db: duckdb.DuckDBPyConnection, into: str, span: Span) -> None:
        """Fill a table with the span's ids and their hashes. The ledger keeps only the hashes."""
        db.execute(f"CREATE OR REPLACE TEMP TABLE {into} (ident UBIGINT, id VARCHAR)")
        with self.source_errors():
            for batch in self.source.pull(db, span.start, {}, span.end):
                if batch.select and "id" in db.sql(batch.select).columns:
                    db.execute(
                        f"INSERT INTO {into} SELECT {self._id_hash}, id FROM ({batch.select})"
                        f" WHERE id IS NOT NULL AND t <= {span.end}"
                    )

    def _empty(self, db: duckdb.DuckDBPyConnection) -> None:
        db.execute(f"CREATE OR REPLACE TABLE {self.name} AS {self._table_rows(None)}")

    def _read_once(self, db: duckdb.DuckDBPyConnection, since: int, now: int) -> None:
        """Make the table a view, and copy only the batches that cannot be read again."""
        self.bookmark = {}
        selects: list[str] = []
        for batch in self.source.pull(db, since, self.bookmark, now):
            if batch.repeatable:
                selects.append(self._table_rows(batch.select))
            else:
                selects.append(self._copy(db, batch, f"{self.name}_{len(selects)}"))
        rows = " UNION ALL ".join(selects) or self._table_rows(None)
        db.execute(f"CREATE OR REPLACE VIEW {self.name} AS {rows}")

    def _copy(self, db: duckdb.DuckDBPyConnection, batch: Batch, copy: str) -> str:
        """Store the batch without the columns that say nothing. Return the query that reads it."""
        dropped = "part"
        restored = "0 AS part"
        if not batch.select or "fault" not in db.sql(batch.select).columns:
            dropped = "fault, part"
            restored = "CAST(NULL AS VARCHAR) AS fault, 0 AS part"
        rows = self._table_rows(batch.select)
        db.execute(f"CREATE OR REPLACE TABLE {copy} AS SELECT * EXCLUDE ({dropped}) FROM ({rows})")
        return f"SELECT *, {restored} FROM {copy}"

    def _table_rows(self, select: str | None) -> str:
        """The rows with every column that the table has, and a hash in place of the id."""
        types = self.columns | {"fault": "VARCHAR", "part": "BIGINT"}
        read = types | {"s0": "VARCHAR"} if self.tagged else types
        nulls = ", ".join(f"CAST(NULL AS {kind}) AS {name}" for name, kind in read.items())
        rows = f"SELECT {nulls}, CAST(NULL AS VARCHAR) AS id WHERE false"
        if select:
            rows = f"FROM ({select}) UNION ALL BY NAME {rows}"
        ident = f"CASE WHEN id IS NULL THEN {self._ident_without_id()} ELSE {self._id_hash} END"
        columns = ", ".join(f"CAST({name} AS {kind}) AS {name}" for name, kind in types.items())
        return f"SELECT CAST({ident} AS UBIGINT) AS ident, {columns} FROM ({rows})"

    def _ident_without_id(self) -> str:
        """Predictions are spread out, so that a change to a few rows touches few others."""
        for_labels = LEAST_ID_HASH - 1
        if "t" not in self.columns:
            return str(for_labels)
        content = "t, score" if "score" in self.columns else "t"
        return f"hash({content}) % {for_labels}"

    def _merge(self, db: duckdb.DuckDBPyConnection, batch: Batch) -> None:
        """Replace the rows that the batch covers, writing only those that differ."""
        covered = f"{self.dated_by} > {batch.after}"
        if batch.parts is not None:
            covered = f"part IN ({', '.join(map(str, batch.parts)) or 'NULL'})"
        columns = ["ident", *self.columns, "fault", "part"]
        [(differing, any_held)] = db.execute(f"""
            CREATE OR REPLACE TEMP TABLE differing AS
                SELECT * EXCLUDE fresh, count(*) - count(fresh) AS held, count(fresh) AS wanted
                FROM (
                    SELECT *, NULL AS fresh FROM {self.name} WHERE {covered}
                    UNION ALL SELECT *, 1 FROM ({self._table_rows(batch.select)})
                ) GROUP BY ALL HAVING held <> wanted;
            SELECT count(*), max(held) FROM differing
        """).fetchall()
        if any_held:
            same = [f"{self.name}.{name} IS NOT DISTINCT FROM d.{name}" for name in columns]
            db.execute(f"DELETE FROM {self.name} USING differing d WHERE {' AND '.join(same)}")
        if differing:
            db.execute(f"""
                INSERT INTO {self.name} SELECT {", ".join(columns)}
                    FROM (SELECT *, unnest(range(wanted)) FROM differing) ORDER BY part;
                INSERT INTO touched SELECT ident FROM differing
            """)
