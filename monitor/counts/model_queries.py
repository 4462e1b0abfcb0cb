"""What a joined row means, as SQL: its decision, its truth, its stratum. Every count rests on these few sheets."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.config.model import Model
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.unusable import CODES, RETRACTED
from monitor.counts.vocabulary import Vocabulary
from monitor.sql.dialect import Dialect

# A row seen as one yes-or-no question has a call and a truth. In a binary model the question is "positive?".
# In multiclass it is "this class?", or with no class in focus "right?", to which every answer says yes.
PASSED, FLAGGED, ABSTAINED, UNSCORED = range(4)
NO, YES, PENDING, PENDING_YES = range(4)  # the last is unlabelled, and yes once `default` applies
DECISIONS = LABELS = 4

NOT_A_PROBABILITY = 10  # the decile of a score that lies outside 0 to 1
_PROBABILITY_SLACK = 1e-3
DELAY_STEPS = 16  # delay bins to a doubling
DELAY_BINS = 512


class Strata(NamedTuple):
    """Sets of rows whose chance of a label differs, besides the decision."""

    edges: tuple[float, ...] = ()  # a band of scores starts at each
    families: tuple[
        int, ...
    ] = ()  # multiclass: the family of each predicted class, or empty for just one

    @property
    def bands(self) -> int:
        return len(self.edges) + 1

    @property
    def size(self) -> int:
        return self.bands * (max(self.families, default=0) + 1)


def cells(
    decisions: tuple[int, ...] = tuple(range(DECISIONS)),
    labels: tuple[int, ...] = tuple(range(LABELS)),
) -> Array:
    """A mask over calls and truths."""
    mask = np.zeros((DECISIONS, LABELS))
    mask[np.ix_(decisions, labels)] = 1
    return mask


def bits(size: int) -> int:
    return (size - 1).bit_length()


def delay_of_bin(index: np.typing.ArrayLike) -> np.typing.NDArray[np.float64]:
    """The longest delay in a bin, in microseconds. The first bin is for labels known at once."""
    return np.where(np.asarray(index) > 0, 1e6 * 2 ** ((np.asarray(index) - 1) / DELAY_STEPS), 0)


@dataclass(frozen=True, eq=False)
class ModelQueries:
    """A model's rows under its live cuts. Decisions and labels are class codes, and those after the last class.

    Cuts are always in the user's own scale. A joined row's score is the user's times `Model.direction`.
    """

    model: Model
    vocabulary: Vocabulary
    dialect: Dialect
    rule: DecisionRule
    unfolded: bool = False  # whether the segment values that are folded into (other) are told apart

    @property
    def cut(self) -> float | None:
        return self.rule.fixed_threshold

    @property
    def low_cut(self) -> float | None:
        return self.rule.fixed_negative_below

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

    def groups(self, by: str | None) -> list[str]:
        return (
            self.vocabulary.segment_names(self.model.segments.index(by), unfolded=self.unfolded)
            if by
            else [""]
        )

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
        return f"coalesce(label, {self.unlabelled})"

    def decision(self, focus: int | None) -> str:
        if self.model.task == "binary":
            return self.predicted_class()
        others = (
            f"ELSE {FLAGGED}" if focus is None else f"WHEN {focus} THEN {FLAGGED} ELSE {PASSED}"
        )
        silent = f"WHEN {self.abstained} THEN {ABSTAINED} WHEN {self.unscored} THEN {UNSCORED}"
        return f"CASE ({self.predicted_class()}) {silent} {others} END"

    def label(self, focus: int | None) -> str:
        if self.model.task == "regression":
            return f"CASE WHEN label IS NULL THEN {PENDING} ELSE {YES} END"
        if self.model.task == "binary":
            return f"coalesce(label, {PENDING_YES if self.default == 1 else PENDING})"
        asked = "predicted" if focus is None else focus
        cases = f"WHEN label = {asked} THEN {YES} WHEN label IS NOT NULL THEN {NO}"
        if self.default is not None:
            cases += f" WHEN {'predicted' if self.default < 0 else self.default} = {asked} THEN {PENDING_YES}"
        return f"CASE {cases} ELSE {PENDING} END"

    def group_axis(self, by: str | None) -> Axis:
        if not by:
            return Axis("group", "0", 0)
        code, groups = f"s{self.model.segments.index(by)}", len(self.groups(by))
        if by in self.model.judged_segments and not self.unfolded:
            code = f"least({code}, {groups - 1})"
        return Axis("group", code, bits(groups))

    def stratum_axis(self, strata: Strata) -> Axis:
        terms = [
            f"CASE WHEN score >= {self.dialect.number(edge)} THEN 1 ELSE 0 END"
            for edge in strata.edges
        ]
        for family in sorted(set(strata.families) - {0}):
            members = ", ".join(
                str(code) for code, own in enumerate(strata.families) if own == family
            )
            terms.append(
                f"CASE WHEN predicted IN ({members}) THEN {family * strata.bands} ELSE 0 END"
            )
        return Axis("stratum", " + ".join(terms) or "0", bits(strata.size))

    def question_axes(self, focus: int | None) -> tuple[Axis, Axis]:
        return Axis("decision", self.decision(focus), bits(DECISIONS)), Axis(
            "label", self.label(focus), bits(LABELS)
        )

    def bucket_axis(self, time: str, origin: int, width: int) -> Axis:
        """Bucket b holds the times in (origin + b * width, origin + (b + 1) * width]."""
        return Axis("bucket", self.dialect.divide(f"{time} - ({origin + 1})", width), 36)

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
        )
        return CountQuery(
            (*axes, Axis("code", "unusable", bits(CODES))), where=f"unusable > {RETRACTED}"
        )

    def stock(self, by: str | None) -> CountQuery:
        """Whether a row's label is `given`, and whether it is `no_error`. One that was retracted is both."""
        right = (
            "label IS NOT NULL"
            if self.model.task == "regression"
            else f"label = {self.predicted_class()}"
        )
        given = f"CASE WHEN label IS NOT NULL OR unusable = {RETRACTED} THEN 1 ELSE 0 END"
        no_error = f"CASE WHEN {right} OR unusable = {RETRACTED} THEN 1 ELSE 0 END"
        return CountQuery(
            (self.group_axis(by), Axis("given", given, 1), Axis("no_error", no_error, 1))
        )

    def scores(self, by: str | None, focus: int | None = None) -> CountQuery:
        return CountQuery(
            (self.group_axis(by), *self.question_axes(focus)),
            where="score IS NOT NULL",
            by_score=True,
        )

    def outcomes(self, by: str | None, strata: Strata) -> CountQuery:
        axes = (
            self.group_axis(by),
            self.stratum_axis(strata),
            Axis("predicted_class", self.predicted_class(), bits(self.unscored + 1)),
            Axis("true_class", self.true_class(), bits(self.unlabelled + 1)),
        )
        power = self.dialect.power
        if self.model.task == "regression":
            error, true_class = (
                "(predicted - label)",
                f"(label - {self.dialect.number(self.vocabulary.centre)})",
            )
            powers = {"error": f"abs{error}", "error2": power(error, 2), "error4": power(error, 4)}
            return CountQuery(
                axes,
                tuple((powers | {"truth": true_class, "truth2": power(true_class, 2)}).items()),
            )
        if self.model.task == "multiclass" or not self.model.scored:
            return CountQuery(axes)
        # Where lower is positive, a score that is a probability is that of negative.
        positive = "(1 + score)" if self.model.lower_is_positive else "score"
        probable = f"{positive} BETWEEN {-_PROBABILITY_SLACK:e} AND {1 + _PROBABILITY_SLACK:e}"
        tenth = f"greatest(least(ceil({positive} * 10), 10), 1) - 1"
        decile = f"CASE WHEN {probable} THEN {tenth} ELSE {NOT_A_PROBABILITY} END"
        chance = f"CASE WHEN {probable} THEN {positive} ELSE 0 END"
        return CountQuery(
            (*axes, Axis("decile", decile, 4)), (("chance", chance), ("chance2", power(chance, 2)))
        )

    def _label_kind_axes(self) -> tuple[Axis, Axis]:
        """Labels come at their own pace for each class and each decision; in multiclass, for right and wrong ones."""
        side = self.label(None) if self.model.task == "multiclass" else self.decision(None)
        return Axis("side", side, bits(DECISIONS)), Axis(
            "true_class", self.true_class(), bits(self.classes)
        )

    def _delay_bin(self, delay: str) -> str:
        seconds = f"greatest({delay}, 1000000) / {self.dialect.number(1e6)}"
        steps = f"ceil(ln({seconds}) * {DELAY_STEPS / math.log(2):.17e})"
        return f"CASE WHEN {delay} <= 0 THEN 0 ELSE least({steps} + 1, {DELAY_BINS - 1}) END"

    def delays(self) -> CountQuery:
        """`mistake` is 0, or one more than the delay bin of a first label that this one corrected."""
        mistake = "0"
        if self.model.tracks_corrections:
            first = self._delay_bin(f"known - t - {self.dialect.integer('mistaken_for')} * 1000000")
            mistake = f"CASE WHEN mistaken_for IS NULL THEN 0 ELSE {first} + 1 END"
        delays = (
            Axis("delay", self._delay_bin("known - t"), bits(DELAY_BINS)),
            Axis("mistake", mistake, 10),
        )
        return CountQuery(
            (*self._label_kind_axes(), *delays), where="label IS NOT NULL AND known IS NOT NULL"
        )

    def arrivals(self, origin: int, width: int) -> CountQuery:
        axes = (
            self.bucket_axis("greatest(known, t)", origin, width),
            Axis("label", self.label(None), 1),
        )
        return CountQuery(axes, where="label IS NOT NULL AND known IS NOT NULL")
