"""Every metric of one span of rows, for each group."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from monitor.core.cells import ANSWERED_ROWS, FLAGGED, LABELLED_ROWS, PASSED, cells_where
from monitor.core.formulas import CurveArea, MajorityShare, ProbabilityLoss, Residuals
from monitor.core.metric_specs import METRICS
from monitor.counts.histogram import Histogram
from monitor.counts.query import Array
from monitor.counts.scores import Scores
from monitor.metrics import curves
from monitor.metrics.amounts import AmountTotals
from monitor.metrics.intervals import (
    DesignEffect,
    Figure,
    WeightedRows,
    bounded_mean,
    class_mean,
    share_of,
)
from monitor.metrics.losses import Probabilities, regression_figure
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.window_amounts import amount_totals

_AREA_UNDER = {"roc": curves.roc_auc, "precision_recall": curves.average_precision}


def decisions_judged(metric: str) -> list[int]:
    """The decisions whose labels a metric needs, as an index for arrays."""
    return list(METRICS[metric].label_decisions)


class Figures:
    """Evaluates the metrics' formulas. Arrays are by group, as in `Outcomes`.

    A metric that needs no labels must be read from plain counts: weighted ones hold an unlabelled
    row twice, as itself and in the weights of the labelled rows.
    """

    def __init__(
        self, outcomes: Outcomes, histogram: Callable[[], Histogram], days: float, defaulted: bool
    ) -> None:
        """`histogram` is called only for an area. `defaulted`: unlabelled rows take the default."""
        self.outcomes = outcomes
        self.days = days
        self._histogram = histogram
        self._defaulted = defaulted
        self._model = outcomes.queries.model
        self._any_unrepresented = bool(outcomes.unrepresented.any())
        self._figures: dict[tuple[str, bytes, float | None], Figure] = {}

    def of(self, metric: str, design_effect: DesignEffect, tail: float | None) -> Figure:
        key = metric, np.asarray(design_effect, float).tobytes(), tail
        if key not in self._figures:
            figure = self._evaluate(metric, design_effect, tail)
            self._figures[key] = self._where_known(metric, figure)
        return self._figures[key]

    def by_class(self, metric: str, design_effect: DesignEffect, tail: float | None) -> Figure:
        """By group and class."""
        figure = self.outcomes.class_totals.figure(metric, np.reshape(design_effect, (-1, 1)), tail)
        if self.lacks_true_class(metric):
            return figure.undefined_where(np.array(True))
        if METRICS[metric].label_decisions == (FLAGGED,) and self.outcomes.strata.families:
            return figure  # it rests on the labels of the rows predicted as that class alone
        return figure.undefined_where(self.outcomes.unrepresented[:, FLAGGED, None])

    def lacks_true_class(self, metric: str) -> bool:
        """Whether the metric needs more of a label than that the prediction was wrong."""
        return self._model.hides_true_class and METRICS[metric].needs_true_class

    @cached_property
    def amounts(self) -> AmountTotals:
        return amount_totals(self.outcomes)

    @cached_property
    def probabilities(self) -> Probabilities:
        return Probabilities(self.outcomes)

    @property
    def scores(self) -> Scores:
        """Of all rows together. They are counted only for a model that has areas under curves."""
        return self._histogram().overall

    @cached_property
    def rankings(self) -> list[curves.Ranking]:
        outcomes = self.outcomes
        return [
            curves.rank(scores, outcomes.strata, factors, self._defaulted)
            for scores, factors in zip(self._histogram().groups, outcomes.weights, strict=True)
        ]

    def _evaluate(self, metric: str, design_effect: DesignEffect, tail: float | None) -> Figure:
        spec = METRICS[metric]
        if spec.is_class_mean(self._model.task):
            judged = self.outcomes.totals.rows_in(ANSWERED_ROWS & LABELLED_ROWS).rows
            return class_mean(self.by_class(metric, design_effect, tail))._replace(n=judged)
        if self._model.counts_money(metric):
            return self.outcomes.totals.money_figure(
                metric, self.amounts, design_effect, tail, days=self.days, costs=self._model.costs
            )
        match spec.formula:
            case MajorityShare():
                return self._majority_share(design_effect, tail)
            case CurveArea() as area:
                return self._area(area, design_effect, tail)
            case ProbabilityLoss("squared_error"):
                return self.probabilities.brier_score(design_effect, tail)
            case ProbabilityLoss("calibration_gap"):
                return self.probabilities.calibration_error(design_effect, tail)
            case Residuals() as residuals:
                return regression_figure(residuals, self.outcomes, design_effect, tail)
        return self.outcomes.totals.figure(
            metric, design_effect, tail, days=self.days, costs=self._model.costs
        )

    def _where_known(self, metric: str, figure: Figure) -> Figure:
        """Undefined in the groups whose labels cannot give it."""
        decisions = decisions_judged(metric)
        if self.lacks_true_class(metric):
            return figure.undefined_where(np.array(True))
        if METRICS[metric].unit != "ratio":
            figure = figure.undefined_where(self._nothing_known(decisions))
        if self._any_unrepresented:
            figure = figure.undefined_where(self.outcomes.unrepresented[:, decisions].any(axis=1))
        return figure

    def _nothing_known(self, decisions: list[int]) -> Array:
        """By group. A count is not zero just because there are no rows, or no labels on them."""
        has_rows, has_labels = self._occupied
        no_rows = ~has_rows.any(axis=1)
        no_labels = has_rows[:, decisions].any(axis=1) & ~has_labels[:, decisions].any(axis=1)
        return np.asarray(no_rows | no_labels)

    @cached_property
    def _occupied(self) -> tuple[Array, Array]:
        """Whether there are rows, and labelled rows, by group and decision."""
        return self.outcomes.rows.sum(axis=-1) > 0, self.outcomes.labelled_rows.sum(axis=-1) > 0

    def _area(self, area: CurveArea, design_effect: DesignEffect, tail: float | None) -> Figure:
        areas = [_AREA_UNDER[area.curve](ranking, tail is not None) for ranking in self.rankings]
        value, effective_rows = np.array(areas).T
        judged = self.outcomes.totals.rows_in(
            LABELLED_ROWS & cells_where(area.label_decisions)
        ).rows
        return bounded_mean(value, effective_rows / design_effect, judged, tail)

    def _majority_share(self, design_effect: DesignEffect, tail: float | None) -> Figure:
        outcomes = self.outcomes
        judged = outcomes.answered & outcomes.labelled
        classes = max(outcomes.queries.classes, 1)
        by_label = outcomes.moments(outcomes.true_class * judged, judged, classes)
        commonest = by_label[:, np.arange(outcomes.groups), by_label[1].argmax(axis=1)]
        rest = np.maximum(by_label.sum(axis=2) - commonest, 0)
        heaviest = outcomes.heaviest[:, [PASSED, FLAGGED]].max(axis=1)
        hits = WeightedRows._make([*commonest, heaviest])
        misses = WeightedRows._make([*rest, heaviest])
        return share_of(hits, misses, design_effect, tail)
