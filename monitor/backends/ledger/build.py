"""Fills `joined` from nothing. Rows too many to pair in memory are first dealt out to files, by id."""

import math
import mmap
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from itertools import pairwise, repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import duckdb
import numpy as np
import pyarrow as pa

from monitor.backends.join import LABEL_LEAD, Join
from monitor.backends.ledger.current_labels import JoinCounts
from monitor.backends.ledger.pairing import pair, queries_to_pair
from monitor.backends.ledger.store import on_disk
from monitor.core.errors import UserError
from monitor.sources.arrow import Batches, as_arrow, as_numpy, batches_of, read_batches

_BYTES_PER_LABEL = 50
_BYTES_PER_PREDICTION = 10  # and 8 for each column
_LARGEST_PIECE = 400 * 10**6  # bytes; larger ones are no quicker
_DEALT_AT_ONCE = 2**20  # rows
_SMALL = 50 * 10**6
_LARGE_PAIRING = threading.Lock()  # one may take all the room that there is for them


def fill_joined(
    db: duckdb.DuckDBPyConnection, join: Join, at: int, prediction_rows: int, label_rows: int
) -> JoinCounts:
    predictions, labels = join.predictions("predictions", at), join.labels("labels", at)
    if join.separate:
        return _fill_by_query(db, join, predictions, labels)
    size = (
        prediction_rows * (_BYTES_PER_PREDICTION + 8 * len(join.described))
        + label_rows * _BYTES_PER_LABEL
    )
    account = _fill_by_pairing(db, join, predictions, labels, size)
    if join.bars_early_labels:
        account.early_labels = _bar_early_labels(db, join, at)
    return account


def _fill_by_pairing(
    db: duckdb.DuckDBPyConnection, join: Join, predictions: str, labels: str, size: int
) -> JoinCounts:
    room, scratch = db.execute(
        "SELECT getvariable('pairing_room'), current_setting('temp_directory')"
    ).fetchall()[0]
    corrections = ", CAST(NULL AS INTEGER) AS mistaken_for" if join.model.tracks_corrections else ""
    shape = join.rows(predictions, f"SELECT *{corrections} FROM ({labels})", distinct=True)
    scored, given = queries_to_pair(join, predictions, labels)
    account, turn = JoinCounts(), _LARGE_PAIRING if size > _SMALL else nullcontext()
    with turn, nullcontext("joined") if size <= room else on_disk(db, "joined") as table:
        db.execute(f"CREATE OR REPLACE TABLE {table} AS {shape} LIMIT 0")
        if size <= room:
            pair(
                db,
                join,
                read_batches(db, scored),
                read_batches(db, given) if given else None,
                account,
            )
            return account
        pieces = math.ceil(size / min(room, _LARGEST_PIECE))
        of_labels = _dealt_out(db, given, Path(scratch), pieces) if given else repeat(None)
        for piece in _dealt_out(db, scored, Path(scratch), pieces):
            pair(db, join, piece, next(of_labels), account)
    return account


def _bar_early_labels(db: duckdb.DuckDBPyConnection, join: Join, at: int) -> int:
    """Pairing looks at no times, so the ids whose label may be too early go through the join. Return how many are."""
    doubtful = f"SELECT ident FROM joined j WHERE {join.first_known('j')} < t - {LABEL_LEAD}"
    if not db.execute(f"{doubtful} LIMIT 1").fetchall():
        return 0
    predictions = join.predictions(f"(FROM predictions WHERE ident IN ({doubtful}))", at)
    labels = join.labels(f"(FROM labels WHERE ident IN ({doubtful}))", at)
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE rejoined AS {join.rows(predictions, labels, audited=True)};
        DELETE FROM joined WHERE ident IN (SELECT ident FROM rejoined);
        INSERT INTO joined SELECT * EXCLUDE barred FROM rejoined ORDER BY t
    """)
    barred: int = db.execute("SELECT count(DISTINCT barred) FROM rejoined").fetchall()[0][0]
    db.execute("DROP TABLE rejoined")
    return barred


def _dealt_out(
    db: duckdb.DuckDBPyConnection, query: str, folder: Path, pieces: int
) -> Iterator[Batches]:
    """The files have no names, so not even a kill leaves them behind."""
    try:
        folder.mkdir(exist_ok=True)
        with ExitStack() as stack:
            files = [stack.enter_context(TemporaryFile(dir=folder)) for _ in range(pieces)]
            rows = db.sql(f"SELECT *, CAST(ident % {pieces} AS USMALLINT) FROM ({query})")
            with rows.to_arrow_reader(_DEALT_AT_ONCE) as reader:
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
    for batch in reader:
        piece_of = as_numpy(batch.columns[-1])
        order = np.argsort(piece_of, kind="stable")
        rows = batch.select(schema.names).take(as_arrow(order))
        edges = np.searchsorted(
            piece_of.take(order), np.arange(len(files) + 1, dtype=np.uint16)
        ).tolist()
        for writer, (start, end) in zip(writers, pairwise(edges), strict=True):
            writer.write_batch(rows[start:end])
    for writer in writers:
        writer.close()


def _fill_by_query(
    db: duckdb.DuckDBPyConnection, join: Join, predictions: str, labels: str
) -> JoinCounts:
    """Where every repeat counts, and takes the label that follows it."""
    db.execute(f"CREATE OR REPLACE TABLE joined AS {join.rows(predictions, labels)}")
    if join.model.labels.inline:
        return JoinCounts()
    unmatched = "count(label) FILTER (ident NOT IN (SELECT ident FROM joined))"
    account = JoinCounts(
        *db.execute(f"SELECT count(*), count(label), {unmatched} FROM ({labels})").fetchall()[0]
    )
    if join.labels_follow and join.model.labels.time:
        account.early_labels = db.execute(join.count_unfollowed(predictions, labels)).fetchall()[0][
            0
        ]
    return account
