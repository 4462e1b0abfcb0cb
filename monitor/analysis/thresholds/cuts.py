"""Which thresholds to try: the roundest number between each pair of neighbouring scores."""

from typing import NamedTuple

import numpy as np

from monitor.counts.decision_rule import as_written
from monitor.counts.query import Array

_DECIMALS = range(-15, 23)  # powers of ten that a double holds exactly
_END_MARGIN_DIVISOR = 100  # the outermost thresholds lie within 1% of the range beyond the scores
_ENDS = 3  # kept on top of one for each stretch: both ends, and the last one's own stretch


class Cuts(NamedTuple):
    """Settings to try, in the user's own scale. Without `low`, negative_below stays as it is."""

    high: Array
    low: Array | None = None

    def take(self, chosen: Array | slice) -> "Cuts":
        return Cuts(self.high[chosen], None if self.low is None else self.low[chosen])

    @classmethod
    def pairs(cls, thresholds: Array) -> "Cuts":
        """`thresholds` run from the negative end of the scores to the positive."""
        low, high = np.triu_indices(len(thresholds))
        return cls(thresholds[high], thresholds[low])


def between(scores: Array, strict: bool) -> Array:
    """Thresholds for every way of splitting the scores, from flagging all to flagging none."""
    scores = np.unique(as_written(scores[np.isfinite(scores)]))
    if not len(scores):
        return scores
    margin = (scores[-1] - scores[0] or abs(scores[0]) or 1) / _END_MARGIN_DIVISOR
    below = np.append(scores[0] - margin, scores)
    above = np.append(scores, scores[-1] + margin)
    if strict:
        return np.unique(_roundest(below, np.nextafter(above, -np.inf), below))
    return np.unique(_roundest(np.nextafter(below, np.inf), above, above))


def _roundest(least: Array, most: Array, otherwise: Array) -> Array:
    """For each range from `least` to `most`, a number in it with the fewest decimals."""
    found = otherwise.copy()
    pending = np.arange(len(least))
    for decimals in _DECIMALS:
        for aim in (least / 2 + most / 2, otherwise):
            rounded = np.round(aim[pending], decimals)
            fits = (least[pending] <= rounded) & (rounded <= most[pending])
            found[pending[fits]] = rounded[fits]
            pending = pending[~fits]
    return found + 0.0  # never -0


@np.errstate(all="ignore")
def thinned(thresholds: Array, count: int) -> Array:
    """About so many of the sorted thresholds, the roundest of each stretch. Both ends stay."""
    if len(thresholds) <= count:
        return thresholds
    # Half are spread over the range of scores, and half crowd where the rows do.
    by_value = (thresholds - thresholds[0]) / (thresholds[-1] - thresholds[0])
    by_rank = np.linspace(0, 1, len(thresholds))
    stretch = np.floor((by_value + by_rank) * max(count - _ENDS, 1) / 2)
    decimals = sum(np.round(thresholds, places) != thresholds for places in _DECIMALS)
    order = np.lexsort((decimals, stretch))
    _, roundest = np.unique(stretch[order], return_index=True)
    return np.unique(thresholds[[0, -1, *order[roundest]]])
