"""How far a predicted number is from its label: a probability, or a regression's value."""

import numpy as np

from monitor.core.cells import UNSCORED, YES
from monitor.core.formulas import Residuals
from monitor.core.results import CalibrationBin
from monitor.counts.model_queries import NOT_A_PROBABILITY
from monitor.counts.query import Array
from monitor.metrics.intervals import (
    DesignEffect,
    Figure,
    bounded_mean,
    most_effective_rows,
    normal,
    positive_mean,
    ratio,
)
from monitor.metrics.outcomes import Outcomes, sum_by

_BINS = NOT_A_PROBABILITY + 1  # ten deciles, and one for the scores outside 0 to 1
_ROUNDING = 1e-12  # a variance under this share of the mean square is rounding error


class Probabilities:
    """The labelled rows, in arrays of shape (groups, bins of the score)."""

    def __init__(self, outcomes: Outcomes) -> None:
        slots = outcomes.group * _BINS + outcomes.columns["decile"]

        def by_bin(values: Array) -> Array:
            return sum_by(slots, values, outcomes.groups, _BINS)

        scored = outcomes.decision != UNSCORED
        judged = outcomes.labelled & scored
        positive = outcomes.true_class == YES
        total = outcomes.total * judged
        squares = outcomes.squares * judged
        probability = outcomes.mean("chance")
        squared_error = outcomes.mean("chance2") + positive * (1 - 2 * probability)

        self.are_valid = by_bin(outcomes.n * scored)[:, NOT_A_PROBABILITY] == 0  # by group
        self._rows = by_bin(outcomes.n * judged)
        self._weights = by_bin(total)
        self._expected = by_bin(total * probability)
        self._observed = by_bin(total * positive)
        self._total = np.where(self.are_valid, self._weights.sum(axis=1), 0)
        self._brier = np.clip(ratio(by_bin(total * squared_error).sum(axis=1), self._total), 0, 1)
        self._brier_spread = by_bin(squares * (squared_error - self._brier[outcomes.group]) ** 2)
        self._gap_variance = by_bin(squares * squared_error)

    def brier_score(self, design_effect: DesignEffect, tail: float | None) -> Figure:
        """Σ w (p - y)² / Σw: Brier (1950), Monthly Weather Review 78."""
        n = self._rows.sum(axis=1)
        variance = ratio(self._brier_spread.sum(axis=1), self._total**2)
        by_variance = ratio(self._brier * (1 - self._brier), variance)
        effective_rows = np.fmin(by_variance, most_effective_rows(n))
        return bounded_mean(self._brier, effective_rows / design_effect, n, tail)

    def calibration_error(self, design_effect: DesignEffect, tail: float | None) -> Figure:
        """The sum over the bins of |Σ w (p - y)| / Σw: the expected calibration error.

        Naeini, Cooper and Hauskrecht (2015), "Obtaining Well Calibrated Probabilities Using
        Bayesian Binning".
        """
        gaps = np.abs(self._expected - self._observed)
        gap_variance = np.maximum(self._gap_variance, 0) * np.reshape(design_effect, (-1, 1))
        value = ratio(gaps.sum(axis=1), self._total)
        variance = ratio(gap_variance.sum(axis=1), self._total**2)
        figure = normal(value, variance, self._rows.sum(axis=1), tail)
        # Noise alone makes a gap in every bin, so the value is too high by up to this much.
        mean_noise = np.sqrt(2 / np.pi * gap_variance)  # the mean of a half-normal
        bias = ratio(np.minimum(mean_noise, gaps).sum(axis=1), self._total)
        lower = np.maximum(figure.lower - bias, 0)
        return figure._replace(lower=lower, upper=np.minimum(figure.upper, 1))

    def bins(self) -> tuple[CalibrationBin, ...]:
        """Of all groups together."""
        if not self.are_valid[-1]:
            return ()
        columns = np.array([self._expected, self._observed, self._weights, self._rows])[:, -1]
        return tuple(
            CalibrationBin(expected / weight, observed / weight, int(rows))
            for expected, observed, weight, rows in columns.T.tolist()
            if weight
        )


def regression_figure(
    residuals: Residuals, outcomes: Outcomes, design_effect: DesignEffect, tail: float | None
) -> Figure:
    """By group."""
    errors = _RegressionErrors(outcomes, design_effect, tail)
    if residuals.summary == "mean_absolute":
        return errors.mean_figure("error", squared="error2")
    mean_squared = errors.mean_figure("error2", squared="error4")
    if residuals.summary == "root_mean_square":
        return mean_squared.transformed(np.sqrt)
    return _r_squared(mean_squared, errors.label_variance())


class _RegressionErrors:
    """Weighted means over the answered, labelled rows, by group."""

    def __init__(self, outcomes: Outcomes, design_effect: DesignEffect, tail: float | None) -> None:
        self._design_effect = design_effect
        self._outcomes = outcomes
        self._tail = tail
        self._judged = outcomes.answered & outcomes.labelled
        self._n = self._sum(outcomes.n)
        self._total = self._sum(outcomes.total)
        self._effective_rows = ratio(self._total**2, self._sum(outcomes.squares))  # Kish's

    def mean_figure(self, name: str, squared: str) -> Figure:
        mean = self._mean(name)
        # Σ w² (x - mean)² / (Σw)², since the heavier rows may have the larger errors.
        outcomes = self._outcomes
        spread = (
            self._sum(outcomes.by_squared_weights(squared))
            - 2 * mean * self._sum(outcomes.by_squared_weights(name))
            + mean**2 * self._sum(outcomes.squares)
        )
        return self._figure(mean, ratio(spread, self._total**2))

    def label_variance(self) -> Figure:
        """It is taken to be as precise as the variance of a normal sample."""
        mean_square = self._mean("truth2")
        variance = mean_square - self._mean("truth") ** 2
        variance = np.where(variance > _ROUNDING * mean_square, variance, 0)
        its_variance = ratio(2 * variance**2, self._effective_rows)
        return self._figure(variance, its_variance)

    def _figure(self, value: Array, variance_if_independent: Array) -> Figure:
        variance = variance_if_independent * self._design_effect
        figure = positive_mean(value, variance, self._n / self._design_effect, self._tail)
        return figure._replace(n=self._n)

    def _mean(self, name: str) -> Array:
        return ratio(self._sum(self._outcomes.total * self._outcomes.mean(name)), self._total)

    def _sum(self, values: Array) -> Array:
        outcomes = self._outcomes
        return sum_by(outcomes.group, np.where(self._judged, values, 0), outcomes.groups)


def _r_squared(error: Figure, variance: Figure) -> Figure:
    """1 - mean squared error / variance. The margins of their logarithms add in quadrature."""
    unexplained = ratio(error.value, variance.value)

    def log_margin(error_limit: Array, variance_limit: Array) -> Array:
        of_error = np.log(ratio(error_limit, error.value))
        of_variance = np.log(ratio(variance.value, variance_limit))
        margin: Array = np.nan_to_num(np.hypot(of_error, of_variance))
        return margin

    lower = 1 - unexplained * np.exp(log_margin(error.upper, variance.lower))
    upper = 1 - unexplained * np.exp(-log_margin(error.lower, variance.upper))
    return Figure(1 - unexplained, lower, upper, error.n)
