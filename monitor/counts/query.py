"""What to count by, over which spans of prediction time, and the SQL that counts it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.sql.dialect import Dialect

Array = NDArray[Any]
Frame = dict[
    str, Array
]  # `cell`, and `n` unless every entry is one row; then `score` or the sheet's sums


class Span(NamedTuple):
    """The rows with start < t <= end, to be added or taken away."""

    start: int
    end: int
    sign: int = 1


class Axis(NamedTuple):
    name: str
    expression: str  # SQL over a joined row, giving a whole number below 2 ** bits
    bits: int


class CountQuery(NamedTuple):
    axes: tuple[Axis, ...]
    sums: tuple[tuple[str, str], ...] = ()  # name and SQL
    where: str = "1 = 1"
    by_score: bool = False  # keep each score apart as well

    def cell(self, dialect: Dialect) -> str:
        """SQL that packs all the axes into one integer, the first axis highest."""
        terms, shift = [], 0
        for axis in reversed(self.axes):
            if axis.bits:
                terms.append(f"{dialect.integer(axis.expression)} * {2**shift}")
            shift += axis.bits
        return " + ".join(terms) or dialect.integer("0")

    def unpack(self, cells: Array) -> dict[str, Array]:
        columns = {}
        for axis in reversed(self.axes):
            columns[axis.name] = (
                cells & (2**axis.bits - 1) if axis.bits else np.zeros(len(cells), np.int64)
            )
            cells = cells >> axis.bits if axis.bits else cells
        return columns


def counting_query(
    query: CountQuery,
    relations: Sequence[tuple[str, Span, str]],
    dialect: Dialect,
    score: str | None = None,
) -> str:
    """The tally. Each relation comes with its span and the SQL for its rows' sign.

    Scores come back one by one, unless `score` gives an expression to group them by.
    """
    listed, cell = query.by_score and score is None, query.cell(dialect)
    if listed and sum(axis.bits for axis in query.axes) < 16:
        cell = f"CAST({cell} AS SMALLINT)"
    columns = f"{cell} AS cell" + "".join(f", {sql} AS {name}" for name, sql in query.sums)
    if query.by_score:
        columns += (
            f", {score} AS grouped" if score else ", score"
        )  # in ClickHouse an alias would hide the column
    signed = not listed or any(sign != "1" for _, _, sign in relations)
    rows = " UNION ALL ".join(
        f"SELECT {columns}{f', {sign} AS n' if signed else ''} FROM {relation} r"
        f" WHERE t > {span.start} AND t <= {span.end} AND {query.where}"
        for relation, span, sign in relations
    )
    if listed:
        return rows
    keys, named = (
        ("cell, grouped", "cell, grouped AS score") if query.by_score else ("cell", "cell")
    )
    sums = "".join(f", coalesce(sum(r.n * r.{name}), 0) AS {name}" for name, _ in query.sums)
    return (
        f"SELECT {named}, {dialect.integer('sum(r.n)')} AS n{sums} FROM ({rows}) r GROUP BY {keys}"
    )
