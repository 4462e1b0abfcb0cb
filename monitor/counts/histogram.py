"""Rows by score, in bins fitted to the scores so that areas under curves are all but exact."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.core.cells import LABELS, YES
from monitor.core.parallel import on_all_cores
from monitor.counts.query import WEIGHT_TOTALS, Array, Frame, is_empty
from monitor.counts.scores import KINDS, Scores, SortedScores

_ENOUGH_TO_PLACE_MARKS = 50_000  # random rows, which is dozens for each mark
_GROUPED_AT_ONCE = 2**17  # rows that fit in the processor's cache

# Besides the marks that follow the positives, these shares of their number follow all rows, and
# crowd among the highest scores, where precision swings most.
_MARKS_FOR_ALL_ROWS = 1 / 4
_MARKS_AT_THE_TOP = 1 / 8

# The share of rows that may be replaced before the marks are fitted again. Coarse bins feel a
# change first, so it grows with the marks of the group that has the fewest.
_TOLERANCE_PER_MARK = 1 / 4000
_LEAST_TOLERANCE = 0.02
_MOST_TOLERANCE = 0.25


class Binning(NamedTuple):
    """How a histogram's marks are placed."""

    marks: int = 1024  # at most so many follow the positives
    edges: tuple[float, ...] = ()  # scores that must be marks
    overall: bool = True  # whether to add all groups together, as one more group
    cohort_bits: int = 0  # of the query's cohort axis

    @property
    def kinds(self) -> int:
        """Of rows, in each group."""
        return KINDS << self.cohort_bits


@dataclass(frozen=True, eq=False)
class Histogram:
    """Each group's rows by score."""

    groups: list[Scores]  # by segment value, then all together if the binning says so
    binning: Binning
    fitted: int  # the rows that the marks were fitted to
    added: int = 0  # the rows added or taken away since

    @property
    def overall(self) -> Scores:
        return self.groups[-1]

    @property
    def tolerance(self) -> float:
        """The share of rows that may be replaced before the marks no longer fit."""
        marks = [len(scores.marks) for scores in self.groups if len(scores.marks)]
        if not marks:
            return _MOST_TOLERANCE
        return min(max(min(marks) * _TOLERANCE_PER_MARK, _LEAST_TOLERANCE), _MOST_TOLERANCE)

    @classmethod
    def fit(
        cls, pieces: Iterable[Frame], groups: int, binning: Binning, *, random: bool = True
    ) -> "Histogram":
        """If the first piece is a `random` sample, marks are placed once there are enough rows."""
        with_overall = groups > 1 and binning.overall
        builders = [_GroupBuilder(binning) for _ in range(groups)]
        if with_overall:
            builders.append(_GroupBuilder(binning))
        rows = 0
        for frame in pieces:
            runs = _sorted_by_group(frame, groups, binning.kinds)
            if with_overall:
                runs.append([run for group in runs for run in group])
            for builder, group in zip(builders, runs, strict=True):
                builder.add(group, random)
            rows += len(frame.get("cell", ()))
        return cls([builder.binned() for builder in builders], binning, rows)

    def plus(self, frame: Frame) -> "Histogram":
        if is_empty(frame):
            return self
        group, kind = np.divmod(frame["cell"], self.binning.kinds)
        by_kind = frame | {"cell": kind}
        updated = []
        for index, scores in enumerate(self.groups):
            if index == len(self.groups) - 1 and (self.binning.overall or index == 0):
                updated.append(scores.plus(by_kind))
                continue
            own = np.flatnonzero(group == index)
            updated.append(scores.plus({name: column[own] for name, column in by_kind.items()}))
        return Histogram(updated, self.binning, self.fitted, self.added + len(group))


class _GroupBuilder:
    """Holds one group's rows back until its marks can be placed, and then bins them."""

    def __init__(self, binning: Binning) -> None:
        self._binning = binning
        self._waiting: list[SortedScores] = []
        self._scores: Scores | None = None

    def add(self, runs: list[SortedScores], random: bool) -> None:
        self._waiting += runs
        if random and sum(run.rows for run in self._waiting) >= _ENOUGH_TO_PLACE_MARKS:
            self.binned()

    def binned(self) -> Scores:
        if self._scores is None:
            self._scores = Scores.empty(_marks(self._waiting, self._binning))
        self._scores = self._scores.plus_sorted(self._waiting)
        self._waiting = []
        return self._scores


