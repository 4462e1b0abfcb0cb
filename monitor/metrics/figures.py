"""Every metric of one span of rows, for each group."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from monitor.core.metric_specs import METRICS
from monitor.counts.histogram import Histogram
from monitor.counts.model_queries import ABSTAINED, FLAGGED, PASSED, cells
from monitor.counts.query import Array
from monitor.metrics import curves
from monitor.metrics.intervals import (
    Figure,
    Mass,
    bounded_mean,
    class_mean,
    count_of,
    normal,
    share_of,
)
from monitor.metrics.losses import Probabilities, regression_figure
from monitor.metrics.outcomes import Outcomes, Question
from monitor.metrics.shares import OUTCOMES, SHARES

FLAGGED_ONLY = frozenset({"precision", "true_positives", "false_positives"})
VOLUMES = frozenset(
    {*OUTCOMES, "flagged_per_day", "value_per_day"}
)  # which grow with the rows in the window
_ABSTENTIONS = cells((ABSTAINED,))


def decisions_judged(metric: str) -> list[int]:
    """The decisions whose labels a metric needs."""
    if not METRICS[metric].needs_labels:
        return []
    if metric in FLAGGED_ONLY:
        return [FLAGGED]
    if metric in ("false_negatives", "true_negatives"):
        return [PASSED]
    return [PASSED, FLAGGED, ABSTAINED] if METRICS[metric].needs_scores else [PASSED, FLAGGED]


class Figures:
    def __init__(
        self, outcomes: Outcomes, histogram: Callable[[], Histogram], days: float, defaulted: bool
    ) -> None:
        self.outcomes, self.days = outcomes, days
        self._histogram, self._defaulted = histogram, defaulted
        self._model = outcomes.queries.model
        self._any_blind = bool(outcomes.blind.any())
        self._made: dict[tuple[str, float, float | None], Figure] = {}

    def of(self, metric: str, design_effect: float, tail: float | None) -> Figure:
        key = metric, design_effect, tail
        if key not in self._made:
            self._made[key] = self._defined(metric, self._measure(metric, design_effect, tail))
        return self._made[key]

    def _defined(self, metric: str, figure: Figure) -> Figure:
        decisions = decisions_judged(metric)
        if (
            decisions and METRICS[metric].unit != "ratio"
        ):  # a count of nothing known is not a count of zero
            labelled, rows = self._by_decision
            unknown = ~labelled[:, decisions].any(axis=1) & (
                rows[:, decisions].any(axis=1) | ~rows.any(axis=1)
            )
            figure = _without(figure, unknown)
        return (
            _without(figure, self.outcomes.blind[:, decisions].any(axis=1))
            if self._any_blind
            else figure
        )

    @cached_property
    def _by_decision(self) -> tuple[Array, Array]:
        return self.outcomes.labelled_rows.sum(axis=-1), self.outcomes.rows.sum(axis=-1)

    def by_class(self, metric: str, design_effect: float, tail: float | None) -> Figure:
        """By group and class. A class's precision rests on its own labels alone."""
        figure = share_figure(metric, self.outcomes.class_questions, design_effect, tail)
        lacking = self.outcomes.blind[:, FLAGGED, None]
        return _without(
            figure, lacking & (metric != "precision" or not self.outcomes.strata.families)
        )

    @cached_property
    def probabilities(self) -> Probabilities:
        return Probabilities(self.outcomes)

    @cached_property
    def rankings(self) -> list[curves.Ranking]:
        outcomes = self.outcomes
        return [
            curves.rank(scores, outcomes.strata, weights, self._defaulted)
            for scores, weights in zip(self._histogram().groups, outcomes.weights, strict=True)
        ]

    def _measure(self, metric: str, design_effect: float, tail: float | None) -> Figure:
        question = self.outcomes.question
        if self._model.task == "multiclass" and METRICS[metric].per_class:
            judged = share_figure("accuracy", question, design_effect, None).n
            return class_mean(self.by_class(metric, design_effect, tail))._replace(n=judged)
        if metric in SHARES:
            return share_figure(metric, question, design_effect, tail)
        if metric in OUTCOMES:
            return count_of(question.mass(OUTCOMES[metric]), design_effect, tail)
        match metric:
            case "flagged_per_day":
                flagged = count_of(question.mass(SHARES["flag_rate"].hits), design_effect, tail)
                daily = Figure(
                    flagged.value / self.days,
                    flagged.lower / self.days,
                    flagged.upper / self.days,
                    flagged.n,
                )
                return _without(daily, ~self.outcomes.rows.any(axis=(1, 2)))
            case "baseline_accuracy":
                return self._baseline(design_effect, tail)
            case "value_per_day":
                return self._worth(design_effect, tail)
            case "roc_auc" | "average_precision":
                area = curves.roc_auc if metric == "roc_auc" else curves.average_precision
                value, effective = np.array(
                    [area(ranking, tail is not None) for ranking in self.rankings]
                ).T
                judged = self.outcomes.labelled_rows[:, decisions_judged(metric)].sum(axis=(1, 2))
                return bounded_mean(value, effective / design_effect, judged, tail)
            case "brier":
                return self.probabilities.brier_score(design_effect, tail)
            case "calibration_error":
                return self.probabilities.calibration_error(design_effect, tail)
        return regression_figure(metric, self.outcomes, tail)

    def _baseline(self, design_effect: float, tail: float | None) -> Figure:
        outcomes = self.outcomes
        judged = outcomes.answered & outcomes.labelled
        by_label = outcomes.moments(
            outcomes.true_class * judged, judged, max(outcomes.queries.classes, 1)
        )
        commonest = by_label[:, np.arange(outcomes.groups), by_label[1].argmax(axis=1)]
        heaviest = outcomes.heaviest[:, [PASSED, FLAGGED]].max(axis=1)
        rest = np.maximum(by_label.sum(axis=2) - commonest, 0)
        return share_of(
            Mass._make([*commonest, heaviest]), Mass._make([*rest, heaviest]), design_effect, tail
        )

    def _worth(self, design_effect: float, tail: float | None) -> Figure:
        assert self._model.costs is not None
        return worth_per_day(
            self.outcomes.question, self._model.costs.model_dump(), self.days, design_effect, tail
        )


