"""Each id's latest label, held in memory to be looked up."""

from collections.abc import Iterable

import duckdb
import numpy as np
import pyarrow as pa

from monitor.backends.join import Join
from monitor.backends.label_rows import NEVER, label_source_columns
from monitor.backends.ledger.cells import fetch
from monitor.backends.ledger.index import Index
from monitor.backends.ledger.source_table import LEAST_ID_HASH
from monitor.backends.rows import JoinCounts
from monitor.core.parallel import on_all_cores
from monitor.counts.query import Array
from monitor.sources.arrow import Batches, as_arrow, gathered, streamed


def labels_to_hold(join: Join, labels: str) -> str:
    """The query for the rows that `CurrentLabels` takes."""
    columns = _without_nulls(join, [*label_source_columns(join.model), "unusable"])
    return f"SELECT ident, {columns} FROM ({labels})"


def _sentinels(join: Join) -> dict[str, float]:
    """numpy has no NULL, so these stand for it."""
    sentinels = {
        "label": -np.inf if join.model.task == "regression" else -1,
        "known": -NEVER,
        "label_chance": -1,
        "entry": -1,
        "reviewer": 0,
        "mistaken_for": -1,
        "unusable": -1,
    }
    return {
        column: sentinels[column] for column in [*join.labelling, *label_source_columns(join.model)]
    }


def _without_nulls(join: Join, columns: Iterable[str]) -> str:
    sentinels = _sentinels(join)
    return ", ".join(f"coalesce({name}, '{sentinels[name]}') AS {name}" for name in columns)


class CurrentLabels:
    """The labels as arrays. Each ends in its sentinel, which an id that is not found gets at -1."""

    def __init__(self, db: duckdb.DuckDBPyConnection, join: Join, batches: Batches) -> None:
        self._sentinels = _sentinels(join)
        names = batches[0].schema.names
        rows = sum(map(len, batches))
        arrays = on_all_cores(
            lambda name: gathered(batches, name, self._sentinels.get(name, 0)), names, rows
        )
        batches.clear()
        self._columns = dict(zip(names, arrays, strict=True))
        keys = self._columns.pop("ident")
        if "mistaken_for" in self._sentinels:
            self._columns["mistaken_for"] = np.full(rows + 1, -1, np.int32)
        self._index = Index(keys[:-1])
        self._matched = np.zeros(rows + 1, bool)
        duplicates = self._index.duplicates
        self._replaced = duplicates[keys[duplicates] >= LEAST_ID_HASH]
        self._disputed = self._keep_latest(db, join, keys) if len(self._replaced) else 0

    def of(self, idents: Array) -> dict[str, pa.Array]:
        rows = self._index.find(idents)
        self._matched[rows] = True
        return self._take(rows)

    def add_to(self, counts: JoinCounts) -> None:
        """Call it once every prediction has been looked up."""
        usable = self._columns["label"] != self._sentinels["label"]
        counts.current_labels += len(usable) - 1 - len(self._replaced)
        counts.usable_labels += int(np.count_nonzero(usable))
        counts.unmatched_labels += int(np.count_nonzero(usable & ~self._matched))
        counts.disputed_labels += self._disputed

    def _keep_latest(self, db: duckdb.DuckDBPyConnection, join: Join, keys: Array) -> int:
        """Write each id's latest label over the row that the index gives for the id.

        Return how many are disputed.
        """
        places = self._index.find(keys[self._replaced])
        is_place = np.zeros(len(keys), bool)
        is_place[places] = True
        indexed = np.flatnonzero(is_place)
        # The query gets each id's place as its `ident`, so its answer says where to write.
        idents = np.concatenate([places, indexed])
        rows = np.concatenate([self._replaced, indexed])
        batch = pa.record_batch({"ident": as_arrow(idents)} | self._take(rows))
        with streamed(db, batch.schema, [batch]) as view:
            columns = _without_nulls(join, join.labelling)
            revisions = join.revisions("FROM repeated")
            # A stream can be read only once, and votes are read twice.
            query = (
                f"WITH repeated AS MATERIALIZED (FROM {view})"
                f" SELECT ident, disputed, {columns} FROM ({revisions}) WHERE upto = {NEVER}"
            )
            latest = fetch(db, query)
        for name in join.labelling:
            self._columns[name][latest["ident"]] = latest[name]
        self._columns["label"][self._replaced] = self._sentinels["label"]
        return int(latest["disputed"].sum())

    def _take(self, rows: Array) -> dict[str, pa.Array]:
        return {
            name: as_arrow(column.take(rows), self._sentinels[name])
            for name, column in self._columns.items()
        }
