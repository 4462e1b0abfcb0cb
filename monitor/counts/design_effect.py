"""The design effect: how many rows count as one, because rows with one outcome come in bursts.

It is the ratio of a share's variance to that under independent rows (Kish, Survey Sampling, 1965).
"""

import numpy as np

from monitor.core.times import HOUR, MINUTE, WEEK
from monitor.counts.query import Array
from monitor.counts.timeline import USUAL_WIDTH, Timeline, summed_back

SPLIT_BURSTS = 1.15  # a burst that lies across two buckets makes them more alike, not less
_NOTABLE_WAIT = WEEK / 20  # under a shorter one, too few buckets are half labelled to matter
_MOST_UNSETTLED = 4 / 5  # of the history; beyond it, too few buckets have settled to go by
_FEW_BATCHES = 32  # a month of daily ones
_BATCH_ROWS = 30  # from which a bucket's share is about normal
MEDIAN_CHI_SQUARED = 0.455  # with one degree of freedom
_OUTLIER = 10  # times the usual squared difference, which is over three standard errors
_LONE_JUMP = 3  # times the next largest squared difference
_SWING_BLOCKS = (20 * MINUTE, HOUR, 4 * HOUR)  # the longest still sees a daily swing
_INCIDENT_JUMPS = 4  # into and out of two incidents
_PAIRS_PER_INCIDENT_JUMP = 12  # a nightly dip has more jumps, even in the longest blocks


def squared_differences(first: Array, second: Array) -> tuple[Array, Array]:
    """For pairs of sets of rows: how far their means differ, and what independent rows would give.

    Each has shape (3, pairs): the rows, the sum of their values, and that of the squares. For means
    m1 and m2 of n1 and n2 rows, (m1 - m2)² n1 n2 / (n1 + n2) is on average the values' variance.
    """
    rows, total, squares = first + second
    expected = np.maximum(squares * rows - total**2, 0) / (rows * (rows - 1))
    crossed = second[1] * first[0] - first[1] * second[0]
    return crossed**2 / (first[0] * second[0] * rows), expected


def design_effect_of(hits: Array, rows: Array) -> float:
    """Of a share. Both are by bucket."""
    return _between_neighbours(np.array([rows, hits, hits]))


def swing_effect(hits: Array, rows: Array, width: int) -> float:
    """Of a share over hours, with its daily swing but without an incident or two. At least 1."""
    effect = 1.0
    for block in _SWING_BLOCKS:
        series = summed_back(np.array([rows, hits, hits]), block // width)
        series = series.compress(series[0] >= 1, axis=1)
        observed, expected = squared_differences(series[:, :-1], series[:, 1:])
        if not expected.any():
            continue
        excess = observed - _OUTLIER * expected
        most = min(_INCIDENT_JUMPS, len(excess) // _PAIRS_PER_INCIDENT_JUMP)
        largest = np.argsort(-excess)[:most]
        jumps = observed[largest[excess[largest] > 0]].sum()
        effect = max(effect, float((observed.sum() - jumps) / expected.sum()))
    return effect


def _between_neighbours(series: Array) -> float:
    """From how much more neighbouring buckets differ than chance allows.

    Successive differences ignore slow drift (von Neumann, 1941).
    """
    rows = series[0]
    series = series.compress(rows > 0, axis=1)
    observed, expected = squared_differences(series[:, :-1], series[:, 1:])
    if not expected.any():
        return 1.0
    if _in_batches(rows):
        # Among so few, the jumps into and out of one incident would hide the next.
        usual = np.median(observed[expected > 0] / expected[expected > 0]) / MEDIAN_CHI_SQUARED
        ordinary = observed <= _OUTLIER * max(usual, 1) * expected
        observed = observed[ordinary]
        expected = expected[ordinary]
    total = observed.sum()
    largest = int(np.argmax(observed))
    # A lone jump is the start of an incident. Taken for a burst, it would silence a batch model.
    if observed[largest] > _LONE_JUMP * np.delete(observed, largest).max(initial=0):
        total -= observed[largest]
    return 1 + SPLIT_BURSTS * max(0.0, float(total / expected.sum()) - 1)


def share_series(timeline: Timeline, hits: Array, trials: Array) -> Array:
    """A share as a mean of ones and zeros: its rows, their sum and the sum of their squares.

    `hits` and `trials` are masks of shape (decisions, labels).
    """
    masks = np.array([trials.ravel(), hits.ravel(), hits.ravel()])
    series: Array = masks @ timeline.plain.reshape(hits.size, -1)
    return series


def recent_design_effect(
    timeline: Timeline, hits: Array, trials: Array, wait: int, oldest: int
) -> float:
    """Of a share. `hits` and `trials` are masks of shape (decisions, labels)."""
    return burst_effect(timeline, share_series(timeline, hits, trials), wait, oldest)


def burst_effect(timeline: Timeline, series: Array, wait: int, oldest: int) -> float:
    """Over the last settled week, and all since unless half-labelled bursts make it look calmer.

    `series` holds a mean's rows, their sum and the sum of their squares, by the timeline's buckets.
    """
    first = timeline.upto(timeline.at - wait - WEEK)
    settled = timeline.upto(timeline.at - wait)
    rows = timeline.rows.sum(axis=0)
    if _in_batches(rows[first:]):
        # A week of them is too few to tell an incident from their usual scatter.
        first = min(first, int(np.flatnonzero(rows)[-_FEW_BATCHES:][0]))
    stretches = [series[:, first:]]
    if _NOTABLE_WAIT < wait < _MOST_UNSETTLED * (timeline.at - oldest):
        stretches.append(series[:, first:settled])
    buckets = min(USUAL_WIDTH, timeline.width) // timeline.width
    return max(_between_neighbours(summed_back(stretch, buckets)) for stretch in stretches)


def _in_batches(rows: Array) -> bool:
    """Whether the rows lie in a few large buckets."""
    occupied = rows[rows > 0]
    return 0 < len(occupied) <= _FEW_BATCHES and bool(np.median(occupied) >= _BATCH_ROWS)
