"""The design effect over hours or a day, from how much past stretches of that length differed.

Rows that share a customer may lie hours apart, so that neighbouring buckets show no bursts. Each
stretch is compared with the same hours a day and a week earlier, so a regular swing cancels out.
"""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from monitor.core.times import DAY, WEEK
from monitor.counts.design_effect import MEDIAN_CHI_SQUARED, SPLIT_BURSTS, squared_differences
from monitor.counts.query import Array

LONGEST_HISTORY = 5 * WEEK
SHORTEST_HISTORY = 13 * DAY  # in less, one incident would touch most of the comparisons
LONGEST_STRETCH = DAY  # a history holds too few of any longer
_FEWEST_STRETCHES = 5
_OVERLAP = 4  # stretches begin this often in their own length, which steadies the estimate
_MOST_STRETCHES = 500  # more would add time and little precision
_OUTLIER = 9  # times the expected squared difference, or three standard errors: an incident
_CLEAR = 2.5  # standard errors by which the dispersion must exceed what is known already
_LARGEST = 10  # times what is known; larger differences are taken for real changes in the model


@dataclass(frozen=True, eq=False)
class Dispersion:
    """Of a mean, such as a share, in settled rows."""

    series: Array  # of shape (3, buckets): the rows, the sum of their values, and of the squares
    width: int

    def design_effect(self, length: int, known: float) -> float:
        """For a window of that length. It is the `known` one unless it is clearly larger."""
        if self.series.shape[-1] * self.width < SHORTEST_HISTORY:
            return known
        smallest = _LARGEST * known
        for lag in (DAY, WEEK):
            estimate = self._clear_estimate(min(length, LONGEST_STRETCH), lag, known)
            if estimate is None:
                return known
            smallest = min(smallest, SPLIT_BURSTS * estimate)
        return smallest

    def _clear_estimate(self, length: int, lag: int, known: float) -> float | None:
        """From stretches `lag` apart. None unless it is above `known` beyond chance."""
        observed, expected = self._differences(length, lag)
        stretches = len(observed) * self._stride(length) * self.width / length
        if stretches < _FEWEST_STRETCHES:
            return None
        clear = known * (1 + _CLEAR * sqrt(2 / stretches))
        if observed.sum() <= clear * expected.sum():
            return None
        estimate = _without_incidents(observed, expected, known)
        typical = np.median(observed / expected) / MEDIAN_CHI_SQUARED
        if min(estimate, typical) <= clear:
            return None
        return estimate

    def _stride(self, length: int) -> int:
        buckets = int(self.series.shape[-1])
        return max(1, length // self.width // _OVERLAP, buckets // _MOST_STRETCHES)

    def _differences(self, length: int, lag: int) -> tuple[Array, Array]:
        """Observed and expected, for each pair of stretches whose values vary at all."""
        buckets = max(1, length // self.width)
        back = max(buckets, round(lag / self.width))
        ends = np.arange(self.series.shape[-1], back + buckets - 1, -self._stride(length))
        later = self._sums[:, ends] - self._sums[:, ends - buckets]
        earlier = self._sums[:, ends - back] - self._sums[:, ends - back - buckets]
        both = (later[0] > 0) & (earlier[0] > 0)
        observed, expected = squared_differences(earlier[:, both], later[:, both])
        return observed[expected > 0], expected[expected > 0]

    @cached_property
    def _sums(self) -> Array:
        """The running totals of `series`, from a leading zero."""
        sums = np.zeros((len(self.series), self.series.shape[-1] + 1))
        np.cumsum(self.series, axis=-1, out=sums[:, 1:])
        return sums


def _without_incidents(observed: Array, expected: Array, known: float) -> float:
    """The smallest design effect, from `known` up, that the differences within its reach give."""
    estimate = known
    while True:
        ordinary = observed <= _OUTLIER * estimate * expected
        if not ordinary.any():
            return estimate
        wider = float(observed[ordinary].sum() / expected[ordinary].sum())
        if wider <= estimate:
            return estimate
        estimate = wider
