"""One entry for each metric. Configuration, gauges, policy, analysis and views all read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from monitor.core.cells import (
    ALL_ROWS,
    ANSWERED_ROWS,
    FLAGGED_ROWS,
    FN,
    FP,
    LABELLED_ROWS,
    PASSED,
    TN,
    TP,
)
from monitor.core.formulas import (
    AmountPerDay,
    AmountRatio,
    Count,
    CurveArea,
    Formula,
    MajorityShare,
    ProbabilityLoss,
    Ratio,
    Residuals,
    ValuePerDay,
)

Task = Literal["binary", "multiclass", "regression"]
Unit = Literal["ratio", "rows", "number"]

USUAL_TAIL = 0.025  # the chance left outside each limit of a 95% interval
PAGING_TAIL = 1e-4  # the significance level that pages; small, since every cycle repeats the test

_BINARY: tuple[Task, ...] = ("binary",)
_CLASSIFICATION: tuple[Task, ...] = ("binary", "multiclass")
_REGRESSION: tuple[Task, ...] = ("regression",)
_ANY = _CLASSIFICATION + _REGRESSION

_SMALL = 0.01  # a ratio this near to 0 or 1 is spelled with more digits
_ROUNDS_TO_ZERO = 5e-5  # even as a percentage with two decimals
_LARGE = 1000  # from here on, four significant digits leave no decimals


@dataclass(frozen=True)
class MetricSpec:
    """What a metric is, and how it is shown."""

    name: str
    meaning: str
    tasks: tuple[Task, ...]
    formula: Formula
    unit: Unit = "ratio"
    higher_is_better: bool = True
    per_class: bool = False  # in multiclass it is measured for each class, and averaged
    heading: str | None = None  # of its column in a table of thresholds, if it has one
    acronym: bool = False  # its name is written in capitals
    if_undefined: str = "No answered row in this window has a label."  # its denominator is 0
    estimated_for: tuple[Task, ...] = ()  # where scores estimate it before labels arrive
    # A metric that is no ratio of rows borrows from a ratio that is like it:
    design_effect_from: str = "accuracy"
    diagnosed_by: str = "accuracy"  # which locates a breach in time and among the segments

    @cached_property
    def label_decisions(self) -> tuple[int, ...]:
        """The decisions whose labels it needs."""
        return self.formula.label_decisions

    @cached_property
    def needs_labels(self) -> bool:
        return bool(self.label_decisions)

    @cached_property
    def needs_scores(self) -> bool:
        return isinstance(self.formula, CurveArea | ProbabilityLoss)

    @property
    def needs_true_class(self) -> bool:
        """In multiclass, whether it is not enough to know that a prediction was wrong."""
        counts_misses = self.per_class and PASSED in self.label_decisions
        return counts_misses or isinstance(self.formula, MajorityShare)

    @property
    def needs_costs(self) -> bool:
        return isinstance(self.formula, ValuePerDay)

    @property
    def needs_amounts(self) -> bool:
        return isinstance(self.formula, AmountRatio | AmountPerDay)

    @property
    def is_area(self) -> bool:
        return isinstance(self.formula, CurveArea)

    @property
    def is_volume(self) -> bool:
        """Whether it grows with the traffic."""
        return isinstance(self.formula, Count | AmountPerDay | ValuePerDay)

    @property
    def is_percentage(self) -> bool:
        """Areas and losses run from 0 to 1 too, but are not spoken of as percentages."""
        return self.unit == "ratio" and not self.needs_scores

    def is_class_mean(self, task: Task, of_class: str | None = None) -> bool:
        """Whether its value is the macro average over the classes."""
        return task == "multiclass" and self.per_class and not of_class

    def spell(self, value: float) -> str:
        if self.needs_scores:
            return f"{value:.3f}" if value >= _SMALL else f"{value:.2g}"
        if self.is_percentage:
            near_an_end = _ROUNDS_TO_ZERO < min(value, 1 - value) < _SMALL
            return f"{value:.2%}" if near_an_end else f"{value:.1%}"
        if self.unit == "rows" or abs(value) >= _LARGE:
            return f"{value:,.0f}"
        return f"{value:.4g}"


_SPECS = (
    MetricSpec(
        "precision",
        "Share of positive decisions that are right",
        _CLASSIFICATION,
        Ratio(hits=TP, misses=FP),
        per_class=True,
        heading="Precision",
        if_undefined="No labelled row was flagged.",
        estimated_for=_BINARY,
    ),
    MetricSpec(
        "recall",
        "Share of answered positives that the model caught",
        _CLASSIFICATION,
        Ratio(hits=TP, misses=FN),
        per_class=True,
        heading="Recall",
        if_undefined="No answered row is labelled positive.",
        estimated_for=_BINARY,
    ),
    MetricSpec(
        "f1",
        "Harmonic mean of precision and recall",
        _CLASSIFICATION,
        Ratio(hits=TP, misses=FP | FN, doubled=True),
        per_class=True,
        heading="F1",
        if_undefined="No answered row is labelled positive or was flagged.",
        estimated_for=_BINARY,
    ),
    MetricSpec(
        "accuracy",
        "Share of answered rows that are right",
        _CLASSIFICATION,
        Ratio(hits=TP | TN, misses=FP | FN),
        heading="Accuracy",
        estimated_for=_CLASSIFICATION,
    ),
    MetricSpec(
        "baseline_accuracy",
        "Accuracy of always guessing the commonest class",
        _CLASSIFICATION,
        MajorityShare(),
    ),
    MetricSpec(
        "coverage",
        "Share of rows that the model answered",
        _ANY,
        Ratio(hits=ANSWERED_ROWS, misses=ALL_ROWS - ANSWERED_ROWS),
        heading="Coverage",
    ),
    MetricSpec(
        "labelled_share",
        "Share of rows that have a label",
        _ANY,
        Ratio(hits=LABELLED_ROWS, misses=ALL_ROWS - LABELLED_ROWS),
    ),
    MetricSpec(
        "flag_rate",
        "Share of rows with a positive decision",
        _BINARY,
        Ratio(hits=FLAGGED_ROWS, misses=ALL_ROWS - FLAGGED_ROWS),
    ),
    MetricSpec(
        "flagged_per_day",
        "Positive decisions per day",
        _BINARY,
        Count(FLAGGED_ROWS, per_day=True),
        unit="number",
        heading="Flags/day",
        design_effect_from="flag_rate",
        diagnosed_by="flag_rate",
    ),
    MetricSpec(
        "false_positive_rate",
        "Share of answered negatives flagged",
        _BINARY,
        Ratio(hits=FP, misses=TN),
        higher_is_better=False,
        heading="FP rate",
        if_undefined="No answered row is labelled negative.",
    ),
    MetricSpec(
        "true_positives",
        "Flagged rows that are positive",
        _BINARY,
        Count(TP),
        unit="rows",
        design_effect_from="precision",
        diagnosed_by="recall",
    ),
    MetricSpec(
        "false_positives",
        "Flagged rows that are negative",
        _BINARY,
        Count(FP),
        unit="rows",
        higher_is_better=False,
        design_effect_from="precision",
        diagnosed_by="precision",
    ),
    MetricSpec(
        "false_negatives",
        "Passed rows that are positive",
        _BINARY,
        Count(FN),
        unit="rows",
        higher_is_better=False,
        diagnosed_by="recall",
    ),
    MetricSpec("true_negatives", "Passed rows that are negative", _BINARY, Count(TN), unit="rows"),
    MetricSpec(
        "roc_auc",
        "Area under the ROC curve",
        _BINARY,
        CurveArea("roc"),
        acronym=True,
        if_undefined="It takes both positive and negative labels.",
    ),
    MetricSpec(
        "average_precision",
        "Area under the precision-recall curve",
        _BINARY,
        CurveArea("precision_recall"),
        if_undefined="No scored row is labelled positive.",
    ),
    MetricSpec(
        "brier",
        "Mean squared error of the probability",
        _BINARY,
        ProbabilityLoss("squared_error"),
        higher_is_better=False,
    ),
    MetricSpec(
        "calibration_error",
        "Mean gap between probability and outcome over ten equal bins",
        _BINARY,
        ProbabilityLoss("calibration_gap"),
        higher_is_better=False,
    ),
    MetricSpec(
        "amount_precision",
        "Share of the flagged amount that is positive",
        _BINARY,
        AmountRatio(hits=TP, misses=FP),
        heading="Amount precision",
        if_undefined="No labelled row with an amount above 0 was flagged.",
        design_effect_from="precision",
        diagnosed_by="precision",
    ),
    MetricSpec(
        "amount_recall",
        "Share of the answered positives' amount that the model caught",
        _BINARY,
        AmountRatio(hits=TP, misses=FN),
        heading="Amount recall",
        if_undefined="No answered row with an amount above 0 is labelled positive.",
        design_effect_from="recall",
        diagnosed_by="recall",
    ),
    MetricSpec(
        "missed_amount_per_day",
        "Amount of the passed rows that are positive, per day",
        _BINARY,
        AmountPerDay(FN),
        unit="number",
        higher_is_better=False,
        heading="Missed a day",
        diagnosed_by="recall",
    ),
    MetricSpec(
        "value_per_day",
        "Gains less costs per day",
        _BINARY,
        ValuePerDay(),
        unit="number",
        heading="Value/day",
    ),
    MetricSpec(
        "rmse",
        "Root mean squared error",
        _REGRESSION,
        Residuals("root_mean_square"),
        unit="number",
        higher_is_better=False,
        acronym=True,
    ),
    MetricSpec(
        "mae",
        "Mean absolute error",
        _REGRESSION,
        Residuals("mean_absolute"),
        unit="number",
        higher_is_better=False,
        acronym=True,
    ),
    MetricSpec(
        "r2",
        "Share of the variance that the model explains",
        _REGRESSION,
        Residuals("r_squared"),
        unit="number",
        if_undefined="The labels do not vary.",
    ),
)

METRICS = {spec.name: spec for spec in _SPECS}

# The metrics that a threshold moves, in the order of a sweep's columns: ratios with a heading lead.
SWEPT_METRICS = tuple(
    spec.name
    for spec in sorted(_SPECS, key=lambda spec: spec.unit != "ratio" or not spec.heading)
    if spec.formula.moved_by_threshold
)


def estimated_metrics(task: Task) -> list[str]:
    return [spec.name for spec in _SPECS if task in spec.estimated_for]
