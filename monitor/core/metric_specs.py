"""The metrics that ontarget measures. Configuration, gauges and outputs all take their names from here."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["binary", "multiclass", "regression"]
Unit = Literal["ratio", "rows", "number"]

_BINARY: tuple[Task, ...] = ("binary",)
_CLASSES: tuple[Task, ...] = ("binary", "multiclass")
_REGRESSION: tuple[Task, ...] = ("regression",)
_ANY = _CLASSES + _REGRESSION


@dataclass(frozen=True)
class Metric:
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
        Metric("precision", "Share of positive decisions that are right", _CLASSES, per_class=True),
        Metric("recall", "Share of answered positives that the model caught", _CLASSES, per_class=True),
        Metric("f1", "Harmonic mean of precision and recall", _CLASSES, per_class=True),
        Metric("accuracy", "Share of answered rows that are right", _CLASSES),
        Metric("baseline_accuracy", "Accuracy of always guessing the commonest class", _CLASSES),
        Metric("coverage", "Share of rows that the model answered", _ANY, needs_labels=False),
        Metric("labelled_share", "Share of rows that have a label", _ANY, needs_labels=False),
        Metric("flag_rate", "Share of rows with a positive decision", _BINARY, needs_labels=False),
        Metric("flagged_per_day", "Positive decisions per day", _BINARY, "number", needs_labels=False),
        Metric("false_positive_rate", "Share of answered negatives flagged", _BINARY, higher_is_better=False),
        Metric("true_positives", "Flagged rows that are positive", _BINARY, "rows"),
        Metric("false_positives", "Flagged rows that are negative", _BINARY, "rows", higher_is_better=False),
        Metric("false_negatives", "Passed rows that are positive", _BINARY, "rows", higher_is_better=False),
        Metric("true_negatives", "Passed rows that are negative", _BINARY, "rows"),
        Metric("roc_auc", "Area under the ROC curve", _BINARY, needs_scores=True),
        Metric("average_precision", "Area under the precision-recall curve", _BINARY, needs_scores=True),
        Metric("brier", "Mean squared error of the probability", _BINARY, needs_scores=True, higher_is_better=False),
        Metric(
            "calibration_error",
            "Mean gap between probability and outcome over ten equal bins",
            _BINARY,
            needs_scores=True,
            higher_is_better=False,
        ),
        Metric("value_per_day", "Gains less costs per day", _BINARY, "number"),
        Metric("rmse", "Root mean squared error", _REGRESSION, "number", higher_is_better=False),
        Metric("mae", "Mean absolute error", _REGRESSION, "number", higher_is_better=False),
        Metric("r2", "Share of the variance that the model explains", _REGRESSION, "number"),
    )
}
