"""Values with their confidence limits. All arrays have one shape, with NaN for undefined.

`tail` is the chance left outside each limit; None skips the limits. `design_effect` is how many
correlated rows are worth one independent row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.counts.query import Array

DesignEffect = float | Array  # one for all groups, or one for each

_FEW_ROWS = 30  # the usual rule of thumb for when a sample tells its own variance
_LARGEST_SHAPE = 1e12  # keeps a gamma distribution finite when the variance is 0

# A variance that is estimated from few rows may come out near 0. So a row counts as one, plus one
# for every ten rows seen, up to a hundred.
_ROWS_PER_EXTRA_CREDIT = 10
_ROWS_FOR_FULL_CREDIT = 100


class WeightedRows(NamedTuple):
    """A set of rows: how many, Σw and Σw²."""

    rows: Array
    total: Array
    squares: Array
    heaviest: Array  # the largest weight that one more such row could have


class Figure(NamedTuple):
    """A metric's value, its confidence limits, and the unweighted rows behind it."""

    value: Array
    lower: Array
    upper: Array
    n: Array
    hits: Array | None = None  # for a share of rows, those in its numerator

    def transformed(self, rising: Callable[[Array], Array]) -> "Figure":
        """The figure of an increasing function of this one."""
        return Figure(rising(self.value), rising(self.lower), rising(self.upper), self.n)

    def undefined_where(self, lacking: Array | np.bool_) -> "Figure":
        if not lacking.any():
            return self
        return self._replace(value=np.where(lacking, np.nan, self.value))


def ratio(part: Array, whole: Array) -> Array:
    """NaN where the whole is not positive."""
    quotient: Array = part / np.where(whole > 0, whole, np.nan)
    return quotient


def most_effective_rows(rows: Array) -> Array:
    """A cap on the effective sample size that an estimated variance may claim for so many rows."""
    most: Array = rows * (1 + np.minimum(rows, _ROWS_FOR_FULL_CREDIT) / _ROWS_PER_EXTRA_CREDIT)
    return most


def count_of(rows: WeightedRows, design_effect: DesignEffect, tail: float | None) -> Figure:
    """Σw, with the quantiles of gamma distributions as limits.

    The lower one has mean Σw and variance Σw² · design effect. The upper one has one more row, of
    the heaviest weight. With equal weights these are the exact Poisson limits.

    Fay and Feuer (1997), "Confidence intervals for directly standardized rates: a method based on
    the gamma distribution", Statistics in Medicine 16.
    """
    if tail is None:
        return Figure(rows.total, rows.total, rows.total, rows.rows)
    shape, scale = _gamma(rows, design_effect, one_more=False)
    lower = np.where(rows.total > 0, scipy.special.gammaincinv(shape, tail) * scale, 0)
    shape, scale = _gamma(rows, design_effect, one_more=True)
    upper = scipy.special.gammaincinv(shape, 1 - tail) * scale
    return Figure(rows.total, lower, upper, rows.rows)


def share_of(
    hits: WeightedRows, misses: WeightedRows, design_effect: DesignEffect, tail: float | None
) -> Figure:
    """H / (H + M), where H and M have the gamma distributions of `count_of`.

    With equal weights the limits are those of Clopper and Pearson (1934), Biometrika 26.
    """
    value = ratio(hits.total, hits.total + misses.total)
    n = hits.rows + misses.rows
    if tail is None:
        return Figure(value, value, value, n, hits.rows)
    lower = _lowest_share(hits, misses, design_effect, tail)
    upper = 1 - _lowest_share(misses, hits, design_effect, tail)
    return Figure(value, np.minimum(lower, value), np.maximum(upper, value), n, hits.rows)


def _gamma(
    rows: WeightedRows, design_effect: DesignEffect, *, one_more: bool
) -> tuple[Array, Array]:
    """Shape and scale."""
    mean = rows.total
    variance = rows.squares * design_effect
    if one_more:
        extra = rows.heaviest * design_effect
        mean = mean + extra
        variance = variance + extra**2
    scale = variance / mean
    return mean / scale, scale


