"""The metrics in money, at the live threshold or any other.

Amounts have heavy tails, so a sample usually lacks its largest terms and understates its own
variance. The limits are those of `intervals.count_of`, whose "one more row" is here the most that
a row not seen could have added.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from monitor.core.cells import DECISIONS, LABELS, Cells
from monitor.counts.amounts import NO_AMOUNT, PLAIN_SUM, WEIGHTED_SUM
from monitor.counts.query import Array
from monitor.metrics.intervals import WeightedRows
from monitor.metrics.shares import mask_of

if TYPE_CHECKING:
    from monitor.metrics.outcomes import Outcomes

_MOSTLY = 0.5  # if more of the rows lack an amount, a total of the rest says little
_NEXT_TO_NOTHING = 1e-12  # keeps the limits finite where every amount is 0


class CellAmounts(NamedTuple):
    """By cell of a count. A cell's amounts lie in one band, so their mean stands for each."""

    amount: Array  # the mean, by the rows' weights
    plain_amount: Array  # the mean, without weights
    unseen_amount: Array  # what labelling one more of its rows could add to a weighted total
    lacks_amount: Array

    @classmethod
    def of(cls, outcomes: "Outcomes") -> "CellAmounts":
        columns = outcomes.columns
        plain = np.maximum(columns[PLAIN_SUM], 0) / outcomes.n  # rounding may leave it below 0
        amount = plain
        if outcomes.weighted and WEIGHTED_SUM in columns:
            amount = np.where(outcomes.labelled, np.maximum(outcomes.mean(WEIGHTED_SUM), 0), plain)
        unseen = np.where(outcomes.labelled, 0, plain * _weight_if_labelled(outcomes))
        return cls(amount, plain, unseen, columns["amount_band"] == NO_AMOUNT)


def _weight_if_labelled(outcomes: "Outcomes") -> Array:
    """By cell: the heaviest weight in its stratum and band of amounts.

    Audits favour large amounts, so the stratum's heaviest weight belongs to its smallest. A row
    stands for no more rows than its band has unlabelled, since there are no others to be missed.
    """
    bands = outcomes.columns["amount_band"]
    _, slots = np.unique(outcomes.stratum * (bands.max(initial=0) + 1) + bands, return_inverse=True)
    rows = np.bincount(slots, outcomes.n)
    labelled = np.bincount(slots, outcomes.n * outcomes.labelled)
    weight = rows / np.maximum(labelled, 1)
    np.maximum.at(weight, slots, outcomes.squares / np.maximum(outcomes.total, 1))
    bounded: Array = np.minimum(weight, rows - labelled)[slots]
    return bounded


class AmountTotals(NamedTuple):
    """All but the last two have the shape (..., DECISIONS * LABELS)."""

    rows: Array
    lacking: Array  # the rows without an amount
    total: Array  # Σw·a
    squares: Array  # Σ(w·a)²
    plain_total: Array  # Σa
    plain_squares: Array  # Σa²
    unseen: Array  # the largest `unseen_amount`, of shape (..., DECISIONS)
    largest: Array  # the largest amount with each label, of shape (..., LABELS)

    @classmethod
    def of(
        cls,
        amounts: CellAmounts,
        moments: list[Array],
        by_cell: Callable[[Array], Array],
        unseen: Array,
        largest: Array,
    ) -> "AmountTotals":
        """`moments` are each entry's rows, Σw and Σw². `by_cell` adds up values by entry."""
        rows, weights, squared_weights = moments
        return cls(
            by_cell(rows),
            by_cell(rows * amounts.lacks_amount),
            by_cell(weights * amounts.amount),
            by_cell(squared_weights * amounts.amount**2),
            by_cell(rows * amounts.plain_amount),
            by_cell(rows * amounts.plain_amount**2),
            unseen,
            largest,
        )

    def weighted(self, cells: Cells) -> WeightedRows:
        """The amounts of labelled cells.

        One more row could be an unlabelled one of those decisions, any with those labels, or else
        an average one.
        """
        mask = mask_of(cells).ravel()
        unseen = self.unseen[..., sorted({decision for decision, _ in cells})].max(axis=-1)
        largest = self.largest[..., sorted({label for _, label in cells})].max(axis=-1)
        heaviest = np.maximum(np.maximum(unseen, largest), self._average)
        return WeightedRows(self.rows @ mask, self.total @ mask, self.squares @ mask, heaviest)

    def plain(self, cells: Cells) -> WeightedRows:
        """The amounts of cells that are known without labels."""
        mask = mask_of(cells).ravel()
        total = np.maximum(self.plain_total @ mask, 0)  # a sweep finds these by subtraction
        squares = np.maximum(self.plain_squares @ mask, 0)
        return WeightedRows(self.rows @ mask, total, squares, self._average)

    def mostly_lacking(self, decisions: tuple[int, ...]) -> Array:
        def of_decisions(by_cell: Array) -> Array:
            by_decision = by_cell.reshape(*by_cell.shape[:-1], DECISIONS, LABELS).sum(axis=-1)
            total: Array = by_decision[..., list(decisions)].sum(axis=-1)
            return total

        lacking: Array = of_decisions(self.lacking) > _MOSTLY * of_decisions(self.rows)
        return lacking

    @property
    def _average(self) -> Array:
        average = self.plain_total.sum(axis=-1) / np.maximum(self.rows.sum(axis=-1), 1)
        positive: Array = np.maximum(average, _NEXT_TO_NOTHING)
        return positive


def largest_by(slots: Array, values: Array, *shape: int) -> Array:
    """The largest of the values that share a slot, or 0. A slot is a flat index, as in `sum_by`."""
    largest = np.zeros(shape)
    np.maximum.at(largest.ravel(), slots, values)
    return largest
