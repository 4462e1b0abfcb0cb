"""The labels in force, held in memory to be looked up by id."""

from collections.abc import Iterable
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa

from monitor.backends.join import NEVER, Join, label_columns
from monitor.backends.ledger.cells import fetch
from monitor.backends.ledger.index import Index
from monitor.backends.ledger.source_table import FIRST_NAMED
from monitor.core.parallel import on_all_cores
from monitor.counts.query import Array
from monitor.sources.arrow import Batches, as_arrow, gathered, streamed


@dataclass
class JoinCounts:
    """What joining found, besides the rows."""

    current_labels: int = 0
    usable_labels: int = 0
    unmatched_labels: int = 0
    disputed_labels: int = 0
    recurring_ids: int = 0
    early_labels: int = 0


def labels_to_hold(join: Join, labels: str) -> str:
    return (
        f"SELECT ident, {_blanked(join, [*label_columns(join.model), 'unusable'])} FROM ({labels})"
    )


def _blanks(join: Join) -> dict[str, float]:
    """numpy has no NULL, so these stand for it."""
    blanks = {
        "label": -np.inf if join.model.task == "regression" else -1,
        "known": -NEVER,
        "mistaken_for": -1,
    }
    blanks["unusable"] = -1
    return {column: blanks[column] for column in join.labelling}


def _blanked(join: Join, columns: Iterable[str]) -> str:
    return ", ".join(
        f"coalesce({column}, '{_blanks(join)[column]}') AS {column}" for column in columns
    )


class CurrentLabels:
    """Every column ends in a blank, which position -1 finds."""

    def __init__(self, db: duckdb.DuckDBPyConnection, join: Join, batches: Batches) -> None:
        self._blanks, names, rows = _blanks(join), batches[0].schema.names, sum(map(len, batches))
        keys, *columns = on_all_cores(
            lambda name: gathered(batches, name, self._blanks.get(name, 0)), names, rows
        )
        batches.clear()
        self._columns = dict(zip(names[1:], columns, strict=True))
        if "mistaken_for" in self._blanks:
            self._columns["mistaken_for"] = np.full(rows + 1, -1, np.int32)
        self._index, self._matched = Index(keys[:-1]), np.zeros(rows + 1, bool)
        self._replaced = self._index.doubles[keys[self._index.doubles] >= FIRST_NAMED]
        self._disputed = self._keep_latest(db, join, keys) if len(self._replaced) else 0

    def of(self, idents: Array) -> dict[str, pa.Array]:
        rows = self._index.find(idents)
        self._matched[rows] = True
        return self._taken(rows)

    def add_to(self, account: JoinCounts) -> None:
        """Once every prediction has been looked up."""
        usable = self._columns["label"] != self._blanks["label"]
        account.current_labels += len(usable) - 1 - len(self._replaced)
        account.usable_labels += int(np.count_nonzero(usable))
        account.unmatched_labels += int(np.count_nonzero(usable & ~self._matched))
        account.disputed_labels += self._disputed

    def _keep_latest(self, db: duckdb.DuckDBPyConnection, join: Join, keys: Array) -> int:
        """Write each id's latest label over the row that the index gives for it. Return how many are disputed."""
        places = self._index.find(keys[self._replaced])
        found = np.zeros(len(keys), bool)
        found[places] = True
        own = np.flatnonzero(found)
        idents, rows = np.concatenate([places, own]), np.concatenate([self._replaced, own])
        batch = pa.record_batch({"ident": as_arrow(idents)} | self._taken(rows))
        with streamed(db, batch.schema, [batch]) as view:
            wanted, revisions = _blanked(join, self._blanks), join.revisions(f"FROM {view}")
            latest = fetch(
                db, f"SELECT ident, disputed, {wanted} FROM ({revisions}) WHERE upto = {NEVER}"
            )
        for name, column in self._columns.items():
            column[latest["ident"]] = latest[name]
        self._columns["label"][self._replaced] = self._blanks["label"]
        return int(latest["disputed"].sum())

    def _taken(self, rows: Array) -> dict[str, pa.Array]:
        return {
            name: as_arrow(column.take(rows), self._blanks[name])
            for name, column in self._columns.items()
        }
