"""Finds the fields inside a sample's arrays and JSON text, so that they can be given roles."""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb

from monitor.sources.nested import reach, steps_within
from monitor.sources.values import Column

_VALUES_INSPECTED = 20  # a column's records are shaped alike
_MOST_FIELDS = 100  # of one column; a longer array is an embedding
_DEEPEST = 8
_TWO_CLASSES = 2
# A model's inputs hold many numbers that could be taken for its score.
_INPUTS = ("request", "request_payload", "features", "capturedata.endpointinput.data")
_MARGINS = "rawPrediction"  # Spark ML's, from which its `probability` is worked out
_CAPTURED_OUTPUT = "captureData.endpointOutput.data"  # SageMaker's, which may be a line of CSV
# What SageMaker says about a payload, which is no part of it.
_ENVELOPE = re.compile(r"(captureData\.\w+|groundTruthData)\.(encoding|mode|observedContentType)")
_VECTOR_PARTS = ("type", "size", "indices", "values")  # of Spark ML's vectors


def with_inner_fields(db: duckdb.DuckDBPyConnection, sample: str, names: list[str]) -> list[str]:
    """Adds a column to the sample for each. A column that is taken apart loses its name."""
    names = ["" if _ENVELOPE.fullmatch(name) else name for name in names]
    added: dict[str, str] = {}  # the SQL for each field
    for index, name in enumerate(names):
        outer = name.removesuffix(".values")
        is_vector = all(f"{outer}.{part}" in names for part in ("type", "values"))
        if not is_vector:
            outer = name
        if outer.lower() in _INPUTS:
            continue
        cell = f"c{index}"
        inner = dict.fromkeys(
            field for text in _containers(db, sample, cell, name) for field in _fields(outer, text)
        )
        inner.pop(outer, None)
        if not 0 < len(inner) <= _MOST_FIELDS:
            continue
        if outer == _MARGINS:
            inner.clear()
        added |= {field: reach(Column(cell), steps_within(field, outer)).as_text for field in inner}
        replaced = [f"{outer}.{part}" for part in _VECTOR_PARTS] if is_vector else [name]
        names[:] = ["" if each in replaced else each for each in names]
    if added:
        cells = [f"{sql} AS c{index}" for index, sql in enumerate(added.values(), len(names))]
        db.execute(
            f"CREATE OR REPLACE TABLE {sample} AS SELECT *, {', '.join(cells)} FROM {sample}"
        )
    return [*names, *added]


def _containers(db: duckdb.DuckDBPyConnection, sample: str, cell: str, name: str) -> Iterator[str]:
    """Some of the column's values that hold several, as JSON."""
    query = f"SELECT {cell} FROM {sample} WHERE {cell} IS NOT NULL LIMIT {_VALUES_INSPECTED}"
    for (text,) in db.execute(query).fetchall():
        if text.startswith("{") and ":" not in text:  # PostgreSQL's array
            yield f"[{text[1:-1]}]"
        elif text.startswith(("{", "[")):
            yield text
        elif name == _CAPTURED_OUTPUT and "," in text:
            yield f"[{text}]"


def _fields(name: str, value: Any, depth: int = 0) -> Iterator[str]:
    if depth > _DEEPEST:
        return
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return
    if isinstance(value, dict):
        for key, child in value.items():
            if key and not set(key) & set(".[]"):
                yield from _fields(f"{name}.{key}", child, depth + 1)
    elif isinstance(value, list):
        for index in _telling_elements(value):
            yield from _fields(f"{name}[{index}]", value[index], depth + 1)
    else:
        yield name


def _telling_elements(values: list[Any]) -> range:
    """Of two probabilities, the second is by convention that of the positive class."""
    if all(isinstance(value, str) and value[:1].isalpha() for value in values):
        return range(0)  # a list of tags is one value
    if not all(isinstance(value, int | float) for value in values):
        return range(1)
    if len(values) == _TWO_CLASSES and all(0 <= value <= 1 for value in values):
        return range(1, _TWO_CLASSES)
    return range(len(values))
