"""The sentences that give a verdict's reason, in words that a page can carry."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.config.model import Target
from monitor.config.tags import counted_as
from monitor.core.metric_specs import METRICS
from monitor.core.names import exact, suggest
from monitor.core.results import Grounds, Measurement, Verdict
from monitor.core.times import moment, parse_duration, spoken_duration, spoken_time
from monitor.counts.decision_rule import DecisionRule
from monitor.metrics.shares import SHARES
from monitor.policy.incidents import MOSTLY_SEEN, Proof

COULD_BE_CHANCE = "That could still be chance."
WINDOW_NOT_FULL = "The model's rows do not fill the window yet."
ALERT_HOLDS = "The alert holds until every window is back within its limit."
DROP_IS_OVER = "Later labels show that the drop is over."
RECOVERING = "It is recovering: the latest labelled rows meet the target."
LINGERING = "It has stayed past its limit, though never far enough to page."
ASSUMES_SAMPLING = (
    "This assumes that the labelled rows are a random sample; if not, set labels.missing: unknown."
)
ASSUMES_USUAL_DELAY = (
    "Recent rows count only by the share of errors that is usually known at their age."
)
SETTINGS_WOULD_TELL = "So would labels.time or labels.maturity."


@dataclass(frozen=True, eq=False)
class Wording:
    """The sentences that name one target, overall or by a segment."""

    target: Target
    by: str | None
    rule: DecisionRule
    is_multilabel: bool = False

    def figure(self, measurement: Measurement) -> str:
        """Of a measurement that has a value."""
        spell = METRICS[self.target.metric].spell
        interval = f"{spell(measurement.lower or 0)} to {spell(measurement.upper or 0)}"
        return (
            f"{self._name(measurement.segment_value)} is {spell(measurement.value or 0)}"
            f" (95% interval {interval}) on {measurement.n:,} {self._counted} in the {self.target.window}"
            f" up to {spoken_time(measurement.window_end)}, {self._against_target}."
        )

    def proof(self, segment_value: str | None, proof: Proof) -> str:
        target = self.target
        is_minimum = target.bound == "min"
        figure = METRICS[target.metric].spell(self._value(proof))
        if proof.waiting:
            figure = f"at most {figure}" if is_minimum else f"at least {figure}"
        rows = f"{proof.errors:,} of {proof.rows:,} {self._counted}"
        if proof.estimated:
            rows = f"by weight, {rows}"
        return (
            f"{self._name(segment_value)} is {figure} in the"
            f" {spoken_duration(proof.end - proof.start)} up to {spoken_time(moment(proof.end))}"
            f" ({rows} count against it), {self._against_target}."
        )

    def breach(self, segment_value: str | None, proof: Proof, began: int, is_over: bool) -> str:
        sentences = [self.proof(segment_value, proof)]
        if is_over:
            sentences.append(f"It went past its limit at {spoken_time(moment(began))}.")
        else:
            sentences.append(f"It has been past its limit since {spoken_time(moment(began))}.")
        if proof.waiting:
            sentences.append(
                f"Rows that have no label yet ({proof.waiting:,}) count as correct in that."
            )
        return " ".join(sentences)

    def outlook(self, breaks_at: int, now: int) -> str:
        window = f"At that rate the {self.target.window} window"
        if breaks_at <= now:
            return f"{window} that ends now is already past its limit."
        return (
            f"{window} would break its limit in about {spoken_duration(breaks_at - now)},"
            f" at {spoken_time(moment(breaks_at))}."
        )

    def on_proof(self, verdict: Verdict, proof: Proof, reason: str) -> Verdict:
        """The verdict, resting on a burn-rate window in place of its settled figure."""
        grounds = Grounds(
            reason,
            self._value(proof),
            moment(proof.start),
            moment(proof.end),
            proof.rows,
            errors=proof.errors,
            waiting=proof.waiting,
        )
        return replace(verdict, reason=reason, grounds=grounds)

    def _value(self, proof: Proof) -> float:
        share = 1 - proof.rate if self.target.bound == "min" else proof.rate
        return float(SHARES[self.target.metric].figure(np.array(share)))

    def _name(self, segment_value: str | None) -> str:
        name = self.target.metric
        if self.target.of_class is not None:
            name += f" of class {self.target.of_class}"
        if self.is_multilabel and self.target.only_tag:
            name += f" of class {self.target.only_tag}"
        if self.by:
            name += f" for {self.by} {segment_value}"
        return name

    @property
    def _counted(self) -> str:
        return counted_as(self.target, self.by, self.is_multilabel)

    @cached_property
    def _against_target(self) -> str:
        target = self.target
        bound = "at least" if target.bound == "min" else "at most"
        limit = METRICS[target.metric].spell(target.limit)
        clause = f"against a target of {bound} {limit} over {target.window}"
        if self.rule.threshold is None:
            return clause
        if self.rule.fixed_threshold is None:
            return f"{clause}, at each row's own threshold"
        return f"{clause}, at threshold {exact(self.rule.fixed_threshold)}"


def on_figure(verdict: Verdict, measurement: Measurement) -> Verdict:
    """The verdict, resting on a measurement that has a value."""
    end = measurement.window_end
    grounds = Grounds(
        verdict.reason,
        measurement.value or 0,
        end - parse_duration(measurement.window),
        end,
        measurement.n,
        interval=(measurement.lower or 0, measurement.upper or 0),
    )
    return replace(verdict, grounds=grounds)


def adding(verdict: Verdict, sentence: str) -> Verdict:
    """The verdict, with one more sentence in its reason."""
    return replace(verdict, reason=f"{verdict.reason} {sentence}")


def no_such_class(name: str, classes: list[str]) -> str:
    sentence = f"No prediction or label has the class {name!r}"
    if not classes:
        return f"{sentence}."
    return f"{sentence}; {suggest(name, classes)}"


def not_late_labels(labelled_share: float, cause: str) -> str:
    return (
        f"Only {labelled_share:.1%} of the rows have a label, but late labels do not explain the"
        f" figure: {cause}. {ASSUMES_SAMPLING}"
    )


def worse_or_late_labels(labelled_share: float) -> str:
    return (
        f"Only {labelled_share:.1%} of the rows have a label, which is fewer than expected."
        " Either the model has got worse, or the labels of the rows that it got right are late."
        " Labelling a random sample of the other rows would tell which."
    )


def cannot_page(share_seen: float) -> str:
    if share_seen >= MOSTLY_SEEN:
        return "This target cannot page: it has too few labelled rows in a window."
    return (
        f"This target cannot page: only {share_seen:.1%} of the rows that could be errors have a"
        " label, and the rest count as correct."
    )
