"""The cells of each ratio and count in `METRICS`, as masks of shape (decisions, labels)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.core.cells import DECISIONS, LABELS, Cells
from monitor.core.formulas import Count, Ratio
from monitor.core.metric_specs import METRICS
from monitor.counts.query import Array


@cache
def mask_of(cells: Cells) -> Array:
    mask = np.zeros((DECISIONS, LABELS))
    for cell in cells:
        mask[cell] = 1
    return mask


class Share(NamedTuple):
    """A ratio as a binomial share of rows: those that count for it, and those against."""

    hits: Array
    misses: Array
    doubled: bool = False  # whether a hit counts twice, as in F1

    def figure(self, share: Array) -> Array:
        """The metric's value when the hits are this share of hits and misses."""
        return 2 * share / (1 + share) if self.doubled else share

    def share(self, figure: float) -> float:
        """The inverse of `figure`."""
        return figure / (2 - figure) if self.doubled else figure

    @property
    def decisions(self) -> list[int]:
        """The decisions whose rows it rests on."""
        return np.flatnonzero((self.hits + self.misses).any(axis=1)).tolist()


SHARES = {
    name: Share(mask_of(spec.formula.hits), mask_of(spec.formula.misses), spec.formula.doubled)
    for name, spec in METRICS.items()
    if isinstance(spec.formula, Ratio)
}
OUTCOMES = {
    name: mask_of(spec.formula.cells)
    for name, spec in METRICS.items()
    if isinstance(spec.formula, Count) and not spec.formula.per_day
}
