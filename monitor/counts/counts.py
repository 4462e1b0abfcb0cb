"""A sheet's counts over one span of time, holding only the cells that have rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.counts.query import Array, CountQuery, Frame


@dataclass(frozen=True, eq=False)
class Counts:
    query: CountQuery
    cells: Array  # sorted
    values: Array  # the rows, then each of the sheet's sums, by cell

    @classmethod
    def empty(cls, query: CountQuery) -> "Counts":
        return cls(query, np.empty(0, np.int64), np.empty((1 + len(query.sums), 0)))

    @cached_property
    def columns(self) -> dict[str, Array]:
        names = ["n", *(name for name, _ in self.query.sums)]
        return self.query.unpack(self.cells) | dict(zip(names, self.values, strict=True))

    def plus(self, frame: Frame) -> "Counts":
        if not len(frame.get("cell", ())):
            return self
        cells, values = self.cells, self.values
        places = np.searchsorted(cells, frame["cell"])
        new = (
            frame["cell"][cells.take(places, mode="clip") != frame["cell"]]
            if len(cells)
            else frame["cell"]
        )
        if len(new):
            new = np.sort(new)
            new = new[np.append(True, new[1:] != new[:-1])]
            gaps = np.searchsorted(cells, new)
            cells, values = np.insert(cells, gaps, new), np.insert(values, gaps, 0, axis=1)
            places = np.searchsorted(cells, frame["cell"])
        names = ["n", *(name for name, _ in self.query.sums)]
        values = values + [np.bincount(places, frame[name], len(cells)) for name in names]
        occupied = values[0] != 0
        return (
            Counts(self.query, cells, values)
            if occupied.all()
            else Counts(self.query, cells[occupied], values.compress(occupied, axis=1))
        )
