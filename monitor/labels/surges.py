"""Recognises a stretch that holds far more rows than any like it before."""

import numpy as np

from monitor.core.times import DAY
from monitor.counts.query import Array

SURGE = 2  # times the busiest stretch before, which ordinary growth does not reach


def surged(counts: Array, since: int, width: int) -> bool:
    """Whether the buckets from `since` on are a surge. It takes a day of earlier ones to tell."""
    length = min(len(counts) - since, since)
    if length < 1 or since * width < DAY:
        return False
    totals = np.append(0, np.cumsum(counts[:since]))
    busiest = (totals[length:] - totals[:-length]).max() / length
    return bool(counts[since:].mean() > SURGE * busiest)
