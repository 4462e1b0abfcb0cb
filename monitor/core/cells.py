"""The cells of the confusion matrix, extended to rows that have no answer or no label.

Each row is seen as one yes-or-no question, with a decision and a label. In a binary model the
question is "positive?". In multiclass it is "this class?", or with no class in focus "right?", to
which every answer says yes.
"""

from collections.abc import Iterable
from itertools import product

PASSED, FLAGGED, ABSTAINED, UNSCORED = range(4)
DECISIONS = 4

# PENDING and PENDING_YES have no label. They become NO and YES once `labels.default` applies.
NO, YES, PENDING, PENDING_YES = range(4)
LABELS = 4

Cells = frozenset[tuple[int, int]]  # of (decision, label)


def cells_where(
    decisions: Iterable[int] = range(DECISIONS), labels: Iterable[int] = range(LABELS)
) -> Cells:
    return frozenset(product(decisions, labels))


TP = cells_where([FLAGGED], [YES])
FP = cells_where([FLAGGED], [NO])
FN = cells_where([PASSED], [YES])
TN = cells_where([PASSED], [NO])
ALL_ROWS = cells_where()
FLAGGED_ROWS = cells_where([FLAGGED])
ANSWERED_ROWS = cells_where([PASSED, FLAGGED])
LABELLED_ROWS = cells_where(labels=[NO, YES])
