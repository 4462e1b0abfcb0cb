"""Tells a kind of unusable label that is new or rising from one that is steady."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.metrics.bursts import burst_factor
from monitor.tally.counter import Array
from monitor.tally.timeline import summed_back

_SURE = 1e-5  # the chance of a rise that is none; below the paging one, since several baselines are tried
_MATERIAL = 1.25  # times the usual share; with many rows, any wobble is significant
_FEWEST_WINDOWS = 5  # of history, to learn from it how much the share varies from one window to the next
_LEFT_AFTER_WAIT = 0.05  # of rows, which may still hold a placeholder when the others have settled


@dataclass(frozen=True, eq=False)
class Series:
    """One decision's rows, by bucket."""

    unusable: Array  # those with one kind of unusable label
    given: Array  # those with any label, usable or not
    rows: Array

    def excess(self, span: slice, settled: int) -> float:
        """How many more of the span's labels are of this kind than is usual. `settled` is a number of buckets."""
        excess = _above_usual(self.unusable, self.given, span)
        if not excess:
            return 0
        placeholder = self._is_placeholder(span.start)
        if span.stop <= settled:
            return 0 if placeholder and excess < _LEFT_AFTER_WAIT * self.given[span].sum() else excess
        if placeholder:
            return 0
        # A kind that merely comes sooner than the other labels is a large share of them, but not of the rows.
        return min(excess, _above_usual(self.unusable, self.rows, span))

    def _is_placeholder(self, start: int) -> bool:
        """Whether it is like `pending`: the label of most new rows, and of ever fewer as they age."""
        unusable, given = self.unusable[start:], self.given[start:]
        running = np.cumsum(unusable)
        oldest, middle, newest = np.searchsorted(running, running[-1] * np.array([0.05, 0.5, 0.9]))
        of_newest = unusable[newest:].sum() / given[newest:].sum()
        of_older = unusable[oldest : middle + 1].sum() / given[oldest : middle + 1].sum()
        return bool(of_newest > 0.99 or of_newest > max(0.5, 1.5 * of_older))


def _above_usual(hits: Array, rows: Array, span: slice) -> float:
    """The span's hits beyond the share that earlier rows had, or zero unless that is a clear rise."""
    if not hits[span].any():
        return 0
    first_hit = int(np.argmax(hits > 0))
    length = span.stop - span.start
    # The older baselines keep a change from becoming usual as the days pass.
    for usual_until in (first_hit, span.start // 2, span.start):
        recent = slice(max(span.start, usual_until), span.stop)
        found, among = hits[recent].sum(), rows[recent].sum()
        usual_hits, usual_rows = hits[:usual_until], rows[:usual_until]
        if not usual_rows.any():
            continue
        expected = among * usual_hits.sum() / usual_rows.sum()
        if found <= _MATERIAL * expected:
            continue
        if usual_until == first_hit and first_hit < length:
            continue  # a kind that comes at one time of day has not had its turn in so short a history
        if usual_hits.any() and usual_until < min(span.start, _FEWEST_WINDOWS * length):
            continue
        by_window = burst_factor(summed_back(usual_hits, length), summed_back(usual_rows, length))
        bursts = max(burst_factor(hits, rows), by_window)
        share_of_rows = among / (among + usual_rows.sum())
        if scipy.special.betainc(found / bursts, usual_hits.sum() / bursts + 1, share_of_rows) <= _SURE:
            return float(found - expected)
    return 0
