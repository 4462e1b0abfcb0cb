"""Nearly every id has one prediction and at most one label, and those are paired in memory.

Only the ids that repeat go through the sorting in `join.py`, which picks their latest rows.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pyarrow as pa

from monitor.backends.join import Join
from monitor.backends.ledger.current_labels import CurrentLabels, JoinCounts, labels_to_hold
from monitor.backends.ledger.index import Index
from monitor.backends.ledger.source_table import FIRST_NAMED
from monitor.core.times import HOUR
from monitor.sources.arrow import Batches, as_arrow, as_numpy, gathered, streamed


def queries_to_pair(join: Join, predictions: str, labels: str) -> tuple[str, str | None]:
    """What `pair` takes, from coded rows. Labels that sit on the prediction rows need no query."""
    if join.model.predictions.version:
        scoring = f"CASE WHEN {join.named} THEN hash(ident, build) ELSE 0 END"
        predictions = f"SELECT *, {scoring} AS scoring FROM ({predictions})"
    return predictions, None if join.model.labels.inline else labels_to_hold(join, labels)


def pair(
    db: duckdb.DuckDBPyConnection,
    join: Join,
    scored: Batches,
    given: Batches | None,
    account: JoinCounts,
) -> None:
    """Append to `joined`, and add to `account`. The lists hold all the rows of their ids, and end up empty."""
    key, repeats = "scoring" if join.model.predictions.version else "ident", Batches()
    with ThreadPoolExecutor(1) as beside:
        search = beside.submit(_repeated, scored, key)
        current = CurrentLabels(db, join, given) if given else None
    repeated = search.result()

    def labelled(batch: pa.RecordBatch) -> pa.RecordBatch:
        own = dict(zip(batch.schema.names, batch.columns, strict=True))
        return pa.record_batch(own | current.of(as_numpy(batch["ident"]))) if current else batch

    def without_repeats() -> Iterator[pa.RecordBatch]:
        while scored:
            batch = labelled(scored.pop(0))
            again = repeated.find(as_numpy(batch[key])) >= 0
            if again.any():
                repeats.append(batch.filter(as_arrow(again)))
                batch = batch.filter(as_arrow(~again))
            yield batch

    schema, columns = labelled(scored[0][:0]).schema, ", ".join([*join.described, *join.labelling])
    with streamed(db, schema, without_repeats()) as view:
        db.execute(f"INSERT INTO joined SELECT {columns} FROM {view}")
    if current:
        current.add_to(account)
    if not repeats:
        return
    with streamed(db, schema, repeats) as view:
        db.execute(f"INSERT INTO joined {join.latest_predictions(f'FROM {view}', labelled=True)}")
    with streamed(db, schema, repeats) as view:
        recurring = f"SELECT 1 FROM {view} GROUP BY {key} HAVING max(t) - min(t) > {HOUR}"
        account.recurring_ids += db.execute(f"SELECT count(*) FROM ({recurring})").fetchall()[0][0]


def _repeated(batches: Batches, column: str) -> Index:
    keys = gathered(batches, column)
    keys.sort()
    keys = keys[np.searchsorted(keys, np.uint64(FIRST_NAMED)) :]
    return Index(keys[1:][keys[1:] == keys[:-1]])
