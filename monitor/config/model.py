"""One monitored model: where its rows are, what they mean, and its targets."""

from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from monitor.config.alert_labels import AlertLabels
from monitor.config.base import (
    Duration,
    Period,
    Section,
    SegmentValue,
    Text,
    Texts,
    Window,
    Windows,
    as_list,
)
from monitor.config.locations import Endpoint, FilesPath
from monitor.config.probabilities import EVERY_ENTRY, LARGEST, restated
from monitor.config.spellings import Encoding, TimeFormat, Zone
from monitor.core.metric_specs import METRICS, Task
from monitor.core.results import Severity
from monitor.core.tags import TAG_SEGMENT


class Rows(Section):
    """Where rows are kept, and how their times and text are written."""

    source: str | None = Field(
        default=None,
        description="The entry of `sources` that holds the table or answers the query.",
    )
    table: str | None = Field(default=None, description="A table or view, as name or schema.name.")
    query: str | None = Field(default=None, description="A SELECT, in place of `table`.")
    path: FilesPath | None = Field(
        default=None,
        description="A file, folder, glob or table's folder, local or s3://, in place of `source`.",
    )
    endpoint: Endpoint | None = Field(
        default=None, description="The URL of the store that holds an s3:// path, if not AWS."
    )
    id: Texts = Field(
        default=("id",), description="The column or columns that join predictions to labels."
    )
    timezone: Zone = Field(
        default="UTC", description="The zone of times that state none, such as Europe/Berlin."
    )
    time_format: TimeFormat | None = Field(default=None, description="Such as %d/%m/%Y %H:%M.")
    encoding: Encoding | None = Field(default=None, description="Of text files, such as cp1250.")
    max_silence: Duration = Field(
        default=timedelta(), description="No silence up to this long is ever reported."
    )


class Predictions(Rows):
    """The rows that the model has scored."""

    time: Text = Field(default="time", description="The column that says when the row was scored.")
    score: Text = Field(
        default="score", description="The column of scores; in multiclass, of confidences."
    )
    predicted: Text | None = Field(
        default=None, description="The column of predicted classes or values."
    )
    probabilities: dict[Text, Text] | None = Field(
        default=None,
        description="The column for each class or tag, {column, classes} or {column}.",
        json_schema_extra={"properties": {"classes": {"type": "array"}}},
    )
    where: str | None = Field(
        default=None, description="A SQL condition. Rows that do not meet it are left out."
    )
    segments: Texts = Field(default=(), description="Columns to break the figures down by.")
    version: Text | None = Field(
        default=None, description="The column that names the model's version."
    )
    repeats: Literal["latest", "separate"] | None = Field(
        default=None, description="How an id that is scored again and again counts."
    )
    chance: Text | None = Field(
        default=None, description="The column of each row's probability of getting a label."
    )
    observable: Text | None = Field(
        default=None, description="The true/false column that says if the outcome could be seen."
    )
    amount: Text | None = Field(
        default=None, description="The column of what each row is worth, from 0 up."
    )
    entity: Text | None = Field(
        default=None, description="A column, such as the customer, whose rows share outcomes."
    )

    @model_validator(mode="before")
    @classmethod
    def _probabilities_in_one_column(cls, given: Any) -> Any:
        return restated(given)


class Labels(Rows):
    """The true outcomes. Without a location of their own, they sit on the prediction rows."""

    label: Text = Field(default="label", description="The column that holds the true outcome.")
    time: Text | None = Field(
        default=None, description="The column that says when the label became known."
    )
    chance: Text | None = Field(
        default=None, description="The column of the probability with which the row was chosen."
    )
    correct: Text | None = Field(
        default=None,
        description="In place of `label`: the column that says if the model was right.",
    )
    conflicts: Literal["latest", "majority"] | None = Field(
        default=None, description="Which of an id's labels counts."
    )
    reviewer: Text | None = Field(
        default=None, description="With `majority`: the column that says who voted."
    )
    positive: Texts = Field(default=(), description="Binary: the values that mean positive.")
    negative: Texts = Field(default=(), description="Binary: the values that mean negative.")
    constant: Text | None = Field(
        default=None, description="The label of every row listed, such as positive."
    )
    maturity: Duration | None = Field(
        default=None, description="How long labels take. Learned if not given."
    )
    default: Text | None = Field(
        default=None, description="The label of a row that has none by then."
    )
    missing: Literal["random", "unknown"] = Field(
        default="random", description="Whether labelled rows stand for the rest."
    )
    known_in_advance: bool = Field(
        default=False,
        description="Labels may be known long before their prediction, as in a golden set.",
    )

    @property
    def inline(self) -> bool:
        """Whether the labels sit on the prediction rows."""
        return self.table is None and self.query is None and self.path is None


