"""Counts one version's rows together with what another version made of the same ids."""

import re
from typing import NamedTuple

from monitor.counts.amounts import AMOUNT
from monitor.counts.counts import Counts
from monitor.counts.model_queries import ModelQueries
from monitor.counts.query import CountQuery
from monitor.counts.versions import of_version

_OTHER = "other_"  # starts the name of an axis or sum that describes the other version
_VERSIONS_OWN_AXES = ("stratum", "predicted_class")


class OtherVersion(NamedTuple):
    """A version whose predictions a joined row holds besides its own."""

    place: int  # among the paired versions
    column: int  # the version's place among the segments
    code: int  # of its value in that segment

    def sql(self, own: str) -> str:
        """The same SQL, as it would come out on this version's row for the id."""
        return re.sub(rf"\bs{self.column}\b", str(self.code), of_version(own, self.place))


def with_row_values(query: CountQuery, queries: ModelQueries) -> CountQuery:
    """With the moments of the numbers that differ within a cell: amounts, or errors."""
    sums = list(query.sums)
    for name, sql in _row_values(queries).items():
        sums += [(name, sql), (square_of(name), queries.dialect.power(sql, 2))]
    return query._replace(sums=tuple(sums))


def with_other(query: CountQuery, queries: ModelQueries, other: OtherVersion) -> CountQuery:
    """The query, with each cell divided by the other version's prediction and stratum."""
    axes = [
        axis._replace(name=_OTHER + axis.name, expression=other.sql(axis.expression))
        for axis in query.axes
        if axis.name in _VERSIONS_OWN_AXES
    ]
    sums = list(query.sums)
    for name, sql in _row_values(queries).items():
        sums += [
            (_OTHER + name, other.sql(sql)),
            (_OTHER + square_of(name), queries.dialect.power(other.sql(sql), 2)),
            (product_of(name), f"{sql} * {other.sql(sql)}"),
        ]
    return query._replace(axes=(*query.axes, *axes), sums=tuple(sums))


def as_other(counts: Counts) -> Counts:
    """The same cells in the same order, with the two versions changing places."""
    query = counts.query
    names = {axis.name for axis in query.axes} | {name for name, _ in query.sums}

    def swapped(name: str) -> str:
        if _OTHER + name in names:
            return _OTHER + name
        return name.removeprefix(_OTHER)

    renamed = query._replace(
        axes=tuple(axis._replace(name=swapped(axis.name)) for axis in query.axes),
        sums=tuple((swapped(name), sql) for name, sql in query.sums),
    )
    return Counts(renamed, counts.cells, counts.values)


def square_of(row_value: str) -> str:
    return f"square_of_{row_value}"


def product_of(row_value: str) -> str:
    """The name of the sum of one version's value times the other's."""
    return f"product_of_{row_value}"


def _row_values(queries: ModelQueries) -> dict[str, str]:
    if queries.model.task == "regression":
        return {
            "absolute_error": "abs(predicted - label)",
            "squared_error": queries.dialect.power("(predicted - label)", 2),
        }
    if queries.model.predictions.amount:
        return {"row_amount": AMOUNT}
    return {}
