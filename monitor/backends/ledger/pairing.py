"""A hash join in memory, for the usual id: it has one prediction, and at most one label.

Only the ids that repeat go through the sorting in `join.py`, which picks their latest rows.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pyarrow as pa

from monitor.backends.id_checks import RECURRENCE_GAP
from monitor.backends.join import Join
from monitor.backends.ledger.current_labels import CurrentLabels, labels_to_hold
from monitor.backends.ledger.index import Index
from monitor.backends.ledger.source_table import LEAST_ID_HASH
from monitor.backends.rows import JoinCounts
from monitor.sources.arrow import Batches, as_arrow, as_numpy, gathered, streamed


def queries_to_pair(join: Join, predictions: str, labels: str) -> list[str]:
    """The queries for the predictions that `pair` takes and, unless inline, for the labels."""
    if join.model.predictions.version:
        key = f"CASE WHEN {join.has_id} THEN hash(ident, build) ELSE 0 END"
        predictions = f"SELECT *, {key} AS id_and_version FROM ({predictions})"
    if join.model.labels.inline:
        return [predictions]
    return [predictions, labels_to_hold(join, labels)]


def pair(
    db: duckdb.DuckDBPyConnection,
    join: Join,
    counts: JoinCounts,
    predictions: Batches,
    labels: Batches | None = None,
) -> None:
    """Append to `joined`, and add to `counts`.

    The lists hold all the rows of their ids. They end up empty, which frees the memory early.
    """
    key = "id_and_version" if join.model.predictions.version else "ident"
    with ThreadPoolExecutor(1) as thread:
        search = thread.submit(_repeated_keys, predictions, key)
        current = CurrentLabels(db, join, labels) if labels else None
    repeated_keys = search.result()
    repeats = Batches()

    def labelled(batch: pa.RecordBatch) -> pa.RecordBatch:
        if current is None:
            return batch
        own = dict(zip(batch.schema.names, batch.columns, strict=True))
        return pa.record_batch(own | current.of(as_numpy(batch["ident"])))

    def without_repeats() -> Iterator[pa.RecordBatch]:
        while predictions:
            batch = labelled(predictions.pop(0))
            is_repeat = repeated_keys.find(as_numpy(batch[key])) >= 0
            if is_repeat.any():
                repeats.append(batch.filter(as_arrow(is_repeat)))
                batch = batch.filter(as_arrow(~is_repeat))
            yield batch

    schema = labelled(predictions[0][:0]).schema
    columns = ", ".join([*join.described, *join.labelling])
    with streamed(db, schema, without_repeats()) as view:
        db.execute(f"INSERT INTO joined SELECT {columns} FROM {view}")
    if current:
        current.add_to(counts)
    if not repeats:
        return
    with streamed(db, schema, repeats) as view:
        db.execute(f"INSERT INTO joined {join.latest_predictions(f'FROM {view}', labelled=True)}")
    with streamed(db, schema, repeats) as view:
        ids = f"SELECT 1 FROM {view} GROUP BY {key} HAVING max(t) - min(t) > {RECURRENCE_GAP}"
        [(recurring,)] = db.execute(f"SELECT count(*) FROM ({ids})").fetchall()
    counts.recurring_ids += recurring


def _repeated_keys(batches: Batches, column: str) -> Index:
    keys = gathered(batches, column)
    keys.sort()
    keys = keys[np.searchsorted(keys, np.uint64(LEAST_ID_HASH)) :]
    return Index(keys[1:][keys[1:] == keys[:-1]])
