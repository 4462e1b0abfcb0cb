"""What the first rows of a table say about its columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb

from monitor.sources.base import DAY_AND_MONTH
from monitor.sources.instants import instant
from monitor.sources.values import Column, canonical, is_missing, number
from monitor.sql import quoting

SAMPLED_ROWS = 10_000
MOST_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    sql: str  # its canonical text in the table's sample
    filled: int
    distinct: int
    numbers: int
    fractions: int
    times: int
    low: float | None
    high: float | None
    values: frozenset[str]

    @cached_property
    def words(self) -> frozenset[str]:
        return words(self.name)

    @property
    def is_number(self) -> bool:
        return self.numbers > 0.9 * self.filled

    @property
    def is_continuous(self) -> bool:
        return self.is_number and self.fractions > 0.5 * self.filled

    @property
    def is_probability(self) -> bool:
        return (
            self.is_number and self.fractions > 0 and 0 <= (self.low or 0) <= (self.high or 0) <= 1
        )

    @property
    def is_time(self) -> bool:
        return self.times > 0.7 * self.filled

    @property
    def uniqueness(self) -> float:
        return self.distinct / max(1, self.filled)


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    location: Mapping[str, str]  # as the configuration says it
    sample: str
    rows: int
    fields: tuple[Field, ...]


def words(name: str) -> frozenset[str]:
    """predictedAt, predicted_at and "Predicted At" all have the words predicted and at."""
    return frozenset(
        re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    )


def profile(
    db: duckdb.DuckDBPyConnection,
    name: str,
    location: Mapping[str, str],
    rows: str,
    names: list[str],
) -> Table:
    """`rows` selects one text column for each of `names`, called c0, c1 and so on."""
    sample = quoting.name(f"sample of {name}")
    db.execute(f"CREATE OR REPLACE TABLE {sample} AS {rows}")
    text = Column("raw", origin="otherwise separated")
    found: dict[str, list[Any]] = {
        cell: facts
        for cell, *facts in db.execute(f"""
            WITH spellings AS (
                SELECT cell, raw, count(*) AS n FROM (UNPIVOT {sample} ON * INTO NAME cell VALUE raw) GROUP BY ALL),
            parsed AS (
                SELECT cell, n, {canonical(text)} AS text, {number(text)} AS number,
                    {instant(text, "UTC", None)} IS NOT NULL
                        OR regexp_matches(raw, {quoting.text("^" + DAY_AND_MONTH)}) AS dated
                FROM spellings WHERE NOT {is_missing(text)})
            SELECT cell, sum(n), count(DISTINCT text), sum(if(number IS NULL, 0, n)),
                sum(if(number <> trunc(number), n, 0)), sum(if(dated, n, 0)),
                min(number), max(number), list(DISTINCT text)
            FROM parsed WHERE text IS NOT NULL GROUP BY cell""").fetchall()
    }
    fields = []
    for index, column in enumerate(names):
        filled, distinct, numbers, fractions, times, low, high, values = found.get(
            f"c{index}", [0] * 7 + [()]
        )
        expression = canonical(Column(f"c{index}", origin=text.origin))
        fields.append(
            Field(
                column,
                expression,
                filled,
                distinct,
                numbers,
                fractions,
                times,
                low,
                high,
                frozenset(values),
            )
        )
    [(count,)] = db.execute(f"SELECT count(*) FROM {sample}").fetchall()
    return Table(name, location, sample, count, tuple(field for field in fields if field.name))
