"""Finds out what a file holds, from its content and never its name, and how DuckDB is to read it."""

from __future__ import annotations

import csv
import io
import json
import re
import zlib
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from monitor import sql
from monitor.errors import UserError
from monitor.names import folded
from monitor.sources.base import gist
from monitor.sources.files.text import LONGEST_LINE, Text, read_text
from monitor.sources.values import Column, Origin

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_NAME = re.compile(r"\W*[^\W\d]")
_JSON_LINE = re.compile(r'(?:.*\n){0,3}? ?\{ *".*\}[ \t]*\r?$', re.MULTILINE)  # maybe below a banner, or half a record
_CUT_SHORT = "(the last line is cut short)"

csv.field_size_limit(LONGEST_LINE)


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
        listed = ", ".join(sql.text(re.sub(r"[*?[]", r"[\g<0>]", str(path))) for path in paths)
        return f"{self.function}([{listed}], hive_partitioning = false{self.options}) WHERE {self.keep}"


@dataclass(frozen=True)
class Opened:
    layout: Layout
    path: Path  # the file, or its copy
    unread: tuple[str, ...] = ()  # names that the layout may leave out, for suggestions


def open_file(
    db: DuckDBPyConnection, path: Path, wanted: Collection[str], encoding: str | None, scratch: Path
) -> Opened | None:
    """None for a file with nothing in it yet. Copies are left in `scratch`."""
    try:
        with path.open("rb") as file:
            if file.read(4) == b"PAR1" or path.suffix == ".parquet":
                return _parquet(db, path)
        text = read_text(path, encoding, scratch)
        if not text.head.strip():
            return None
        if _JSON_LINE.match(text.head) or re.match(r'\s*(\[\s*)?\{\s*["}]', text.head):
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
                yield from fields(f"{name}.{key}", f"{expression}[{sql.text(key)}]", child)
        else:
            yield name, Column(expression, str(kind))

    options = ", binary_as_string = false"
    found = db.sql(f"SELECT * FROM {Layout('read_parquet', options, ()).relation([path])}")
    typed = zip(found.columns, found.types, strict=True)
    columns = tuple(field for name, kind in typed for field in fields(name, sql.name(name), kind))
    return Opened(Layout("read_parquet", options, columns), path)


def _compression(text: Text) -> str:
    return f", compression = '{'gzip' if text.gzipped else 'none'}'"


def _json(db: DuckDBPyConnection, text: Text, wanted: Collection[str]) -> Opened:
    line_by_line = _JSON_LINE.match(text.head) or re.fullmatch(r"\s*\{.*", text.head)
    style = "'newline_delimited', ignore_errors = true" if line_by_line else "'auto'"
    options = f"{_compression(text)}, format = {style}"
    objects = Layout("read_json_objects", options, (), keep="json_type(json) = 'OBJECT'").relation([text.path])
    names = {folded(name) for name in wanted}
    for limit in ("LIMIT 200" if wanted else "LIMIT 20000", ""):  # the rest only if a wanted field is rare
        [(structure,)] = db.execute(f"SELECT json_group_structure(json) FROM (FROM {objects} {limit})").fetchall()
        fields = {".".join(path): path for path in sorted(_json_paths(json.loads(structure or "{}"), ()))}
        if names <= set(map(folded, fields)):
            break
    if not fields:
        raise UserError("it holds no whole JSON object")
    used = {name: path for name, path in fields.items() if folded(name) in names} or fields
    keys = {path[0]: "JSON" if len(path) > 1 else "VARCHAR" for path in used.values()}
    declared = ", ".join(f"{sql.text(key)}: '{kind}'" for key, kind in keys.items())
    columns = tuple((name, Column(_json_field(path))) for name, path in used.items())
    damage = f"CASE WHEN coalesce({', '.join(c.sql for _, c in columns)}) IS NULL THEN 'not a whole JSON record' END"
    options += f", records = true, columns = {{{declared}}}"
    return Opened(Layout("read_json", options, columns, damage, sparse=True), text.path, tuple(fields))


