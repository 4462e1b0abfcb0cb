"""The variance of a figure, and of the difference between two versions' figures on the same ids.

To first order, a figure's error is a sum with one term for each row, its influence.
If u is what a row's label would add to the figure, m the mean of u in its
stratum and w its weight, then its influence is m + w·(u - m), or just m if it has no label. The
variance of a difference is the sum of the squared differences of the two influences, in which the
rows that both versions treat alike cancel.
"""

from typing import NamedTuple

import numpy as np

from monitor.analysis.comparison.pairing import product_of, square_of
from monitor.core.cells import ABSTAINED, FN, FP, PENDING, TN, TP, Cells, cells_where
from monitor.core.formulas import AmountRatio, Ratio, Residuals, ValuePerDay
from monitor.core.metric_specs import METRICS
from monitor.counts.counts import Counts
from monitor.counts.query import Array
from monitor.metrics.figures import Figures
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.shares import mask_of

_PRICED = {"tp": TP, "fp": FP, "fn": FN, "tn": TN, "abstain": cells_where([ABSTAINED])}


class _Contribution(NamedTuple):
    """By cell: u = fixed + slope·x, where x is the row's amount or error."""

    fixed: Array
    step: Array  # about how far u would move, had the row come out the other way
    slope: Array | float = 0.0
    row_value: str | None = None  # the name of x


class Influence:
    """Of one version's rows on one metric. Arrays are by cell."""

    def __init__(self, metric: str, figures: Figures, counts: Counts) -> None:
        outcomes = figures.outcomes
        contribution = _contribution(metric, figures)
        self._counts = counts
        self._outcomes = outcomes
        self._row_value = contribution.row_value
        self._mean_value = outcomes.mean(self._row_value) if self._row_value else 0.0
        adds = contribution.fixed + contribution.slope * self._mean_value
        # A row's influence is known + w·(weighted + spread·(x less its cell's mean)), where w is
        # its own weight, from `chance`.
        self._known = adds
        factor = np.zeros_like(adds)
        row_weight = np.ones_like(adds)
        if METRICS[metric].needs_labels:
            factor = outcomes.weights.ravel()[outcomes.stratum] * outcomes.labelled
            self._known = _stratum_means(adds, outcomes)
            row_weight = _quotient(outcomes.squares, outcomes.total) * outcomes.labelled
        self._weighted = factor * (adds - self._known)
        self._spread = factor * contribution.slope
        self._unseen = self._variance_of_one_more_row(row_weight * contribution.step)

    def variance(self) -> float:
        within_cells = self._spread**2 * self._variance_of_value()
        return self._sum_of_squares(self._known, self._weighted, within_cells) + self._unseen

    def variance_of_difference(self, other: "Influence") -> float:
        """`other` is the other version's, over the same cells."""
        within_cells = self._spread**2 * self._variance_of_value()
        within_cells += other._spread**2 * other._variance_of_value()
        if self._row_value:
            product = self._outcomes.mean(product_of(self._row_value))
            covariance = product - self._mean_value * other._mean_value
            within_cells -= 2 * self._spread * other._spread * covariance
        seen = self._sum_of_squares(
            self._known - other._known, self._weighted - other._weighted, within_cells
        )
        return seen + self._unseen + other._unseen

    def _variance_of_one_more_row(self, steps: Array) -> float:
        """So that an outcome which has not been seen yet has some variance."""
        if not self._row_value:
            return float(steps.max(initial=0) ** 2)
        # The largest of many amounts would swamp the rest, so the row is one drawn by its size.
        sizes = self._counts.rows * steps
        return float(_quotient(sizes @ steps**2, sizes.sum()))

    def _variance_of_value(self) -> Array | float:
        if not self._row_value:
            return 0.0
        return self._outcomes.mean(square_of(self._row_value)) - self._mean_value**2

    def _sum_of_squares(self, known: Array, weighted: Array, within_cells: Array) -> float:
        counts = self._counts
        by_cell = counts.rows * known**2 + 2 * counts.weights * known * weighted
        by_cell += counts.squared_weights * (weighted**2 + within_cells)
        return max(float(by_cell.sum()), 0)


def has_influence(metric: str) -> bool:
    """Whether the metric is of a kind that `Influence` knows."""
    formula = METRICS[metric].formula
    if isinstance(formula, Residuals):
        return formula.summary != "r_squared"
    return isinstance(formula, Ratio | AmountRatio | ValuePerDay)


