"""Rows fetched once with their cells already worked out, so that counting a few of them takes no query."""

from collections.abc import Collection, Sequence

import duckdb
import numpy as np

from monitor.counts.query import Array, CountQuery, Frame, Span
from monitor.sources.arrow import ROW_GROUP
from monitor.sql.dialect import Dialect

_EVERY_ROW = CountQuery(()).where
_ROWS_PER_PIECE = 16 * ROW_GROUP


def fetch(db: duckdb.DuckDBPyConnection, query: str) -> Frame:
    return {name: np.asarray(column) for name, column in db.execute(query).fetchnumpy().items()}


def stretches(db: duckdb.DuckDBPyConnection, table: str) -> list[str]:
    """Conditions that share out a table's rows by their place, so that all of them together read it just once."""
    first, last = db.execute(f"SELECT min(rowid), max(rowid) FROM {table}").fetchall()[0]
    starts = range(first, last + 1, _ROWS_PER_PIECE) if first is not None else ()
    return [f"rowid >= {start} AND rowid < {start + _ROWS_PER_PIECE}" for start in starts]


def cell_columns(query: CountQuery, dialect: Dialect) -> dict[str, str]:
    """A row that the sheet leaves out has the cell -1."""
    columns = {"cell": f"CASE WHEN {query.where} THEN {query.cell(dialect)} ELSE -1 END"}
    columns |= {
        name: f"CAST(coalesce({expression}, 0) AS DOUBLE)"
        for name, expression in query.totals.items()
    }
    return columns | ({"score": "coalesce(score, 0)"} if query.by_score else {})


def picked(query: CountQuery, columns: Frame, rows: Array, signs: Array | None) -> Frame:
    """Without signs, which only a sheet of scores may do, each row counts once."""
    if query.where != _EVERY_ROW:
        wanted = columns["cell"][rows] >= 0
        rows, signs = rows[wanted], signs if signs is None else signs[wanted]
    frame = {name: column[rows] for name, column in columns.items()}
    if signs is None:
        return frame
    return frame | {name: frame[name] * signs for name in query.totals} | {"n": signs}


class EdgeRows:
    """What one cycle adds to the counts of the last: the changes, and the rows that the windows' edges passed."""

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        queries: Collection[CountQuery],
        edges: Collection[int],
        step: int,
        changed: bool,
    ) -> None:
        self._stretches: list[Span] = []
        for edge in sorted(edges):
            overlaps = self._stretches and self._stretches[-1].end >= edge
            self._stretches.append(
                Span(self._stretches.pop().start if overlaps else edge, edge + step)
            )
        passed = " OR ".join(f"(t > {start} AND t <= {end})" for start, end, _ in self._stretches)
        rows = [f"SELECT *, 0 AS sign FROM joined WHERE {passed or 'false'}"]
        wanted = {query: cell_columns(query, Dialect()) for query in queries}
        listed = "".join(
            f", {expression} AS {name}_{index}"
            for index, columns in enumerate(wanted.values())
            for name, expression in columns.items()
        )
        found = fetch(
            db,
            f"SELECT t, sign{listed} FROM ({' UNION ALL '.join(rows + ['FROM changes'] * changed)})",
        )
        self._t, self._sign = found["t"], found["sign"]
        self._columns = {
            query: {name: found[f"{name}_{index}"] for name in columns}
            for index, (query, columns) in enumerate(wanted.items())
        }

    def covers(self, query: CountQuery, spans: Sequence[Span]) -> bool:
        return query in self._columns and all(
            any(held.start <= span.start and span.end <= held.end for held in self._stretches)
            for span in spans
        )

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None) -> Frame:
        signs = np.zeros(len(self._t), np.int64)
        for span in spans:
            signs += span.sign * (self._within(span) & (self._sign == 0))
        if changed:
            signs += self._sign * self._within(changed)
        rows = np.flatnonzero(signs)
        return picked(query, self._columns[query], rows, signs[rows])

    def _within(self, span: Span) -> Array:
        within: Array = (self._t > span.start) & (self._t <= span.end)
        return within
