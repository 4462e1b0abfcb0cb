"""What a joined row means, as SQL, and the few queries on which every count rests."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.config.model import Model
from monitor.config.tags import tag_thresholds
from monitor.core.cells import (
    ABSTAINED,
    DECISIONS,
    FLAGGED,
    LABELS,
    NO,
    PASSED,
    PENDING,
    PENDING_YES,
    UNSCORED,
    YES,
)
from monitor.counts.amounts import AMOUNT_GRADES, amount_grade
from monitor.counts.cohorts import ONE_COHORT, Cohorts, Condition, Trait
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.unusable import CODES, RETRACTED
from monitor.counts.versions import Pairing, of_version, pairings
from monitor.counts.vocabulary import Vocabulary
from monitor.sql.dialect import Dialect

NOT_A_PROBABILITY = 10  # the decile of a score that lies outside 0 to 1
_PROBABILITY_SLACK = 1e-3  # by which rounding may take a probability outside
_DELAY_STEPS = 16  # delay bins to a doubling, so that a wait is right to about 4%
DELAY_BINS = 512  # which reach from a second to over a century
_SECOND = 1_000_000
_BUCKET_BITS = 36  # enough for the finest buckets since a grid's origin
IS_OBSERVABLE = "(coalesce(observable, 1) = 1)"
_TIMED_LABELS = "label IS NOT NULL AND known IS NOT NULL"


class Strata(NamedTuple):
    """Sets of rows whose chance of a label differs, besides the decision.

    A stratum's number is its flat index in an array of `shape`.
    """

    edges: tuple[float, ...] = ()  # a band of scores starts at each
    families: tuple[int, ...] = ()  # multiclass: each predicted class's; empty if there is just one
    cohorts: Cohorts = ONE_COHORT

    @property
    def bands(self) -> int:
        return len(self.edges) + 1

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of cohorts, of families and of bands."""
        return self.cohorts.size, max(self.families, default=0) + 1, self.bands

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Selection(NamedTuple):
    """What a cycle has learned of how rows come to have a label. The tuples hold decisions."""

    fully_labelled: tuple[int, ...] = ()  # each of their rows stands for itself, whatever `chance`
    # Their `chance` is that of being observable, so other labelled rows are no part of the sample.
    sampled_by_observing: tuple[int, ...] = ()
    # Audits cover their unobservable rows, so that each observable one stands for itself alone.
    audited: tuple[int, ...] = ()
    censored: bool = False  # flagged rows cannot show their outcome, so they get no default label


def cells(
    decisions: tuple[int, ...] = tuple(range(DECISIONS)),
    labels: tuple[int, ...] = tuple(range(LABELS)),
) -> Array:
    """A mask over decisions and labels."""
    mask = np.zeros((DECISIONS, LABELS))
    mask[np.ix_(decisions, labels)] = 1
    return mask


def bits(size: int) -> int:
    """How many it takes to number so many values."""
    return (size - 1).bit_length()


def delay_of_bin(index: np.typing.ArrayLike) -> np.typing.NDArray[np.float64]:
    """The longest delay in a bin, in microseconds. The first bin is for labels known at once."""
    bins = np.asarray(index)
    return np.where(bins > 0, _SECOND * 2 ** ((bins - 1) / _DELAY_STEPS), 0)


