"""Rows by score, in bins fitted to the scores themselves so that areas under curves come out all but exact."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.core.parallel import on_all_cores
from monitor.counts.model_queries import DECISIONS, LABELS, YES
from monitor.counts.query import Array, Frame

_KINDS = DECISIONS * LABELS
_ENOUGH_TO_PLACE_MARKS = 50_000
_GROUPED_AT_ONCE = 2**17  # rows that fit in the processor's cache


class Binning(NamedTuple):
    marks: int = (
        1024  # at most so many marks follow the positives, and a quarter as many follow all rows
    )
    edges: tuple[float, ...] = ()  # scores that must be marks
    overall: bool = True  # whether to add all groups together, as one more group


class Scores(NamedTuple):
    """One group's rows. Bin 2i + 1 holds scores equal to marks[i]; the even bins hold those in between.

    Ties are therefore exact wherever they are heavy, and so is everything when the rows or the positives are few.
    """

    marks: Array
    kinds: tuple[int, ...]  # call * TRUTHS + truth, for each row of `counts`
    counts: Array

    def where(
        self, decisions: tuple[int, ...] | None = None, labels: tuple[int, ...] | None = None
    ) -> Array:
        """Rows by bin, among those calls and truths."""
        chosen = [
            (decisions is None or kind // LABELS in decisions)
            and (labels is None or kind % LABELS in labels)
            for kind in self.kinds
        ]
        total: Array = self.counts[np.array(chosen, bool)].sum(axis=0)
        return total

    def floors(self) -> Array:
        """The mark at or below each bin."""
        return np.concatenate([[-np.inf], np.repeat(self.marks, 2)])

    def plus(self, kinds: Array, scores: Array, weights: Array) -> "Scores":
        if not len(scores):
            return self
        above = np.searchsorted(self.marks, scores)
        bins = 2 * above + (self.marks.take(above, mode="clip") == scores if len(self.marks) else 0)
        present = sorted({*self.kinds, *np.flatnonzero(np.bincount(kinds)).tolist()})
        row = np.zeros(_KINDS, np.int64)
        row[present] = range(len(present))
        width = self.counts.shape[1]
        counts = np.bincount(row[kinds] * width + bins, weights, len(present) * width)
        counts = counts.reshape(-1, width)
        counts[row[list(self.kinds)]] += self.counts
        return Scores(self.marks, tuple(present), _narrowed(counts))

    def with_runs(self, runs: "list[_Run]") -> "Scores":
        """For many rows, which are sorted far sooner than each finds its bin."""
        marks = np.column_stack([self.marks, np.nextafter(self.marks, np.inf)]).ravel()
        starts = np.concatenate([[-np.inf], marks, [np.inf]])
        kinds = sorted({*self.kinds, *(run.kind for run in runs)})
        counts = np.zeros((len(kinds), len(starts) - 1), np.int64)
        for kind, held in zip(self.kinds, self.counts, strict=True):
            counts[kinds.index(kind)] = held
        for run in runs:
            below = np.searchsorted(run.scores, starts)
            counts[kinds.index(run.kind)] += np.diff(
                below if run.before is None else run.before[below]
            )
        return Scores(self.marks, tuple(kinds), _narrowed(counts))


class _Run(NamedTuple):
    """The sorted scores of one group and kind."""

    kind: int
    scores: Array
    before: (
        Array | None
    )  # rows below each entry, and all of them, where an entry stands for several rows

    def sample(self, step: float, phase: float) -> Array:
        """About every `step`-th row's score, from the top down, starting `phase` of a step in."""
        step = max(1.0, step)
        ranks = np.arange(len(self) - 1 - int(phase * step), -1, -step).astype(np.int64)
        return self.scores[
            ranks if self.before is None else np.searchsorted(self.before, ranks, "right") - 1
        ]

    def __len__(self) -> int:
        return len(self.scores) if self.before is None else int(self.before[-1])


class _Filling:
    """One group's rows as they come."""

    def __init__(self, binning: Binning) -> None:
        self._binning = binning
        self._waiting: list[_Run] = []
        self._scores: Scores | None = None

    def add(self, runs: list[_Run], random: bool) -> None:
        self._waiting += runs
        if random and sum(map(len, self._waiting)) >= _ENOUGH_TO_PLACE_MARKS:
            self.binned()

    def binned(self) -> Scores:
        if self._scores is None:
            self._scores = Scores(_marks(self._waiting, self._binning), (), np.empty(0)).with_runs(
                self._waiting
            )
        elif self._waiting:
            self._scores = self._scores.with_runs(self._waiting)
        self._waiting = []
        return self._scores


