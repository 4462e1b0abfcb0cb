"""Finds out from a file's content what it holds, and how DuckDB is to read it."""

from __future__ import annotations

import csv
import json
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from monitor.core.errors import UserError
from monitor.core.names import folded
from monitor.sources.base import error_summary
from monitor.sources.files.delimited import CUT_SHORT, in_standard_form
from monitor.sources.files.json_text import JSON_LINE, is_json, refuse_whole_table
from monitor.sources.files.text import LONGEST_LINE, Text, read_text
from monitor.sources.nested import is_indexed, outer_column
from monitor.sources.values import Column, Origin
from monitor.sql import quoting

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PARQUET_MAGIC = b"PAR1"
# The JSON records that are searched for fields. The rest are read only if a wanted field is rare.
_RECORDS_FOR_WANTED_FIELDS = 200
_RECORDS_FOR_ALL_FIELDS = 20_000
_CELLS_THAT_MARK_A_HEADER = 3  # a row that starts with this many of the names repeats the header


@dataclass(frozen=True)
class Layout:
    """Files with equal layouts are read by one SELECT."""

    function: str  # such as read_csv
    options: str
    columns: tuple[tuple[str, Column], ...]
    damage: str | None = None  # SQL that describes a broken row, and is NULL for a whole one
    keep: str = "true"  # SQL that is false for lines that are no rows, such as blank ones
    sparse: bool = False  # a field may be absent merely because no row has a value for it

    def relation(self, paths: list[Path]) -> str:
        # DuckDB takes every path for a glob.
        listed = ", ".join(quoting.text(re.sub(r"[*?[]", r"[\g<0>]", str(path))) for path in paths)
        arguments = f"[{listed}], hive_partitioning = false{self.options}"
        return f"{self.function}({arguments}) WHERE {self.keep}"


@dataclass(frozen=True)
class Opened:
    """A file that is ready for DuckDB."""

    layout: Layout
    path: Path  # the file, or its copy
    unread: tuple[str, ...] = ()  # names that the layout may leave out, for suggestions


def open_file(
    db: DuckDBPyConnection, path: Path, wanted: Sequence[str], encoding: str | None, scratch: Path
) -> Opened | None:
    """None for a file with nothing in it yet. Copies are left in `scratch`."""
    try:
        with path.open("rb") as file:
            if file.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC or path.suffix == ".parquet":
                return _parquet(db, path, wanted)
        text = read_text(path, encoding, scratch)
        if not text.head.strip():
            return None
        if is_json(text.head):
            return _json(db, text, wanted)
        return _delimited(text, wanted, scratch)
    except RecursionError:
        raise UserError(f"cannot read {path}: its records are nested too deeply") from None
    except duckdb.InterruptException:
        raise
    except (UserError, OSError, EOFError, zlib.error, csv.Error, duckdb.Error) as error:
        raise UserError(f"cannot read {path}: {error_summary(error)}") from None


def _parquet(db: DuckDBPyConnection, path: Path, wanted: Collection[str] = ()) -> Opened:
    def fields(name: str, expression: str, kind: Any) -> Iterator[tuple[str, Column]]:
        if kind.id == "struct":
            if is_indexed(name, wanted):
                yield name, Column(expression, str(kind))
            for key, child in kind.children:
                yield from fields(f"{name}.{key}", f"{expression}[{quoting.text(key)}]", child)
        else:
            yield name, Column(expression, str(kind))

    options = ", binary_as_string = false"
    found = db.sql(f"SELECT * FROM {Layout('read_parquet', options, ()).relation([path])}")
    typed = zip(found.columns, found.types, strict=True)
    columns = tuple(
        field for name, kind in typed for field in fields(name, quoting.name(name), kind)
    )
    return Opened(Layout("read_parquet", options, columns), path)


def _compression(text: Text) -> str:
    return f", compression = '{'gzip' if text.gzipped else 'none'}'"


def _json(db: DuckDBPyConnection, text: Text, wanted: Collection[str]) -> Opened:
    with text.lines() as lines:
        refuse_whole_table(lines, wanted, LONGEST_LINE)
    line_by_line = JSON_LINE.match(text.head) or re.fullmatch(r"\s*\{.*", text.head)
    style = "'newline_delimited', ignore_errors = true" if line_by_line else "'auto'"
    options = f"{_compression(text)}, format = {style}"
    fields = _json_fields(db, text.path, options, wanted)
    names = _sought(wanted, fields)
    if not fields:
        raise UserError(
            "it holds no whole JSON object; write one object on each line, or a single array of them"
        )
    used = {name: path for name, path in fields.items() if folded(name) in names} or fields
    keys = {path[0]: "JSON" if len(path) > 1 else "VARCHAR" for path in used.values()}
    _refuse_two_spellings(keys)
    declared = ", ".join(f"{quoting.text(key)}: '{kind}'" for key, kind in keys.items())
    columns = tuple((name, Column(_json_value(path, fields))) for name, path in used.items())
    any_value = f"coalesce({', '.join(column.sql for _, column in columns)})"
    damage = f"CASE WHEN {any_value} IS NULL THEN 'not a whole JSON record' END"
    options += f", records = true, columns = {{{declared}}}"
    layout = Layout("read_json", options, columns, damage, sparse=True)
    return Opened(layout, text.path, tuple(fields))


