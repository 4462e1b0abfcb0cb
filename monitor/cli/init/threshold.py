"""Proposes the threshold, and which side of it is positive."""

from dataclasses import dataclass

from monitor.cli.init import heuristics
from monitor.cli.init import vocabulary as vocab
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import Field

_FLOAT_DIGITS = 17  # the most that a 64-bit float needs


@dataclass(frozen=True)
class Gap:
    """Between the scores of two logged decisions."""

    below: float
    above: float
    lower_decision: str
    upper_decision: str

    def roundest(self, lower_is_positive: bool) -> float:
        """A score equal to the threshold is positive, so the threshold may touch that side only."""
        edge = self.below if lower_is_positive else self.above
        middle = (self.below + self.above) / 2
        rounded = (
            round(near, digits) for digits in range(1, _FLOAT_DIGITS) for near in (middle, edge)
        )
        return next((cut for cut in rounded if cut == edge or self.below < cut < self.above), edge)

    @property
    def is_positive_below(self) -> bool:
        return heuristics.means_positive(self.lower_decision)

    @property
    def is_positive_above(self) -> bool:
        """Beside -1, a 1 is the positive of a classifier but the inlier of an anomaly detector."""
        return heuristics.means_positive(self.upper_decision) and self.lower_decision != "-1"


@dataclass(frozen=True)
class ThresholdFindings:
    """What the sample says. The labels, which say which way the score runs, are read later."""

    scores: Picker
    score: Field | None = None  # of a binary model
    column: Field | None = None
    gap: Gap | None = None
    is_needless: bool = False  # a column holds the decision, and no score is used

    def propose(self, positives_score_lower: bool) -> Settings:
        lower = self._lower_is_positive(positives_score_lower)
        settings = self._threshold(lower)
        if lower:
            settings["lower_is_positive"] = True
        return settings

    def _lower_is_positive(self, positives_score_lower: bool) -> bool:
        flags_score_lower = self.gap and self.gap.is_positive_below
        if self.score is None or not (positives_score_lower or flags_score_lower):
            return False
        finding = f"The positives have the lower {self.score.name}"
        tell = self.scores.interview.assumptions.append
        if self._is_meant_to_rise(self.score):
            tell(
                f"{finding}, so the model does worse than chance. Check it, and `labels.positive`."
            )
            return False
        tell(
            f"{finding}, so `lower_is_positive` is set. If the other class is the one to catch,"
            " remove that and name the class in `labels.positive`."
        )
        return True

    def _is_meant_to_rise(self, score: Field) -> bool:
        """Turning such a score round would hide a broken model."""
        if self.gap:
            return self.gap.is_positive_above
        return (
            score.is_probability
            and bool(score.words & vocab.POSITIVE)
            and heuristics.means_positive(score.name)
        )

    def _threshold(self, lower_is_positive: bool) -> Settings:
        interview = self.scores.interview
        if interview.flags["threshold"] is not None and not self.is_needless:
            return {"threshold": interview.flags["threshold"]}
        if self.column:
            return {"threshold": {"column": self.column.name}}
        if self.score is None:
            return {}
        if self.gap:
            return {"threshold": self.gap.roundest(lower_is_positive)}
        side = "Up to" if lower_is_positive else "From"
        question = f"{side} which {self.score.name} does the model decide positive?"
        if heuristics.may_be_confidence(self.score):
            question = (
                f"No {self.score.name} is in the lower half of its scale. If it is the confidence"
                " in either class, start again with --predicted and the column of that class."
                f" {question}"
            )
        elif self.score.is_probability:
            return {"threshold": float(interview.assume("threshold", question, "0.5"))}
        return {"threshold": float(interview.answer("threshold", question))}


def find_column(scores: Picker, score: Field | None) -> Field | None:
    """`score` is None for the probabilities of classes."""
    if scores.interview.flags["threshold"] is not None:
        return None

    def fit(field: Field) -> float:
        is_off_scale = (score is None or score.is_probability) and (field.high or 0) > 1
        return 0 if is_off_scale else heuristics.as_threshold(field)

    return scores.find("threshold_column", "holds the threshold", fit)


def gap_between(
    scores: Picker, score: Field, decision: Field, cut: Field | None = None
) -> Gap | None:
    """If the score alone, or its distance from each row's `cut`, parts the two logged decisions."""
    value = _number(score)
    if cut:
        value += f" - {_number(cut)}"
    by_decision = (
        f"WHERE isfinite({value}) AND {decision.sql} IS NOT NULL GROUP BY {decision.sql} ORDER BY 1"
    )
    ranges = scores.select(f"min({value}), max({value}), {decision.sql}", by_decision)
    if len(ranges) != 2:
        return None
    _, below, lower_decision = ranges[0]
    above, _, upper_decision = ranges[1]
    return Gap(below, above, lower_decision, upper_decision) if below < above else None


def _number(field: Field) -> str:
    return f"TRY_CAST(replace({field.sql}, ',', '.') AS DOUBLE)"
