"""How strongly rows with the same outcome come in bursts."""

import numpy as np

from monitor.tally.counter import Array

_SPLIT_BURSTS = 1.15  # a burst that lies across two buckets makes them more alike, not less


def burst_factor(hits: Array, rows: Array) -> float:
    """How many rows count as one, from how much more neighbouring buckets differ than chance allows."""
    occupied = rows > 0
    hits, rows = hits[occupied], rows[occupied]
    both, all_hits = rows[1:] + rows[:-1], hits[1:] + hits[:-1]
    by_chance = (all_hits * (both - all_hits) / (both * (both - 1))).sum()
    if not by_chance:
        return 1.0
    differences = (hits[1:] * rows[:-1] - hits[:-1] * rows[1:]) ** 2 / (rows[1:] * rows[:-1] * both)
    total, largest = differences.sum(), int(np.argmax(differences))
    step, differences[largest] = differences[largest], 0
    # One jump that dwarfs the rest is the start of an incident. Taken for a burst, it would silence a batch model.
    if step > 3 * differences.max():
        total -= step
    return 1 + _SPLIT_BURSTS * max(0.0, float(total / by_chance) - 1)
