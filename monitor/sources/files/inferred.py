"""Gives the columns of text files the types that a `query` over them expects."""

from collections.abc import Collection
from typing import Any

import duckdb

from monitor.sources.values import Column, is_missing
from monitor.sql import quoting

_CLOCK = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
# A column takes the first type that fits all its values. Ids with leading zeros or with more
# digits than a number keeps fit none, and stay text.
_SPELLINGS = {
    "BIGINT": r"0|-?[1-9]\d{0,17}",
    "DOUBLE": r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?",
    "BOOLEAN": "(?i)true|false",
    "TIMESTAMP": _CLOCK,
    "TIMESTAMPTZ": _CLOCK + r"(Z|[-+]\d\d(:?\d\d)?)",
    "JSON": r"(?s)\[.*\]",
}


def typed_rows(
    db: duckdb.DuckDBPyConnection, rows: str, untyped: Collection[str], *, nest: bool
) -> str:
    """With `nest`, the columns a.b and a.c become the fields of a struct a."""
    columns = {name: quoting.name(name) for name in db.sql(rows).columns}
    texts = [name for name in columns if name in untyped]
    for name, kind in zip(texts, _types(db, rows, texts), strict=True):
        if kind == "JSON" and nest:
            columns[name] = _as_list(db, rows, columns[name])
        elif kind and kind != "JSON":
            columns[name] = f"TRY_CAST({columns[name]} AS {kind})"
    tree: dict[str, Any] = dict(columns)
    if nest:
        tree = _nested(columns)
    selected = [f"{_packed(value)} AS {quoting.name(name)}" for name, value in tree.items()]
    return f"SELECT {', '.join(selected)} FROM ({rows})"


def _types(db: duckdb.DuckDBPyConnection, rows: str, names: list[str]) -> tuple[str | None, ...]:
    if not names:
        return ()
    choices = []
    for name in names:
        column = Column(quoting.name(name))
        cases = [
            f"WHEN bool_and(regexp_full_match({column.as_text}, {quoting.text(pattern)}))"
            f" FILTER (NOT {is_missing(column)}) THEN '{kind}'"
            for kind, pattern in _SPELLINGS.items()
        ]
        choices.append(f"CASE {' '.join(cases)} END")
    [types] = db.execute(f"SELECT {', '.join(choices)} FROM ({rows})").fetchall()
    return types


def _as_list(db: duckdb.DuckDBPyConnection, rows: str, column: str) -> str:
    parsed = f"TRY_CAST({column} AS JSON)"
    [(structure,)] = db.execute(f"SELECT json_group_structure({parsed}) FROM ({rows})").fetchall()
    return f"json_transform({parsed}, {quoting.text(structure)})"


def _nested(columns: dict[str, str]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, sql in columns.items():
        *outer, last = name.split(".")
        branch = tree
        for key in outer:
            if not isinstance(branch.get(key), dict):  # it may be null in one file
                branch[key] = {}
            branch = branch[key]
        branch.setdefault(last, sql)
    return tree


def _packed(value: str | dict[str, Any]) -> str:
    if isinstance(value, str):
        return value
    fields = [f"{quoting.text(key)}: {_packed(child)}" for key, child in value.items()]
    return f"{{{', '.join(fields)}}}"
