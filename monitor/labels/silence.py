"""Tells a stop from the quiet that a stream of rows usually has at that time of day and week."""

import numpy as np

from monitor.core.times import DAY, HOUR, WEEK
from monitor.counts.query import Array

SHORTEST_SILENCE = 4  # buckets; the last may have only just begun, and rows take a while to load
_MISSED_ROWS = 20  # by chance, none of so many expected rows turn up once in 500 million times
_FEWEST_TO_COMPARE = 3  # buckets, gaps or stretches; with fewer, none can be called unusual
_MOST_STRETCHES = 7  # earlier ones to compare with, which is a week of days

# Of time, not of gaps: a night is one gap, but most of a day.
_GAP_QUANTILES = np.array([0.25, 0.5, 0.9])
_SHORTEST_BATCH_GAP = 3  # buckets; rows that come more often are a stream
_REGULAR = 0.75  # in batches, a short gap is over this share of the usual one; at random, up to it

_SHORTEST_NIGHT = 4 * HOUR
_LATE_START = 4 * HOUR  # by which a shift may begin later than usual
_A_FRIDAY_NOON = 36 * HOUR  # 1970 began on a Thursday
_WEEKEND = 78 * HOUR  # from Friday noon to Monday evening in UTC, which covers every time zone


def unusual_silence(series: Array, width: int, at: int) -> int:
    """How many buckets at the end of `series` are empty, if that is unusual; otherwise zero."""
    if series[-SHORTEST_SILENCE:].any():
        return 0
    busy = np.flatnonzero(series)
    if len(busy) < _FEWEST_TO_COMPARE:
        return 0
    began = busy[-1] + 1
    silence = int(len(series) - began)
    history = began - busy[0]
    gaps = np.diff(busy)
    short_gap, usual_gap, long_gap = gap_quantiles(gaps, _GAP_QUANTILES)

    # A stream that rests at night may rest at weekends too, and has not yet had one to show it.
    weekend_unknown = history * width < WEEK and long_gap * width >= _SHORTEST_NIGHT
    if weekend_unknown and _maybe_weekend(at - silence * width, at, usual_gap * width):
        return 0

    in_batches = usual_gap >= _SHORTEST_BATCH_GAP and short_gap > _REGULAR * usual_gap
    grace = usual_gap // 2 if in_batches else 1
    overdue = max(silence - grace, 0)
    period = _period(history, silence, width)
    starts = began - period * np.arange(1, min(history // period, _MOST_STRETCHES) + 1)
    earlier = [series[start : min(start + overdue, began)] for start in starts]
    missed_rows = _least([stretch.sum() for stretch in earlier])
    if in_batches and overdue > usual_gap and missed_rows >= _MISSED_ROWS:
        return silence

    if missed_rows < _MISSED_ROWS * _burst_size(series, busy):
        return 0
    missed_buckets = _least([int(np.count_nonzero(stretch)) for stretch in earlier])
    if missed_buckets < max(_FEWEST_TO_COMPARE, min(_LATE_START / width, long_gap)):
        return 0
    return silence


def gap_quantiles(gaps: Array, quantiles: Array | float) -> Array:
    """The gap lengths up to which those shares of all the time are spent."""
    ordered = np.sort(gaps)
    found: Array = ordered[np.searchsorted(np.cumsum(ordered), quantiles * gaps.sum())]
    return found


def _maybe_weekend(began: int, at: int, usual_gap: int) -> bool:
    """Whether a silence from `began` to `at` may be a weekend somewhere."""
    first_due = began + usual_gap
    friday_noon = first_due - (first_due - _A_FRIDAY_NOON) % WEEK
    return began < friday_noon + DAY and at < friday_noon + _WEEKEND + usual_gap


def _period(history: int, silence: int, width: int) -> int:
    """How many buckets apart the stretches lie that are comparable: a week, or else a day."""
    for length in (WEEK, DAY):
        if 0 < length // width <= history:
            return length // width
    return min(silence, history)


def _least(of_stretches: list[float]) -> float:
    """The least, or among several the next, since one may itself have been an outage."""
    ordered = sorted(of_stretches)
    if len(ordered) < _FEWEST_TO_COMPARE:
        return ordered[0]
    return ordered[1]


def _burst_size(series: Array, busy: Array) -> float:
    """Where rows come in bursts, bursts must be missed. Those that end a lull show their size."""
    after_lulls = series[busy[1:][np.diff(busy) > 1]]
    if len(after_lulls) < _FEWEST_TO_COMPARE:
        return 1
    return float(after_lulls.mean())