def _json_paths(structure: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(structure, dict):
        for key, child in structure.items():
            if key:
                yield from _json_paths(child, (*path, key))
    else:
        yield path


def _json_field(path: tuple[str, ...]) -> str:
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path[1:])
    return f"json_extract_string({sql.name(path[0])}, {sql.text(pointer)})" if pointer else sql.name(path[0])


def _delimited(text: Text, wanted: Collection[str], scratch: Path) -> Opened:
    separator, above, header = _header(text.head, {folded(name) for name in wanted})
    if text.last_line.strip() and _is_cut_short(text, separator, len(header)):
        text = text.with_last_line(separator * len(header) + _CUT_SHORT, scratch)
    if text.quotes % 2:
        _refuse_open_quote(text, separator)
    # One column more than the header has shows the rows whose values have slipped to the right.
    cells = [f"c{i}" for i in range(len(header) + 1)]
    options = (
        f"{_compression(text)}, auto_detect = false, header = false, skip = {above + 1}, "
        f"delim = {sql.text(separator)}, "
        f"""quote = '"', escape = '"', nullstr = ['', '\\N'], null_padding = true, strict_mode = false, """
        f"max_line_size = {LONGEST_LINE}, parallel = {not text.quotes}, "
        f"columns = {dict.fromkeys(cells, 'VARCHAR')}"
    )
    origin: Origin = "comma-separated" if separator == "," else "otherwise separated"
    columns = tuple((name.strip(), Column(cell, origin=origin)) for name, cell in zip(header, cells, strict=False))
    slipped = f"CASE WHEN {cells[-1]} = '{_CUT_SHORT}' THEN {cells[-1]} ELSE 'more values than the header has: ' || "
    damage = f"CASE WHEN trim({cells[-1]}) <> '' THEN {slipped} concat_ws(' ', c0, '...', {cells[-1]}) END END"
    blank = f"trim(concat({', '.join(cells)})) = ''"
    header_again = " AND ".join(f"{cell} = {sql.text(name)}" for cell, name in zip(cells[:3], header, strict=False))
    keep = f"CASE WHEN {header_again} THEN false WHEN c0 >= '!' THEN true ELSE NOT {blank} END"
    return Opened(Layout("read_csv", options, columns, damage, keep), text.path)


def _header(head: str, wanted: set[str]) -> tuple[str, int, list[str]]:
    """The separator, the rows above the header, and the header: the first row that has the most wanted names."""

    def fitness(candidate: tuple[str, int, list[str]]) -> tuple[int, int]:
        names = {folded(cell[:200]) for cell in candidate[2]}
        return len(names & wanted), sum(1 for name in names if _NAME.match(name))

    def best(rows: int) -> tuple[str, int, list[str]]:
        candidates = (
            (separator, above, row)
            for separator in _SEPARATORS
            for above, row in enumerate(islice(_rows(head, separator), rows))
        )
        return max(candidates, key=fitness)

    first = best(1)
    return first if wanted and fitness(first)[0] == len(wanted) else best(_LINES_ABOVE_HEADER)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _refuse_open_quote(text: Text, separator: str) -> None:
    """DuckDB would take the rest of the file for one value. A quote inside a value, as in 5" disk, does no harm."""
    with text.lines() as lines:
        rows = csv.reader(lines, delimiter=separator, strict=True)
        try:
            deque(rows, maxlen=0)
        except csv.Error:
            raise UserError(f"a quote that opens a value at or before line {rows.line_num} is never closed") from None


def _is_cut_short(text: Text, separator: str, width: int) -> bool:
    cells = next(_rows(text.last_line, separator))
    in_open_quote = text.last_line.count('"') % 2 == 1
    if in_open_quote:  # either a value that was never closed, or the end of one that began on an earlier line
        return re.search(rf'(^|{re.escape(separator)})"[^"]*$', text.last_line) is not None
    return len(cells) < width
