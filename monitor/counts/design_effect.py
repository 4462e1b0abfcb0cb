"""How strongly rows with the same outcome come in bursts."""

import numpy as np

from monitor.core.times import WEEK
from monitor.counts.query import Array
from monitor.counts.timeline import USUAL_WIDTH, Timeline, summed_back

_SPLIT_BURSTS = 1.15  # a burst that lies across two buckets makes them more alike, not less
FEW_BATCHES = 32
_NOTABLE_WAIT = WEEK / 20  # under a shorter one, too few buckets are half labelled to matter
_MOST_UNSETTLED = 4 / 5  # of the history; beyond it, too few buckets have settled to go by
_BATCH_ROWS = 30
_MEDIAN_CHI_SQUARED = 0.455


def design_effect_of(hits: Array, rows: Array) -> float:
    """How many rows count as one, from how much more neighbouring buckets differ than chance allows."""
    occupied = rows > 0
    hits, rows = hits[occupied], rows[occupied]
    both, all_hits = rows[1:] + rows[:-1], hits[1:] + hits[:-1]
    by_chance = all_hits * (both - all_hits) / (both * (both - 1))
    if not by_chance.any():
        return 1.0
    differences = (hits[1:] * rows[:-1] - hits[:-1] * rows[1:]) ** 2 / (rows[1:] * rows[:-1] * both)
    if in_batches(rows):
        # Among so few, the jumps into and out of one incident would hide the next.
        usual = (
            np.median(differences[by_chance > 0] / by_chance[by_chance > 0]) / _MEDIAN_CHI_SQUARED
        )
        ordinary = differences <= 10 * max(usual, 1) * by_chance
        differences, by_chance = differences[ordinary], by_chance[ordinary]
    total, largest = differences.sum(), int(np.argmax(differences))
    step, differences[largest] = differences[largest], 0
    # One jump that dwarfs the rest is the start of an incident. Taken for a burst, it would silence a batch model.
    if step > 3 * differences.max():
        total -= step
    return 1 + _SPLIT_BURSTS * max(0.0, float(total / by_chance.sum()) - 1)


def recent_design_effect(
    timeline: Timeline, hits: Array, trials: Array, wait: int, oldest: int
) -> float:
    """Over the last week that has settled, and all since unless half-labelled bursts make it look calmer.

    `hits` and `trials` are masks of shape (decisions, labels).
    """
    first = timeline.upto(timeline.at - wait - WEEK)
    settled = timeline.upto(timeline.at - wait)
    rows = timeline.rows.sum(axis=0)
    if in_batches(
        rows[first:]
    ):  # a week of them is too few to tell an incident from their usual scatter
        first = min(first, int(np.flatnonzero(rows)[-FEW_BATCHES:][0]))
    masks = np.array([hits.ravel(), trials.ravel()])
    series = np.einsum("mc,ct->mt", masks, timeline.plain.reshape(hits.size, -1)[:, first:])
    stretches = [series]
    if _NOTABLE_WAIT < wait < _MOST_UNSETTLED * (timeline.at - oldest):
        stretches.append(series[:, : settled - first])
    buckets = min(USUAL_WIDTH, timeline.width) // timeline.width
    return max(design_effect_of(*summed_back(stretch, buckets)) for stretch in stretches)


def in_batches(rows: Array) -> bool:
    """Whether the rows lie in a few large buckets."""
    occupied = rows[rows > 0]
    return 0 < len(occupied) <= FEW_BATCHES and bool(np.median(occupied) >= _BATCH_ROWS)
