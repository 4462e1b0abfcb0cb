"""Rows fetched once with their cells computed, so that counting a few of them takes no query."""

from collections.abc import Collection, Sequence

import duckdb
import numpy as np

from monitor.counts.query import Array, CountQuery, Frame, Span
from monitor.sources.arrow import ROW_GROUP
from monitor.sql.dialect import Dialect

_EVERY_ROW = CountQuery(()).where
_ROWS_PER_PIECE = 16 * ROW_GROUP  # about two million, in whole row groups


def fetch(db: duckdb.DuckDBPyConnection, query: str) -> Frame:
    return {name: np.asarray(column) for name, column in db.execute(query).fetchnumpy().items()}


def rowid_ranges(db: duckdb.DuckDBPyConnection, table: str) -> list[str]:
    """Conditions that partition a table by position, so that together they read it just once."""
    [(first, last)] = db.execute(f"SELECT min(rowid), max(rowid) FROM {table}").fetchall()
    if first is None:
        return []
    starts = range(first, last + 1, _ROWS_PER_PIECE)
    return [f"rowid >= {start} AND rowid < {start + _ROWS_PER_PIECE}" for start in starts]


def cell_columns(query: CountQuery, dialect: Dialect) -> dict[str, str]:
    """A row that the query leaves out has the cell -1."""
    columns = {"cell": f"CASE WHEN {query.where} THEN {query.cell(dialect)} ELSE -1 END"}
    columns |= {
        name: f"CAST(coalesce({expression}, 0) AS DOUBLE)"
        for name, expression in query.totals.items()
    }
    if query.by_score:
        columns["score"] = "coalesce(score, 0)"
    return columns


def picked(query: CountQuery, columns: Frame, rows: Array, signs: Array | None) -> Frame:
    """The answer for some `rows` of the `cell_columns`. Only a query by score may omit `signs`."""
    if query.where != _EVERY_ROW:
        wanted = columns["cell"][rows] >= 0
        rows = rows[wanted]
        if signs is not None:
            signs = signs[wanted]
    frame = {name: column[rows] for name, column in columns.items()}
    if signs is None:
        return frame
    return frame | {name: frame[name] * signs for name in query.totals} | {"n": signs}


class EdgeRows:
    """What one cycle adds to the last one's counts, fetched in one query for all of them.

    These are the changes (sign 1 or -1), and the rows that the windows' edges passed (sign 0).
    """

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        queries: Collection[CountQuery],
        edges: Collection[int],
        step: int,
        changed: bool,
    ) -> None:
        self._spans: list[Span] = []
        for edge in sorted(edges):
            start = edge
            if self._spans and self._spans[-1].end >= edge:
                start = self._spans.pop().start
            self._spans.append(Span(start, edge + step))
        passed = " OR ".join(f"(t > {start} AND t <= {end})" for start, end, _ in self._spans)
        rows = f"SELECT *, 0 AS sign FROM joined WHERE {passed or 'false'}"
        if changed:
            rows += " UNION ALL FROM changes"
        wanted = {query: cell_columns(query, Dialect()) for query in queries}
        listed = "".join(
            f", {expression} AS {name}_{index}"
            for index, columns in enumerate(wanted.values())
            for name, expression in columns.items()
        )
        found = fetch(db, f"SELECT t, sign{listed} FROM ({rows})")
        self._t = found["t"]
        self._sign = found["sign"]
        self._columns = {
            query: {name: found[f"{name}_{index}"] for name in columns}
            for index, (query, columns) in enumerate(wanted.items())
        }

    def covers(self, query: CountQuery, spans: Sequence[Span]) -> bool:
        return query in self._columns and all(
            any(held.start <= span.start and span.end <= held.end for held in self._spans)
            for span in spans
        )

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None) -> Frame:
        signs = np.zeros(len(self._t), np.int64)
        for span in spans:
            signs[self._within(span) & (self._sign == 0)] += span.sign
        if changed:
            signs += np.where(self._within(changed), self._sign, 0)
        rows = np.flatnonzero(signs)
        return picked(query, self._columns[query], rows, signs[rows])

    def _within(self, span: Span) -> Array:
        within: Array = (self._t > span.start) & (self._t <= span.end)
        return within
