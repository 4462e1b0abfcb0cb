"""Metrics of how far a number is from the truth: a probability from its outcome, or a regression from its label."""

import numpy as np

from monitor.core.formulas import Residuals
from monitor.core.results import CalibrationBin
from monitor.counts.model_queries import NOT_A_PROBABILITY, UNSCORED
from monitor.counts.query import Array
from monitor.metrics.intervals import Figure, bounded_mean, normal, positive_mean, ratio
from monitor.metrics.outcomes import Outcomes


class Probabilities:
    """Labelled rows by group and decile of the score."""

    def __init__(self, outcomes: Outcomes) -> None:
        columns, scored = outcomes.columns, outcomes.decision != UNSCORED
        chosen, positive = outcomes.labelled & scored, outcomes.true_class == 1
        slots = outcomes.group * (NOT_A_PROBABILITY + 1) + columns["decile"]

        def by_decile(values: Array) -> Array:
            return outcomes.by(slots, values, outcomes.groups, NOT_A_PROBABILITY + 1)

        weight = outcomes.weight * chosen
        errors = columns["chance2"] + positive * (outcomes.n - 2 * columns["chance"])
        self.apply = by_decile(outcomes.n * scored)[:, NOT_A_PROBABILITY] == 0
        self.rows, self.weights = by_decile(outcomes.n * chosen), by_decile(outcomes.n * weight)
        self.chances, self.positives = (
            by_decile(columns["chance"] * weight),
            by_decile(outcomes.n * weight * positive),
        )
        self.total = np.where(self.apply, self.weights.sum(axis=1), 0)
        self.brier = np.clip(ratio(by_decile(errors * weight).sum(axis=1), self.total), 0, 1)
        self._noise = by_decile(errors * weight**2)
        self._spread = by_decile(
            outcomes.n * (weight * (errors / outcomes.n - self.brier[outcomes.group])) ** 2
        )

    def brier_score(self, design_effect: float, tail: float | None) -> Figure:
        n, variance = self.rows.sum(axis=1), ratio(self._spread.sum(axis=1), self.total**2)
        effective = np.fmin(
            ratio(self.brier * (1 - self.brier), variance), n * (1 + np.minimum(n, 100) / 10)
        )
        return bounded_mean(self.brier, effective / design_effect, n, tail)

    def calibration_error(self, design_effect: float, tail: float | None) -> Figure:
        gaps, noise = (
            np.abs(self.chances - self.positives),
            np.maximum(self._noise, 0) * design_effect,
        )
        value = ratio(gaps.sum(axis=1), self.total)
        figure = normal(value, ratio(noise.sum(axis=1), self.total**2), self.rows.sum(axis=1), tail)
        # Noise alone makes a gap in every bin, so the value reads high by up to this much.
        inflation = ratio(np.minimum(np.sqrt(2 / np.pi * noise), gaps).sum(axis=1), self.total)
        return figure._replace(
            lower=np.maximum(figure.lower - inflation, 0), upper=np.minimum(figure.upper, 1)
        )

    def bins(self) -> tuple[CalibrationBin, ...]:
        """Of all groups together."""
        columns = (
            each[-1].tolist() for each in (self.chances, self.positives, self.weights, self.rows)
        )
        return tuple(
            CalibrationBin(chance / weight, positives / weight, int(rows))
            for chance, positives, weight, rows in zip(*columns, strict=True)
            if rows and self.apply[-1]
        )


def regression_figure(residuals: Residuals, outcomes: Outcomes, tail: float | None) -> Figure:
    """A regression has one stratum, so its rows need no weights."""
    judged = outcomes.answered & outcomes.labelled
    n = outcomes.by(outcomes.group, outcomes.n * judged, outcomes.groups)

    def mean(name: str) -> Array:
        return ratio(
            outcomes.by(
                outcomes.group, np.where(judged, outcomes.columns[name], 0), outcomes.groups
            ),
            n,
        )

    def mean_figure(name: str, squared: str) -> Figure:
        return positive_mean(mean(name), ratio(mean(squared) - mean(name) ** 2, n), n, tail)

    if residuals.summary == "mean_absolute":
        return mean_figure("error", "error2")
    value, lower, upper, *_ = mean_figure("error2", "error4")
    if residuals.summary == "root_mean_square":
        return Figure(np.sqrt(value), np.sqrt(lower), np.sqrt(upper), n)
    spread = mean("truth2") - mean("truth") ** 2
    spread = np.where(spread > 1e-12 * mean("truth2"), spread, 0)
    unexplained = ratio(value, spread)
    # The labels' own variance is an estimate too; it is taken to be as precise as a normal sample's.
    known = positive_mean(spread, ratio(2 * spread**2, n), n, tail)
    below = np.hypot(np.log(ratio(upper, value)), np.log(ratio(spread, known.lower)))
    above = np.hypot(np.log(ratio(lower, value)), np.log(ratio(spread, known.upper)))
    below, above = np.nan_to_num(below), np.nan_to_num(above)
    return Figure(
        1 - unexplained, 1 - unexplained * np.exp(below), 1 - unexplained * np.exp(-above), n
    )
