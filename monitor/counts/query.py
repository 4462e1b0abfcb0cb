"""What to count by, over which spans of prediction time, and the SQL that counts it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.sql.dialect import Dialect

Array = NDArray[Any]

# A backend's answer, as columns of equal length:
#   cell    the query's axes, packed into one integer; it may repeat
#   n       the rows that the entry stands for, negative to take them away; if absent, 1
#   score   if the query is by score
#   and each of the query's `totals`, summed over those n rows
Frame = dict[str, Array]

WEIGHT_TOTALS = ("sum_w", "sum_w2")  # a frame's columns for Σw and Σw²
_SMALLINT_BITS = 15


def is_empty(frame: Frame) -> bool:
    """An empty frame may lack its columns too."""
    return not len(frame.get("cell", ()))


class Span(NamedTuple):
    """The rows with start < t <= end, to be added or taken away."""

    start: int
    end: int
    sign: int = 1


class Axis(NamedTuple):
    """One thing to group rows by."""

    name: str
    expression: str  # SQL over a joined row, giving a whole number below 2 ** bits
    bits: int


class CountQuery(NamedTuple):
    """What to group rows by, and what to add up in each cell besides their number."""

    axes: tuple[Axis, ...]
    sums: tuple[tuple[str, str], ...] = ()  # name and SQL
    where: str = "1 = 1"
    by_score: bool = False  # keep each score apart as well
    weight: str | None = None  # SQL giving a double, where NULL is 0; with None all weigh 1
    plain_sums: tuple[tuple[str, str], ...] = ()  # like `sums`, but never weighted

    @property
    def totals(self) -> dict[str, str]:
        """The SQL, by name, of all that a backend adds up: Σw·x for each of `sums`, Σw and Σw²."""
        if self.weight is None:
            return dict(self.sums + self.plain_sums)
        weight = f"coalesce({self.weight}, 0)"
        weighted = {name: f"{weight} * ({sql})" for name, sql in self.sums}
        weighted |= self.plain_sums
        return weighted | dict(zip(WEIGHT_TOTALS, (weight, f"{weight} * {weight}"), strict=True))

    def cell(self, dialect: Dialect) -> str:
        """SQL that packs all the axes into one integer, the first axis highest."""
        terms = []
        shift = 0
        for axis in reversed(self.axes):
            if axis.bits:
                terms.append(f"{dialect.integer(axis.expression)} * {2**shift}")
            shift += axis.bits
        return " + ".join(terms) or dialect.integer("0")

    def unpack(self, cells: Array) -> dict[str, Array]:
        """Each axis's value in each of the cells."""
        columns = {}
        for axis in reversed(self.axes):
            if axis.bits:
                columns[axis.name] = cells & (2**axis.bits - 1)
                cells = cells >> axis.bits
            else:
                columns[axis.name] = np.zeros(len(cells), np.int64)
        return columns


Relations = Sequence[tuple[str, Span, str]]  # SQL for rows, their span, and SQL for their sign


def counting_query(
    query: CountQuery, relations: Relations, dialect: Dialect, score: str | None = None
) -> str:
    """SQL that gives the query's frame.

    Scores come back one by one, unless `score` gives an expression to group them by.
    """
    if query.by_score and score is None:
        return _listing_query(query, relations, dialect)
    columns = [f"{query.cell(dialect)} AS cell"]
    columns += [f"{sql} AS {name}" for name, sql in query.totals.items()]
    keys = ["cell"]
    outputs = ["cell"]
    if query.by_score:
        # In ClickHouse, the alias `score` would hide the column from the other expressions.
        columns.append(f"{score} AS grouped")
        keys.append("grouped")
        outputs.append("grouped AS score")
    outputs.append(f"{dialect.integer('sum(r.n)')} AS n")
    outputs += [f"coalesce(sum(r.n * r.{name}), 0) AS {name}" for name in query.totals]
    rows = " UNION ALL ".join(
        _select([*columns, f"{sign} AS n"], relation, span, query.where)
        for relation, span, sign in relations
    )
    return f"SELECT {', '.join(outputs)} FROM ({rows}) r GROUP BY {', '.join(keys)}"


def _listing_query(query: CountQuery, relations: Relations, dialect: Dialect) -> str:
    """One entry for each row. There are many, so they are kept narrow."""
    cell = query.cell(dialect)
    if sum(axis.bits for axis in query.axes) <= _SMALLINT_BITS:
        cell = f"CAST({cell} AS SMALLINT)"
    signed = any(sign != "1" for _, _, sign in relations)
    selects = []
    for relation, span, sign in relations:
        columns = [f"{cell} AS cell", "score"]
        columns += [f"{sign} * coalesce({sql}, 0) AS {name}" for name, sql in query.totals.items()]
        if signed:
            columns.append(f"{sign} AS n")
        selects.append(_select(columns, relation, span, query.where))
    return " UNION ALL ".join(selects)


def _select(columns: list[str], relation: str, span: Span, where: str) -> str:
    return (
        f"SELECT {', '.join(columns)} FROM {relation} r"
        f" WHERE t > {span.start} AND t <= {span.end} AND {where}"
    )
