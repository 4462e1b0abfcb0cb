"""Moves columns between DuckDB and numpy as Arrow batches, which needs no copy."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

ROW_GROUP = 122_880  # DuckDB's, in rows

Batches = list[pa.RecordBatch]


class _Stream:
    """Hides pyarrow's reader, for which DuckDB would import pyarrow.dataset and start threads."""

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.__arrow_c_stream__ = reader.__arrow_c_stream__
        self.__arrow_c_schema__ = reader.schema.__arrow_c_schema__


@contextmanager
def streamed(
    db: duckdb.DuckDBPyConnection, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[str]:
    """The name of a view that can be read once, inside the block."""
    view = f"rows_{uuid.uuid4().hex}"
    db.register(view, _Stream(pa.RecordBatchReader.from_batches(schema, batches)))
    try:
        yield view
    finally:
        # The ledger's transaction may have failed, which drops the view too.
        with suppress(duckdb.Error):
            db.unregister(view)


def read_batches(db: duckdb.DuckDBPyConnection, query: str) -> Batches:
    return batches_of(db.sql(query).to_arrow_table(ROW_GROUP))


def batches_of(table: pa.Table) -> Batches:
    """At least one, which may be empty."""
    batches: Batches = table.to_batches()
    if batches:
        return batches
    no_rows = [pa.nulls(0, field.type) for field in table.schema]
    return [pa.record_batch(no_rows, table.schema)]


def as_numpy(column: pa.Array) -> NDArray[Any]:
    """For numbers without NULLs. pyarrow's own conversions would import pandas."""
    return np.from_dlpack(column)


def as_ticks(times: pa.Array) -> tuple[NDArray[Any], NDArray[np.bool_] | bool]:
    """The integers in which dates or timestamps are stored, and which of them are not NULL."""
    validity, content = times.buffers()
    rows = slice(times.offset, times.offset + len(times))
    ticks = np.frombuffer(content, f"i{times.type.byte_width}", rows.stop)[rows]
    if not times.null_count:
        return ticks, True
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
    return ticks, is_valid[rows].view(bool)


def gathered(batches: Batches, column: str, *last: float) -> NDArray[Any]:
    """One column of all the batches as one array, with `last` appended."""
    arrays = [as_numpy(batch[column]) for batch in batches]
    return np.concatenate([*arrays, np.array(last, arrays[0].dtype)])


def as_arrow(values: NDArray[Any], blank: float | None = None) -> pa.Array:
    """`blank` becomes NULL."""
    present = None if blank is None else _bits(values != blank)
    content = _bits(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, content])


def _bits(flags: NDArray[Any]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
