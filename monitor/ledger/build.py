"""Builds the ledger's joined rows from scratch, and accounts for every row on the way."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np

from monitor.config.model import Model
from monitor.dialect import Dialect
from monitor.ledger import survey
from monitor.ledger.intake import FIRST_NAMED, Intake
from monitor.ledger.join import NEVER, Join
from monitor.ledger.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, build_vocabulary
from monitor.sources.feed import Fault
from monitor.times import HOUR

NAMED = f"ident >= {FIRST_NAMED}"
_MOST_KEYS_SORTED = 25_000_000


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
            self._join(join)
        oldest, newest, predictions, labelled = self._one("SELECT min(t), max(t), count(*), count(label) FROM joined")
        existing = self.read["predictions_read"] - self.left_out["future_prediction"] - self.left_out["no_time"]
        self.left_out["repeated_prediction"] = existing - predictions
        if not self.model.labels.inline:
            self._account_for_labels(join, predictions, labelled)
        if future := self.left_out["future_prediction"]:
            self.notes.append(
                f"{future:,} predictions are dated after the evaluation time and do not count yet. If their times are"
                " local, set predictions.timezone."
            )
        rows = self.read | {"predictions": predictions, "labelled": labelled}
        left_out = {reason: count for reason, count in self.left_out.items() if count}
        return survey.Inventory(join.vocabulary, oldest, newest, rows, left_out, self.notes)

    def _one(self, query: str) -> tuple[Any, ...]:
        return self.db.execute(query).fetchall()[0]

    def _account_for_reading(self, intake: Intake) -> None:
        time = intake.dated_by
        rows, future, dated, faulty = self._one(
            f"SELECT count(*), count(*) FILTER ({time} > {self.at}), count({time}), count(fault) FROM {intake.table}"
        )
        self.read[f"{intake.table}_read"] = rows
        self.left_out[f"future_{intake.table.removesuffix('s')}"] = future
        if intake is self.predictions:
            self.left_out["no_time"] = rows - dated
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
        strange = [text for text in labels if text not in vocabulary.label_codes]
        self.left_out["label_not_understood"] = sum(labels[text] for text in strange)
        if strange:
            self.notes.append(
                f"{self.left_out['label_not_understood']:,} labels such as {strange[0][:60]!r} are left out: they are"
                " in neither labels.positive nor labels.negative."
            )
        return vocabulary

    def _join(self, join: Join) -> None:
        """Only ids that repeat go through the sorting that picks their latest row; the rest are joined as they are."""
        predictions = join.predictions("predictions", self.at)
        labels = "FROM coded_labels"
        if not self.model.labels.inline:
            self.db.execute(f"CREATE OR REPLACE TEMP TABLE coded_labels AS {join.labels('labels', self.at)}")
        if not join.separate:
            predictions = self._distinct_predictions(join, predictions)
        if not join.separate and not self.model.labels.inline:
            labels = self._distinct_labels(join)
        self.db.execute(f"CREATE OR REPLACE TABLE joined AS {join.rows(predictions, labels, distinct=True)}")

    def _find_repeated(self, name: str, rows: str, key: str, count: int) -> bool:
        """Register the keys that occur more than once as `name`. Sorting in numpy is several times quicker than SQL."""
        pieces, found = count // _MOST_KEYS_SORTED + 1, []
        for piece in range(pieces):
            share = f" AND ident % {pieces} = {piece}" if pieces > 1 else ""
            keys = np.asarray(
                self.db.execute(f"SELECT {key} AS k FROM ({rows}) WHERE {NAMED}{share}").fetchnumpy()["k"]
            )
            keys.sort()
            found.append(keys[1:][keys[1:] == keys[:-1]])
        repeated = np.concatenate(found)
        self.db.register(name, {"k": repeated})
        return bool(len(repeated))

    def _distinct_predictions(self, join: Join, predictions: str) -> str:
        key = "hash(ident, build)" if self.model.predictions.version else "ident"
        if not self._find_repeated("repeated_ids", predictions, key, self.read["predictions_read"]):
            return predictions
        self.db.execute(
            f"CREATE OR REPLACE TEMP TABLE repeats AS FROM ({predictions}) WHERE {key} IN (FROM repeated_ids)"
        )
        recurring, surplus = self._one(
            f"SELECT count(*) FILTER (spread > {HOUR}), sum(copies - 1)"
            f" FROM (SELECT max(t) - min(t) AS spread, count(*) AS copies FROM repeats GROUP BY {key})"
        )
        survey.refuse_recurring_ids(self.model, recurring, self.read["predictions_read"] - surplus)
        once = f"FROM ({predictions}) ANTI JOIN repeated_ids ON {key} = k"
        return f"{once} UNION ALL BY NAME {join.latest_predictions('FROM repeats')}"

    def _distinct_labels(self, join: Join) -> str:
        labels = "FROM coded_labels"
        if not self._find_repeated("relabelled_ids", labels, "ident", self.read["labels_read"]):
            return labels
        revisions = join.revisions(f"{labels} SEMI JOIN relabelled_ids ON ident = k")
        self.db.execute(f"""
            CREATE OR REPLACE TEMP TABLE latest AS FROM ({revisions}) WHERE upto = {NEVER};
            DELETE FROM coded_labels WHERE ident IN (SELECT ident FROM latest);
            INSERT INTO coded_labels SELECT ident, {", ".join(join.labelling)} FROM latest
        """)
        self.left_out["disputed_label"] = self._one("SELECT count(*) FILTER (disputed = 1) FROM latest")[0]
        return labels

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
