"""Partitions rows by id into temporary files, for when they are too many to pair in memory."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import duckdb
import numpy as np
import pyarrow as pa

from monitor.core.errors import UserError
from monitor.sources.arrow import Batches, as_arrow, as_numpy, batches_of

_ROWS_AT_ONCE = 2**20  # tens of megabytes, so that each file's share is still a large write


def partitions(
    db: duckdb.DuckDBPyConnection, query: str, folder: Path, number: int
) -> Iterator[Batches]:
    """The query's rows, by `ident` modulo `number`.

    The files have no names, so not even a kill leaves them behind.
    """
    try:
        folder.mkdir(exist_ok=True)
        with ExitStack() as stack:
            files = [stack.enter_context(TemporaryFile(dir=folder)) for _ in range(number)]
            rows = db.sql(f"SELECT *, CAST(ident % {number} AS USMALLINT) FROM ({query})")
            with rows.to_arrow_reader(_ROWS_AT_ONCE) as reader:
                _write(reader, files)
            for file in files:
                with file:
                    file.flush()
                    content = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
                yield batches_of(pa.ipc.open_stream(content).read_all())
    except (OSError, pa.ArrowException) as error:
        raise UserError(
            f"the rows outgrow `memory`, and could not be set aside in {folder}: {error}"
        ) from error


def _write(reader: pa.RecordBatchReader, files: Sequence[IO[bytes]]) -> None:
    """The last column says to which file a row goes."""
    schema = reader.schema.remove(len(reader.schema) - 1)
    writers = [pa.ipc.new_stream(file, schema) for file in files]
    numbers = np.arange(len(files) + 1, dtype=np.uint16)
    for batch in reader:
        file_of = as_numpy(batch.columns[-1])
        order = np.argsort(file_of, kind="stable")
        rows = batch.select(schema.names).take(as_arrow(order))
        edges = np.searchsorted(file_of.take(order), numbers).tolist()
        for writer, (start, end) in zip(writers, pairwise(edges), strict=True):
            writer.write_batch(rows[start:end])
    for writer in writers:
        writer.close()
