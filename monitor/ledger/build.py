"""Builds the ledger's joined rows from scratch, and accounts for every row on the way."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np

from monitor.config.model import Model
from monitor.dialect import Dialect
from monitor.ledger import survey
from monitor.ledger.intake import FIRST_NAMED, Intake
from monitor.ledger.join import NEVER, Join
from monitor.ledger.store import return_freed_memory
from monitor.ledger.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, build_vocabulary
from monitor.ledger.worked import fetch, stretches
from monitor.sources.feed import Fault
from monitor.times import HOUR

NAMED = f"ident >= {FIRST_NAMED}"
_MOST_KEYS_SORTED = 50_000_000


@dataclass
class Builder:
    db: duckdb.DuckDBPyConnection
    model: Model
    predictions: Intake
    labels: Intake  # the same as `predictions` when labels sit on the prediction rows
    at: int

    def __post_init__(self) -> None:
        self.read: dict[str, int] = {}
        self.left_out: dict[str, int] = {}
        self.notes: list[str] = []
        self.texts: dict[str, list[str]] = {}

    def build(self, pinned: Collection[tuple[str, str]]) -> survey.Inventory:
        for intake in {intake.table: intake for intake in (self.predictions, self.labels)}.values():
            with intake.blamed():
                self._account_for_reading(intake)
        with self.predictions.blamed():
            join = Join(self.model, self._vocabulary(pinned), NAMED, Dialect())
            with self._in_any_order():
                self._join(join)
        oldest, newest, predictions, labelled = self._one("SELECT min(t), max(t), count(*), count(label) FROM joined")
        existing = self.read["predictions_read"] - self.left_out["future_prediction"] - self.left_out["no_time"]
        self.left_out["repeated_prediction"] = existing - predictions
        if not self.model.labels.inline:
            self._account_for_labels(join, predictions, labelled)
        rows = self.read | {"predictions": predictions, "labelled": labelled}
        left_out = {reason: count for reason, count in self.left_out.items() if count}
        return survey.Inventory(join.vocabulary, oldest, newest, rows, left_out, self.notes)

    @contextmanager
    def _in_any_order(self) -> Iterator[None]:
        """A quarter quicker. The setting is the whole database's, so not where other models may be reading files."""
        if self.predictions.lasting:
            yield
            return
        self.db.execute("SET preserve_insertion_order = false")
        try:
            yield
        finally:
            self.db.execute("RESET preserve_insertion_order")

    def _one(self, query: str) -> tuple[Any, ...]:
        return self.db.execute(query).fetchall()[0]

    def _account_for_reading(self, intake: Intake) -> None:
        time = intake.dated_by
        rows, future, far_ahead, dated, faulty = self._one(
            f"SELECT count(*), count(*) FILTER ({time} > {self.at}),"
            f" count(*) FILTER ({time} > {self.at + survey.CLOCK_SKEW}), count({time}), count(fault)"
            f" FROM {intake.table}"
        )
        self.read[f"{intake.table}_read"] = rows
        self.left_out[f"future_{intake.table.removesuffix('s')}"] = future
        if intake is self.predictions:
            self.left_out["no_time"] = rows - dated
            self.notes += survey.future_notes(future if far_ahead else 0)
        if not faulty:
            return
        found = self.db.execute(
            "SELECT split_part(fault, ': ', 1), count(*), min(substr(fault, strpos(fault, ': ') + 2), 50)"
            f" FROM {intake.table} WHERE fault IS NOT NULL GROUP BY 1 ORDER BY 1"
        ).fetchall()
        faults = [Fault(setting, count, tuple(dict.fromkeys(texts))[:3]) for setting, count, texts in found]
        intake.feed.refuse(faults, rows)
        for fault in faults:
            if not (intake is self.predictions and fault.setting in ("time", "row")):
                reason = f"unreadable_{fault.setting.replace(' ', '_')}"
                self.left_out[reason] = self.left_out.get(reason, 0) + fault.rows

    def _census(self, intake: Intake, column: str, weight: str = "count(*)") -> dict[str, int]:
        if intake.columns.get(column) != "VARCHAR":
            return {}
        exists = f"t <= {self.at}" if intake is self.predictions else "true"
        if column == "label" and "known" in intake.columns:
            exists += f" AND (known IS NULL OR known <= {self.at})"
        census = dict(self.db.execute(survey.census_query(intake.table, column, exists, weight)).fetchall())
        self.texts[column] = list(census)
        return census

    def _vocabulary(self, pinned: Collection[tuple[str, str]]) -> Vocabulary:
        segments = []
        for column in (f"s{index}" for index in range(len(self.model.segments))):
            census = self._census(self.predictions, column)
            if len(census) > MOST_SEGMENT_VALUES:
                census = self._census(self.predictions, column, survey.recency_weight(self.at))
            segments.append(census)
        self.notes += survey.folding_notes(self.model, segments)
        labels = self._census(self.labels, "label")
        centre = 0.0
        if self.model.task == "regression":
            centre = self._one(f"SELECT coalesce(median(label), 0) FROM {self.labels.table}")[0]
        predicted = self._census(self.predictions, "predicted")
        vocabulary = build_vocabulary(self.model, labels, predicted, segments, pinned, centre)
        self.left_out["label_not_understood"], notes = survey.strange_labels(labels, vocabulary)
        self.notes += notes
        return vocabulary

    def _join(self, join: Join) -> None:
        """Only ids that repeat go through the sorting that picks their latest row; the rest are joined as they are."""
        if not self.model.labels.inline:
            uncorrected = ", CAST(NULL AS INTEGER) AS mistaken_for" if self.model.tracks_corrections else ""
            coded = f"SELECT *{uncorrected} FROM ({join.labels('labels', self.at)})"
            self.db.execute(f"CREATE OR REPLACE TEMP TABLE coded_labels AS {coded}")
            if not join.separate:
                self._keep_latest_labels(join)
        rows = join.rows(join.predictions("predictions", self.at), "FROM coded_labels", distinct=True)
        self.db.execute(f"CREATE OR REPLACE TABLE joined AS {rows}")
        if not self.predictions.lasting:
            return_freed_memory(self.db)
        if not join.separate:
            self._keep_latest_predictions(join)

    def _find_repeated(self, table: str, key: str) -> bool:
        """Register the keys that occur more than once as `repeated`. numpy sorts several times quicker than SQL."""
        [rows] = self._one(f"SELECT count(*) FROM {table}")
        pieces = max(1, math.ceil(rows / _MOST_KEYS_SORTED))
        room = np.empty(rows, np.uint64)  # only the part that one piece fills takes up memory
        conditions, found = stretches(self.db, table), []
        for piece in range(pieces):
            share = f" AND ident % {pieces} = {piece}" if pieces > 1 else ""
            filled = 0
            for stretch in conditions:
                more = fetch(self.db, f"SELECT {key} AS k FROM {table} WHERE {NAMED} AND {stretch}{share}")["k"]
                room[filled : filled + len(more)] = more
                filled += len(more)
            keys = room[:filled]
            keys.sort()
            found.append(keys[1:][keys[1:] == keys[:-1]])
        repeated = np.concatenate(found)
        self.db.register("repeated", {"k": repeated})
        return bool(len(repeated))

    def _keep_latest_labels(self, join: Join) -> None:
        if not self._find_repeated("coded_labels", "ident"):
            return
        revisions = join.revisions("FROM coded_labels SEMI JOIN repeated ON ident = k")
        self.db.execute(f"""
            CREATE OR REPLACE TEMP TABLE latest AS FROM ({revisions}) WHERE upto = {NEVER};
            DELETE FROM coded_labels WHERE ident IN (SELECT ident FROM latest);
            INSERT INTO coded_labels SELECT ident, {", ".join(join.labelling)} FROM latest
        """)
        self.left_out["disputed_label"] = self._one("SELECT count(*) FILTER (disputed = 1) FROM latest")[0]
        self.db.execute("DROP TABLE latest")

    def _keep_latest_predictions(self, join: Join) -> None:
        version = self.model.predictions.version
        key = f"hash(ident, s{self.model.segments.index(version)})" if version else "ident"
        if not self._find_repeated("joined", key):
            return
        self.db.execute(f"""
            CREATE OR REPLACE TEMP TABLE repeats AS FROM ({join.predictions("predictions", self.at)})
                WHERE ident IN (SELECT ident FROM joined SEMI JOIN repeated ON {key} = k);
            DELETE FROM joined WHERE ident IN (SELECT ident FROM repeats);
            INSERT INTO joined {join.rows(join.latest_predictions("FROM repeats"), "FROM coded_labels", distinct=True)}
        """)
        recurring, ids = self._one(f"""
            SELECT count(*), (SELECT count(*) FROM joined)
            FROM (SELECT 1 FROM repeats GROUP BY ident{", build" if version else ""} HAVING max(t) - min(t) > {HOUR})
        """)
        survey.refuse_recurring_ids(self.model, recurring, ids)
        self.db.execute("DROP TABLE repeats")

    def _account_for_labels(self, join: Join, predictions: int, labelled: int) -> None:
        current, usable = self._one("SELECT count(*), count(label) FROM coded_labels")
        self.left_out["replaced_label"] = self.read["labels_read"] - self.left_out["future_label"] - current
        unmatched = usable - labelled
        if join.separate or self.model.predictions.version:
            unmatched = self._one("SELECT count(label) FROM coded_labels ANTI JOIN joined USING (ident)")[0]
        self.left_out["label_without_prediction"] = unmatched
        self.db.execute("DROP TABLE coded_labels")
        if predictions and usable and unmatched == usable:
            survey.refuse_unlike_ids(self.predictions.feed.sample(self.db, 200), self.labels.feed.sample(self.db, 200))
