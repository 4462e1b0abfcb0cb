"""Which values of a segment column account for a rise in errors.

A value does so by getting worse, or by bringing more of the traffic. Every array here has the
shape (segment values,).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from monitor.analysis.diagnosis.errors import Errors
from monitor.counts.query import Array

FEWEST_EARLIER_ROWS = 10  # a value with fewer before the breach counts as new
_FALSE_NAMING = 0.01  # the chance, over all columns and values, of naming one that is like the rest
_MOST_NAMED = 3  # a longer list no longer says where to look
_LEAST_SHARE_EACH = 0.1  # of the excess errors; a value with less is a distraction
_LEAST_SHARE_TOGETHER = 0.5  # the named values must explain most of the breach
_ANSCOMBE = 3 / 8  # added to both errors and successes, to steady the arcsine transform
_LEAST_VARIANCE = 1e-9  # keeps a rate of 0 or 1 from dividing by zero


class Finding(NamedTuple):
    """The segment values that account for most of the excess errors."""

    z_score: float
    groups: list[int]
    share: float  # of the excess errors
    mix: bool  # True where they are as weak as ever, and only bring more of the traffic


class _Rates(NamedTuple):
    """Error rates and the independent rows behind them: of each value, and of all the others."""

    own: Array
    rows: Array
    rest: Array
    rest_rows: Array

    @classmethod
    def of(cls, errors: Errors) -> "_Rates":
        bad = errors.bad / errors.scale
        rows = np.maximum(errors.rows, errors.bad) / errors.scale
        rest_rows = rows.sum() - rows
        own = (bad + _ANSCOMBE) / (rows + 2 * _ANSCOMBE)
        rest = (bad.sum() - bad + _ANSCOMBE) / (rest_rows + 2 * _ANSCOMBE)
        return cls(own, rows, rest, rest_rows)

    def z_scores(self, expected: Array, extra_variance: Array | float = 0) -> Array:
        """How far each rate is above the expected one, in standard errors.

        2·arcsin(√p) has a variance of about 1/n whatever p is (Anscombe, Biometrika 35, 1948).
        """
        gap = 2 * (np.arcsin(np.sqrt(self.own)) - np.arcsin(np.sqrt(np.minimum(expected, 1))))
        variance = 1 / self.rows + 1 / self.rest_rows + extra_variance
        z_scores: Array = np.nan_to_num(gap / np.sqrt(variance))
        return z_scores


def against_limit(during: Errors, allowed: float, columns: int) -> Finding | None:
    """With no healthy time to compare with: the values that are worse than the rest."""
    rates = _Rates.of(during)
    excess = during.bad - during.rows * allowed
    significant = _critical_z(during, columns)
    return _finding(rates.z_scores(rates.rest), significant, excess, excess.sum(), mix=False)


def against_before(before: Errors, during: Errors, columns: int) -> Finding | None:
    """The values that got worse, or the weak ones that grew: whichever explain more."""
    old = _Rates.of(before)
    known = old.rows >= FEWEST_EARLIER_ROWS  # a new value is expected to be like the rest
    usual = np.where(known, before.bad / before.rows, before.rate)
    total = (during.rate - before.rate) * during.rows.sum()
    significant = _critical_z(during, columns)

    worsening = _worsening(old, _Rates.of(during), known)
    worse = _finding(worsening, significant, during.bad - during.rows * usual, total, mix=False)

    growth = during.rows - before.rows * during.rows.sum() / before.rows.sum()
    growth_z = growth / np.sqrt(np.maximum(during.rows, 1) * during.scale)
    weak_and_growing = np.minimum(old.z_scores(old.rest) * known, growth_z)
    rest_usual = (before.bad.sum() - before.bad) / (before.rows.sum() - before.rows)
    grown = _finding(weak_and_growing, significant, growth * (usual - rest_usual), total, mix=True)
    return max(filter(None, (worse, grown)), key=lambda finding: finding.share, default=None)


def _worsening(old: _Rates, new: _Rates, known: Array) -> Array:
    """The z-score of each value against a drop that hits all values evenly.

    An even drop may add the same to every rate, or multiply all odds alike. A value stands out
    only if it is worse than either would make it.
    """
    base = np.where(known, old.own, old.rest)
    added = base + new.rest - old.rest
    multiplied = expit(logit(base) + logit(new.rest) - logit(old.rest))
    expected = np.maximum(added, multiplied)
    # The earlier rates are estimates too, and their error carries over to the expected one.
    base_variance = np.where(known, 1 / old.rows, 0) + 1 / old.rest_rows
    gain = np.maximum(expected * (1 - expected), _LEAST_VARIANCE) / (base * (1 - base))
    return new.z_scores(expected, np.maximum(gain, 1 / gain) * base_variance)


def _critical_z(errors: Errors, columns: int) -> float:
    """One-sided, with Bonferroni's correction for the columns and values that are tested."""
    values = max(1, int(np.count_nonzero(errors.rows)))
    return float(-ndtri(_FALSE_NAMING / (columns * values)))


def _finding(
    z_scores: Array, significant: float, excess: Array, total: float, *, mix: bool
) -> Finding | None:
    shares = np.where((z_scores >= significant) & (total > 0), np.nan_to_num(excess / total), 0)
    largest = np.argsort(-shares)[:_MOST_NAMED].tolist()
    groups = [group for group in largest if shares[group] >= _LEAST_SHARE_EACH]
    share = float(shares[groups].sum())
    if share < _LEAST_SHARE_TOGETHER:
        return None
    return Finding(float(z_scores[groups].max()), groups, min(share, 1), mix)