def worth_per_day(
    question: Question,
    costs: dict[str, float],
    days: float,
    design_effect: float,
    tail: float | None,
) -> Figure:
    kinds = dict(zip(("tp", "fp", "fn", "tn"), OUTCOMES.values(), strict=True))
    masses = {kind: question.mass(mask) for kind, mask in kinds.items()}
    judged = np.sum([mass.rows for mass in masses.values()], axis=0)
    abstained = question.mass(_ABSTENTIONS)
    masses["abstain"] = Mass(
        abstained.rows, abstained.rows, abstained.rows, np.zeros_like(abstained.rows)
    )
    value = np.sum([costs[kind] * mass.total for kind, mass in masses.items()], axis=0)
    variance = np.sum(
        [costs[kind] ** 2 * (mass.squares + mass.heaviest**2) for kind, mass in masses.items()],
        axis=0,
    )
    return normal(value / days, variance * design_effect / days**2, judged, tail)


def share_figure(
    metric: str, question: Question, design_effect: float, tail: float | None
) -> Figure:
    share = SHARES[metric]
    figure = share_of(question.mass(share.hits), question.mass(share.misses), design_effect, tail)
    if share.doubled:
        return Figure(
            share.figure(figure.value),
            share.figure(figure.lower),
            share.figure(figure.upper),
            figure.n,
        )
    return figure


def _without(figure: Figure, lacking: Array | np.bool_) -> Figure:
    return (
        figure._replace(value=np.where(lacking, np.nan, figure.value)) if lacking.any() else figure
    )
