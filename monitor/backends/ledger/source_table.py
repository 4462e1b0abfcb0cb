"""Keeps one table of the ledger equal to one feed, and notes which ids that touched."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb

from monitor.core.errors import UserError
from monitor.sources.source import Batch, Bookmark, Source

# Rows without an id get an `ident` below this, where no id's hash will fall.
FIRST_NAMED = 2**16
# DuckDB's text hash alone collides on ids that differ only in every eighth character; the shifted copy prevents it.
_IDENT = "hash(id, '....' || id)"
# Faults of the ledger itself, which no change to a source's settings would mend.
LEDGER_FAULTS = (
    duckdb.FatalException,
    duckdb.InternalException,
    duckdb.OutOfMemoryException,
    duckdb.TransactionException,
    duckdb.InterruptException,
)


@dataclass
class SourceTable:
    name: str
    columns: dict[str, str]
    source: Source
    persistent: bool
    bookmark: Bookmark = field(default_factory=dict)

    @property
    def dated_by(self) -> str:
        """The time from which a row exists."""
        return next(
            (column for column in ("t", "known") if column in self.columns), "CAST(NULL AS BIGINT)"
        )

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except LEDGER_FAULTS:
            raise
        except duckdb.Error as error:
            raise UserError(self.source.describe_failure(error)) from error

    def pull(self, db: duckdb.DuckDBPyConnection, since: int, now: int) -> bool:
        """Apply what changed. Return whether all was replaced; otherwise the ids that changed are in `touched`."""
        with self.blamed():
            if not self.persistent:
                self._read_once(db, since, now)
                return True
            replaced = not self.bookmark
            if replaced:
                self._empty(db)
            filled = False
            for batch in self.source.pull(db, since, self.bookmark, now):
                if batch.parts is None and batch.after is None:
                    self._empty(db)
                    replaced, filled = True, False
                if replaced and not filled:
                    db.execute(f"INSERT INTO {self.name} {self._keyed(batch.select)}")
                    filled = True
                else:
                    self._amend(db, batch)
            return replaced

    def _empty(self, db: duckdb.DuckDBPyConnection) -> None:
        db.execute(f"CREATE OR REPLACE TABLE {self.name} AS {self._keyed(None)}")

    def _read_once(self, db: duckdb.DuckDBPyConnection, since: int, now: int) -> None:
        self.bookmark = {}
        pieces: list[str] = []
        for batch in self.source.pull(db, since, self.bookmark, now):
            rows = self._keyed(batch.select)
            if not batch.repeatable:
                copy = f"{self.name}_{len(pieces)}"
                used = "" if batch.select and "fault" in db.sql(batch.select).columns else ", fault"
                db.execute(
                    f"CREATE OR REPLACE TABLE {copy} AS SELECT * EXCLUDE (part{used}) FROM ({rows})"
                )
                rows = (
                    f"SELECT *{used and ', CAST(NULL AS VARCHAR) AS fault'}, 0 AS part FROM {copy}"
                )
            pieces.append(rows)
        db.execute(
            f"CREATE OR REPLACE VIEW {self.name} AS {' UNION ALL '.join(pieces or [self._keyed(None)])}"
        )

    def _keyed(self, select: str | None) -> str:
        """The rows with every column that the table has, and a hash in place of the id."""
        wanted = self.columns | {"fault": "VARCHAR", "part": "BIGINT"}
        columns = [f"CAST({name} AS {kind}) AS {name}" for name, kind in wanted.items()]
        unnamed = str(FIRST_NAMED - 1)
        if "t" in wanted:  # spread out, so that a change to a few rows touches few others
            unnamed = f"hash(t{', score' if 'score' in wanted else ''}) % {FIRST_NAMED - 1}"
        blanks = (
            f"CAST(NULL AS {kind}) AS {name}" for name, kind in (wanted | {"id": "VARCHAR"}).items()
        )
        rows = f"{f'FROM ({select}) UNION ALL BY NAME ' if select else ''}SELECT {', '.join(blanks)} WHERE false"
        ident = f"CAST(CASE WHEN id IS NULL THEN {unnamed} ELSE {_IDENT} END AS UBIGINT)"
        return f"SELECT {ident} AS ident, {', '.join(columns)} FROM ({rows})"

    def _amend(self, db: duckdb.DuckDBPyConnection, batch: Batch) -> None:
        scope = f"{self.dated_by} > {batch.after}"
        if batch.parts is not None:
            scope = f"part IN ({', '.join(map(str, batch.parts)) or 'NULL'})"
        columns = ["ident", *self.columns, "fault", "part"]
        differing, dropped = db.execute(f"""
            CREATE OR REPLACE TEMP TABLE differing AS
                SELECT * EXCLUDE fresh, count(*) - count(fresh) AS held, count(fresh) AS wanted FROM (
                    SELECT *, NULL AS fresh FROM {self.name} WHERE {scope}
                    UNION ALL SELECT *, 1 FROM ({self._keyed(batch.select)})
                ) GROUP BY ALL HAVING held <> wanted;
            SELECT count(*), max(held) FROM differing
        """).fetchall()[0]
        if dropped:
            same = " AND ".join(
                f"{self.name}.{column} IS NOT DISTINCT FROM d.{column}" for column in columns
            )
            db.execute(f"DELETE FROM {self.name} USING differing d WHERE {same}")
        if differing:
            db.execute(f"""
                INSERT INTO {self.name} SELECT {", ".join(columns)}
                    FROM (SELECT *, unnest(range(wanted)) FROM differing) ORDER BY part;
                INSERT INTO touched SELECT ident FROM differing
            """)
