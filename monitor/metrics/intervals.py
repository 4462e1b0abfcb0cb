"""Values with their confidence limits. Everything works on arrays, with NaN for undefined.

`tail` is the chance left outside each limit; None skips the limits. `bursts` is how many rows count as one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.counts.query import Array


class WeightedRows(NamedTuple):
    """A set of weighted rows."""

    rows: Array
    total: Array  # of the weights
    squares: Array
    heaviest: Array  # the largest weight that one more such row could have


class Figure(NamedTuple):
    value: Array
    lower: Array
    upper: Array
    n: Array
    hits: Array | None = None

    def transformed(self, rising: Callable[[Array], Array]) -> "Figure":
        """The figure of an increasing function of this one."""
        return Figure(rising(self.value), rising(self.lower), rising(self.upper), self.n)

    def undefined_where(self, lacking: Array) -> "Figure":
        if not lacking.any():
            return self
        return self._replace(value=np.where(lacking, np.nan, self.value))


def ratio(part: Array, whole: Array) -> Array:
    quotient: Array = part / np.where(whole > 0, whole, np.nan)
    return quotient


def _gamma(mass: WeightedRows, design_effect: float, one_more: bool) -> tuple[Array, Array]:
    """Shape and scale of the gamma law that matches a weighted count (Fay and Feuer 1997)."""
    total, squares = mass.total, mass.squares * design_effect
    if one_more:
        total, squares = (
            total + mass.heaviest * design_effect,
            squares + (mass.heaviest * design_effect) ** 2,
        )
    scale = squares / total
    return total / scale, scale


def _lowest_share(
    hits: WeightedRows, misses: WeightedRows, design_effect: float, tail: float
) -> Array:
    (shape, scale), (other_shape, other_scale) = (
        _gamma(hits, design_effect, False),
        _gamma(misses, design_effect, True),
    )
    share = scipy.special.betaincinv(shape, other_shape, tail)
    return np.where(hits.total > 0, share * scale / (share * scale + (1 - share) * other_scale), 0)


def share_of(
    hits: WeightedRows, misses: WeightedRows, design_effect: float, tail: float | None
) -> Figure:
    """With equal weights these are Clopper and Pearson's exact limits."""
    value = ratio(hits.total, hits.total + misses.total)
    if tail is None:
        return Figure(value, value, value, hits.rows + misses.rows, hits.rows)
    lower, upper = (
        _lowest_share(hits, misses, design_effect, tail),
        1 - _lowest_share(misses, hits, design_effect, tail),
    )
    return Figure(
        value,
        np.minimum(lower, value),
        np.maximum(upper, value),
        hits.rows + misses.rows,
        hits.rows,
    )


def count_of(mass: WeightedRows, design_effect: float, tail: float | None) -> Figure:
    if tail is None:
        return Figure(mass.total, mass.total, mass.total, mass.rows)
    (shape, scale), (wider_shape, wider_scale) = (
        _gamma(mass, design_effect, False),
        _gamma(mass, design_effect, True),
    )
    lower = np.where(mass.total > 0, scipy.special.gammaincinv(shape, tail) * scale, 0)
    return Figure(
        mass.total, lower, scipy.special.gammaincinv(wider_shape, 1 - tail) * wider_scale, mass.rows
    )


def bounded_mean(value: Array, effective_rows: Array, n: Array, tail: float | None) -> Figure:
    """A figure between 0 and 1 that varies as much as a share of `effective_rows` would."""
    if tail is None:
        return Figure(value, value, value, n)
    hits, misses = value * effective_rows, (1 - value) * effective_rows
    lower = np.where(hits > 0, scipy.special.betaincinv(hits, misses + 1, tail), value)
    return Figure(
        value,
        lower,
        np.where(misses > 0, scipy.special.betaincinv(hits + 1, misses, 1 - tail), value),
        n,
    )


def positive_mean(value: Array, variance: Array, n: Array, tail: float | None) -> Figure:
    """A mean of terms that are never negative, whose estimate has that variance."""
    if tail is None:
        return Figure(value, value, value, n)
    # A few rows say little of their own spread, so they get that of a squared normal error at least.
    shape = np.fmin(ratio(value**2, variance), np.where(n < 30, n / 2, 1e12))
    return Figure(
        value,
        value * shape / scipy.special.gammaincinv(shape, 1 - tail),
        value * shape / scipy.special.gammaincinv(shape, tail),
        n,
    )


def normal(value: Array, variance: Array, n: Array, tail: float | None) -> Figure:
    reach = 0 if tail is None else -scipy.special.ndtri(tail) * np.sqrt(variance)
    return Figure(value, value - reach, value + reach, n)


def class_mean(figure: Figure) -> Figure:
    """The mean over the last axis, among the classes where the figure is defined."""
    defined = ~np.isnan(figure.value)
    classes = defined.sum(axis=-1)
    value = ratio(np.nansum(figure.value, axis=-1), classes)
    below, above = (
        ratio(np.sqrt(np.nansum((limit - figure.value) ** 2, axis=-1)), classes)
        for limit in figure[1:3]
    )
    return Figure(value, value - below, value + above, figure.n.sum(axis=-1))
