"""The ledger's side of row accounting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from monitor.backends.census import count_texts
from monitor.backends.join import Join
from monitor.backends.ledger.build import build_joined
from monitor.backends.ledger.source_table import HAS_ID, SourceTable
from monitor.backends.ledger.tables import all_labels
from monitor.backends.rows import (
    SAMPLED_ROWS,
    JoinCounts,
    Rows,
    Scan,
    faults_in_rows,
    scan_conditions,
    scanned_time,
)
from monitor.config.model import Model
from monitor.counts.unusable import UNREADABLE
from monitor.counts.vocabulary import Vocabulary
from monitor.sources.projection import Side
from monitor.sources.source import Fault
from monitor.sql.dialect import Dialect

_FAULTS_SAMPLED = 50  # for each setting; many may be the same text
_FAULTS_QUOTED = 3


@dataclass
class LedgerRows(Rows):
    """The ledger's copies of the sources. Joining them fills the table `joined`."""

    db: duckdb.DuckDBPyConnection
    model: Model
    tables: Sequence[SourceTable]  # the predictions, then the labels unless those are inline
    at: int
    dialect = Dialect()

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()

    def relation(self, side: Side) -> str:
        if side == "predictions" or self.model.labels.inline:
            return "predictions"
        return all_labels(self.model)

    def scans(self) -> Iterator[Scan]:
        for table in self.tables:
            side: Side = "predictions" if table is self.tables[0] else "labels"
            with table.source_errors():
                scan = self._scan(side, table)
            yield scan

    def unreadable_labels(self) -> dict[str, int]:
        return count_texts(self, "labels", "fault", f"fault LIKE '{UNREADABLE}%'")

    def join_for(self, vocabulary: Vocabulary) -> Join:
        return Join(self.model, vocabulary, HAS_ID, self.dialect)

    def run_join(self, join: Join, read: Mapping[str, int]) -> JoinCounts:
        counts = build_joined(self.db, join, self.at, read["predictions_read"], read["labels_read"])
        [totals] = self.query("SELECT min(t), max(t), count(*), count(label) FROM joined")
        counts.oldest, counts.newest, counts.predictions, counts.labelled = totals
        return counts

    def sample_ids(self, side: Side, entry: int = 0) -> list[str]:
        table = self.tables[0 if side == "predictions" else 1 + entry]
        with table.source_errors():
            sample = table.source.sample(self.db, SAMPLED_ROWS)
        return [str(row["id"]) for row in sample if row.get("id") is not None]

    def _scan(self, side: Side, table: SourceTable) -> Scan:
        time = scanned_time(self.model, side, self.dialect)
        conditions = [*scan_conditions(time, self.at), "fault IS NOT NULL"]
        counts = ", ".join(f"count(*) FILTER ({condition})" for condition in conditions)
        # The WHERE lets DuckDB skip the row groups that its statistics show to hold no such row.
        [(rows, future, far_future, undated, faulty)] = self.query(
            f"SELECT (SELECT count(*) FROM {table.name}), {counts}"
            f" FROM {table.name} WHERE {' OR '.join(conditions)}"
        )
        faults = self._faults(table) if faulty else []
        if faults:
            table.source.refuse(*faults_in_rows(faults, rows, self._tags()))
        return Scan(side, rows, future, far_future, undated, faults)

    def _tags(self) -> int:
        if not self.model.has_score_map:
            return len(self.model.tags)
        [(tags,)] = self.query("SELECT count(DISTINCT s0) FROM predictions")
        return int(tags)

    def _faults(self, table: SourceTable) -> list[Fault]:
        """A row's `fault` reads "setting: text"."""
        found = self.query(
            "SELECT split_part(fault, ': ', 1), count(*),"
            f" min(substr(fault, strpos(fault, ': ') + 2), {_FAULTS_SAMPLED})"
            f" FROM {table.name} WHERE fault IS NOT NULL GROUP BY 1 ORDER BY 1"
        )
        return [
            Fault(setting, rows, tuple(dict.fromkeys(texts))[:_FAULTS_QUOTED])
            for setting, rows, texts in found
        ]
