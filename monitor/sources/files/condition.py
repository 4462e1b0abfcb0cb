"""`predictions.where` over files. Text has no types, so each column takes that of its use."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import duckdb

from monitor.core.errors import UserError
from monitor.sources import values
from monitor.sources.values import Column

_Node = dict[str, Any]  # of DuckDB's syntax tree
_PLACEHOLDER = "ontarget_column_"
_ARITHMETIC = ("+", "-", "*", "/", "//", "%", "abs", "round", "floor", "ceil")
_LOGIC = ("CONJUNCTION_AND", "CONJUNCTION_OR", "OPERATOR_NOT", "SELECT_NODE")
_ORDERING = re.compile("COMPARE_(LESS|GREATER|BETWEEN|NOT_BETWEEN)")
_NUMBER_TYPES = ("INTEGER", "NUMERIC")


def parse_select(db: duckdb.DuckDBPyConnection, query: str, place: str) -> _Node:
    """The syntax tree. Anything but one SELECT is refused, since sources are only read."""
    [(text,)] = db.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    tree: _Node = json.loads(text)
    if tree["error"]:
        raise UserError(f"{place}: is not SQL that DuckDB reads: {tree['error_message']}")
    if len(tree["statements"]) != 1:
        raise UserError(f"{place}: must be a single statement")
    return tree


def as_sql(db: duckdb.DuckDBPyConnection, tree: _Node) -> str:
    """Without comments or a closing semicolon, so that it can stand inside another query."""
    [(select,)] = db.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()
    return str(select)


class Condition:
    """A condition in DuckDB's SQL, whose columns can be replaced by a file's expressions."""

    def __init__(self, db: duckdb.DuckDBPyConnection, where: str, place: str) -> None:
        tree = parse_select(db, f"SELECT ({where}\n)", place)
        self.columns: list[str] = []
        self._uses: list[str] = []
        for node, parent in list(_expressions(tree["statements"][0]["node"], None)):
            if node.get("class") == "SUBQUERY":
                raise UserError(f"{place}: cannot hold a SELECT; use `query` for that")
            if node.get("class") == "COLUMN_REF":
                self._uses.append(_use(parent))
                name = ".".join(node["column_names"])
                node["column_names"] = [f"{_PLACEHOLDER}{len(self.columns)}"]
                self.columns.append(name)
        self._template = as_sql(db, tree).removeprefix("SELECT ")

    def sql(self, column_named: Callable[[str], Column | None]) -> str:
        """A column that the file lacks is NULL."""

        def expression(found: re.Match[str]) -> str:
            index = int(found[1])
            column = column_named(self.columns[index])
            if column is None:
                return "NULL"
            return f"({_typed(column, self._uses[index])})"

        return re.sub(rf"{_PLACEHOLDER}(\d+)", expression, self._template)


def _typed(column: Column, use: str) -> str:
    if column.type != "VARCHAR" or use == "text":
        return column.sql
    if use == "boolean":
        return f"CAST({values.one_or_zero(column)} AS BOOLEAN)"
    if use == "number":  # a flag is compared with 0 and 1 too, however it is spelt
        return f"coalesce({values.number(column)}, {values.one_or_zero(column)})"
    complaint = "'to compare two columns of text in `where`, CAST each to its type'"
    return f"error({complaint})"


def _use(parent: _Node) -> str:
    """What a column's neighbours show it to be."""
    if parent["type"] in _LOGIC:
        return "boolean"
    operands = list(_children(parent))
    types = {operand["literal"]["kind"] for operand in operands if "literal" in operand}
    if parent.get("function_name") in _ARITHMETIC:
        return "number"
    if parent.get("class") == "FUNCTION" or "STRING" in types:
        return "text"
    if "BOOLEAN" in types:
        return "boolean"
    if types.intersection(_NUMBER_TYPES):
        return "number"
    if any(operand.get("function_name") in _ARITHMETIC for operand in operands):
        return "number"
    if _ORDERING.match(parent["type"]) and all(each["class"] == "COLUMN_REF" for each in operands):
        return "unclear"
    return "text"


def _children(value: Any) -> Iterator[_Node]:
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict) and "class" in item:
            yield item
        elif isinstance(item, dict | list):
            yield from _children(item)


def _expressions(node: _Node, parent: Any) -> Iterator[tuple[_Node, _Node]]:
    yield node, parent
    for child in _children(node):
        yield from _expressions(child, node)