class CombinedLabels(Labels):
    """What several label sources amount to. It has no location or columns of its own."""

    @classmethod
    def of(cls, sources: tuple[Labels, ...]) -> "CombinedLabels":
        last = sources[-1]
        constants = {source.constant for source in sources}
        # A list of one class, such as chargebacks, makes the labelled rows no sample.
        lists_one_class = len(constants - {None}) == 1
        is_no_sample = lists_one_class or any(source.missing == "unknown" for source in sources)
        return cls.model_construct(
            # Delays that are learned from only some of the labels would make the wait too short.
            time=last.time if all(source.time for source in sources) else None,
            chance=next((source.chance for source in sources if source.chance), None),
            correct=next((source.correct for source in sources if source.correct), None),
            constant=last.constant if len(constants) == 1 else None,
            maturity=last.maturity,
            default=last.default,
            missing="unknown" if is_no_sample and last.default is None else last.missing,
            known_in_advance=any(source.known_in_advance for source in sources),
            max_silence=max(source.max_silence for source in sources),
        )

    @property
    def inline(self) -> bool:
        """Even labels on the prediction rows are joined by id, to be weighed against the others."""
        return False


def _as_sources(given: Any) -> Any:
    if not as_list(given):
        raise ValueError("must not be empty")
    return as_list(given)


LabelSources = Annotated[
    tuple[Labels, ...],
    BeforeValidator(_as_sources, json_schema_input_type=Labels | list[Labels]),
]


class ThresholdColumn(Section):
    """A threshold that each prediction row carries."""

    column: Text


class ThresholdQuery(Section):
    """A threshold that a query gives, as one number."""

    source: str
    query: str


class ThresholdBySegment(Section):
    """A threshold for each value of a segment."""

    by: Text = Field(description="The column whose value picks the threshold.")
    values: dict[SegmentValue, float] = Field(description="The threshold of each value listed.")
    default: float = Field(description="The threshold of all other rows.")


def _threshold_form(given: Any) -> str:
    if not isinstance(given, dict | Section):
        return "fixed"
    if dict(given).keys() & {"source", "query"}:
        return "by query"
    if dict(given).keys() & {"by", "values", "default"}:
        return "by segment"
    return "by column"


Threshold = Annotated[
    Annotated[float, Tag("fixed")]
    | Annotated[ThresholdColumn, Tag("by column")]
    | Annotated[ThresholdQuery, Tag("by query")]
    | Annotated[ThresholdBySegment, Tag("by segment")],
    Discriminator(_threshold_form),
]


class Price(Section):
    """What a row is worth: `fixed`, plus `per_amount` times its amount."""

    fixed: float = 0
    per_amount: float = 0


def _cost_form(given: Any) -> str:
    return "by amount" if isinstance(given, dict | Section) else "a number"


Cost = Annotated[
    Annotated[float, Tag("a number")] | Annotated[Price, Tag("by amount")],
    Discriminator(_cost_form),
]


class Costs(Section):
    """What one row of each outcome is worth: gains are positive, costs negative."""

    tp: Cost = 0
    fp: Cost = 0
    fn: Cost = 0
    tn: Cost = 0
    abstain: Cost = 0

    @property
    def prices(self) -> dict[str, Price]:
        """By outcome."""
        return {
            outcome: cost if isinstance(cost, Price) else Price(fixed=cost)
            for outcome, cost in self
        }

    @property
    def by_amount(self) -> bool:
        return any(price.per_amount for price in self.prices.values())


