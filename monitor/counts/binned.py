"""A query's counts, broken down by where each score falls among given cuts."""

from typing import NamedTuple

import numpy as np

from monitor.core.parallel import on_all_cores
from monitor.counts.counts import Counts
from monitor.counts.query import Array, Frame

_RUN = 16_384


class Gates(NamedTuple):
    """For each cut, the least score that passes it. A score that went through 32 bits ties with its cut."""

    wide: Array
    narrow: Array

    @classmethod
    def at(cls, cuts: Array, strict: bool = False) -> "Gates":
        both = cuts, cuts.astype(np.float32).astype(np.float64)
        return cls(*(np.nextafter(each, np.inf) if strict else each for each in both))

    def sorted(self) -> "Gates":
        wide, first = np.unique(self.wide, return_index=True)
        return Gates(wide, np.maximum.accumulate(self.narrow[first]))


class BinnedCounts(NamedTuple):
    """Counts whose last axis is the bin: one more than the gates that a score passes."""

    counts: Counts
    gates: Gates

    def plus(self, frame: Frame) -> "BinnedCounts":
        return BinnedCounts(self.counts.plus(_in_bins(frame, self.gates)), self.gates)


def _in_bins(frame: Frame, gates: Gates) -> Frame:
    if not len(frame.get("cell", ())):
        return frame
    cells = frame["cell"].astype(np.int64) + 1

    def place(start: int) -> None:
        """In order, scores find their gates several times faster, and short runs sort within the cache."""
        order = start + np.argsort(frame["score"][start : start + _RUN])
        scores = frame["score"][order]
        passed, narrow = (
            np.searchsorted(gates.wide, scores, "right"),
            scores.astype(np.float32) == scores,
        )
        passed[narrow] = np.searchsorted(gates.narrow, scores[narrow], "right")
        cells[order] += passed

    on_all_cores(place, range(0, len(cells), _RUN), len(cells))
    if "n" in frame:
        return {"cell": cells, "n": frame["n"]}
    return dict(zip(("cell", "n"), np.unique(cells, return_counts=True), strict=True))
