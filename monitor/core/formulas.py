"""The kinds of formula that a metric can have, as plain data. `monitor.metrics` evaluates them.

Each kind tells `label_decisions`, the decisions whose rows need labels for the metric to have a
value, and `moved_by_threshold`.
"""

from dataclasses import dataclass
from typing import Literal

from monitor.core.cells import ABSTAINED, DECISIONS, FLAGGED, NO, PASSED, YES, Cells, cells_where


@dataclass(frozen=True)
class Ratio:
    """hits / (hits + misses), where each is the weighted rows in some cells."""

    hits: Cells
    misses: Cells
    doubled: bool = False  # whether a hit counts twice, as in F1

    @property
    def label_decisions(self) -> tuple[int, ...]:
        return _decisions_split_by_label(self.hits, self.misses)

    @property
    def moved_by_threshold(self) -> bool:
        return _depends_on_decision(self.hits) or _depends_on_decision(self.misses)


@dataclass(frozen=True)
class Count:
    """The weighted rows in some cells."""

    cells: Cells
    per_day: bool = False

    @property
    def label_decisions(self) -> tuple[int, ...]:
        return _decisions_split_by_label(self.cells)

    @property
    def moved_by_threshold(self) -> bool:
        return _depends_on_decision(self.cells)


@dataclass(frozen=True)
class AmountRatio:
    """Like `Ratio`, with each row counted by its amount."""

    hits: Cells
    misses: Cells

    moved_by_threshold = True

    @property
    def label_decisions(self) -> tuple[int, ...]:
        return _decisions_split_by_label(self.hits, self.misses)


@dataclass(frozen=True)
class AmountPerDay:
    """The weighted amounts of the rows in some cells, per day."""

    cells: Cells

    moved_by_threshold = True

    @property
    def label_decisions(self) -> tuple[int, ...]:
        return _decisions_split_by_label(self.cells)


class ValuePerDay:
    """The sum of each outcome's weighted rows times its entry in `costs`, per day."""

    label_decisions = (PASSED, FLAGGED)
    moved_by_threshold = True


class MajorityShare:
    """The commonest label's share of the answered rows."""

    label_decisions = (PASSED, FLAGGED)
    moved_by_threshold = False


@dataclass(frozen=True)
class CurveArea:
    """The area under a curve that ranks the rows by score."""

    curve: Literal["roc", "precision_recall"]

    label_decisions = (PASSED, FLAGGED, ABSTAINED)
    moved_by_threshold = False


@dataclass(frozen=True)
class ProbabilityLoss:
    """How far the scores, taken as probabilities, are from the labels."""

    loss: Literal["squared_error", "calibration_gap"]

    label_decisions = (PASSED, FLAGGED, ABSTAINED)
    moved_by_threshold = False


@dataclass(frozen=True)
class Residuals:
    """A summary of a regression's errors."""

    summary: Literal["mean_absolute", "root_mean_square", "r_squared"]

    label_decisions = (PASSED, FLAGGED)
    moved_by_threshold = False


Formula = (
    Ratio
    | Count
    | AmountRatio
    | AmountPerDay
    | ValuePerDay
    | MajorityShare
    | CurveArea
    | ProbabilityLoss
    | Residuals
)


def _decisions_split_by_label(*sets: Cells) -> tuple[int, ...]:
    """The decisions for which some set holds the positive rows or the negative ones, not both."""
    return tuple(
        decision
        for decision in range(DECISIONS)
        if any(((decision, NO) in cells) != ((decision, YES) in cells) for cells in sets)
    )


def _depends_on_decision(cells: Cells) -> bool:
    return cells != cells_where(labels={label for _, label in cells})
