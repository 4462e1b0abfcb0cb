"""Which values of one segment column account for a rise in errors: by getting worse, or by bringing more traffic."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from monitor.analysis.diagnosis.errors import Errors
from monitor.counts.query import Array

_FALSE_NAMING = 0.01
_MOST_NAMED = 3
_MOST, _NOTABLE = 0.5, 0.1  # shares of the excess errors


class Finding(NamedTuple):
    strength: float  # in standard errors
    groups: list[int]
    share: float  # of the excess errors
    mix: bool  # True where they are as weak as ever, and only bring more of the traffic


class _Rates(NamedTuple):
    """Error rates, kept off 0 and 1, with the independent rows behind them: in each group, and in all the others."""

    own: Array
    rows: Array
    rest: Array
    rest_rows: Array

    @classmethod
    def of(cls, errors: Errors) -> "_Rates":
        bad, rows = errors.bad / errors.scale, np.maximum(errors.rows, errors.bad) / errors.scale
        other_bad, others = bad.sum() - bad, rows.sum() - rows
        return cls(
            (bad + 0.375) / (rows + 0.75), rows, (other_bad + 0.375) / (others + 0.75), others
        )

    def above(self, expected: Array, doubt: Array | float = 0) -> Array:
        """In standard errors, on the scale where a rate's variance is the same everywhere."""
        gap = 2 * (np.arcsin(np.sqrt(self.own)) - np.arcsin(np.sqrt(np.minimum(expected, 1))))
        strength: Array = np.nan_to_num(gap / np.sqrt(1 / self.rows + 1 / self.rest_rows + doubt))
        return strength


def against_limit(during: Errors, allowed: float, columns: int) -> Finding | None:
    """With no healthy time to compare with: the values that are worse than the rest."""
    rates, excess = _Rates.of(during), during.bad - during.rows * allowed
    return _named(rates.above(rates.rest), excess, excess.sum(), _bar(during, columns), mix=False)


def against_before(before: Errors, during: Errors, columns: int) -> Finding | None:
    old, new = _Rates.of(before), _Rates.of(during)
    known = old.rows >= 10  # any other value is new, and is expected to be like the rest
    usual = np.where(known, before.bad / before.rows, before.rate)
    excess, bar = (during.rate - before.rate) * during.rows.sum(), _bar(during, columns)
    # An even drop may add the same to every rate, or multiply the odds alike. A culprit is worse than either.
    base = np.where(known, old.own, old.rest)
    even = np.maximum(
        base + new.rest - old.rest, expit(logit(base) + logit(new.rest) - logit(old.rest))
    )
    spread = np.maximum(even * (1 - even), 1e-9) / (base * (1 - base))
    doubt = np.maximum(spread, 1 / spread) * (np.where(known, 1 / old.rows, 0) + 1 / old.rest_rows)
    worse = _named(new.above(even, doubt), during.bad - during.rows * usual, excess, bar, mix=False)
    grown = during.rows - before.rows * during.rows.sum() / before.rows.sum()
    weaker = np.minimum(
        old.above(old.rest) * known, grown / np.sqrt(np.maximum(during.rows, 1) * during.scale)
    )
    rest_usual = (before.bad.sum() - before.bad) / (before.rows.sum() - before.rows)
    mixed = _named(weaker, grown * (usual - rest_usual), excess, bar, mix=True)
    return max(filter(None, (worse, mixed)), key=lambda finding: finding.share, default=None)


def _bar(errors: Errors, columns: int) -> float:
    return float(-ndtri(_FALSE_NAMING / (columns * max(1, int(np.count_nonzero(errors.rows))))))


def _named(
    strength: Array, excess: Array, total: float, bar: float, *, mix: bool
) -> Finding | None:
    shares = np.where((strength >= bar) & (total > 0), np.nan_to_num(excess / total), 0)
    groups = [
        group for group in np.argsort(-shares)[:_MOST_NAMED].tolist() if shares[group] >= _NOTABLE
    ]
    share = float(shares[groups].sum())
    return (
        Finding(float(strength[groups].max()), groups, min(share, 1), mix)
        if share >= _MOST
        else None
    )
