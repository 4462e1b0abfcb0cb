"""What the first rows of a table say about its columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb

from monitor.cli.init.inner_fields import with_inner_fields
from monitor.sources.base import DAY_AND_MONTH
from monitor.sources.instants import instant
from monitor.sources.values import Column, canonical, is_missing, number
from monitor.sql import quoting

SAMPLED_ROWS = 10_000
MOST_CLASSES = 1000

# The shares of a column's values that decide its kind. They leave room for stray text.
_NUMBER_SHARE = 0.9
_FRACTION_SHARE = 0.5
_TIME_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Field:
    """One column of a sample: how many values of each kind it has, and their range."""

    name: str
    sql: str  # its canonical text in the table's sample
    filled: int = 0
    distinct: int = 0
    numbers: int = 0
    fractions: int = 0
    times: int = 0
    low: float | None = 0
    high: float | None = 0
    values: frozenset[str] = frozenset()

    @cached_property
    def words(self) -> frozenset[str]:
        return words(self.name)

    @property
    def is_number(self) -> bool:
        return self.numbers > _NUMBER_SHARE * self.filled

    @property
    def is_continuous(self) -> bool:
        return self.is_number and self.fractions > _FRACTION_SHARE * self.filled

    @property
    def is_probability(self) -> bool:
        in_range = 0 <= (self.low or 0) <= (self.high or 0) <= 1
        return self.is_number and self.fractions > 0 and in_range

    @property
    def is_time(self) -> bool:
        return self.times > _TIME_SHARE * self.filled

    @property
    def uniqueness(self) -> float:
        return self.distinct / max(1, self.filled)


@dataclass(frozen=True, eq=False)
class Table:
    """A table or a set of files, and a sample of its rows."""

    name: str
    location: Mapping[str, str]  # as the configuration says it
    sample: str
    rows: int
    fields: tuple[Field, ...]


def words(name: str) -> frozenset[str]:
    """predictedAt, predicted_at and "Predicted At" all have the words predicted and at."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return frozenset(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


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
    names = with_inner_fields(db, sample, names)
    text = Column("raw", origin="otherwise separated")
    found: dict[str, list[Any]] = {
        cell: [*facts, frozenset(values)]
        for cell, *facts, values in db.execute(f"""
            WITH spellings AS (
                SELECT cell, raw, count(*) AS n
                FROM (UNPIVOT {sample} ON * INTO NAME cell VALUE raw) GROUP BY ALL),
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
        expression = canonical(Column(f"c{index}", origin=text.origin))
        fields.append(Field(column, expression, *found.get(f"c{index}", [])))
    [(count,)] = db.execute(f"SELECT count(*) FROM {sample}").fetchall()
    return Table(name, location, sample, count, tuple(field for field in fields if field.name))
