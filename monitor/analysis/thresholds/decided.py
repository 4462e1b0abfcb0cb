"""Ranked rows, decided again under many candidate cuts at once by cumulative sums."""

from collections.abc import Iterable

import numpy as np

from monitor.analysis.thresholds.ranked import Ranked
from monitor.core.cells import (
    ABSTAINED,
    DECISIONS,
    FLAGGED,
    LABELS,
    NO,
    PASSED,
    PENDING,
    UNSCORED,
    YES,
)
from monitor.counts.query import Array
from monitor.metrics.amounts import AmountTotals, CellAmounts, largest_by
from monitor.metrics.cell_totals import CellTotals
from monitor.metrics.outcomes import sum_by

_MOMENTS = 3  # rows, Σw and Σw²


class Decided:
    """Sums have the shape (groups, candidates, ...), and take time in entries plus candidates."""

    def __init__(self, rows: Ranked, groups: int, high: Array, low: Array) -> None:
        """`high` and `low` are the first bin that meets each threshold and negative_below."""
        self.rows = rows
        self.groups = groups
        # A slot is a run of bins that no candidate splits.
        starts, places = np.unique(np.concatenate([high, low]), return_inverse=True)
        self._high = places[: len(high)]
        self._low = places[len(high) :]
        self._slot = np.searchsorted(starts, rows.bin, "right")
        self._slots = len(starts) + 1
        self._passable = (rows.bin > 0) & ~rows.unsure
        self._shape = (groups, len(high))

    def flagged(self, values: Array, key: Array | int = 0, keys: int = 1) -> Array:
        """The sum of the flagged entries' values, with a last axis for their key."""
        return self._from_above(np.add, self._by_slot(values, key, keys))

    def passed(self, values: Array, key: Array | int = 0, keys: int = 1) -> Array:
        return self._from_below(np.add, self._by_slot(values * self._passable, key, keys))

    def total(self, values: Array) -> Array:
        return np.bincount(self.rows.group, values, self.groups)[:, None]

    def lacking(self, decisions: Iterable[int]) -> Array:
        """Whether those decisions would take in rows of which nothing is known."""
        sides = {FLAGGED: self.flagged, PASSED: self.passed}
        unknown = sum(sides[decision](self.rows.unknown)[..., 0] for decision in decisions)
        lacking: Array = (unknown > 0) | (self.total(self.rows.n) == 0)
        return lacking

    def totals(self, label: Array, weighted: bool) -> CellTotals:
        """`label` is whether each entry is a positive, where it has a label."""
        rows = self.rows
        key = np.where(rows.true_class >= 0, label, PENDING)
        moments = np.zeros((_MOMENTS, *self._shape, DECISIONS, LABELS))
        for power, values in enumerate(self._moments() if weighted else [rows.n] * _MOMENTS):
            moments[power, :, :, FLAGGED] = self.flagged(values, key, LABELS)
            moments[power, :, :, PASSED] = self.passed(values, key, LABELS)
        unanswered = self.total(rows.n) - moments[0].sum(axis=(-1, -2))
        unscored = self.total(rows.n * (rows.bin == 0))
        moments[..., UNSCORED, PENDING] = unscored
        moments[..., ABSTAINED, PENDING] = unanswered - unscored
        heaviest = self._heaviest() if weighted else np.ones((*self._shape, DECISIONS))
        return CellTotals(moments.reshape(_MOMENTS, *self._shape, DECISIONS * LABELS), heaviest)

    def amount_totals(self, *, for_limits: bool) -> AmountTotals:
        """For a binary model that has amounts."""
        rows = self.rows
        amounts = CellAmounts(*rows.amounts.T)
        label = np.where(rows.true_class >= 0, rows.true_class, PENDING)

        def by_cell(values: Array) -> Array:
            cells = np.zeros((*self._shape, DECISIONS, LABELS))
            cells[:, :, FLAGGED] = self.flagged(values, label, LABELS)
            cells[:, :, PASSED] = self.passed(values, label, LABELS)
            unanswered = self.total(values * (rows.bin > 0)) - cells.sum(axis=(-1, -2))
            cells[..., ABSTAINED, PENDING] = unanswered
            return cells.reshape(*self._shape, DECISIONS * LABELS)

        slots = rows.group * self._slots + self._slot
        by_slot = largest_by(
            slots, amounts.unseen_amount * (rows.bin > 0), self.groups, self._slots
        )
        unseen = np.zeros((*self._shape, DECISIONS))
        unseen[..., FLAGGED] = self._from_above(np.maximum, by_slot)
        unseen[..., PASSED] = self._from_below(np.maximum, by_slot)
        return AmountTotals.of(amounts, self._moments(), by_cell, unseen, for_limits=for_limits)

    def class_totals(self, classes: range) -> CellTotals:
        """With a further axis for each of those classes against the rest."""
        rows = self.rows
        right = rows.true_class == rows.predicted
        moments = np.zeros((_MOMENTS, *self._shape, len(classes), DECISIONS * LABELS))
        for decision, label, of_class, in_cell in (
            (FLAGGED, YES, rows.true_class, right),
            (FLAGGED, NO, rows.predicted, ~right & (rows.true_class >= 0)),
            (PASSED, YES, rows.true_class, ~right),
        ):
            chosen = in_cell & (classes.start <= of_class) & (of_class < classes.stop)
            key = (of_class - classes.start) * chosen
            moments[..., decision * LABELS + label] = [
                self.flagged(values * chosen, key, len(classes)) for values in self._moments()
            ]
        heaviest = self._heaviest()[..., FLAGGED, None, None]
        return CellTotals(moments, np.tile(heaviest, (len(classes), DECISIONS)))

    def _moments(self) -> list[Array]:
        return [self.rows.n * self.rows.weight**power for power in range(_MOMENTS)]

    def _by_slot(self, values: Array, key: Array | int, keys: int) -> Array:
        slots = (self.rows.group * self._slots + self._slot) * keys + key
        return sum_by(slots, values, self.groups, self._slots, keys)

    def _from_above(self, combine: np.ufunc, by_slot: Array) -> Array:
        """Over the slots that meet each threshold."""
        running: Array = combine.accumulate(by_slot[:, ::-1], axis=1)[:, ::-1]
        return running[:, self._high + 1]

    def _from_below(self, combine: np.ufunc, by_slot: Array) -> Array:
        """Over the slots below each negative_below."""
        running: Array = combine.accumulate(by_slot, axis=1)
        return running[:, self._low]

    def _heaviest(self) -> Array:
        """The largest weight, with a last axis for the decision."""
        by_slot = np.ones((self.groups, self._slots))
        weights = np.where(self.rows.bin > 0, self.rows.weight, 1)
        np.maximum.at(by_slot, (self.rows.group, self._slot), weights)
        heaviest = np.ones((*self._shape, DECISIONS))
        heaviest[..., FLAGGED] = self._from_above(np.maximum, by_slot)
        heaviest[..., PASSED] = self._from_below(np.maximum, by_slot)
        return heaviest
