"""The metrics in money, at the live threshold or any other.

Amounts have heavy tails, so a sample usually lacks its largest terms and understates its own
variance. The limits are those of `intervals.count_of`, whose "one more row" is here the most that
a row not seen could have added.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.core.cells import DECISIONS, FLAGGED, LABELS, PASSED, Cells, cells_where
from monitor.counts.query import Array
from monitor.metrics.intervals import Figure, WeightedRows, count_of, ratio, share_of
from monitor.metrics.shares import mask_of

_MOSTLY = 0.5  # if more of the rows lack an amount, a total of the rest says little
_CAP_STEP = 4.0
_MOST_CAPS = 8  # which reach from the largest amount to a 65,000th of it
_NEXT_TO_NOTHING = 1e-12  # keeps the limits finite where every amount is 0


class CellAmounts(NamedTuple):
    """By cell of a count. A cell's amounts lie in one band, so their mean stands for each."""

    amount: Array  # the mean, by the rows' weights
    plain_amount: Array  # the mean, without weights
    unseen_amount: Array  # what labelling one more of its rows could add to a weighted total
    lacks_amount: Array


class AmountTotals(NamedTuple):
    """Arrays have the shape (..., DECISIONS * LABELS), unless it says otherwise."""

    rows: Array
    lacking: Array  # the rows without an amount
    # Σw·a and Σ(w·a)², with a first axis: as they are, then with w·a under each lower cap.
    totals: Array
    squares: Array
    plain_total: Array  # Σa
    plain_squares: Array  # Σa²
    unseen: Array  # the largest `unseen_amount`, of shape (..., DECISIONS)

    @classmethod
    def of(
        cls,
        amounts: CellAmounts,
        moments: list[Array],
        by_cell: Callable[[Array], Array],
        unseen: Array,
        *,
        for_limits: bool,
    ) -> "AmountTotals":
        """`moments` are each entry's rows, Σw and Σw². `by_cell` adds up values by entry."""
        rows, weights, squared_weights = moments
        each_row = amounts.amount * weights / rows
        kept = [np.ones_like(each_row)]  # the share of each entry's amount
        if for_limits:
            kept += [cap / np.maximum(each_row, cap) for cap in _caps(each_row)]
        return cls(
            by_cell(rows),
            by_cell(rows * amounts.lacks_amount),
            np.array([by_cell(weights * amounts.amount * share) for share in kept]),
            np.array([by_cell(squared_weights * (amounts.amount * share) ** 2) for share in kept]),
            by_cell(rows * amounts.plain_amount),
            by_cell(rows * amounts.plain_amount**2),
            unseen,
        )

    def total(self, cells: Cells, design_effect: float | Array, tail: float | None) -> Figure:
        """The weighted amount of labelled cells."""
        figure = count_of(self._whole(cells, like=_same_labels(cells)), design_effect, tail)
        if tail is None:
            return figure
        capped = count_of(self._capped(cells, design_effect, tail), design_effect, tail)
        return figure._replace(lower=np.fmax(figure.lower, capped.lower))

    def share(
        self, hits: Cells, misses: Cells, design_effect: float | Array, tail: float | None
    ) -> Figure:
        """A huge miss is no sign of unseen hits, or the worst faults would never be significant."""
        all_hits = self._whole(hits, like=hits)
        all_misses = self._whole(misses, like=_same_labels(misses))
        value, lower, upper, n, _ = share_of(all_hits, all_misses, design_effect, tail)
        if tail is None:
            return Figure(value, lower, upper, n)
        fewest_hits = self._capped(hits, design_effect, tail)
        fewest_misses = self._capped(misses, design_effect, tail)
        lower = np.fmax(lower, share_of(fewest_hits, all_misses, design_effect, tail).lower)
        upper = np.fmin(upper, share_of(all_hits, fewest_misses, design_effect, tail).upper)
        return Figure(value, lower, upper, n)

    def _whole(self, cells: Cells, like: Cells) -> WeightedRows:
        """One more row could be an unlabelled one, or be like those that hold the money in `like`."""
        mask = mask_of(cells).ravel()
        unseen = self.unseen[..., sorted({decision for decision, _ in cells})].max(axis=-1)
        peers = self.plain(like)
        by_money = ratio(peers.squares, peers.total)  # the mean amount, weighted by amount
        heaviest = np.fmax(np.maximum(unseen, self._average), by_money)
        total = self.totals[0] @ mask
        return WeightedRows(self.rows @ mask, total, self.squares[0] @ mask, heaviest)

    def _capped(self, cells: Cells, design_effect: float | Array, tail: float) -> WeightedRows:
        """Under the cap that gives the highest lower limit.

        One huge row adds so much variance that it would lower the limit. But a total is at least
        what it would be with that row cut down. The limits are compared by Wilson and Hilferty's
        approximation, which is quick.
        """
        mask = mask_of(cells).ravel()
        totals = self.totals @ mask
        squares = self.squares @ mask
        variance = np.nan_to_num(ratio(design_effect * squares, 9 * totals**2))  # of the cube root
        lower = totals * (1 - variance + scipy.special.ndtri(tail) * np.sqrt(variance)) ** 3
        best = np.maximum(lower, 0).argmax(axis=0)[None]
        total = np.take_along_axis(totals, best, axis=0)[0]
        square = np.take_along_axis(squares, best, axis=0)[0]
        return WeightedRows(self.rows @ mask, total, square, self._average)

    def plain(self, cells: Cells) -> WeightedRows:
        """The amounts of cells, without weights."""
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


def _caps(amounts: Array) -> Array:
    """The highest powers of _CAP_STEP that lie just under some amount."""
    exponents = np.floor(np.log(amounts[amounts > 0]) / np.log(_CAP_STEP))
    caps: Array = _CAP_STEP ** np.unique(exponents)[-_MOST_CAPS:]
    return caps


def _same_labels(cells: Cells) -> Cells:
    return cells_where([PASSED, FLAGGED], {label for _, label in cells})


def largest_by(slots: Array, values: Array, *shape: int) -> Array:
    """The largest of the values that share a slot, or 0. A slot is a flat index, as in `sum_by`."""
    largest = np.zeros(shape)
    np.maximum.at(largest.ravel(), slots, values)
    return largest
