"""Counts the texts in a model's label, class and segment columns, and builds its vocabulary."""

from collections.abc import Collection, Sequence

from monitor.backends.folding import recency_weight, with_folded_values
from monitor.backends.join import prediction_columns
from monitor.backends.label_rows import texts_key
from monitor.backends.rows import Rows, Scan
from monitor.config.model import Model
from monitor.core.tags import HAS_UNSCORED_TAG, in_rows
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, build_vocabulary
from monitor.sources.projection import Side

MOST_TEXTS = 5000  # of one column; well above the most classes and segment values that are kept
_LONGEST_QUOTE = 60  # characters


def count_texts(
    rows: Rows, side: Side, column: str, condition: str, weight: str = "count(*)"
) -> dict[str, int]:
    """The weight of each of a column's commonest texts, heaviest first."""
    found = rows.query(
        f"SELECT {column} AS spelling, {weight} AS weight FROM {rows.relation(side)} r"
        f" WHERE {condition} GROUP BY {column} ORDER BY 2 DESC, 1 LIMIT {MOST_TEXTS}"
    )
    # NULL is dropped here, because a filter would work out the column's expression twice.
    return {text: total for text, total in found if text is not None}


class Census:
    """Builds a vocabulary from the rows that exist at the evaluation time."""

    def __init__(self, model: Model, rows: Rows, scans: Sequence[Scan]) -> None:
        self._model = model
        self._rows = rows
        self._scans = scans
        self.texts: dict[str, list[str]] = {}  # by column
        self.labels_not_understood = 0
        self.notes: list[str] = []

    def vocabulary(self, pinned: Collection[tuple[str, str]]) -> Vocabulary:
        model = self._model
        segments = [self._segment_values(index) for index in range(len(model.segments))]
        if model.task == "regression":
            unreadable = self._rows.unreadable_labels()
            vocabulary = build_vocabulary(model, [unreadable], {}, segments, pinned, self._centre())
        else:
            labels = [self._count_labels(entry) for entry in range(len(model.label_sources))]
            predicted = {}
            if "predicted" in prediction_columns(model):
                predicted = self._count("predicted")
            vocabulary = build_vocabulary(model, labels, predicted, segments, pinned)
            for entry, codes in enumerate(vocabulary.source_codes):
                self._note_labels_not_understood(entry, labels[entry], codes)
            if model.is_multilabel:
                self._note_tags(vocabulary.tags(model), labels)
        return with_folded_values(vocabulary, model, self._rows, self.notes)

    def _segment_values(self, index: int) -> dict[str, int]:
        values = self._count(f"s{index}")
        if len(values) <= MOST_SEGMENT_VALUES:
            return values
        self.notes.append(
            f"The segment {self._model.segments[index]} has more than {MOST_SEGMENT_VALUES} values;"
            " the rarer ones are folded into (other)."
        )
        return self._count(f"s{index}", self._rows.dialect.double(recency_weight(self._rows.at)))

    def _centre(self) -> float:
        median = self._rows.dialect.median("label")
        [(centre,)] = self._rows.query(f"SELECT {median} FROM {self._rows.relation('labels')} r")
        return float(centre or 0)

    def _note_labels_not_understood(
        self, entry: int, labels: dict[str, int], codes: Collection[str]
    ) -> None:
        unknown = [text for text in labels if text not in codes]
        if not unknown:
            return
        rows = sum(labels[text] for text in unknown)
        self.labels_not_understood += rows
        if self._model.is_multilabel:
            return
        place = self._model.label_place(entry)
        self.notes.append(
            f"Labels such as {unknown[0][:_LONGEST_QUOTE]!r} are in neither {place}.positive nor"
            f" {place}.negative: {rows:,} left out."
        )

    def _note_tags(self, tags: int, labels: list[dict[str, int]]) -> None:
        if rows := in_rows(self.labels_not_understood, tags):
            self.notes.append(f"Labels that are no list of tags: {rows:,} left out.")
        if any(HAS_UNSCORED_TAG in texts for texts in labels):
            self.notes.append("Some labels list a tag that has no score. No figure counts it.")

    def _count(self, column: str, weight: str = "count(*)") -> dict[str, int]:
        existing = self._existing("predictions", column)
        counts = count_texts(self._rows, "predictions", column, existing, weight)
        self.texts[column] = list(counts)
        return counts

    def _count_labels(self, entry: int) -> dict[str, int]:
        side: Side = "predictions" if self._model.labels.inline else "labels"
        condition = self._existing(side, "label")
        if self._model.has_label_list:
            condition += f" AND entry = {entry}"
        counts = count_texts(self._rows, side, "label", condition)
        self.texts[texts_key("label", entry)] = list(counts)
        return counts

    def _existing(self, side: Side, column: str) -> str:
        """The condition for the rows that exist yet. It reads no times that the scans cleared."""
        at = self._rows.at
        any_future = any(scan.future for scan in self._scans if scan.side == side)
        any_undated = any(scan.undated for scan in self._scans if scan.side == side)
        conditions = ["1 = 1"]
        if side == "predictions" and (any_future or any_undated):
            conditions.append(f"t <= {at}")
        is_dated = column == "label" and self._model.has_label_times
        if is_dated and (self._model.labels.inline or any_future):
            conditions.append(f"(known IS NULL OR known <= {at})")
        return " AND ".join(conditions)
