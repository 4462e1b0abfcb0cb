"""Tells a stop from the quiet that a stream of rows usually has at that time of day and week."""

import numpy as np

from monitor.core.times import DAY, HOUR, WEEK
from monitor.counts.query import Array

_MISSED_ROWS = 20  # by chance, none of so many expected rows turn up once in 500 million times
_A_FRIDAY_NOON = 36 * HOUR  # 1970 began on a Thursday
_GAP_QUANTILES = np.array(
    [0.25, 0.5, 0.9]
)  # of time, not of gaps: a night is one gap, but most of a day


def _maybe_weekend(began: int, at: int, period: int) -> bool:
    """Whether a silence lies between Friday noon and Monday evening in UTC, which covers every zone's weekend."""
    friday_noon = began + period - (began + period - _A_FRIDAY_NOON) % WEEK
    return began < friday_noon + DAY and at < friday_noon + 78 * HOUR + period


def unusual_silence(series: Array, width: int, at: int) -> int:
    """How many buckets at the end of `series` are empty, if that is out of its rhythm; otherwise zero."""
    if series[-4:].any():
        return 0
    busy = np.flatnonzero(series)
    if len(busy) < 3:
        return 0
    began, silence, past = busy[-1] + 1, len(series) - busy[-1] - 1, busy[-1] + 1 - busy[0]
    gaps = np.diff(busy)
    ordered = np.sort(gaps)
    short_gap, usual_gap, long_gap = ordered[
        np.searchsorted(np.cumsum(ordered), _GAP_QUANTILES * gaps.sum())
    ]
    if (
        past * width < WEEK
        and long_gap * width >= 4 * HOUR
        and _maybe_weekend(at - silence * width, at, usual_gap * width)
    ):
        return (
            0  # it rests at night, and has not yet had a weekend to show whether it rests then too
        )
    in_batches = usual_gap >= 3 and short_gap >= 0.75 * usual_gap
    overdue = silence - (usual_gap // 2 if in_batches else 1)
    # The same stretch of earlier weeks or days. One of several may itself have been an outage.
    period = next(
        (length // width for length in (WEEK, DAY) if 0 < length // width <= past),
        min(silence, past),
    )
    starts = began - period * np.arange(1, min(past // period, 7) + 1)
    stretches = [series[start : start + min(max(overdue, 0), began - start)] for start in starts]
    usual = 1 if len(stretches) >= 3 else 0
    missed_rows = sorted(stretch.sum() for stretch in stretches)[usual]
    if in_batches and overdue > usual_gap and missed_rows >= _MISSED_ROWS:
        return int(silence)
    # Where rows come in bursts, it is bursts that must be missed; those that end a lull show their size.
    after_lulls = series[busy[1:][gaps > 1]]
    burst = after_lulls.mean() if len(after_lulls) >= 3 else 1
    # A shift may start some hours late.
    missed_buckets = sorted(np.count_nonzero(stretch) for stretch in stretches)[usual]
    stopped = missed_rows >= _MISSED_ROWS * burst and missed_buckets >= max(
        3, min(4 * HOUR / width, long_gap)
    )
    return int(silence) if stopped else 0
