"""Tells a stop from the quiet that a stream of rows usually has at that time of day and week."""

import numpy as np

from monitor.tally.counter import Array
from monitor.times import DAY, HOUR, WEEK

_MISSED_ROWS = 20  # by chance, none of so many expected rows turn up once in 500 million times


def unusual_silence(series: Array, width: int) -> int:
    """How many buckets at the end of `series` are empty, if that is out of its rhythm; otherwise zero."""
    if series[-4:].any():
        return 0
    busy = np.flatnonzero(series)
    if len(busy) < 3:
        return 0
    began, silence, past = busy[-1] + 1, len(series) - busy[-1] - 1, busy[-1] + 1 - busy[0]
    period = next((length // width for length in (WEEK, DAY) if 0 < length // width <= past), min(silence, past))
    # The same stretch of earlier weeks or days. One of several may itself have been an outage.
    starts = began - period * np.arange(1, min(past // period, 7) + 1)
    stretches = [series[start : start + min(silence - 1, began - start)] for start in starts]
    usual = 1 if len(stretches) >= 3 else 0
    if sorted(stretch.sum() for stretch in stretches)[usual] < _MISSED_ROWS:
        return 0
    gaps = np.sort(np.diff(busy))
    long_gap = gaps[np.searchsorted(np.cumsum(gaps), 0.9 * gaps.sum())]
    missed_buckets = sorted(np.count_nonzero(stretch) for stretch in stretches)[usual]
    # A batch or a shift may start late: either hours of work are missing, or the gap is well past the usual ones.
    overdue = missed_buckets >= max(3, min(4 * HOUR / width, long_gap)) or silence > 1.5 * long_gap
    return int(silence) if overdue else 0
