"""A count at two levels: rows are added up for each entity, and then the products of those sums.

From these follows the variance of any mean whose rows depend on one another within an entity.
"""

from dataclasses import dataclass

from monitor.counts.query import Frame
from monitor.counts.requests import Request
from monitor.sql.dialect import Dialect

CELL_COLUMNS = ("cell", "other")  # the answer's integers
_NO_ENTITY = 0  # in place of NULL, which joins to nothing


@dataclass(frozen=True)
class EntityRequest(Request[Frame]):
    """Products of terms, for each pair of the query's cells that one entity has rows in.

    The query's axes begin with `bucket` and `group`, and only cells that agree in both are paired.
    The answer has the columns `cell` and `other`, and for each product of terms a and b:

        entity_a_b  the sum over entities of (Σa in `cell`) · (Σb in `other`)
        row_a_b     the sum over rows of a · b, where the two cells are the same

    A row without an entity is an entity of its own.
    """

    terms: tuple[tuple[str, str], ...]  # name and SQL, giving a double that is never NULL
    products: tuple[tuple[str, str], ...]  # the names of two terms

    def sql(self, relation: str, dialect: Dialect) -> str:
        """`relation` is what to put after FROM for the joined rows."""
        outputs = ["a.cell AS cell", "b.cell AS other"]
        for first, second in self.products:
            name = f"{first}_{second}"
            of_rows = f"CASE WHEN a.cell = b.cell THEN a.sum_{name} ELSE 0 END"
            of_entity = (
                f"CASE WHEN a.who = {_NO_ENTITY} THEN {of_rows}"
                f" ELSE a.sum_{first} * b.sum_{second} END"
            )
            outputs += [f"sum({of_entity}) AS entity_{name}", f"sum({of_rows}) AS row_{name}"]
        return (
            f"WITH by_entity AS ({self._by_entity(relation, dialect)}) SELECT {', '.join(outputs)}"
            " FROM by_entity a JOIN by_entity b ON a.who = b.who AND a.place = b.place"
            " GROUP BY a.cell, b.cell"
        )

    def _by_entity(self, relation: str, dialect: Dialect) -> str:
        columns = [f"{self.query.cell(dialect)} AS cell", f"coalesce(entity, {_NO_ENTITY}) AS who"]
        columns += [f"{sql} AS term_{name}" for name, sql in self.terms]
        rows = (
            f"SELECT {', '.join(columns)} FROM {relation} r"
            f" WHERE t > {self.span.start} AND t <= {self.span.end}"
        )
        _bucket, _group, *inner_axes = self.query.axes
        place = dialect.divide("cell", 2 ** sum(axis.bits for axis in inner_axes))
        sums = [f"sum(term_{name}) AS sum_{name}" for name, _ in self.terms]
        sums += [f"sum(term_{a} * term_{b}) AS sum_{a}_{b}" for a, b in self.products]
        return (
            f"SELECT cell, who, {place} AS place, {', '.join(sums)}"
            f" FROM ({rows}) r GROUP BY cell, who"
        )
