"""A sweep in which each value of a segment has a threshold of its own."""

import numpy as np

from monitor.analysis.thresholds.cuts import Cuts
from monitor.analysis.thresholds.decided import Decided
from monitor.analysis.thresholds.goals import Measure
from monitor.analysis.thresholds.ranked import Ranked
from monitor.analysis.thresholds.sweep import Sweep
from monitor.core.cells import ABSTAINED, FLAGGED
from monitor.counts.query import Array
from monitor.metrics.intervals import Figure

UNCHANGED = -1  # in place of a pool: the value's rows keep their live decision


class SteppedSweep(Sweep):
    """Its candidates are the numbers of steps, and a step sets a threshold for each pool of values.

    No step flags a row that the step before does not. So the number of steps that flag a row can
    stand in for its score, and the search over one threshold works as it is.
    """

    def __init__(self, base: Sweep, pools: Array, thresholds: Array) -> None:
        """`pools` is by value of `base.part`. `thresholds` has the shape (pools, steps)."""
        super().__init__(base.windowed, base.window, base.thresholds, base.part)
        self._ranked = base._ranked
        self._base = base
        self._pools = pools
        self.table = thresholds
        self.steps = Cuts(np.arange(thresholds.shape[1], dtype=float))
        self._first_bins = self.first_bins(thresholds.ravel()).reshape(thresholds.shape)

    def thresholds_at(self, step: Cuts) -> list[float]:
        """By pool."""
        thresholds: list[float] = self.table[:, int(step.high[0])].tolist()
        return thresholds

    def usual_figure(self, measure: Measure, candidates: Cuts) -> Figure:
        return self._base.usual_figure(measure, Cuts(self._base.thresholds))

    def change(self, cuts: Cuts) -> Array:
        moved = abs(self.table[:, cuts.high.astype(int)] - (self._rule.fixed_threshold or 0))
        total: Array = moved.sum(axis=0)
        return total

    def choices(self, measure: Measure) -> int:
        if measure.by == self.part:
            return 1
        return len(np.unique(self.table, axis=0))

    def _low(self, cuts: Cuts) -> None:
        return None

    def _decided(self, rows: Ranked, groups: int, cuts: Cuts) -> Decided:
        pool = self._pools[rows.part]
        unchanged = pool == UNCHANGED
        flagging = self._steps_that_flag(np.maximum(pool, 0), rows.bin)
        flagging[unchanged] = len(self.steps.high) * (rows.decision[unchanged] == FLAGGED)
        unsure = np.where(unchanged, rows.decision == ABSTAINED, self._unsure(rows))
        # As with scores, bin 0 is for rows without one, and bin 1 lies below every candidate.
        stepped = rows._replace(bin=np.where(rows.bin > 0, flagging + 1, 0), unsure=unsure)
        high = cuts.high.astype(int) + 2
        if self.model.task == "multiclass":
            return Decided(stepped, groups, high, np.ones_like(high))
        return Decided(stepped, groups, high, high)

    def _steps_that_flag(self, pool: Array, bins: Array) -> Array:
        """One search for all pools, whose bins are laid end to end."""
        pools, steps = self.table.shape
        width = max(self._first_bins.max(), bins.max(initial=0)) + 1
        starts = self._first_bins + width * np.arange(pools)[:, None]
        met: Array = np.searchsorted(starts.ravel(), bins + width * pool, "right") - steps * pool
        return met

    def _unsure(self, rows: Ranked) -> Array:
        """Whether each entry reaches negative_below."""
        low = self._rule.fixed_negative_below
        if low is None:
            return rows.unsure
        reaches: Array = rows.bin >= self._first_bin(
            self._rule.negative_below_edges(np.array([low]))
        )
        return reaches
