"""What one evaluation of one model finds. Gauges, alerts and reports are all drawn from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

Status = Literal["breached", "at_risk", "unknown", "met"]
Severity = Literal["critical", "warning"]

NO_SEGMENT_VALUE = "(none)"
FOLDED_SEGMENT_VALUES = "(other)"


class Subject(NamedTuple):
    """What a verdict is about: a target, overall or in one segment."""

    target: str
    segment: str | None = None
    segment_value: str | None = None


class UsualLag(NamedTuple):
    """How old the newest rows get between one load and the next, in microseconds.

    None until a daemon has seen some arrive.
    """

    predictions: int | None = None
    labels: int | None = None


class Arrivals(NamedTuple):
    """When a daemon saw labels that carry no time arrive. Times are microseconds."""

    began: int  # to watch
    by_hour: tuple[tuple[int, int], ...]  # each hour's last arrival, and how many came in the hour
    labelled: int  # rows that had a label in the latest cycle
    history: int  # how far back those were counted


class Stall(NamedTuple):
    """A stop in labels that carry no time, which the rows cannot show. Times are microseconds."""

    since: int
    noticed_at: int
    labelled: int = 0  # rows that had a label at the latest look
    history: int = 0  # how far back those were counted


class PastIncidents(NamedTuple):
    """What keeps one subject's incidents from paging twice. Times are microseconds."""

    subject: Subject
    known_until: int  # an incident that was over by this prediction time is no news
    resolved_until: int | None  # rows up to this time belong to an incident that has resolved


class SourceCounts(NamedTuple):
    """What a source holds for a period. A retracted label counts as a label, and as no error."""

    rows: int
    labels: int
    no_errors: int  # of the labels


class Checkpoint(NamedTuple):
    """The rows that a verdict rested on, kept so that their loss shows. Times are microseconds."""

    start: int
    end: int
    counts: SourceCounts
    figure_rows: int = 0  # the rows that its figure rested on
    min_window_end: int = 0  # a window that ends earlier cannot overturn the verdict


@dataclass(frozen=True)
class OpenAlerts:
    """A model's firing alerts, and what else its earlier cycles left for the next."""

    breached: frozenset[Subject] = frozenset()
    lingering: frozenset[Subject] = frozenset()
    degrading: frozenset[Subject] = frozenset()
    unknown: frozenset[Subject] = frozenset()
    usual_lag: UsualLag = field(default_factory=UsualLag)
    stall: Stall | None = None
    label_arrivals: Arrivals | None = None
    past_incidents: tuple[PastIncidents, ...] = ()
    data_missing: bool = False
    checkpoints: Mapping[Subject, Checkpoint] = field(default_factory=dict)
    label_checkpoint: Checkpoint | None = None


class Measurement(NamedTuple):
    """One metric in one window. None is undefined, and `reason` then says why."""

    window: str
    window_end: datetime
    segment: str | None
    segment_value: str | None
    of_class: str | None
    metric: str
    value: float | None
    lower: float | None
    upper: float | None
    provisional: float | None
    n: int  # the rows that `value` rests on, unweighted
    hits: int | None  # of those, the rows in the numerator, where the metric is a share of rows
    reason: str | None


class Grounds(NamedTuple):
    """The figure that is past a limit, and the rows that it is of."""

    sentences: str  # those that say so, with which the verdict's reason begins
    value: float
    start: datetime
    end: datetime
    rows: int
    interval: tuple[float, float] | None = None  # of a settled figure
    # Of a burn-rate window:
    errors: int = 0
    waiting: int = 0  # rows without a label, which count as correct


@dataclass(frozen=True)
class Verdict:
    """Whether one subject meets its target, and why."""

    subject: Subject
    status: Status
    reason: str  # sentences: what broke, by how much, on how many rows, when, at which threshold
    metric: str
    window: str
    bound: Literal["min", "max"]
    limit: float
    severity: Severity
    measurement: Measurement | None

    # Past the limit. `period` has the prediction times of a breach's latest significant period.
    # One that starts after the end of the period already paged for is a new incident.
    period: tuple[datetime, datetime] | None = None
    recovering: bool = False  # the latest rows meet the target
    lingering: bool = False  # past the limit for so long that it deserves ModelTargetAtRisk
    degrading: bool = False  # its latest rows are past the limit: ModelTargetDegrading
    breaks_at: datetime | None = None  # when its window would be past the limit, at their rate

    # Why it is unknown.
    model_failed: bool = False  # the scores went missing, or the flags stopped
    cleared: bool = False  # the labels that proved a firing breach no longer do, so it resolves
    idle: bool = False  # the window has no rows, as on a quiet night
    needs_attention: bool = False  # a cause that deserves a warning, even if it was never judged
    figure_withheld: bool = False  # a fault in the labels leaves its figure undefined
    labels_unusable: bool = False  # that fault is a rise in labels that cannot be used

    can_page: bool = True  # False when too few rows get labels for any drop to be significant
    never_pages: bool = False  # nor could it lately, which deserves ModelTargetCannotPage

    checkpoint: Checkpoint | None = None  # where it calls for an alert
    advice: str | None = None  # the threshold that would meet the policy, as a sentence
    diagnosis: str | None = None  # where the excess errors are, as sentences
    onset: str | None = None  # the diagnosis's first sentence, if that says when the drop began
    grounds: Grounds | None = None  # where it is past its limit

    @property
    def alerts_on_limit(self) -> bool:
        """Whether it calls for an alert that says that rows are past the limit."""
        return self.status == "breached" or self.lingering or self.degrading


