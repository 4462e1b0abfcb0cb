"""Builds the ledger's joined rows from scratch, and accounts for every row on the way."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import duckdb

from monitor.backends import inventory
from monitor.backends.confidences import refuse_confidences
from monitor.backends.folding import with_folded_values
from monitor.backends.join import Join
from monitor.backends.ledger.build import fill_joined
from monitor.backends.ledger.current_labels import JoinCounts
from monitor.backends.ledger.source_table import FIRST_NAMED, SourceTable
from monitor.config.model import Model
from monitor.counts.unusable import UNREADABLE
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, build_vocabulary
from monitor.sources.source import Fault
from monitor.sql.dialect import Dialect

NAMED = f"ident >= {FIRST_NAMED}"


@dataclass
class Builder:
    db: duckdb.DuckDBPyConnection
    model: Model
    predictions: SourceTable
    labels: SourceTable  # the same as `predictions` when labels sit on the prediction rows
    at: int

    def __post_init__(self) -> None:
        self.read: dict[str, int] = {}
        self.left_out: dict[str, int] = {}
        self.notes: list[str] = []
        self.texts: dict[str, list[str]] = {}

    def build(self, pinned: Collection[tuple[str, str]]) -> inventory.Inventory:
        for table in {table.name: table for table in (self.predictions, self.labels)}.values():
            with table.blamed():
                self._account_for_reading(table)
        with self.predictions.blamed():
            join = Join(self.model, self._vocabulary(pinned), NAMED, Dialect())
            refuse_confidences(join, join.predictions("predictions", self.at), self._all)
            read = self.read["predictions_read"], self.read.get("labels_read", 0)
            account = fill_joined(self.db, join, self.at, *read)
        oldest, newest, predictions, labelled = self._one(
            "SELECT min(t), max(t), count(*), count(label) FROM joined"
        )
        inventory.refuse_recurring_ids(self.model, account.recurring_ids, predictions)
        existing = (
            self.read["predictions_read"]
            - self.left_out["future_prediction"]
            - self.left_out["no_time"]
        )
        self.left_out["repeated_prediction"] = existing - predictions
        if not self.model.labels.inline:
            self._account_for_labels(account, predictions)
        rows = self.read | {"predictions": predictions, "labelled": labelled}
        self.notes += inventory.early_label_notes(self.model, rows, account.early_labels)
        left_out = {reason: count for reason, count in self.left_out.items() if count}
        return inventory.Inventory(join.vocabulary, oldest, newest, rows, left_out, self.notes)

    def _one(self, query: str) -> tuple[Any, ...]:
        return self._all(query)[0]

    def _all(self, query: str) -> list[tuple[Any, ...]]:
        return self.db.execute(query).fetchall()

    def _account_for_reading(self, table: SourceTable) -> None:
        time = table.dated_by
        odd = (
            f"{time} > {self.at}",
            f"{time} > {self.at + inventory.CLOCK_SKEW}",
            f"{time} IS NULL",
            "fault IS NOT NULL",
        )
        # The filter lets DuckDB skip the row groups that its statistics show to hold no such row.
        rows, future, far_ahead, undated, faulty = self._one(
            f"SELECT (SELECT count(*) FROM {table.name}), {', '.join(f'count(*) FILTER ({kind})' for kind in odd)}"
            f" FROM {table.name} WHERE {' OR '.join(odd)}"
        )
        self.read[f"{table.name}_read"] = rows
        self.left_out[f"future_{table.name.removesuffix('s')}"] = future
        if table is self.predictions:
            self.left_out["no_time"] = undated
            self.notes += inventory.future_notes(future if far_ahead else 0)
        if not faulty:
            return
        found = self.db.execute(
            "SELECT split_part(fault, ': ', 1), count(*), min(substr(fault, strpos(fault, ': ') + 2), 50)"
            f" FROM {table.name} WHERE fault IS NOT NULL GROUP BY 1 ORDER BY 1"
        ).fetchall()
        faults = [
            Fault(setting, count, tuple(dict.fromkeys(texts))[:3])
            for setting, count, texts in found
        ]
        table.source.refuse(faults, rows)
        for fault in faults:
            if not (table is self.predictions and fault.setting in ("time", "row")):
                reason = f"unreadable_{fault.setting.replace(' ', '_')}"
                self.left_out[reason] = self.left_out.get(reason, 0) + fault.rows

    def _census(self, table: SourceTable, column: str, weight: str = "count(*)") -> dict[str, int]:
        if table.columns.get(column) != "VARCHAR":
            return {}
        exists = "true"  # where it can be, which spares reading the times
        if table is self.predictions and (
            self.left_out["future_prediction"] or self.left_out["no_time"]
        ):
            exists = f"t <= {self.at}"
        if (
            column == "label"
            and "known" in table.columns
            and self.left_out.get("future_label", True)
        ):
            exists += f" AND (known IS NULL OR known <= {self.at})"
        census = inventory.census(
            self.db.execute(inventory.census_query(table.name, column, exists, weight)).fetchall()
        )
        self.texts[column] = list(census)
        return census

    def _vocabulary(self, pinned: Collection[tuple[str, str]]) -> Vocabulary:
        segments = []
        for column in (f"s{index}" for index in range(len(self.model.segments))):
            census = self._census(self.predictions, column)
            if len(census) > MOST_SEGMENT_VALUES:
                census = self._census(self.predictions, column, inventory.recency_weight(self.at))
            segments.append(census)
        self.notes += inventory.folding_notes(self.model, segments)
        labels = self._census(self.labels, "label")
        centre, unreadable = 0.0, {}
        if self.model.task == "regression":
            centre = self._one(f"SELECT coalesce(median(label), 0) FROM {self.labels.name}")[0]
            faults = inventory.census_query(
                self.labels.name, "fault", f"fault LIKE '{UNREADABLE}%'"
            )
            unreadable = inventory.census(self.db.execute(faults).fetchall())
        predicted = self._census(self.predictions, "predicted")
        vocabulary = build_vocabulary(
            self.model, labels or unreadable, predicted, segments, pinned, centre
        )
        self.left_out["label_not_understood"], notes = inventory.strange_labels(labels, vocabulary)
        self.notes += notes
        vocabulary, notes = with_folded_values(
            vocabulary, self.model, "predictions", self.at, self._all
        )
        self.notes += notes
        return vocabulary

    def _account_for_labels(self, account: JoinCounts, predictions: int) -> None:
        existing = self.read["labels_read"] - self.left_out["future_label"]
        self.left_out["disputed_label"] = account.disputed_labels
        self.left_out["replaced_label"] = existing - account.current_labels
        self.left_out["label_before_prediction"] = account.early_labels
        self.left_out["label_without_prediction"] = account.unmatched_labels
        if predictions and 0 < account.usable_labels == account.unmatched_labels:
            inventory.refuse_unlike_ids(
                self.predictions.source.sample(self.db, 200),
                self.labels.source.sample(self.db, 200),
            )