def one_if(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


@dataclass(frozen=True, eq=False)
class ModelQueries:
    """The SQL and queries for one model's rows, under its live decision rule.

    A class is its code in the vocabulary. The codes after the last class stand for no class.
    `focus` is the class that a multiclass question is about; see `core/cells.py`.
    """

    model: Model
    vocabulary: Vocabulary
    dialect: Dialect
    rule: DecisionRule
    unfolded: bool = False  # whether the segment values that are folded into (other) are told apart
    selection: Selection = field(default_factory=Selection)
    as_observed: bool = False  # whether each observable row has the default label from the start

    @property
    def classes(self) -> int:
        return len(self.vocabulary.classes)

    @property
    def abstained(self) -> int:
        return self.classes

    @property
    def unscored(self) -> int:
        return self.classes + 1

    @property
    def unlabelled(self) -> int:
        return self.classes

    @property
    def default(self) -> int | None:
        """The class of a row left unlabelled, or -1 for its predicted class.

        The silence of a source that has no labels at all means nothing.
        """
        name = self.model.labels.default
        if name is None or not self.vocabulary.label_codes:
            return None
        code = self.vocabulary.class_code(name)
        return -1 if code is None else code

    @property
    def has_unobservable_rows(self) -> bool:
        """Whether `observable` may keep some rows from the default label."""
        return self.default is not None and bool(self.model.predictions.observable)

    def groups(self, by: str | None) -> list[str]:
        """The values of the segment column `by`, in the order of their codes."""
        if not by:
            return [""]
        return self.vocabulary.segment_names(self.model.segments.index(by), unfolded=self.unfolded)

    def predicted_class(self) -> str:
        rule = self.rule
        if self.model.task == "regression":
            return f"CASE WHEN predicted IS NULL THEN {self.unscored} ELSE 0 END"
        if rule.threshold is None:
            return f"coalesce(predicted, {self.unscored})"
        required = rule.required_columns()
        meets_threshold = rule.meets_threshold_sql(self.dialect)
        if self.model.task == "multiclass":
            required.append("predicted")
            cases = f"WHEN {meets_threshold} THEN predicted ELSE {self.abstained}"
        elif rule.negative_below is None:
            cases = f"WHEN {meets_threshold} THEN 1 ELSE 0"
        else:
            not_negative = rule.meets_negative_below_sql(self.dialect)
            cases = (
                f"WHEN {meets_threshold} THEN 1 WHEN {not_negative} THEN {self.abstained} ELSE 0"
            )
        undecidable = " OR ".join(f"{column} IS NULL" for column in required)
        return f"CASE WHEN {undecidable} THEN {self.unscored} {cases} END"

    def true_class(self) -> str:
        if self.model.task == "regression":
            return f"CASE WHEN label IS NULL THEN {self.unlabelled} ELSE 0 END"
        return f"coalesce({self._label_column()}, {self.unlabelled})"

    def decision(self, focus: int | None) -> str:
        if self.model.task == "binary":
            return self.predicted_class()
        answered = f"ELSE {FLAGGED}"
        if focus is not None:
            answered = f"WHEN {focus} THEN {FLAGGED} ELSE {PASSED}"
        unanswered = f"WHEN {self.abstained} THEN {ABSTAINED} WHEN {self.unscored} THEN {UNSCORED}"
        return f"CASE ({self.predicted_class()}) {unanswered} {answered} END"

    def label(self, focus: int | None) -> str:
        if self.model.task == "regression":
            return f"CASE WHEN label IS NULL THEN {PENDING} ELSE {YES} END"
        label = self._label_column()
        if self.model.task == "binary":
            return f"coalesce({label}, {PENDING_YES if self.default == 1 else PENDING})"
        asked = "predicted" if focus is None else focus
        cases = f"WHEN {label} = {asked} THEN {YES} WHEN {label} IS NOT NULL THEN {NO}"
        if self.default is not None:
            default = "predicted" if self.default < 0 else self.default
            cases += f" WHEN {default} = {asked} THEN {PENDING_YES}"
        return f"CASE {cases} ELSE {PENDING} END"

    def group_axis(self, by: str | None) -> Axis:
        if not by:
            return Axis("group", "0", 0)
        code = f"s{self.model.segments.index(by)}"
        groups = len(self.groups(by))
        if by in self.model.judged_segments and not self.unfolded:
            code = f"least({code}, {groups - 1})"
        return Axis("group", code, bits(groups))

    @property
    def pairs_per_row(self) -> int:
        return self.vocabulary.tags(self.model)

    def conditions(self, where: Mapping[str, Iterable[str]]) -> list[str]:
        """SQL for a row that has one of the values, for each of the segment columns."""
        conditions = []
        for column, values in where.items():
            index = self.model.segments.index(column)
            codes = self.vocabulary.codes_spelt_like(index, values) or [-1]
            conditions.append(f"s{index} IN ({', '.join(map(str, codes))})")
        return conditions

    def stratum_axis(self, strata: Strata) -> Axis:
        terms = [one_if(f"score >= {self.dialect.number(edge)}") for edge in strata.edges]
        for family in sorted(set(strata.families) - {0}):
            members = [str(code) for code, own in enumerate(strata.families) if own == family]
            in_family = f"predicted IN ({', '.join(members)})"
            terms.append(f"CASE WHEN {in_family} THEN {family * strata.bands} ELSE 0 END")
        if strata.cohorts.leaves:
            cohort = self.cohort_axis(strata.cohorts).expression
            terms.append(f"{cohort} * {strata.size // strata.cohorts.size}")
        return Axis("stratum", " + ".join(terms) or "0", bits(strata.size))

    def cohort_axis(self, cohorts: Cohorts) -> Axis:
        if not cohorts.leaves:
            return Axis("cohort", "0", 0)
        cases = [
            f"WHEN {' AND '.join(map(self._condition, leaf.conditions))} THEN {leaf.cohort}"
            for leaf in cohorts.leaves
            if leaf.cohort
        ]
        return Axis("cohort", f"CASE {' '.join(cases)} ELSE 0 END", bits(cohorts.size))

    @property
    def traits(self) -> list[Trait]:
        """All that a row's chance of a label may depend on, besides its own prediction."""
        traits = [Trait("segment", place) for place in range(len(self.model.segments))]
        has_chances = self.model.predictions.chance or self.model.labels.chance
        if self.model.predictions.amount and not has_chances:  # which follow amounts exactly
            traits.append(Trait("amount"))
        if tag_thresholds(self.model):
            traits.append(Trait("any flag"))
        if self.model.task == "regression":
            return traits
        versions = range(len(self._pairings))
        return traits + [Trait("version", place) for place in versions]

    def trait(self, trait: Trait) -> str:
        if trait.kind == "amount":
            return amount_grade(self.dialect)
        if trait.kind == "any flag":
            return "any_flag"
        if trait.kind == "version":
            return of_version(self.predicted_class(), trait.place)
        return f"least(s{trait.place}, {self.trait_codes(trait) - 1})"

    def trait_name(self, trait: Trait) -> str:
        if trait.kind == "amount":
            return "amount"
        if trait.kind == "any flag":
            return "whether any tag was flagged"
        if trait.kind == "version":
            return f"the decision of version {self._pairings[trait.place].version}"
        return self.model.segments[trait.place]

    def trait_codes(self, trait: Trait) -> int:
        if trait.kind == "amount":
            return AMOUNT_GRADES
        if trait.kind == "any flag":
            return len((False, True))
        if trait.kind == "version":
            return self.unscored + 1
        return len(self.vocabulary.segment_names(trait.place))

    @property
    def _pairings(self) -> list[Pairing]:
        return pairings(self.model, self.vocabulary.paired_versions)

    def _condition(self, condition: Condition) -> str:
        if condition.trait.is_ordered:
            comparison = "<=" if condition.among else ">"
            return f"({self.trait(condition.trait)}) {comparison} {max(condition.codes)}"
        operator = "IN" if condition.among else "NOT IN"
        codes = ", ".join(map(str, condition.codes))
        return f"({self.trait(condition.trait)}) {operator} ({codes})"

    def question_axes(self, focus: int | None) -> tuple[Axis, Axis]:
        decision = Axis("decision", self.decision(focus), bits(DECISIONS))
        return decision, Axis("label", self.label(focus), bits(LABELS))

    def bucket_axis(self, time: str, origin: int, width: int) -> Axis:
        """Bucket b holds the times in (origin + b * width, origin + (b + 1) * width]."""
        return Axis("bucket", self.dialect.divide(f"{time} - ({origin + 1})", width), _BUCKET_BITS)

    def timeline(
        self, origin: int, width: int, by: str | None, focus: int | None, strata: Strata
    ) -> CountQuery:
        axes = self.bucket_axis("t", origin, width), self.group_axis(by), self.stratum_axis(strata)
        return CountQuery((*axes, *self.question_axes(focus)))

    def unusable_labels(
        self, origin: int, width: int, by: str | None, focus: int | None
    ) -> CountQuery:
        """The rows whose label is not understood, unreadable or disputed."""
        axes = (
            self.bucket_axis("t", origin, width),
            self.group_axis(by),
            Axis("decision", self.decision(focus), bits(DECISIONS)),
            Axis("code", "unusable", bits(CODES)),
        )
        return CountQuery(axes, where=f"unusable > {RETRACTED}")

    def given_labels(self, by: str | None) -> CountQuery:
        """Rows by whether a label is `given`, and is `no_error`. A retracted one is both."""
        right = f"label = {self.predicted_class()}"
        if self.model.task == "regression":
            right = "label IS NOT NULL"
        given = Axis("given", one_if(f"label IS NOT NULL OR unusable = {RETRACTED}"), 1)
        no_error = Axis("no_error", one_if(f"{right} OR unusable = {RETRACTED}"), 1)
        return CountQuery((self.group_axis(by), given, no_error))

    def scores(
        self, by: str | None, focus: int | None = None, cohorts: Cohorts = ONE_COHORT
    ) -> CountQuery:
        axes = self.group_axis(by), self.cohort_axis(cohorts), *self.question_axes(focus)
        return CountQuery(axes, where="score IS NOT NULL", by_score=True)

    def outcomes(self, by: str | None, strata: Strata) -> CountQuery:
        """Rows by predicted and true class, with the sums that the task's metrics need."""
        axes = (
            self.group_axis(by),
            self.stratum_axis(strata),
            Axis("predicted_class", self.predicted_class(), bits(self.unscored + 1)),
            Axis("true_class", self.true_class(), bits(self.unlabelled + 1)),
        )
        if self.model.task == "regression":
            return CountQuery(axes, self._error_sums())
        if self.model.task == "multiclass" or not self.model.scored:
            return CountQuery(axes)
        # Where lower is positive, a score that is a probability is that of negative.
        positive = "(1 + score)" if self.model.lower_is_positive else "score"
        probable = f"{positive} BETWEEN {-_PROBABILITY_SLACK:e} AND {1 + _PROBABILITY_SLACK:e}"
        tenth = f"greatest(least(ceil({positive} * 10), 10), 1) - 1"
        decile = f"CASE WHEN {probable} THEN {tenth} ELSE {NOT_A_PROBABILITY} END"
        chance = f"CASE WHEN {probable} THEN {positive} ELSE 0 END"
        sums = ("chance", chance), ("chance2", self.dialect.power(chance, 2))
        return CountQuery((*axes, Axis("decile", decile, bits(NOT_A_PROBABILITY + 1))), sums)

    def delays(self) -> CountQuery:
        """Labels by delay, for each true class and `side`, since each has its own delays.

        `side` is the decision, or in multiclass whether the answer was right. `mistake` is 0, or
        one more than the delay bin of a first label that this one corrected.
        """
        side = self.label(None) if self.model.task == "multiclass" else self.decision(None)
        mistake = "0"
        if self.model.tracks_corrections:
            mistaken_for = f"{self.dialect.integer('mistaken_for')} * {_SECOND}"
            first = self._delay_bin(f"known - t - {mistaken_for}")
            mistake = f"CASE WHEN mistaken_for IS NULL THEN 0 ELSE {first} + 1 END"
        axes = (
            Axis("side", side, bits(DECISIONS)),
            Axis("true_class", self.true_class(), bits(self.classes)),
            Axis("delay", self._delay_bin("known - t"), bits(DELAY_BINS)),
            Axis("mistake", mistake, bits(DELAY_BINS + 1)),
        )
        return CountQuery(axes, where=_TIMED_LABELS)

    def arrivals(self, origin: int, width: int) -> CountQuery:
        """Labels by the bucket in which they became known, and by source if there are several."""
        bucket = self.bucket_axis("greatest(known, t)", origin, width)
        axes = [bucket, Axis("label", self.label(None), 1)]
        if self.model.has_label_list:
            axes.append(Axis("source", "entry", bits(len(self.model.label_sources))))
        return CountQuery(tuple(axes), where=_TIMED_LABELS)

    def _label_column(self) -> str:
        if not self.as_observed:
            return "label"
        default = "predicted" if self.default == -1 else self.default
        return f"coalesce(label, CASE WHEN {IS_OBSERVABLE} THEN {default} END)"

    def _error_sums(self) -> tuple[tuple[str, str], ...]:
        error = "(predicted - label)"
        centred = f"(label - {self.dialect.number(self.vocabulary.centre)})"
        return (
            ("error", f"abs{error}"),
            ("error2", self.dialect.power(error, 2)),
            ("error4", self.dialect.power(error, 4)),
            ("truth", centred),
            ("truth2", self.dialect.power(centred, 2)),
        )

    def _delay_bin(self, delay: str) -> str:
        seconds = f"greatest({delay}, {_SECOND}) / {self.dialect.number(_SECOND)}"
        steps = f"ceil(ln({seconds}) * {_DELAY_STEPS / math.log(2):.17e})"
        return f"CASE WHEN {delay} <= 0 THEN 0 ELSE least({steps} + 1, {DELAY_BINS - 1}) END"
