"""The G-test for a difference between two shares."""

import numpy as np

from monitor.counts.query import Array

CLEAR = 25  # a G statistic that a search for differences does not reach by chance
_MATERIAL = 1.08  # a ratio of labelled shares below which weighting is not worth its noise


def g_if_lower(hits: Array, rows: Array, other_hits: Array, other_rows: Array) -> Array:
    """The G statistic where the first share is the lower, and zero elsewhere. Arrays broadcast.

    G = 2 (log L(each has its own share) - log L(both have one share)), with binomial likelihoods.
    By chance it is chi-squared with one degree of freedom, so its root is a number of standard
    errors. See Agresti, Categorical Data Analysis, on the likelihood-ratio test of independence.
    """
    apart = _log_likelihood(hits, rows) + _log_likelihood(other_hits, other_rows)
    together = _log_likelihood(hits + other_hits, rows + other_rows)
    return np.where(hits * other_rows < other_hits * rows, 2 * (apart - together), 0)


def g_if_material(labelled: Array, rows: Array, other_labelled: Array, other_rows: Array) -> Array:
    """The G statistic where two labelled shares differ enough to matter, and zero elsewhere."""
    # The two shares over a common denominator, since a side may have no rows.
    share = labelled * other_rows
    other_share = other_labelled * rows
    material = np.maximum(share, other_share) > _MATERIAL * np.minimum(share, other_share)
    g = g_if_lower(labelled, rows, other_labelled, other_rows)
    g += g_if_lower(other_labelled, other_rows, labelled, rows)
    return np.where(material, g, 0)


def _log_likelihood(hits: Array, rows: Array) -> Array:
    misses = rows - hits
    whole = np.maximum(rows, 1)
    of_hits: Array = hits * np.log(np.maximum(hits, 1) / whole)
    of_misses: Array = misses * np.log(np.maximum(misses, 1) / whole)
    return of_hits + of_misses