class Budget(NamedTuple):
    """A target's errors in a period, and how many its limit allows on those rows. Both weighted."""

    start: datetime
    end: datetime
    errors: float
    allowed: float

    @property
    def used(self) -> float | None:
        """As a share, above 1 once it is overspent. None if the limit allows no error at all."""
        return self.errors / self.allowed if self.allowed > 0 else None

    @property
    def left(self) -> float | None:
        return None if self.used is None else 1 - self.used


@dataclass(frozen=True)
class LabelSummary:
    """What was learned about the labels of one decision."""

    decision: str  # "positive" or "negative"; outside binary, "answered"
    wait: timedelta  # until labels have settled
    basis: Literal["declared", "label times", "labelled share", "still growing"]
    wait_by_label: Mapping[str, timedelta]  # 99th percentile, where labels carry a time
    share: float | None  # of settled rows that ever get a label


class LabelledRows(NamedTuple):
    """One decision's settled rows, and how many of them each labelled one stands for."""

    decision: str  # "positive", "negative" or "abstained"; outside binary, "answered"
    rows: int
    labelled: int  # with those that took the default label
    weights: tuple[float, float] | None  # the least and the most; None if they stand for no others


class Weighting(NamedTuple):
    """How the labelled rows of a settled window were chosen and weighted."""

    window: str
    window_end: datetime
    decisions: tuple[LabelledRows, ...]
    methods: tuple[str, ...]  # sentences


@dataclass(frozen=True)
class Confusion:
    """Weighted rows of a settled window, by (decision, label)."""

    window: str
    classes: tuple[str, ...]  # in a binary model, "negative" and "positive"
    cells: Mapping[tuple[str, str], float]
    window_end: datetime


class Band(NamedTuple):
    """A figure and its confidence interval."""

    value: float | None
    lower: float | None
    upper: float | None


class TargetFigure(NamedTuple):
    """A target's figure at a candidate threshold, on the target's own window and rows."""

    target: str
    value: float | None
    segment_value: str | None = None  # where that is weaker than all rows together
    since: datetime | None = None  # if it is of the rows since a breach's onset instead


@dataclass(frozen=True)
class SweepPoint:
    """The figures at one candidate threshold."""

    threshold: float
    figures: Mapping[str, Band]  # by metric name; binary sweeps include the four confusion counts
    negative_below: float | None = None
    # For the threshold explorer:
    targets: tuple[TargetFigure, ...] = ()
    all_scored: Mapping[str, Band] = field(default_factory=dict)  # if abstained rows were passed


class CalibrationBin(NamedTuple):
    """One point of a reliability diagram."""

    mean_score: float
    positive_share: float
    rows: int


class Proposal(NamedTuple):
    """A threshold to try in a breach, for some segment values alone or with a target in doubt."""

    sentences: str
    threshold: float
    segment: str | None = None
    segment_values: tuple[str, ...] = ()
    unproven: tuple[str, ...] = ()  # the metrics of the targets that it cannot yet vouch for


@dataclass(frozen=True)
class Advice:
    """The settled rows of one window at other thresholds."""

    window: str
    curve: tuple[SweepPoint, ...]  # by rising threshold; a few hundred points at most
    live: SweepPoint | None
    recommended: SweepPoint | None
    reason: str
    # By metric. They differ where the labels of flagged rows settle before the others.
    window_ends: Mapping[str, datetime] = field(default_factory=dict)
    proposal: Proposal | None = None  # which a page prefers to `recommended`


@dataclass(frozen=True)
class Estimate:
    """A figure for the window that ends now, from its rows' scores alone. It never pages."""

    window: str
    metric: str
    value: float
    # Mean absolute error of the same method on windows that have since settled.
    past_error: float | None


@dataclass(frozen=True)
class Estimation:
    """What the scores alone say of the rows whose labels are still to come."""

    estimates: tuple[Estimate, ...] = ()
    # By window, 0 to 1, against the settled period.
    score_drift: Mapping[str, float] = field(default_factory=dict)
    # By target: its estimate is clearly past the limit.
    warnings: Mapping[str, str] = field(default_factory=dict)
    # The targets whose warning would end. Of any others there is no telling.
    cleared: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Evaluation:
    """All that one cycle found out about one model."""

    model: str
    at: datetime
    measurements: tuple[Measurement, ...]
    verdicts: tuple[Verdict, ...]
    threshold: float | None = None  # None where each row carries its own, or the model has none
    negative_below: float | None = None
    lower_is_positive: bool = False
    checked_at: datetime | None = None  # when the ledger was last compared in full with its sources
    newest_prediction: datetime | None = None
    # By name: predictions_read, labels_read, predictions, labelled.
    rows: Mapping[str, int] = field(default_factory=dict)
    left_out: Mapping[str, int] = field(default_factory=dict)  # rows by snake_case reason
    label_profile: tuple[LabelSummary, ...] = ()
    weighting: Weighting | None = None
    version_column: str | None = None  # the segment whose values are the model's versions
    data_missing: str | None = None  # why ModelDataMissing should fire
    awaiting_first_load: bool = False  # the missing predictions may yet come with a nightly load
    labels_stalled: str | None = None  # why ModelLabelsStalled should fire
    usual_lag: UsualLag = field(default_factory=UsualLag)
    stall: Stall | None = None
    label_arrivals: Arrivals | None = None
    past_incidents: tuple[PastIncidents, ...] = ()
    label_checkpoint: Checkpoint | None = None  # of a model with labels.default
    confusions: tuple[Confusion, ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()  # of the longest settled window
    reference: Mapping[str, float] = field(default_factory=dict)  # offline figures by metric
    budgets: Mapping[Subject, Budget] = field(default_factory=dict)  # over the latest month
    advice: Advice | None = None
    estimation: Estimation = field(default_factory=Estimation)
    notes: tuple[str, ...] = ()  # sentences that a person should read beside the figures
