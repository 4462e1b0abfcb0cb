"""The metrics that ontarget measures. Configuration, gauges and outputs all take their names from here."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["binary", "multiclass", "regression"]
Unit = Literal["ratio", "rows", "number"]

USUAL_TAIL = 0.025  # the chance left outside each limit of a 95% interval

_BINARY: tuple[Task, ...] = ("binary",)
_CLASSES: tuple[Task, ...] = ("binary", "multiclass")
_REGRESSION: tuple[Task, ...] = ("regression",)
_ANY = _CLASSES + _REGRESSION


@dataclass(frozen=True)
class MetricSpec:
    name: str
    meaning: str
    tasks: tuple[Task, ...]
    unit: Unit = "ratio"
    needs_labels: bool = True
    needs_scores: bool = False
    per_class: bool = False
    higher_is_better: bool = True

    @property
    def is_percentage(self) -> bool:
        """Areas and losses run from 0 to 1 too, but are not spoken of as percentages."""
        return self.unit == "ratio" and not self.needs_scores

    def spell(self, value: float) -> str:
        if self.needs_scores:
            return f"{value:.3f}" if value >= 0.01 else f"{value:.2g}"
        if self.is_percentage:
            return f"{value:.2%}" if 5e-5 < min(value, 1 - value) < 0.01 else f"{value:.1%}"
        return f"{value:,.0f}" if self.unit == "rows" or abs(value) >= 1000 else f"{value:.4g}"


METRICS = {
    metric.name: metric
    for metric in (
        MetricSpec(
            "precision", "Share of positive decisions that are right", _CLASSES, per_class=True
        ),
        MetricSpec(
            "recall", "Share of answered positives that the model caught", _CLASSES, per_class=True
        ),
        MetricSpec("f1", "Harmonic mean of precision and recall", _CLASSES, per_class=True),
        MetricSpec("accuracy", "Share of answered rows that are right", _CLASSES),
        MetricSpec(
            "baseline_accuracy", "Accuracy of always guessing the commonest class", _CLASSES
        ),
        MetricSpec("coverage", "Share of rows that the model answered", _ANY, needs_labels=False),
        MetricSpec("labelled_share", "Share of rows that have a label", _ANY, needs_labels=False),
        MetricSpec(
            "flag_rate", "Share of rows with a positive decision", _BINARY, needs_labels=False
        ),
        MetricSpec(
            "flagged_per_day", "Positive decisions per day", _BINARY, "number", needs_labels=False
        ),
        MetricSpec(
            "false_positive_rate",
            "Share of answered negatives flagged",
            _BINARY,
            higher_is_better=False,
        ),
        MetricSpec("true_positives", "Flagged rows that are positive", _BINARY, "rows"),
        MetricSpec(
            "false_positives",
            "Flagged rows that are negative",
            _BINARY,
            "rows",
            higher_is_better=False,
        ),
        MetricSpec(
            "false_negatives",
            "Passed rows that are positive",
            _BINARY,
            "rows",
            higher_is_better=False,
        ),
        MetricSpec("true_negatives", "Passed rows that are negative", _BINARY, "rows"),
        MetricSpec("roc_auc", "Area under the ROC curve", _BINARY, needs_scores=True),
        MetricSpec(
            "average_precision", "Area under the precision-recall curve", _BINARY, needs_scores=True
        ),
        MetricSpec(
            "brier",
            "Mean squared error of the probability",
            _BINARY,
            needs_scores=True,
            higher_is_better=False,
        ),
        MetricSpec(
            "calibration_error",
            "Mean gap between probability and outcome over ten equal bins",
            _BINARY,
            needs_scores=True,
            higher_is_better=False,
        ),
        MetricSpec("value_per_day", "Gains less costs per day", _BINARY, "number"),
        MetricSpec(
            "rmse", "Root mean squared error", _REGRESSION, "number", higher_is_better=False
        ),
        MetricSpec("mae", "Mean absolute error", _REGRESSION, "number", higher_is_better=False),
        MetricSpec("r2", "Share of the variance that the model explains", _REGRESSION, "number"),
    )
}
