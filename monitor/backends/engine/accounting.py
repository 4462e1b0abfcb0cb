"""Takes stock of a model's rows in the engine, as building a ledger does."""

from collections.abc import Collection
from dataclasses import dataclass

from monitor.backends import inventory
from monitor.backends.confidences import refuse_confidences
from monitor.backends.engine.connection import EngineConnection
from monitor.backends.engine.relation import Relation
from monitor.backends.folding import with_folded_values
from monitor.backends.join import NEVER, Join, labels_since
from monitor.core.times import HOUR, WEEK
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, build_vocabulary
from monitor.sources.base import BaseSource
from monitor.sources.source import Fault

NAMED = "ident IS NOT NULL"


@dataclass
class Survey:
    connection: EngineConnection
    predictions: Relation
    labels: Relation  # the same as `predictions` when labels sit on the prediction rows
    at: int
    since: int

    def __post_init__(self) -> None:
        self.model, self.dialect = self.predictions.projection.model, self.predictions.dialect
        self.read: dict[str, int] = {}
        self.left_out: dict[str, int] = {}
        self.notes: list[str] = []

    def take(self, pinned: Collection[tuple[str, str]]) -> inventory.Inventory:
        self._account_for_reading(self.predictions)
        if not self.model.labels.inline:
            self._account_for_reading(self.labels)
        vocabulary, notes = with_folded_values(
            self._vocabulary(pinned),
            self.model,
            self.rows_of(self.predictions),
            self.at,
            self.connection.rows,
        )
        self.notes += notes
        self.join = Join(self.model, vocabulary, NAMED, self.dialect)
        refuse_confidences(self.join, self._predictions(self.since), self.connection.rows)
        joined = self.joined(self.since, audited=True)
        oldest, newest, predictions, labelled, early = self.connection.rows(
            f"SELECT min(t), max(t), count(*), count(label), count(DISTINCT barred) FROM ({joined}) j"
        )[0]
        existing = (
            self.read["predictions_read"]
            - self.left_out["future_prediction"]
            - self.left_out["no_time"]
        )
        self.left_out["repeated_prediction"] = existing - predictions
        if (
            existing - predictions >= inventory.FEWEST_RECURRING_IDS
            and self.model.predictions.repeats is None
        ):
            self._refuse_recurring_ids(predictions)
        if not self.model.labels.inline:
            self._account_for_labels(predictions, labelled, early)
        rows = self.read | {"predictions": predictions, "labelled": labelled}
        self.notes += inventory.early_label_notes(
            self.model, rows, self.left_out.get("label_before_prediction", 0)
        )
        # Without a snapshot, rows that come between two queries can take a difference below zero.
        left_out = {reason: count for reason, count in self.left_out.items() if count > 0}
        return inventory.Inventory(
            self.join.vocabulary, oldest, newest, rows, left_out, self.notes, self.at
        )

    def joined(self, after: int, *, audited: bool = False) -> str:
        """No earlier prediction can replace one dated later than `after`, nor take its label.

        One can show that a label is not too early, though, and then all are read.
        """
        predictions = self._predictions(
            min(after, self.since) if self.join.needs_first_scoring else after
        )
        rows = self.join.rows(
            predictions, self._labels(), distinct=not self.predictions.has_ids, audited=audited
        )
        return (
            f"SELECT * FROM ({rows}) j WHERE t > {after}" if self.join.needs_first_scoring else rows
        )

    def recently_unmatched(self) -> float:
        recent = f"SELECT ident FROM {self.rows_of(self.labels)} r WHERE known > {self.at - WEEK} AND known <= {self.at}"
        unmatched, total = self._unmatched(recent)
        return unmatched / max(total, 1)

    def _unmatched(self, labels: str) -> tuple[int, int]:
        """Of the labels with an id, how many have no prediction, and how many there are."""
        scored = f"SELECT DISTINCT ident FROM ({self._predictions(self.since)}) p"
        total, matched = self.connection.rows(
            f"SELECT count(l.ident), count(p.ident) FROM ({labels}) l LEFT JOIN ({scored}) p ON l.ident = p.ident"
        )[0]
        return total - matched, total

    def rows_of(self, relation: Relation) -> str:
        oldest = (
            self.since if relation is self.predictions else labels_since(self.model, self.since)
        )
        return f"({relation.select(oldest)})"

    def _predictions(self, after: int) -> str:
        return self.join.predictions(f"({self.predictions.select(after)})", self.at)

    def _labels(self) -> str:
        return self.join.labels(self.rows_of(self.labels), self.at)

    def _account_for_reading(self, relation: Relation) -> None:
        side, time = (
            relation.projection.side,
            relation.projection.dated_by or self.dialect.integer("NULL"),
        )
        later = ", ".join(
            f"count(CASE WHEN {time} > {self.at + skew} THEN 1 END)"
            for skew in (0, inventory.CLOCK_SKEW)
        )
        unread = "".join(
            f", count(unread_{output}), min(unread_{output})" for output in relation.fallible
        )
        rows, future, far_ahead, dated, *faulty = self.connection.rows(
            f"SELECT count(*), {later}, count({time}){unread} FROM {self.rows_of(relation)} r"
        )[0]
        self.read[f"{side}_read"], self.left_out[f"future_{side.removesuffix('s')}"] = rows, future
        if relation is self.predictions:
            self.left_out["no_time"] = rows - dated
            self.notes += inventory.future_notes(future if far_ahead else 0)
        faults = {
            output: Fault(relation.columns[output].want.setting, count, (sample,))
            for output, count, sample in zip(
                relation.fallible, faulty[::2], faulty[1::2], strict=True
            )
            if count
        }
        BaseSource(relation.projection).refuse(list(faults.values()), rows)
        if "known" in faults:
            self.left_out["unreadable_label_time"] = faults["known"].rows
        if rounded_ids := [fault.rows for fault in faults.values() if fault.setting == "id"]:
            self.left_out["unreadable_id"] = self.left_out.get("unreadable_id", 0) + max(
                rounded_ids
            )

    def _census(self, relation: Relation, column: str, weight: str = "count(*)") -> dict[str, int]:
        exists = f"t <= {self.at}" if relation is self.predictions else "1 = 1"
        if column == "label" and self.model.labels.time:
            exists += f" AND (known IS NULL OR known <= {self.at})"
        return inventory.census(
            self.connection.rows(
                inventory.census_query(self.rows_of(relation), column, exists, weight)
            )
        )

    def _vocabulary(self, pinned: Collection[tuple[str, str]]) -> Vocabulary:
        model, segments = self.model, []
        for column in (f"s{index}" for index in range(len(model.segments))):
            census = self._census(self.predictions, column)
            if len(census) > MOST_SEGMENT_VALUES:
                census = self._census(
                    self.predictions, column, self.dialect.double(inventory.recency_weight(self.at))
                )
            segments.append(census)
        self.notes += inventory.folding_notes(model, segments)
        if model.task == "regression":
            [(centre,)] = self.connection.rows(
                f"SELECT {self.dialect.median('label')} FROM {self.rows_of(self.labels)} r"
            )
            return build_vocabulary(model, {}, {}, segments, pinned, centre or 0)
        labels = self._census(self.labels, "label")
        classed = model.predictions.predicted or model.predictions.probabilities
        predicted = self._census(self.predictions, "predicted") if classed else {}
        vocabulary = build_vocabulary(model, labels, predicted, segments, pinned)
        self.left_out["label_not_understood"], notes = inventory.strange_labels(labels, vocabulary)
        self.notes += notes
        return vocabulary

    def _refuse_recurring_ids(self, ids: int) -> None:
        key = "ident, build" if self.model.predictions.version else "ident"
        [(recurring,)] = self.connection.rows(
            f"SELECT count(*) FROM (SELECT {key} FROM ({self._predictions(self.since)}) p WHERE {NAMED}"
            f" GROUP BY {key} HAVING max(t) - min(t) > {HOUR}) r"
        )
        inventory.refuse_recurring_ids(self.model, recurring, ids)

    def _account_for_labels(self, predictions: int, labelled: int, early: int) -> None:
        """Labels without an id count as one."""
        existing = self.read["labels_read"] - self.left_out["future_label"]
        labels = f"SELECT ident, label, 0 AS disputed FROM ({self._labels()}) l"
        if not self.join.separate:
            labels = f"SELECT ident, label, disputed FROM ({self.join.revisions(self._labels())}) l WHERE upto = {NEVER}"
        current, usable, self.left_out["disputed_label"] = self.connection.rows(
            f"SELECT count(*), count(label), count(nullif(disputed, 0)) FROM ({labels}) l"
        )[0]
        self.left_out["replaced_label"] = existing - current
        if self.join.labels_follow and self.model.labels.time:
            [(early,)] = self.connection.rows(
                self.join.count_unfollowed(self._predictions(self.since), self._labels())
            )
        self.left_out["label_before_prediction"] = early
        unmatched = usable - labelled - early
        if self.join.separate or self.model.predictions.version:
            unmatched = self._unmatched(f"SELECT ident FROM ({labels}) l WHERE label IS NOT NULL")[
                0
            ]
        self.left_out["label_without_prediction"] = unmatched
        if predictions and usable and unmatched == usable:
            inventory.refuse_unlike_ids(self._ids(self.predictions), self._ids(self.labels))

    def _ids(self, relation: Relation) -> list[dict[str, object]]:
        return [
            {"id": text}
            for (text,) in self.connection.rows(
                f"SELECT id FROM {self.rows_of(relation)} r LIMIT 200"
            )
        ]
