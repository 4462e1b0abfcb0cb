"""Joined rows one by one, with their ids as text, for the commands that name rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from monitor.counts.query import Span

ID_SEPARATOR = "\x1f"  # ASCII's unit separator, between the columns of one id

ListedRow = dict[str, Any]  # `id`, which is canonical text or None, and the listing's columns


class Listing(NamedTuple):
    """Which rows to list. Its SQL is over a joined row, which here has its `id` too."""

    span: Span
    columns: Mapping[str, str]  # SQL by name
    where: str = "1 = 1"
    order: tuple[str, ...] = ("t", "id")
    limit: int | None = None

    def query(self, joined: str, ids: str) -> str:
        """`ids` is a query for `ident` and `id`, with one row for each id."""
        rows = (
            f"SELECT j.*, i.id AS id FROM ({joined}) j LEFT JOIN ({ids}) i ON i.ident = j.ident"
            f" WHERE j.t > {self.span.start} AND j.t <= {self.span.end}"
        )
        # The prefix is for ClickHouse, which lets an alias hide a column.
        columns = [f"{sql} AS listed_{name}" for name, sql in self.columns.items()]
        query = (
            f"SELECT {', '.join(['id', *columns])} FROM ({rows}) r"
            f" WHERE {self.where} ORDER BY {', '.join(self.order)}"
        )
        return query if self.limit is None else f"{query} LIMIT {self.limit}"

    def named(self, found: Sequence[Sequence[Any]]) -> list[ListedRow]:
        names = ["id", *self.columns]
        return [dict(zip(names, row, strict=True)) for row in found]
