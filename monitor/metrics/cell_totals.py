"""The metrics that follow from a weighted confusion matrix, at the live threshold or any other."""

import numpy as np

from monitor.config.model import Costs
from monitor.core.cells import ABSTAINED, FN, FP, TN, TP, Cells, cells_where
from monitor.core.formulas import AmountPerDay, AmountRatio, Count, Ratio, ValuePerDay
from monitor.core.metric_specs import METRICS
from monitor.counts.query import Array
from monitor.metrics.amounts import AmountTotals
from monitor.metrics.intervals import (
    DesignEffect,
    Figure,
    WeightedRows,
    count_of,
    normal,
    priced_sum,
    share_of,
)
from monitor.metrics.shares import SHARES, mask_of

_ABSTENTIONS = cells_where([ABSTAINED])
_OUTCOMES = {"tp": TP, "fp": FP, "fn": FN, "tn": TN}  # by their names in `costs`


class CellTotals:
    """Weighted rows by decision and label, for any leading shape of groups, classes and cuts."""

    def __init__(self, moments: Array, heaviest: Array) -> None:
        """
        moments: rows, Σw and Σw², of shape (3, ..., DECISIONS * LABELS).
        heaviest: the largest weight that a row could have, of shape (..., DECISIONS).
        """
        self._moments = moments
        self._heaviest = heaviest
        self._rows_in: dict[Cells, WeightedRows] = {}

    def rows_in(self, cells: Cells) -> WeightedRows:
        if cells not in self._rows_in:
            rows, total, squares = self._moments @ mask_of(cells).ravel()
            decisions = sorted({decision for decision, _ in cells})
            heaviest = self._heaviest[..., decisions].max(axis=-1)
            self._rows_in[cells] = WeightedRows(rows, total, squares, heaviest)
        return self._rows_in[cells]

    def figure(
        self,
        metric: str,
        design_effect: DesignEffect,
        tail: float | None,
        *,
        days: float = 1,
        costs: Costs | None = None,
    ) -> Figure:
        """`days` is what a figure per day divides by."""
        match METRICS[metric].formula:
            case Ratio(hits, misses):
                share = share_of(self.rows_in(hits), self.rows_in(misses), design_effect, tail)
                if SHARES[metric].doubled:
                    return share.transformed(SHARES[metric].figure)
                return share
            case Count(cells, per_day):
                count = count_of(self.rows_in(cells), design_effect, tail)
                if per_day:
                    return count.transformed(lambda rows: rows / days)
                return count
            case ValuePerDay() if costs:
                return self._value_per_day(costs, days, design_effect, tail)
        raise ValueError(f"{metric} does not follow from a confusion matrix and these costs")

    def money_figure(
        self,
        metric: str,
        amounts: AmountTotals,
        design_effect: DesignEffect,
        tail: float | None,
        *,
        days: float,
        costs: Costs | None,
    ) -> Figure:
        """For a metric that depends on the `amounts` of these rows."""
        spec = METRICS[metric]
        match spec.formula:
            case AmountRatio(hits, misses):
                figure = amounts.share(hits, misses, design_effect, tail)
            case AmountPerDay(cells):
                total = amounts.total(cells, design_effect, tail)
                figure = total.transformed(lambda amount: amount / days)
            case ValuePerDay() if costs:
                total = self._value_by_amount(costs, amounts, design_effect, tail)
                figure = total.transformed(lambda value: value / days)
            case _:
                raise ValueError(f"{metric} does not follow from amounts and these costs")
        return figure.undefined_where(amounts.mostly_lacking(spec.label_decisions))

    def _value_by_amount(
        self, costs: Costs, amounts: AmountTotals, design_effect: DesignEffect, tail: float | None
    ) -> Figure:
        prices = costs.prices
        outcomes = []
        for name, cells in _OUTCOMES.items():
            terms = [(prices[name].fixed, count_of(self.rows_in(cells), design_effect, tail))]
            if prices[name].per_amount:
                terms.append((prices[name].per_amount, amounts.total(cells, design_effect, tail)))
            outcomes.append(terms)
        abstained = self.rows_in(_ABSTENTIONS).rows  # known without labels, so not weighted
        rows = WeightedRows(abstained, abstained, abstained, np.ones_like(abstained))
        amount = amounts.plain(_ABSTENTIONS)
        outcomes.append(
            [
                (prices["abstain"].fixed, count_of(rows, design_effect, tail)),
                (prices["abstain"].per_amount, count_of(amount, design_effect, tail)),
            ]
        )
        n = np.sum([self.rows_in(cells).rows for cells in _OUTCOMES.values()], axis=0)
        return priced_sum(outcomes, n)

    def _value_per_day(
        self, costs: Costs, days: float, design_effect: DesignEffect, tail: float | None
    ) -> Figure:
        """Σ cost · Σw over the outcomes, with each Σw taken as a compound Poisson count.

        Its variance is Σw², plus one more row's worth so that an outcome not yet seen has some.
        """
        prices = costs.prices
        outcomes = [(prices[name].fixed, self.rows_in(cells)) for name, cells in _OUTCOMES.items()]
        n = np.sum([each.rows for _, each in outcomes], axis=0)
        value = sum(cost * each.total for cost, each in outcomes)
        variance = sum(cost**2 * (each.squares + each.heaviest**2) for cost, each in outcomes)
        abstained = self.rows_in(_ABSTENTIONS).rows  # known without labels, so not weighted
        value = value + prices["abstain"].fixed * abstained
        variance = variance + prices["abstain"].fixed ** 2 * abstained
        return normal(value / days, variance * design_effect / days**2, n, tail)