def _contribution(metric: str, figures: Figures) -> _Contribution:
    outcomes = figures.outcomes
    spec = METRICS[metric]
    match spec.formula:
        case Ratio() as ratio if spec.is_class_mean(outcomes.queries.model.task):
            return _to_class_mean(ratio, outcomes)
        case Ratio(hits, misses, doubled):
            counted_hits = _is_in(hits, outcomes) * (1 + doubled)
            return _to_share(counted_hits, _is_in(misses, outcomes), outcomes.total)
        case AmountRatio(hits, misses):
            amount = outcomes.mean("row_amount")
            per_amount = _to_share(
                _is_in(hits, outcomes), _is_in(misses, outcomes), outcomes.total * amount
            )
            step = per_amount.step * amount
            return _Contribution(np.zeros_like(amount), step, per_amount.fixed, "row_amount")
        case Residuals("mean_absolute"):
            return _to_mean_error("absolute_error", outcomes)
        case Residuals("root_mean_square"):
            return _to_root_mean_square(outcomes)
        case ValuePerDay():
            return _to_value(outcomes, figures.days)
    raise ValueError(f"the influence on {metric} is not known")


def _to_share(hits: Array, misses: Array, totals: Array) -> _Contribution:
    counted = hits + misses
    denominator = totals @ counted
    share = totals @ hits / denominator
    return _Contribution((hits - share * counted) / denominator, (counted > 0) / denominator)


def _to_class_mean(ratio: Ratio, outcomes: Outcomes) -> _Contribution:
    """A row is in its predicted class's precision, its true class's recall, and both their F1."""
    judged = outcomes.answered & outcomes.labelled
    totals = outcomes.total * judged
    size = outcomes.queries.unscored + 1
    sides = [
        classes
        for mistakes, classes in ((FP, outcomes.predicted_class), (FN, outcomes.true_class))
        if mistakes <= ratio.misses
    ]
    right = outcomes.predicted_class == outcomes.true_class
    denominators = np.sum([np.bincount(side, totals, size) for side in sides], axis=0)
    hits = np.sum([np.bincount(side, totals * right, size) for side in sides], axis=0)
    shares = _quotient(hits, denominators)
    per_row = _quotient(1 / np.count_nonzero(denominators), denominators)
    fixed = np.sum([(right - shares[side]) * per_row[side] for side in sides], axis=0)
    step = np.sum([per_row[side] for side in sides], axis=0)
    return _Contribution(fixed * judged, step * judged)


def _to_mean_error(name: str, outcomes: Outcomes) -> _Contribution:
    judged = outcomes.answered & outcomes.labelled
    per_row = judged / (outcomes.total @ judged)
    mean = (outcomes.total * per_row) @ outcomes.mean(name)
    return _Contribution(-mean * per_row, mean * per_row, per_row, name)


def _to_root_mean_square(outcomes: Outcomes) -> _Contribution:
    squared = _to_mean_error("squared_error", outcomes)
    mean_square = -(outcomes.total @ squared.fixed)
    derivative = _quotient(0.5, np.sqrt(mean_square))
    return squared._replace(
        fixed=squared.fixed * derivative,
        step=squared.step * derivative,
        slope=squared.slope * derivative,
    )


def _to_value(outcomes: Outcomes, days: float) -> _Contribution:
    model = outcomes.queries.model
    assert model.costs
    fixed = np.zeros_like(outcomes.n)
    slope = np.zeros_like(outcomes.n)
    step = np.zeros_like(outcomes.n)
    amount = np.zeros_like(outcomes.n)
    row_value = None
    if model.predictions.amount:
        row_value = "row_amount"
        amount = outcomes.mean(row_value)
    for name, cells in _PRICED.items():
        price = model.costs.prices[name]
        fixed += price.fixed * _is_in(cells, outcomes) / days
        slope += price.per_amount * _is_in(cells, outcomes) / days
        could_be = np.isin(outcomes.true_class, [label for _, label in cells])
        step = np.maximum(step, could_be * abs(price.fixed + price.per_amount * amount) / days)
    return _Contribution(fixed, step, slope, row_value)


def _is_in(cells: Cells, outcomes: Outcomes) -> Array:
    """By cell, 1 or 0. Outside a binary model, the label is whether the answer was right."""
    label = outcomes.true_class
    if outcomes.queries.model.task != "binary":
        label = outcomes.true_class == outcomes.predicted_class
    label = np.where(outcomes.labelled, label, PENDING)
    return np.asarray(mask_of(cells)[outcomes.decision, label], float)


def _stratum_means(by_cell: Array, outcomes: Outcomes) -> Array:
    """By cell: the weighted mean over the labelled rows of its stratum."""
    totals = outcomes.total * outcomes.labelled
    sums = np.bincount(outcomes.stratum, totals * by_cell)
    return np.asarray(_quotient(sums, np.bincount(outcomes.stratum, totals))[outcomes.stratum])


def _quotient(dividend: Array | float, divisor: Array) -> Array:
    """0 where the divisor is 0."""
    return np.where(divisor > 0, dividend / np.where(divisor > 0, divisor, 1), 0)
