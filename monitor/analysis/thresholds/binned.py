"""A sheet's counts, broken down by where each score falls among given cuts."""

from typing import NamedTuple

import numpy as np

from monitor.core.parallel import on_all_cores
from monitor.counts.counts import Counts
from monitor.counts.model_queries import UNSCORED, bits
from monitor.counts.query import Array, Axis, CountQuery, Frame, Span
from monitor.metrics.windowed import WindowedMetrics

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


def binned_table(windowed: WindowedMetrics, axes: tuple[Axis, ...], span: Span, gates: Gates) -> Counts:
    """With one more axis, `bin`: 0 without a score, else one more than the gates passed."""
    cache, axes = windowed.cache, (*axes, Axis("bin", "0", bits(len(gates.wide) + 2)))
    unscored, scored = (
        CountQuery(axes, where="score IS NULL"),
        CountQuery(axes, where="score IS NOT NULL", by_score=True),
    )
    rows, key = windowed.rows_between(span.start, span.end), gates.wide.tobytes()
    table = cache.summed(scored, span.start, span.end, rows, _Binned(Counts.empty(scored), gates), key).table
    if windowed.model.threshold is None or windowed.timeline.rows[UNSCORED].any():
        lacking = cache.table(unscored, span.start, span.end)
        table = table.plus({"cell": lacking.cells, "n": lacking.values[0]})
    return table


class _Binned(NamedTuple):
    table: Counts
    gates: Gates

    def plus(self, frame: Frame) -> "_Binned":
        return _Binned(self.table.plus(_in_bins(frame, self.gates)), self.gates)


def _in_bins(frame: Frame, gates: Gates) -> Frame:
    if not len(frame.get("cell", ())):
        return frame
    cells = frame["cell"].astype(np.int64) + 1

    def place(start: int) -> None:
        """In order, scores find their gates several times faster, and short runs sort within the cache."""
        order = start + np.argsort(frame["score"][start : start + _RUN])
        scores = frame["score"][order]
        passed, narrow = np.searchsorted(gates.wide, scores, "right"), scores.astype(np.float32) == scores
        passed[narrow] = np.searchsorted(gates.narrow, scores[narrow], "right")
        cells[order] += passed

    on_all_cores(place, range(0, len(cells), _RUN), len(cells))
    if "n" in frame:
        return {"cell": cells, "n": frame["n"]}
    return dict(zip(("cell", "n"), np.unique(cells, return_counts=True), strict=True))