def _lowest_share(
    hits: WeightedRows, misses: WeightedRows, design_effect: DesignEffect, tail: float
) -> Array:
    """At scale 1, H / (H + M) has a beta distribution. The scales then map its quantile."""
    hit_shape, hit_scale = _gamma(hits, design_effect, one_more=False)
    miss_shape, miss_scale = _gamma(misses, design_effect, one_more=True)
    share = scipy.special.betaincinv(hit_shape, miss_shape, tail)
    scaled = share * hit_scale / (share * hit_scale + (1 - share) * miss_scale)
    return np.where(hits.total > 0, scaled, 0)


def bounded_mean(value: Array, effective_rows: Array, n: Array, tail: float | None) -> Figure:
    """A figure between 0 and 1, with the Clopper-Pearson limits of a share of `effective_rows`.

    Korn and Graubard (1998), Survey Methodology 24.
    """
    if tail is None:
        return Figure(value, value, value, n)
    hits = value * effective_rows
    misses = (1 - value) * effective_rows
    lower = np.where(hits > 0, scipy.special.betaincinv(hits, misses + 1, tail), value)
    upper = np.where(misses > 0, scipy.special.betaincinv(hits + 1, misses, 1 - tail), value)
    return Figure(value, lower, upper, n)


def positive_mean(value: Array, variance: Array, n: Array, tail: float | None) -> Figure:
    """A mean of terms that are never negative, whose estimate has that variance.

    The estimate is taken to have a gamma distribution of shape value² / variance, as in
    Satterthwaite (1946), Biometrics Bulletin 2.
    """
    if tail is None:
        return Figure(value, value, value, n)
    # A few rows say little of their spread, so they get that of squared normal errors at least.
    largest_shape = np.where(n < _FEW_ROWS, n / 2, _LARGEST_SHAPE)
    shape = np.fmin(ratio(value**2, variance), largest_shape)
    lower = value * shape / scipy.special.gammaincinv(shape, 1 - tail)
    upper = value * shape / scipy.special.gammaincinv(shape, tail)
    return Figure(value, lower, upper, n)


def normal(value: Array, variance: Array, n: Array, tail: float | None) -> Figure:
    """value ± z · √variance."""
    if tail is None:
        return Figure(value, value, value, n)
    margin = -scipy.special.ndtri(tail) * np.sqrt(variance)
    return Figure(value, value - margin, value + margin, n)


def priced_sum(parts: list[list[tuple[float, Figure]]], n: Array) -> Figure:
    """Σ price · figure, where the parts are independent and the terms of one part are not.

    So margins add up within a part, and in quadrature between parts, as in `class_mean`.
    """
    value = np.zeros(n.shape)
    squared_margins = np.zeros((2, *n.shape))  # below and above
    for terms in parts:
        margins = np.zeros_like(squared_margins)
        for price, figure in terms:
            value += price * figure.value
            moves = price * np.array([figure.lower - figure.value, figure.upper - figure.value])
            margins += np.sort(moves, axis=0)
        squared_margins += margins**2
    below, above = np.sqrt(squared_margins)
    return Figure(value, value - below, value + above, n)


def class_mean(figure: Figure) -> Figure:
    """The macro average over the last axis, among the classes where the figure is defined.

    The classes' margins add in quadrature on each side: the method of variance estimates recovery
    of Zou and Donner (2008), Statistics in Medicine 27.
    """
    classes = (~np.isnan(figure.value)).sum(axis=-1)
    value = ratio(np.nansum(figure.value, axis=-1), classes)

    def margin(limit: Array) -> Array:
        return ratio(np.sqrt(np.nansum((limit - figure.value) ** 2, axis=-1)), classes)

    n = figure.n.sum(axis=-1)
    return Figure(value, value - margin(figure.lower), value + margin(figure.upper), n)
