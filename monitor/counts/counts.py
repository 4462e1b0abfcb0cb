"""The answer to a `CountQuery` over one span of time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.counts.query import WEIGHT_TOTALS, Array, CountQuery, Frame, is_empty


@dataclass(frozen=True, eq=False)
class Counts:
    """Rows, Σw, Σw² and the query's sums, in each cell that has rows."""

    query: CountQuery
    cells: Array  # sorted
    values: Array  # shape (1 + totals, cells): the rows, then each of the query's totals

    @classmethod
    def empty(cls, query: CountQuery) -> "Counts":
        return cls(query, np.empty(0, np.int64), np.empty((1 + len(query.totals), 0)))

    @property
    def rows(self) -> Array:
        """By cell."""
        return self._named_values["n"]

    @property
    def weights(self) -> Array:
        """Σw by cell. Without a weight it is the same array as `rows`."""
        return self._named_values.get(WEIGHT_TOTALS[0], self.rows)

    @property
    def squared_weights(self) -> Array:
        """Σw² by cell. Without a weight it is the same array as `rows`."""
        return self._named_values.get(WEIGHT_TOTALS[1], self.rows)

    @cached_property
    def columns(self) -> dict[str, Array]:
        """By cell: each axis's value, the rows as `n`, and each of the query's totals."""
        return self.query.unpack(self.cells) | self._named_values

    def as_frame(self) -> Frame:
        """For adding to other counts with the same axes and totals."""
        return {"cell": self.cells} | self._named_values

    def plus(self, frame: Frame) -> "Counts":
        if is_empty(frame):
            return self
        cells = self.cells
        values = self.values
        places = np.searchsorted(cells, frame["cell"])
        new = self._new_cells(frame["cell"], places)
        if len(new):
            gaps = np.searchsorted(cells, new)
            cells = np.insert(cells, gaps, new)
            values = np.insert(values, gaps, 0, axis=1)
            places = np.searchsorted(cells, frame["cell"])
        added = [np.bincount(places, frame[name], len(cells)) for name in self._named_values]
        values = values + added
        occupied = values[0] != 0
        if occupied.all():
            return Counts(self.query, cells, values)
        return Counts(self.query, cells[occupied], values.compress(occupied, axis=1))

    @cached_property
    def _named_values(self) -> dict[str, Array]:
        return dict(zip(("n", *self.query.totals), self.values, strict=True))

    def _new_cells(self, cells: Array, places: Array) -> Array:
        """Those that are not at their `places` among the cells held, sorted and without repeats."""
        if len(self.cells):
            cells = cells[self.cells.take(places, mode="clip") != cells]
        if not len(cells):
            return cells
        cells = np.sort(cells)  # quicker than np.unique, which hashes first
        distinct: Array = cells[np.append(True, cells[1:] != cells[:-1])]
        return distinct
