"""A sheet's counts over one span of time, holding only the cells that have rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.counts.query import Array, Frame, Sheet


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
        cells, values = self.cells, self.values
        places = np.searchsorted(cells, frame["cell"])
        new = frame["cell"][cells.take(places, mode="clip") != frame["cell"]] if len(cells) else frame["cell"]
        if len(new):
            new = np.sort(new)
            new = new[np.append(True, new[1:] != new[:-1])]
            gaps = np.searchsorted(cells, new)
            cells, values = np.insert(cells, gaps, new), np.insert(values, gaps, 0, axis=1)
            places = np.searchsorted(cells, frame["cell"])
        names = ["n", *(name for name, _ in self.sheet.sums)]
        values = values + [np.bincount(places, frame[name], len(cells)) for name in names]
        occupied = values[0] != 0
        return (
            Table(self.sheet, cells, values)
            if occupied.all()
            else Table(self.sheet, cells[occupied], values.compress(occupied, axis=1))
        )
