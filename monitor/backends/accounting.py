"""Row accounting: every row that was read either counts, or is left out for a named reason.

A column whose values can be unusable needs nothing here: its `Fault` becomes the reason
`unreadable_<setting>`. Nor does a further source, whose `Scan` adds to those of its side.
"""

from collections import Counter
from collections.abc import Collection

from monitor.backends.census import Census
from monitor.backends.confidences import refuse_confidences
from monitor.backends.id_checks import refuse_recurring_ids
from monitor.backends.inventory import Inventory
from monitor.backends.join import Join
from monitor.backends.label_checks import (
    refuse_shared_correctness,
    refuse_unmatched_sources,
    refuse_votes,
)
from monitor.backends.rows import JoinCounts, Rows, Scan
from monitor.backends.shared_ids import with_paired_versions
from monitor.config.model import Model
from monitor.core.tags import in_rows

_FUTURE = {"predictions": "future_prediction", "labels": "future_label"}
_FAULTS_WITHOUT_TIME = ("time", "row")  # a prediction with one of these counts under `no_time`


class Accounting:
    """Takes the inventory of one model's rows, once."""

    def __init__(self, model: Model, rows: Rows) -> None:
        self._model = model
        self._rows = rows
        self._stages: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()
        self._notes: list[str] = []
        self.texts: dict[str, list[str]] = {}  # those seen in each text column

    def take_inventory(self, pinned: Collection[tuple[str, str]]) -> Inventory:
        """Scan the sources, build the vocabulary, and join. Raises UserError on misleading rows."""
        rows = self._rows
        scans = list(rows.scans())
        census = Census(self._model, rows, scans)
        vocabulary = census.vocabulary(pinned)
        tags = vocabulary.tags(self._model)
        for scan in scans:
            self._add_scan(scan, tags)
        read = self._stages["predictions_read"]
        vocabulary = with_paired_versions(vocabulary, self._model, rows, read)
        self.texts = census.texts
        self._left_out["label_not_understood"] = census.labels_not_understood
        self._notes += census.notes

        join = rows.join_for(vocabulary)
        predictions = join.predictions(rows.relation("predictions"), rows.at)
        refuse_confidences(self._model, predictions, rows)
        joined = rows.run_join(join, self._stages)
        self._add_predictions(joined, tags)
        if not self._model.labels.inline:
            self._add_labels(join, joined)
            self._note_early_labels(joined, tags)

        # In an engine without snapshots, rows that come between two queries can take a difference
        # below zero.
        left_out = {reason: count for reason, count in self._left_out.items() if count > 0}
        stages = dict(self._stages)
        return Inventory(vocabulary, joined.oldest, joined.newest, stages, left_out, self._notes)

    def _add_scan(self, scan: Scan, tags: int) -> None:
        of_predictions = scan.side == "predictions"
        self._stages[f"{scan.side}_read"] += scan.rows
        self._left_out[_FUTURE[scan.side]] += scan.future
        if of_predictions:
            self._left_out["no_time"] += scan.undated
        if of_predictions and scan.far_future:
            self._notes.append(
                f"{in_rows(scan.future, tags):,} predictions are dated after the evaluation time and do not count"
                " yet. If their times are local, set predictions.timezone."
            )
        for fault in scan.faults:
            if of_predictions and fault.setting in _FAULTS_WITHOUT_TIME:
                continue
            self._left_out[f"unreadable_{fault.setting.replace(' ', '_')}"] += fault.rows

    def _add_predictions(self, joined: JoinCounts, tags: int) -> None:
        refuse_recurring_ids(
            self._model, in_rows(joined.recurring_ids, tags), in_rows(joined.predictions, tags)
        )
        not_existing = self._left_out["future_prediction"] + self._left_out["no_time"]
        existing = self._stages["predictions_read"] - not_existing
        self._left_out["repeated_prediction"] = existing - joined.predictions
        self._stages["predictions"] = joined.predictions
        self._stages["labelled"] = joined.labelled

    def _add_labels(self, join: Join, joined: JoinCounts) -> None:
        existing = self._stages["labels_read"] - self._left_out["future_label"]
        self._left_out["disputed_label"] = joined.disputed_labels
        surplus = existing - joined.current_labels
        self._left_out["pooled_label" if self._model.pools_labels else "replaced_label"] = surplus
        self._left_out["label_before_prediction"] = joined.early_labels
        self._left_out["label_without_prediction"] = joined.unmatched_labels
        refuse_unmatched_sources(join, self._rows, joined)
        refuse_votes(join, self._rows, joined, surplus)
        refuse_shared_correctness(join, self._rows)

    def _note_early_labels(self, joined: JoinCounts, tags: int) -> None:
        labels = self._model.labels
        if not self._model.has_label_times or labels.known_in_advance:
            return
        remedy = (
            "If the truth is rightly known beforehand, as in a golden set, set"
            " labels.known_in_advance: true."
        )
        if joined.predictions and not self._stages["labels_read"]:
            self._notes.append(f"No label is dated within the history. {remedy}")
            return
        # Where each repeat counts, some labels always belong to a prediction before the history.
        if self._model.predictions.repeats == "separate" and joined.early_labels < joined.labelled:
            return
        if joined.early_labels:
            self._notes.append(
                "Labels dated well before their prediction, as when ids start again:"
                f" {in_rows(joined.early_labels, tags):,} left out. {remedy}"
            )
