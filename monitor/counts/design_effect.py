"""How strongly rows with the same outcome come in bursts."""

import numpy as np

from monitor.counts.query import Array

_SPLIT_BURSTS = 1.15  # a burst that lies across two buckets makes them more alike, not less
FEW_BATCHES = 32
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
        usual = np.median(differences[by_chance > 0] / by_chance[by_chance > 0]) / _MEDIAN_CHI_SQUARED
        ordinary = differences <= 10 * max(usual, 1) * by_chance
        differences, by_chance = differences[ordinary], by_chance[ordinary]
    total, largest = differences.sum(), int(np.argmax(differences))
    step, differences[largest] = differences[largest], 0
    # One jump that dwarfs the rest is the start of an incident. Taken for a burst, it would silence a batch model.
    if step > 3 * differences.max():
        total -= step
    return 1 + _SPLIT_BURSTS * max(0.0, float(total / by_chance.sum()) - 1)


def in_batches(rows: Array) -> bool:
    """Whether the rows lie in a few large buckets."""
    occupied = rows[rows > 0]
    return 0 < len(occupied) <= FEW_BATCHES and bool(np.median(occupied) >= _BATCH_ROWS)
