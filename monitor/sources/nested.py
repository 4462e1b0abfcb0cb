"""Names that reach inside a column, such as probs[1] and response.predictions[0].score."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import duckdb

from monitor.config.probabilities import EVERY_ENTRY, LARGEST, LARGEST_KEY
from monitor.core.names import folded
from monitor.sources.values import Column
from monitor.sql import quoting

_STEP = re.compile(
    rf"\.([^.\[\]]+)|\[(\d+)(?: of (\d+))?\]|\[({LARGEST}|{LARGEST_KEY}|{EVERY_ENTRY})\]"
)
_STEPS = re.compile(f"(?:{_STEP.pattern})+")


class Step(NamedTuple):
    """One of: a key, an index from 0, or a map's largest value, its key, or all of it."""

    key: str | None = None
    position: int | None = None
    length: int | None = None  # that the array must have
    largest: str | None = None


def outer_column(name: str, columns: Collection[str]) -> str | None:
    """The column with the longest name that `name` reaches into."""
    for start in reversed([found.start() for found in re.finditer(r"[.\[]", name)]):
        if not _STEPS.fullmatch(name, start):
            continue
        outer = name[:start]
        if outer in columns:
            return outer
        for column in columns:
            if folded(column) == folded(outer):
                return column
    return None


def column_named(name: str, columns: dict[str, Column]) -> Column | None:
    """The column of that name, or the field inside one."""
    if alike := [each for each in columns if folded(each) == folded(name)]:
        return columns.get(name, columns[alike[0]])
    if outer := outer_column(name, columns):
        return reach(columns[outer], steps_within(name, outer))
    return None


def steps_within(name: str, column: str) -> list[Step]:
    """From the column to what `name` means. Empty if that is the column itself."""
    if folded(name) == folded(column):
        return []
    for found in re.finditer(r"[.\[]", name):
        if folded(name[: found.start()]) == folded(column):
            return [_step(each) for each in _STEP.finditer(name, found.start())]
    return []


def is_indexed(column: str, wanted: Collection[str]) -> bool:
    """Whether a wanted name takes the column as an array or a map."""
    return any(name.lower().startswith(f"{column.lower()}[") for name in wanted)


def _step(found: re.Match[str]) -> Step:
    key, index, length, largest = found.groups()
    if index is None:
        return Step(key=key, largest=largest)
    return Step(position=int(index), length=int(length) if length else None)


def reach(column: Column, steps: Sequence[Step]) -> Column:
    """NULL in a row that has no such field."""
    for step in steps:
        if step.largest == EVERY_ENTRY:
            column = Column(json_text(column))
        elif step.largest:
            column = _largest(column, step.largest)
        elif step.position is None:
            column = _field(column, step.key or "")
        elif step.length:
            column = _element_of_so_many(column, step.position, step.length)
        else:
            column = _element(column, step.position)
    return column


def _field(column: Column, key: str) -> Column:
    kind = duckdb.sqltype(column.type)
    inner = f"({column.sql})[{quoting.text(key)}]"
    if kind.id == "map" and str(kind.children[0][1]) == "VARCHAR":
        return Column(inner, str(kind.children[1][1]))
    if kind.id == "struct":
        for name, child in kind.children:
            if name.lower() == key.lower():
                return Column(inner, str(child))
    return Column(_json_at(json_text(column), key))


def _element(column: Column, index: int) -> Column:
    kind = duckdb.sqltype(column.type)
    if kind.id in ("list", "array"):
        return Column(f"({column.sql})[{index + 1}]", str(kind.children[0][1]))
    text = json_text(column)
    # Spark ML's vector is {type, size, indices, values}. A sparse one, of type 0, leaves out zeros.
    indices = f"TRY_CAST({_json_at('v', 'indices')} AS INTEGER[])"
    values = f"TRY_CAST({_json_at('v', 'values')} AS VARCHAR[])"
    in_size = f"{index} < TRY_CAST({_json_at('v', 'size')} AS INTEGER)"
    zero = f"CASE WHEN {in_size} THEN '0' END"
    sparse = f"coalesce({values}[list_position({indices}, {index})], {zero})"
    # SageMaker logs CSV as 0.1,0.9, and PostgreSQL prints an array as {0.1,0.9}.
    separated = f"""string_split(trim(v, '{{}}[] ' || chr(10) || chr(13)), ',')[{index + 1}]"""
    element = f"""CASE try(json_type(v))
        WHEN 'ARRAY' THEN {_json_at("v", str(index))}
        WHEN 'OBJECT' THEN CASE {_json_at("v", "type")}
            WHEN '0' THEN {sparse} WHEN '1' THEN {values}[{index + 1}] END
        ELSE trim({separated}, ' "') END"""
    return Column(f"list_transform([{text}], lambda v: {element})[1]")


def _element_of_so_many(column: Column, index: int, length: int) -> Column:
    """In an array of another length it is text that no number can be read from, and says why."""
    element = _element(column, index)
    too_few = f"{element.sql} IS NOT NULL AND {_element(column, length - 1).sql} IS NULL"
    too_many = f"{_element(column, length).sql} IS NOT NULL"
    complaint = f"'not one value for each of {length} classes'"
    return Column(f"CASE WHEN {too_few} OR {too_many} THEN {complaint} ELSE {element.as_text} END")


def _largest(column: Column, part: str) -> Column:
    """By way of text, a 32-bit 0.7 stays 0.7."""
    given = column.sql
    if duckdb.sqltype(column.type).id not in ("map", "struct"):
        given = f"TRY_CAST({json_text(column)} AS JSON)"
    entries = f"TRY_CAST({given} AS MAP(VARCHAR, VARCHAR))"
    numbers = f"TRY_CAST(map_values({entries}) AS DOUBLE[])"
    if part == LARGEST_KEY:
        return Column(f"map_keys({entries})[list_position({numbers}, list_max({numbers}))]")
    # What is no map stays as it is, and is reported as unreadable.
    return Column(f"coalesce(CAST(list_max({numbers}) AS VARCHAR), {column.as_text})")


def json_text(column: Column) -> str:
    if duckdb.sqltype(column.type).id in ("list", "array", "map", "struct"):
        return f"CAST(to_json({column.sql}) AS VARCHAR)"
    return column.as_text


def _json_at(text: str, key: str) -> str:
    """A string loses its quotes, so the next step can read JSON that is stored inside JSON."""
    pointer = "/" + key.replace("~", "~0").replace("/", "~1")  # RFC 6901
    return f"try(json_extract_string({text}, {quoting.text(pointer)}))"