class Target(Section):
    """A limit on one metric over one window, and how a breach of it alerts."""

    metric: str = Field(json_schema_extra={"enum": list(METRICS)})
    min: float | None = None
    max: float | None = None
    window: Window = Field(
        default="24h", description="The period of prediction time that is judged."
    )
    by: Text | None = Field(default=None, description="Also judge each value of this column.")
    where: dict[Text, Annotated[Texts, Field(min_length=1)]] = Field(
        default_factory=dict, description="Judge only the rows with these segment values, together."
    )
    of_class: Text | None = Field(None, alias="class")
    given_name: str | None = Field(None, alias="name")
    severity: Severity = "critical"
    pending_for: Duration = Field(default=timedelta(), alias="for")
    keep_firing_for: Duration = timedelta()
    rule: Literal["significant", "early", "plain"] = "significant"

    @property
    def bound(self) -> Literal["min", "max"]:
        return "max" if self.min is None else "min"

    @property
    def limit(self) -> float:
        return next(limit for limit in (self.min, self.max) if limit is not None)

    @property
    def name(self) -> str:
        if self.given_name:
            return self.given_name
        parts = [self.metric, self.window]
        if self.by:
            parts.append(f"by_{self.by}")
        if self.of_class:
            parts.append(f"class_{self.of_class}")
        if self.bound == "max":
            parts.append("max")
        if self.severity == "warning":
            parts.append("warning")
        return "_".join(parts)

    @property
    def only_tag(self) -> str | None:
        """In a multilabel model: the tag that it judges, if that is just one."""
        tags = self.where.get(TAG_SEGMENT, ())
        return tags[0] if len(tags) == 1 else None

    def with_class_as_segment(self) -> "Target":
        """In a multilabel model a tag is a segment value, so `class` is a kind of `where`."""
        if self.of_class is None:
            return self
        where = {**self.where, TAG_SEGMENT: (self.of_class,)}
        name = self.given_name if self.where else self.name
        return self.model_copy(update={"of_class": None, "where": where, "given_name": name})


