"""The metrics that are a share of rows, each as the rows that count for it and the rows that count against."""

from typing import NamedTuple

from monitor.counts.model_queries import (
    ABSTAINED,
    DECISIONS,
    FLAGGED,
    NO,
    PASSED,
    PENDING,
    PENDING_YES,
    UNSCORED,
    YES,
    cells,
)
from monitor.counts.query import Array

OUTCOMES = {
    "true_positives": cells((FLAGGED,), (YES,)),
    "false_positives": cells((FLAGGED,), (NO,)),
    "false_negatives": cells((PASSED,), (YES,)),
    "true_negatives": cells((PASSED,), (NO,)),
}
_TP, _FP, _FN, _TN = OUTCOMES.values()


class Share(NamedTuple):
    hits: Array
    misses: Array
    doubled: bool = False  # whether a hit counts twice, as in f1

    def figure(self, share: Array) -> Array:
        return 2 * share / (1 + share) if self.doubled else share

    def share(self, figure: float) -> float:
        return figure / (2 - figure) if self.doubled else figure

    @property
    def decisions(self) -> list[int]:
        """The decisions whose rows it rests on."""
        return [
            decision
            for decision in range(DECISIONS)
            if self.hits[decision].any() or self.misses[decision].any()
        ]


SHARES = {
    "precision": Share(_TP, _FP),
    "recall": Share(_TP, _FN),
    "f1": Share(_TP, _FP + _FN, doubled=True),
    "accuracy": Share(_TP + _TN, _FP + _FN),
    "false_positive_rate": Share(_FP, _TN),
    "coverage": Share(cells((PASSED, FLAGGED)), cells((ABSTAINED, UNSCORED))),
    "flag_rate": Share(cells((FLAGGED,)), cells((PASSED, ABSTAINED, UNSCORED))),
    "labelled_share": Share(cells(labels=(NO, YES)), cells(labels=(PENDING, PENDING_YES))),
}
