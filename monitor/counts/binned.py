"""A query's counts, broken down by where each score falls among given edges."""

from typing import NamedTuple

import numpy as np

from monitor.core.parallel import on_all_cores
from monitor.counts.counts import Counts
from monitor.counts.decision_rule import BinEdges
from monitor.counts.query import Frame, is_empty

_SORTED_AT_ONCE = 16_384  # scores; so few are sorted within the processor's cache


class BinnedCounts(NamedTuple):
    """Counts whose last axis is the bin: one more than the number of edges that a score meets."""

    counts: Counts
    edges: BinEdges

    def plus(self, frame: Frame) -> "BinnedCounts":
        return BinnedCounts(self.counts.plus(_in_bins(frame, self.edges)), self.edges)


def _in_bins(frame: Frame, edges: BinEdges) -> Frame:
    """The frame, with each score's bin added to its cell."""
    if is_empty(frame):
        return frame
    cells = frame["cell"].astype(np.int64) + 1

    def place(start: int) -> None:
        # Sorted scores find their bins several times faster.
        order = start + np.argsort(frame["score"][start : start + _SORTED_AT_ONCE])
        cells[order] += edges.met_by(frame["score"][order])

    on_all_cores(place, range(0, len(cells), _SORTED_AT_ONCE), len(cells))
    if "n" in frame:
        return frame | {"cell": cells}
    if frame.keys() == {"cell", "score"}:
        distinct, rows = np.unique(cells, return_counts=True)
        return {"cell": distinct, "n": rows}
    return frame | {"cell": cells, "n": np.ones(len(cells))}
