"""One group's rows by score, in bins that given marks set."""

from typing import NamedTuple

import numpy as np

from monitor.core.cells import DECISIONS, LABELS
from monitor.counts.query import WEIGHT_TOTALS, Array, Frame

# In each cohort. A row's kind is (cohort * DECISIONS + decision) * LABELS + label.
KINDS = DECISIONS * LABELS


class SortedScores(NamedTuple):
    """The scores of one group and kind, in rising order."""

    kind: int
    scores: Array
    # Where an entry may stand for several rows: the rows below each entry, and then all of them.
    rows_below: Array | None = None
    weight_totals: tuple[Array, ...] = ()  # Σw and Σw² by entry, unless every weight is 1

    @property
    def rows(self) -> int:
        if self.rows_below is None:
            return len(self.scores)
        return int(self.rows_below[-1])

    def sample(self, step: float, phase: float) -> Array:
        """About every `step`-th row's score, from the top down, starting `phase` of a step in."""
        step = max(1.0, step)
        ranks = np.arange(self.rows - 1 - int(phase * step), -1, -step).astype(np.int64)
        if self.rows_below is None:
            return self.scores[ranks]
        return self.scores[np.searchsorted(self.rows_below, ranks, "right") - 1]

    def binned(self, edges: Array) -> list[Array]:
        """Between each two edges: the rows, then each of the weight totals."""
        places = np.searchsorted(self.scores, edges)
        entries = np.diff(places)
        rows = entries if self.rows_below is None else np.diff(self.rows_below[places])
        if not self.weight_totals:
            return [rows]
        bins = np.repeat(np.arange(len(entries)), entries)
        totals = [np.bincount(bins, each[: len(bins)], len(entries)) for each in self.weight_totals]
        return [rows, *totals]


class Scores(NamedTuple):
    """Bin 2i + 1 holds the scores equal to marks[i], and the even bins hold those in between.

    So ties are exact wherever they are heavy, and so is everything when the rows or the
    positives are few.
    """

    marks: Array
    kinds: tuple[int, ...]  # those that have had rows
    counts: Array  # rows, of shape (kinds, bins)
    weight_totals: tuple[Array, ...] = ()  # Σw and Σw², unless every weight is 1

    @classmethod
    def empty(cls, marks: Array) -> "Scores":
        return cls(marks, (), np.empty((0, 2 * len(marks) + 1), np.int16))

    @property
    def weights(self) -> Array:
        """Σw, shaped like `counts`. Without a weight it is the same array."""
        return self.weight_totals[0] if self.weight_totals else self.counts

    @property
    def squared_weights(self) -> Array:
        """Σw², shaped like `counts`. Without a weight it is the same array."""
        return self.weight_totals[1] if self.weight_totals else self.counts

    def where(
        self,
        decisions: tuple[int, ...] | None = None,
        labels: tuple[int, ...] | None = None,
        cohort: int | None = None,
    ) -> Array:
        """Rows by bin, among those decisions and labels, in that cohort or in all."""
        chosen = [
            (decisions is None or kind % KINDS // LABELS in decisions)
            and (cohort is None or kind // KINDS == cohort)
            and (labels is None or kind % LABELS in labels)
            for kind in self.kinds
        ]
        total: Array = self.counts[np.array(chosen, bool)].sum(axis=0)
        return total

    def floors(self) -> Array:
        """The mark at or below each bin."""
        return np.concatenate([[-np.inf], np.repeat(self.marks, 2)])

    def plus(self, frame: Frame) -> "Scores":
        """With a few rows added or taken away. The frame's cells are kinds."""
        scores = frame["score"]
        if not len(scores):
            return self
        above = np.searchsorted(self.marks, scores)
        bins = 2 * above
        if len(self.marks):
            bins += self.marks.take(above, mode="clip") == scores
        kinds = sorted({*self.kinds, *np.flatnonzero(np.bincount(frame["cell"])).tolist()})
        names = ["n", *(name for name in WEIGHT_TOTALS if name in frame)]
        tables = self._tables(kinds, len(names))
        places = np.searchsorted(kinds, frame["cell"]) * self.counts.shape[1] + bins
        for table, name in zip(tables, names, strict=True):
            table += np.bincount(places, frame[name], table.size).reshape(table.shape)
        return self._holding(kinds, tables)

    def plus_sorted(self, runs: list[SortedScores]) -> "Scores":
        """With many rows added, for which sorting is far quicker than finding each one's bin."""
        if not runs:
            return self
        around_marks = np.column_stack([self.marks, np.nextafter(self.marks, np.inf)]).ravel()
        edges = np.concatenate([[-np.inf], around_marks, [np.inf]])
        kinds = sorted({*self.kinds, *(run.kind for run in runs)})
        tables = self._tables(kinds, 1 + len(runs[0].weight_totals))
        for run in runs:
            for table, added in zip(tables, run.binned(edges), strict=True):
                table[kinds.index(run.kind)] += added
        return self._holding(kinds, tables)

    def _tables(self, kinds: list[int], count: int) -> list[Array]:
        """Copies of the first so many of the rows, Σw and Σw², with room for further kinds."""
        places = [kinds.index(kind) for kind in self.kinds]
        tables = []
        for held in (self.counts, self.weights, self.squared_weights)[:count]:
            table = np.zeros((len(kinds), held.shape[1]))
            table[places] = held
            tables.append(table)
        return tables

    def _holding(self, kinds: list[int], tables: list[Array]) -> "Scores":
        rows = tables[0]
        for table in tables[1:]:
            table[rows == 0] = 0  # taking rows away leaves rounding errors behind
        # Every model holds dozens of these between cycles, so they are kept small.
        small = rows.max(initial=0) <= np.iinfo(np.int16).max
        counts = rows.astype(np.int16 if small else np.int64)
        return Scores(self.marks, tuple(kinds), counts, tuple(tables[1:]))