@dataclass(frozen=True, eq=False)
class Histogram:
    groups: list[Scores]  # by segment value, then all together if the binning says so
    binning: Binning
    fitted: int  # the rows that the marks were fitted to
    added: int = 0  # the rows added or taken away since

    @property
    def overall(self) -> Scores:
        return self.groups[-1]

    @property
    def tolerance(self) -> float:
        """The share of rows that may be replaced before the marks no longer fit. Small groups feel it first."""
        return min(
            max(min(len(scores.marks) or 10**6 for scores in self.groups) / 4000, 0.02), 0.25
        )

    @classmethod
    def fit(
        cls, pieces: Iterable[Frame], groups: int, binning: Binning, *, random: bool = True
    ) -> "Histogram":
        """If the first piece is a `random` share, a group's marks can be placed as soon as it has enough rows."""
        overall = groups > 1 and binning.overall
        fillings, rows = [_Filling(binning) for _ in range(groups + overall)], 0
        for frame in pieces:
            runs = _sorted_runs(frame, groups)
            if overall:
                runs.append([run for group in runs for run in group])
            for filling, group in zip(fillings, runs, strict=True):
                filling.add(group, random)
            rows += len(frame.get("cell", ()))
        return cls([filling.binned() for filling in fillings], binning, rows)

    def plus(self, frame: Frame) -> "Histogram":
        if not len(frame.get("cell", ())):
            return self
        group, kind = np.divmod(frame["cell"], _KINDS)
        updated = []
        for index, scores in enumerate(self.groups):
            everyone = index == len(self.groups) - 1 and (self.binning.overall or index == 0)
            rows = slice(None) if everyone else np.flatnonzero(group == index)
            updated.append(scores.plus(kind[rows], frame["score"][rows], frame["n"][rows]))
        return Histogram(updated, self.binning, self.fitted, self.added + len(group))


def _narrowed(counts: Array) -> Array:
    """Every model holds dozens of these between cycles."""
    return counts.astype(np.int16 if counts.max(initial=0) < 2**15 else np.int64)


def _sorted_runs(frame: Frame, groups: int) -> list[list[_Run]]:
    runs: list[list[_Run]] = [[] for _ in range(groups)]
    if not len(frame.get("cell", ())):
        return runs
    count, narrow = (
        len(frame["cell"]),
        np.uint16 if groups * _KINDS > 256 else np.uint8,
    )  # for numpy's radix sort

    def by_cell(start: int) -> tuple[list[int], Frame]:
        cells = frame["cell"][start : start + _GROUPED_AT_ONCE].astype(narrow)
        order = np.argsort(cells, kind="stable")
        edges = np.searchsorted(
            cells.take(order), np.arange(groups * _KINDS, dtype=narrow)
        ).tolist()
        return [*edges, len(cells)], {
            name: frame[name][start:].take(order) for name in frame.keys() - {"cell"}
        }

    shares = on_all_cores(by_cell, range(0, count, _GROUPED_AT_ONCE), count)
    present = np.flatnonzero(np.diff([edges for edges, _ in shares]).any(axis=0)).tolist()

    def column(name: str, cell: int) -> Array:
        return np.concatenate(
            [columns[name][edges[cell] : edges[cell + 1]] for edges, columns in shares]
        )

    def run_of(cell: int) -> _Run:
        own, before = column("score", cell), None
        if "n" in frame:
            before = np.concatenate([[0], np.cumsum(column("n", cell)[np.argsort(own)])])
        own.sort()
        return _Run(cell % _KINDS, own, before)

    for cell, run in zip(present, on_all_cores(run_of, present, count), strict=True):
        runs[cell // _KINDS].append(run)
    return runs


def _marks(runs: list[_Run], binning: Binning) -> Array:
    rows = sum(len(run) for run in runs)
    if rows <= 2 * binning.marks:
        return np.unique(np.concatenate([binning.edges, *(run.scores for run in runs)]))
    positives = [run for run in runs if run.kind % LABELS == YES]
    step = sum(len(run) for run in positives) / binning.marks
    # Precision swings most among the highest scores, so marks crowd there.
    top = np.sort(np.concatenate([run.scores[-binning.marks :] for run in runs]))[::-1]
    ranks = np.geomspace(1, min(len(top), binning.marks), binning.marks // 8).astype(np.int64) - 1
    # Runs of like scores are sampled out of step, or their marks would fall together.
    samples = [
        run.sample(stride, index / len(chosen))
        for chosen, stride in ((runs, rows / (binning.marks // 4)), (positives, step))
        for index, run in enumerate(chosen)
    ]
    return np.unique(
        np.concatenate([binning.edges, [min(run.scores[0] for run in runs)], top[ranks], *samples])
    )
