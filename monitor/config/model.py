"""One monitored model: where its rows are, what they mean, and its targets."""

from typing import Literal

from pydantic import Field

from monitor.catalog import METRICS, Task
from monitor.config.base import Duration, LocalPath, Period, Section, Text, Texts, Window, Windows
from monitor.results import Severity


class Rows(Section):
    source: str | None = None
    table: str | None = None
    query: str | None = None
    path: LocalPath | None = None
    id: Texts = ("id",)
    timezone: str = "UTC"
    time_format: str | None = None
    encoding: str | None = None


class Predictions(Rows):
    time: Text = "time"
    score: Text = "score"
    predicted: Text | None = None
    probabilities: dict[Text, Text] | None = None
    segments: Texts = ()
    version: Text | None = None
    repeats: Literal["latest", "separate"] | None = None


class Labels(Rows):
    label: Text = "label"
    time: Text | None = None
    positive: Texts = ()
    negative: Texts = ()
    constant: Text | None = None
    maturity: Duration | None = None
    default: Text | None = None
    missing: Literal["random", "unknown"] = "random"

    @property
    def inline(self) -> bool:
        """Whether the labels sit on the prediction rows."""
        return self.table is None and self.query is None and self.path is None


class ThresholdColumn(Section):
    column: Text


class ThresholdQuery(Section):
    source: str
    query: str


Threshold = float | ThresholdColumn | ThresholdQuery


class Costs(Section):
    """What one row of each outcome is worth: gains are positive, costs negative."""

    tp: float = 0
    fp: float = 0
    fn: float = 0
    tn: float = 0
    abstain: float = 0


class Target(Section):
    metric: str
    min: float | None = None
    max: float | None = None
    window: Window = "24h"
    by: Text | None = None
    of_class: Text | None = Field(None, alias="class")
    given_name: str | None = Field(None, alias="name")
    severity: Severity = "critical"
    pending_for: Duration = Field("0s", alias="for", validate_default=True)  # type: ignore[assignment]
    keep_firing_for: Duration = Field("0s", validate_default=True)  # type: ignore[assignment]
    rule: Literal["significant", "plain"] = "significant"

    @property
    def bound(self) -> Literal["min", "max"]:
        return "max" if self.min is None else "min"

    @property
    def limit(self) -> float:
        return next(limit for limit in (self.min, self.max) if limit is not None)

    @property
    def name(self) -> str:
        parts = [
            f"{self.metric}_{self.window}",
            self.by and f"by_{self.by}",
            self.of_class and f"class_{self.of_class}",
            self.bound == "max" and "max",
            self.severity == "warning" and "warning",
        ]
        return self.given_name or "_".join(part for part in parts if part)


class Model(Section):
    task: Task = "binary"
    predictions: Predictions
    labels: Labels = Field(default_factory=Labels)
    threshold: Threshold | None = None
    negative_below: Threshold | None = None
    strict: bool = False
    windows: Windows = ("1h", "24h", "7d")
    targets: tuple[Target, ...] = ()
    interval: Period | None = None
    history: Period | None = None
    reference: dict[str, float] = Field(default_factory=dict)
    costs: Costs | None = None
    compute: Literal["local", "source"] = "local"

    @property
    def all_windows(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.windows, *(target.window for target in self.targets)]))

    @property
    def segments(self) -> tuple[str, ...]:
        """The columns to break down by. The version is one of them, and so is any that a target names."""
        named = [*self.predictions.segments, self.predictions.version, *(target.by for target in self.targets)]
        return tuple(dict.fromkeys(column for column in named if column))

    @property
    def scored(self) -> bool:
        """Whether rows have a score. With `predicted` they need one only if it is named or a threshold is set."""
        rows = self.predictions
        if self.task == "regression":
            return False
        return rows.predicted is None or "score" in rows.model_fields_set or self.threshold is not None

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(
            metric.name
            for metric in METRICS.values()
            if self.task in metric.tasks
            and (self.scored or not metric.needs_scores)
            and (self.costs is not None or metric.name != "value_per_day")
        )