class Model(Section):
    """One monitored model."""

    given_task: Literal["binary", "multiclass", "multilabel", "regression"] = Field(
        default="binary", alias="task"
    )
    predictions: Predictions
    label_sources: LabelSources = Field(
        default_factory=lambda: (Labels(),),
        alias="labels",
        description="One source, or a list in which the first that has a label for a row decides.",
    )
    threshold: Threshold | None = Field(
        default=None, description="A number, {column}, {source, query} or {by, values, default}."
    )
    negative_below: Threshold | None = Field(
        default=None, description="Binary: scores from here up to `threshold` are abstentions."
    )
    strict: bool = Field(
        default=False, description="A score equal to the threshold does not meet it."
    )
    lower_is_positive: bool = Field(
        default=False, description="Binary: scores up to the threshold are positive."
    )
    windows: Windows = ("1h", "24h", "7d")
    targets: tuple[Target, ...] = ()
    interval: Period | None = None
    history: Period | None = Field(default=None, description="How far back rows are read.")
    reference: dict[str, float] = Field(
        default_factory=dict, description="Offline figures, by metric."
    )
    costs: Costs | None = None
    alert_labels: AlertLabels = Field(
        default_factory=dict, description="Put on the model's alerts, for receivers to `match`."
    )
    compute: Literal["local", "source"] = "local"

    @field_validator("predictions")
    @classmethod
    def _whole_map_of_tags(cls, rows: Predictions, info: ValidationInfo) -> Predictions:
        column = rows.score.removesuffix(f"[{LARGEST}]")
        if info.data.get("given_task") != "multilabel" or column == rows.score:
            return rows
        return rows.model_copy(update={"score": f"{column}[{EVERY_ENTRY}]", "predicted": None})

    @field_validator("targets")
    @classmethod
    def _tags_as_segments(
        cls, targets: tuple[Target, ...], info: ValidationInfo
    ) -> tuple[Target, ...]:
        if info.data.get("given_task") != "multilabel":
            return targets
        return tuple(target.with_class_as_segment() for target in targets)

    @property
    def task(self) -> Task:
        """How its rows are counted. For multilabel, see core/tags.py."""
        return "binary" if self.given_task == "multilabel" else self.given_task

    @property
    def is_multilabel(self) -> bool:
        return self.given_task == "multilabel"

    @property
    def tags(self) -> tuple[str, ...]:
        """Those that a multilabel model's settings name. A map's are only in its rows."""
        return tuple(self.predictions.probabilities or ()) if self.is_multilabel else ()

    @property
    def has_score_map(self) -> bool:
        return self.predictions.score.endswith(f"[{EVERY_ENTRY}]")

    @property
    def has_entities(self) -> bool:
        """Whether groups of joined rows tend to share an outcome, as one row's tags do."""
        return bool(self.predictions.entity) or self.is_multilabel

    @cached_property
    def labels(self) -> Labels:
        """The only label source, or the combined view of several."""
        if len(self.label_sources) == 1:
            return self.label_sources[0]
        return CombinedLabels.of(self.label_sources)

    @property
    def has_label_list(self) -> bool:
        return len(self.label_sources) > 1

    @property
    def has_label_times(self) -> bool:
        """Whether any label source is dated. `labels.time` says whether all are."""
        return any(source.time for source in self.label_sources)

    @property
    def pools_labels(self) -> bool:
        """Whether anything but time decides between an id's labels: votes, or their sources."""
        return self.has_label_list or self.labels.conflicts == "majority"

    @property
    def hides_true_class(self) -> bool:
        """Whether a label may say that a prediction was wrong, and not what was right."""
        return self.task == "multiclass" and self.labels.correct is not None

    def label_place(self, entry: int) -> str:
        """A label source's name in messages."""
        return f"labels[{entry}]" if self.has_label_list else "labels"

    @property
    def all_targets(self) -> tuple[Target, ...]:
        """A part of a model has fewer `targets`, but one threshold must serve all of these."""
        return self.targets

    @property
    def all_windows(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.windows, *(target.window for target in self.targets)]))

    @property
    def segments(self) -> tuple[str, ...]:
        """The columns to break down by, including the version and any that a target names."""
        named = [
            TAG_SEGMENT if self.is_multilabel else None,
            *self.predictions.segments,
            self.predictions.version,
            *(each.by for each in self.segment_thresholds.values()),
            *(target.by for target in self.targets),
            *(column for target in self.targets for column in target.where),
        ]
        return tuple(dict.fromkeys(column for column in named if column))

    @property
    def segment_thresholds(self) -> dict[str, ThresholdBySegment]:
        """Those of `threshold` and `negative_below` that go by a segment, by their key."""
        cuts = {"threshold": self.threshold, "negative_below": self.negative_below}
        return {key: cut for key, cut in cuts.items() if isinstance(cut, ThresholdBySegment)}

    @property
    def judged_segments(self) -> tuple[str, ...]:
        """The columns of which a target judges each value."""
        return tuple(dict.fromkeys(target.by for target in self.targets if target.by))

    @property
    def scored(self) -> bool:
        """Whether rows have a score. With `predicted`, only if it is named or has a threshold."""
        rows = self.predictions
        if self.task == "regression":
            return False
        return (
            rows.predicted is None or "score" in rows.model_fields_set or self.threshold is not None
        )

    @property
    def direction(self) -> int:
        """A score or threshold times this rises towards positive."""
        return -1 if self.lower_is_positive else 1

    @property
    def tracks_corrections(self) -> bool:
        """Whether a label's earlier classes, and their times, can be known."""
        dated = self.labels.time is not None and not self.labels.inline
        return dated and self.task != "regression" and self.predictions.repeats != "separate"

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(
            metric.name
            for metric in METRICS.values()
            if self.task in metric.tasks
            and (self.scored or not metric.needs_scores)
            and (self.costs is not None or not metric.needs_costs)
            and (self.predictions.amount is not None or not metric.needs_amounts)
        )

    def counts_money(self, metric: str) -> bool:
        """Whether the metric depends on the rows' amounts."""
        if METRICS[metric].needs_costs:
            return self.costs is not None and self.costs.by_amount
        return METRICS[metric].needs_amounts
