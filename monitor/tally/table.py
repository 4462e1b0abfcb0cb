"""A sheet's counts over one span of time, holding only the cells that have rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.tally.counter import Array, Frame, Sheet


@dataclass(frozen=True, eq=False)
class Table:
    sheet: Sheet
    cells: Array  # sorted
    values: Array  # the rows, then each of the sheet's sums, by cell

    @classmethod
    def empty(cls, sheet: Sheet) -> "Table":
        return cls(sheet, np.empty(0, np.int64), np.empty((1 + len(sheet.sums), 0)))

    @cached_property
    def columns(self) -> dict[str, Array]:
        names = ["n", *(name for name, _ in self.sheet.sums)]
        return self.sheet.unpack(self.cells) | dict(zip(names, self.values, strict=True))

    def plus(self, frame: Frame) -> "Table":
        if not len(frame.get("cell", ())):
            return self
        added, slots = np.unique(frame["cell"], return_inverse=True)
        names = ["n", *(name for name, _ in self.sheet.sums)]
        totals = np.array([np.bincount(slots, frame[name], len(added)) for name in names])
        cells, values = added, totals
        if len(self.cells):
            places = np.searchsorted(self.cells, added)
            known = self.cells.take(places, mode="clip") == added
            values = self.values.copy()
            values[:, places[known]] += totals[:, known]
            cells = self.cells
            if not known.all():
                cells = np.insert(cells, places[~known], added[~known])
                values = np.insert(values, places[~known], totals[:, ~known], axis=1)
        occupied = values[0] != 0
        return (
            Table(self.sheet, cells, values)
            if occupied.all()
            else Table(self.sheet, cells[occupied], values.compress(occupied, axis=1))
        )
