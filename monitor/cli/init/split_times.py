"""A date in one column and the time of day in another, which a query joins."""

import re

import duckdb

from monitor.cli.init.profile import Field, Table, profile
from monitor.sql import quoting

_CLOCK = re.compile(r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)? ?([AP]M|Z|[-+]\d\d(:?\d\d)?)?")
_CLOCK_SHARE = 0.7  # of a column's values; it leaves room for stray text
_MYSQL = ("mysql", "mariadb")


def with_joined_times(db: duckdb.DuckDBPyConnection, table: Table, backend: str) -> Table:
    """The table as a query that has each such pair as one column. `backend` runs the query."""
    pairs = _pairs(table)
    if not pairs:
        return table
    used = {field for pair in pairs for field in pair}
    kept = [field for field in table.fields if field not in used]
    names = [field.name for field in kept]
    cells = [field.sql for field in kept]
    joined = []
    for day, clock in pairs:
        names.append(f"{day.name}_{clock.name}")
        cells.append(f"{day.sql} || ' ' || {clock.sql}")
        joined.append(_joined(day.name, clock.name, names[-1], backend))
    location = dict(table.location)
    relation = _quoted(location.pop("table"), backend) if "table" in location else "files"
    location["query"] = f"SELECT *, {', '.join(joined)} FROM {relation}"
    selected = ", ".join(f"{cell} AS c{index}" for index, cell in enumerate(cells))
    return profile(db, table.name, location, f"SELECT {selected} FROM {table.sample}", names)


def _pairs(table: Table) -> list[tuple[Field, Field]]:
    """Each time of day with the nearest date, which more often comes before it."""
    days = [field for field in table.fields if _is_date(field)]
    pairs = []
    for clock in filter(_is_clock, table.fields):
        place = table.fields.index(clock)
        distances = {day: abs(table.fields.index(day) - place) for day in days}
        if distances:
            day = min(distances, key=distances.__getitem__)
            days.remove(day)
            pairs.append((day, clock))
    return pairs


def _is_date(field: Field) -> bool:
    return field.is_time and not field.is_number and not any(":" in each for each in field.values)


def _is_clock(field: Field) -> bool:
    clocks = sum(1 for value in field.values if _CLOCK.fullmatch(value))
    return clocks > _CLOCK_SHARE * field.distinct


def _joined(day: str, clock: str, name: str, backend: str) -> str:
    day, clock, name = (_quoted(each, backend) for each in (day, clock, name))
    if backend in _MYSQL:
        return f"concat({day}, ' ', {clock}) AS {name}"
    return f"CAST({day} AS VARCHAR) || ' ' || CAST({clock} AS VARCHAR) AS {name}"


def _quoted(name: str, backend: str) -> str:
    if backend in _MYSQL:
        return "`" + name.replace("`", "``") + "`"
    return quoting.name(name)