def _json_fields(
    db: DuckDBPyConnection, file: Path, options: str, wanted: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """The keys that lead to each field, by its dotted name."""
    layout = Layout("read_json_objects", options, (), keep="json_type(json) = 'OBJECT'")
    sampled = _RECORDS_FOR_WANTED_FIELDS if wanted else _RECORDS_FOR_ALL_FIELDS
    for limit in (f"LIMIT {sampled}", ""):
        query = f"SELECT json_group_structure(json) FROM (FROM {layout.relation([file])} {limit})"
        [(structure,)] = db.execute(query).fetchall()
        paths = sorted(_json_paths(json.loads(structure or "{}"), ()))
        fields = {".".join(path): path for path in paths}
        for path in paths:
            outer = {".".join(path[:end]): path[:end] for end in range(1, len(path))}
            fields |= {name: keys for name, keys in outer.items() if is_indexed(name, wanted)}
        if _sought(wanted, fields) <= set(map(folded, fields)):
            break
    return fields


def _sought(wanted: Collection[str], fields: Collection[str]) -> set[str]:
    """The folded names of the wanted fields, or of those that they lie inside."""
    present = set(map(folded, fields))
    return {
        folded(name) if folded(name) in present else folded(outer_column(name, fields) or name)
        for name in wanted
    }


def _refuse_two_spellings(keys: Collection[str]) -> None:
    """DuckDB's names ignore letter case, and JSON's do not."""
    seen: dict[str, str] = {}
    for key in keys:
        if seen.setdefault(key.lower(), key) != key:
            raise UserError(
                f"its records have both {seen[key.lower()]!r} and {key!r}; spell the field one way"
            )


def _json_paths(structure: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(structure, dict):
        for key, child in structure.items():
            if key:
                yield from _json_paths(child, (*path, key))
    else:
        yield path


def _json_value(path: tuple[str, ...], fields: dict[str, tuple[str, ...]]) -> str:
    """SageMaker captures a payload as `data`, beside an `encoding` that may be BASE64."""
    value = _json_field(path)
    encoding = (*path[:-1], "encoding")
    if len(path) == 1 or path[-1] != "data" or encoding not in fields.values():
        return value
    decoded = f"try(decode(from_base64({value})))"
    return f"CASE WHEN {_json_field(encoding)} = 'BASE64' THEN {decoded} ELSE {value} END"


def _json_field(path: tuple[str, ...]) -> str:
    """SQL for a field. Nested keys are spelt as a JSON Pointer (RFC 6901)."""
    outermost, *nested = path
    if not nested:
        return quoting.name(outermost)
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in nested)
    return f"json_extract_string({quoting.name(outermost)}, {quoting.text(pointer)})"


def _delimited(text: Text, wanted: Sequence[str], scratch: Path) -> Opened:
    text, found = in_standard_form(text, wanted, scratch)
    separator = found.separator
    header = found.names
    # One column more than the header has shows the rows whose values have slipped to the right.
    cells = [f"c{i}" for i in range(len(header) + 1)]
    options = (
        f"{_compression(text)}, auto_detect = false, header = false, skip = {found.above + 1}, "
        f"""delim = {quoting.text(separator)}, quote = '"', escape = '"', """
        "nullstr = ['', '\\N'], null_padding = true, strict_mode = false, "
        f"max_line_size = {LONGEST_LINE}, parallel = {not text.has_quotes}, "
        f"columns = {dict.fromkeys(cells, 'VARCHAR')}"
    )
    origin: Origin = "comma-separated" if separator == "," else "otherwise separated"
    columns = tuple(
        (name.strip(), Column(cell, origin=origin))
        for name, cell in zip(header, cells, strict=False)
    )
    extra = cells[-1]
    damage = f"""CASE WHEN trim({extra}) <> '' THEN CASE WHEN {extra} = '{CUT_SHORT}' THEN {extra}
        ELSE 'more values than the header has: ' || concat_ws(' ', c0, '...', {extra}) END END"""
    blank = f"trim(concat({', '.join(cells)})) = ''"
    first_names = zip(cells, header[:_CELLS_THAT_MARK_A_HEADER], strict=False)
    header_again = " AND ".join(f"{cell} = {quoting.text(name)}" for cell, name in first_names)
    keep = f"CASE WHEN {header_again} THEN false WHEN c0 >= '!' THEN true ELSE NOT {blank} END"
    return Opened(Layout("read_csv", options, columns, damage, keep), text.path)