def _sorted_by_group(frame: Frame, groups: int, kinds: int) -> list[list[SortedScores]]:
    """For each group, the sorted scores of each kind that it has."""
    runs: list[list[SortedScores]] = [[] for _ in range(groups)]
    if is_empty(frame):
        return runs
    entries = len(frame["cell"])
    cell_type = np.min_scalar_type(groups * kinds - 1)  # numpy radix-sorts small integers
    every_cell = np.arange(groups * kinds, dtype=cell_type)

    def group_chunk(start: int) -> tuple[list[int], Frame]:
        """Where each cell begins, and the columns in the order of the cells."""
        cells = frame["cell"][start : start + _GROUPED_AT_ONCE].astype(cell_type)
        order = np.argsort(cells, kind="stable")
        starts = np.searchsorted(cells.take(order), every_cell).tolist()
        columns = {name: frame[name][start:].take(order) for name in frame.keys() - {"cell"}}
        return [*starts, len(cells)], columns

    chunks = on_all_cores(group_chunk, range(0, entries, _GROUPED_AT_ONCE), entries)
    present = np.flatnonzero(np.diff([starts for starts, _ in chunks]).any(axis=0)).tolist()

    def sort_cell(cell: int) -> SortedScores:
        own = {}
        for name in frame.keys() - {"cell"}:
            parts = [columns[name][starts[cell] : starts[cell + 1]] for starts, columns in chunks]
            own[name] = np.concatenate(parts)
        return _sorted(cell % kinds, own)

    for cell, run in zip(present, on_all_cores(sort_cell, present, entries), strict=True):
        runs[cell // kinds].append(run)
    return runs


def _sorted(kind: int, columns: Frame) -> SortedScores:
    scores = columns["score"]
    if len(columns) == 1:  # sorting in place is several times quicker than finding the order
        scores.sort()
        return SortedScores(kind, scores)
    only_weights = columns.keys() == {"score", *WEIGHT_TOTALS}
    if only_weights and all(np.ptp(columns[name]) == 0 for name in WEIGHT_TOTALS):
        scores.sort()  # equal weights need no order either
        return SortedScores(kind, scores, None, tuple(columns[name] for name in WEIGHT_TOTALS))
    order = np.argsort(scores)
    rows_below = None
    if "n" in columns:
        rows_below = np.append(0, np.cumsum(columns["n"][order]))
    weight_totals = tuple(columns[name][order] for name in WEIGHT_TOTALS if name in columns)
    return SortedScores(kind, scores[order], rows_below, weight_totals)


def _marks(runs: list[SortedScores], binning: Binning) -> Array:
    """Every score if the rows are few. Otherwise, quantiles of all rows and of the positives."""
    if sum(run.rows for run in runs) <= 2 * binning.marks:
        return np.unique(np.concatenate([binning.edges, *(run.scores for run in runs)]))
    positives = [run for run in runs if run.kind % LABELS == YES]
    highest = np.sort(np.concatenate([run.scores[-binning.marks :] for run in runs]))[::-1]
    last_rank = min(len(highest), binning.marks)
    ranks = np.geomspace(1, last_rank, int(binning.marks * _MARKS_AT_THE_TOP)).astype(np.int64)
    marks = [
        np.array(binning.edges),
        np.array([min(run.scores[0] for run in runs)]),
        highest[ranks - 1],
        *_quantiles(runs, int(binning.marks * _MARKS_FOR_ALL_ROWS)),
        *_quantiles(positives, binning.marks),
    ]
    return np.unique(np.concatenate(marks))


def _quantiles(runs: list[SortedScores], count: int) -> list[Array]:
    """About so many in all. Runs are sampled out of step, or similar ones would give the same."""
    step = sum(run.rows for run in runs) / count
    return [run.sample(step, index / len(runs)) for index, run in enumerate(runs)]
