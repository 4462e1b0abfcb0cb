"""Finds out what a file holds, from its content and never its name, and how DuckDB is to read it."""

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
from monitor.sources.base import gist
from monitor.sources.files.delimited import CUT_SHORT, in_standard_form
from monitor.sources.files.json_text import JSON_LINE, is_json, refuse_whole_table
from monitor.sources.files.text import LONGEST_LINE, Text, read_text
from monitor.sources.values import Column, Origin
from monitor.sql import quoting

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class Layout:
    """Files with equal layouts are read by one SELECT."""

    function: str
    options: str
    columns: tuple[tuple[str, Column], ...]
    damage: str | None = None
    keep: str = "true"
    sparse: bool = False  # a field may be absent merely because no row has a value for it

    def relation(self, paths: list[Path]) -> str:
        # DuckDB takes every path for a glob.
        listed = ", ".join(quoting.text(re.sub(r"[*?[]", r"[\g<0>]", str(path))) for path in paths)
        return f"{self.function}([{listed}], hive_partitioning = false{self.options}) WHERE {self.keep}"


@dataclass(frozen=True)
class Opened:
    layout: Layout
    path: Path  # the file, or its copy
    unread: tuple[str, ...] = ()  # names that the layout may leave out, for suggestions


def open_file(
    db: DuckDBPyConnection, path: Path, wanted: Sequence[str], encoding: str | None, scratch: Path
) -> Opened | None:
    """None for a file with nothing in it yet. Copies are left in `scratch`."""
    try:
        with path.open("rb") as file:
            if file.read(4) == b"PAR1" or path.suffix == ".parquet":
                return _parquet(db, path)
        text = read_text(path, encoding, scratch)
        if not text.head.strip():
            return None
        if is_json(text.head):
            return _json(db, text, wanted)
        return _delimited(text, wanted, scratch)
    except RecursionError:
        raise UserError(f"cannot read {path}: its records are nested too deeply") from None
    except (UserError, OSError, EOFError, zlib.error, csv.Error, duckdb.Error) as error:
        if isinstance(error, duckdb.InterruptException):
            raise
        raise UserError(f"cannot read {path}: {gist(error)}") from None


def _parquet(db: DuckDBPyConnection, path: Path) -> Opened:
    def fields(name: str, expression: str, kind: Any) -> Iterator[tuple[str, Column]]:
        if kind.id == "struct":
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
    objects = Layout("read_json_objects", options, (), keep="json_type(json) = 'OBJECT'").relation(
        [text.path]
    )
    names = {folded(name) for name in wanted}
    for limit in (
        "LIMIT 200" if wanted else "LIMIT 20000",
        "",
    ):  # the rest only if a wanted field is rare
        [(structure,)] = db.execute(
            f"SELECT json_group_structure(json) FROM (FROM {objects} {limit})"
        ).fetchall()
        fields = {
            ".".join(path): path for path in sorted(_json_paths(json.loads(structure or "{}"), ()))
        }
        if names <= set(map(folded, fields)):
            break
    if not fields:
        raise UserError(
            "it holds no whole JSON object; write one object on each line, or a single array of them"
        )
    used = {name: path for name, path in fields.items() if folded(name) in names} or fields
    keys = {path[0]: "JSON" if len(path) > 1 else "VARCHAR" for path in used.values()}
    _refuse_two_spellings(keys)
    declared = ", ".join(f"{quoting.text(key)}: '{kind}'" for key, kind in keys.items())
    columns = tuple((name, Column(_json_field(path))) for name, path in used.items())
    damage = f"CASE WHEN coalesce({', '.join(c.sql for _, c in columns)}) IS NULL THEN 'not a whole JSON record' END"
    options += f", records = true, columns = {{{declared}}}"
    return Opened(
        Layout("read_json", options, columns, damage, sparse=True), text.path, tuple(fields)
    )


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


def _json_field(path: tuple[str, ...]) -> str:
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path[1:])
    return (
        f"json_extract_string({quoting.name(path[0])}, {quoting.text(pointer)})"
        if pointer
        else quoting.name(path[0])
    )


def _delimited(text: Text, wanted: Sequence[str], scratch: Path) -> Opened:
    text, found = in_standard_form(text, wanted, scratch)
    separator = found.separator
    header = found.names
    # One column more than the header has shows the rows whose values have slipped to the right.
    cells = [f"c{i}" for i in range(len(header) + 1)]
    options = (
        f"{_compression(text)}, auto_detect = false, header = false, skip = {found.above + 1}, "
        f"delim = {quoting.text(separator)}, "
        f"""quote = '"', escape = '"', nullstr = ['', '\\N'], null_padding = true, strict_mode = false, """
        f"max_line_size = {LONGEST_LINE}, parallel = {not text.has_quotes}, "
        f"columns = {dict.fromkeys(cells, 'VARCHAR')}"
    )
    origin: Origin = "comma-separated" if separator == "," else "otherwise separated"
    columns = tuple(
        (name.strip(), Column(cell, origin=origin))
        for name, cell in zip(header, cells, strict=False)
    )
    slipped = f"CASE WHEN {cells[-1]} = '{CUT_SHORT}' THEN {cells[-1]} ELSE 'more values than the header has: ' || "
    damage = f"CASE WHEN trim({cells[-1]}) <> '' THEN {slipped} concat_ws(' ', c0, '...', {cells[-1]}) END END"
    blank = f"trim(concat({', '.join(cells)})) = ''"
    header_again = " AND ".join(
        f"{cell} = {quoting.text(name)}" for cell, name in zip(cells[:3], header, strict=False)
    )
    keep = f"CASE WHEN {header_again} THEN false WHEN c0 >= '!' THEN true ELSE NOT {blank} END"
    return Opened(Layout("read_csv", options, columns, damage, keep), text.path)
