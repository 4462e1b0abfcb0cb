"""From the differences between two versions to one sentence: better, worse, or too early."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from scipy.special import ndtri, stdtrit

from monitor.core.metric_specs import METRICS, USUAL_TAIL

_POWER = 0.8  # the chance that the labels asked for show a difference of the size seen so far
_DIGITS_OF_LABELS = 2  # the number is rough

Finding = Literal["better", "worse", "mixed", "too_early", "unknown"]


class Difference(NamedTuple):
    """One metric of versions A and B. `difference` is B less A, with its 95% interval."""

    metric: str
    a: float | None
    b: float | None
    difference: float | None = None
    lower: float | None = None
    upper: float | None = None
    reason: str | None = None  # why there is no difference


class Conclusion(NamedTuple):
    """How B stands against A, over all the metrics."""

    finding: Finding
    sentence: str
    more_labels: int | None = None


class _Evidence(NamedTuple):
    """A difference in units of its standard error, above 0 where B is the better."""

    metric: str
    gain: float


def with_interval(metric: str, a: float, b: float, variance: float, labels: int) -> Difference:
    margin = _critical(labels, USUAL_TAIL) * math.sqrt(variance)
    lower = b - a - margin
    upper = b - a + margin
    if METRICS[metric].unit == "ratio":
        lower = max(lower, -1.0)
        upper = min(upper, 1.0)
    return Difference(metric, a, b, b - a, lower, upper)


def conclude(differences: Sequence[Difference], a: str, b: str, labels: int) -> Conclusion:
    """The metrics share the 5% chance of a false finding, as in Bonferroni's method."""
    usual = _critical(labels, USUAL_TAIL)
    evidence = [_evidence(each, usual) for each in differences if each.difference is not None]
    if not evidence:
        return Conclusion("unknown", f"It is too early to tell. {differences[0].reason}")
    strict = _critical(labels, USUAL_TAIL / len(evidence))
    strongest = max(evidence, key=lambda each: abs(each.gain))
    # Once there is a finding, it names every interval that excludes 0, and so contradicts none.
    better = _listed([each.metric for each in evidence if each.gain > usual])
    worse = _listed([each.metric for each in evidence if each.gain < -usual])
    unknown = _listed([each.metric for each in differences if each.difference is None])
    caveat = f" Nothing is known of {unknown}." if unknown else ""
    if abs(strongest.gain) <= strict:
        early = _too_early(strongest, a, b, labels, usual, strict)
        return early._replace(sentence=early.sentence + caveat)
    if better and worse:
        sentence = f"It is a trade-off: {b} is better than {a} on {better}, and worse on {worse}."
        return Conclusion("mixed", sentence + caveat)
    if better:
        return Conclusion("better", f"{b} is better than {a}, on {better}.{caveat}")
    return Conclusion("worse", f"{b} is worse than {a}, on {worse}.{caveat}")


def _too_early(
    strongest: _Evidence, a: str, b: str, labels: int, usual: float, strict: float
) -> Conclusion:
    sentence = f"It is too early to tell {b} from {a}"
    if not strongest.gain:
        return Conclusion(
            "too_early",
            f"{sentence}: their figures are equal, so there is no saying how many more labels it takes.",
        )
    growth = ((strict + float(ndtri(_POWER))) / strongest.gain) ** 2
    more_labels = math.ceil(float(f"{labels * (growth - 1):.{_DIGITS_OF_LABELS}g}"))
    gap = f"the gap in {strongest.metric}"
    if abs(strongest.gain) > usual:
        sentence += f": among this many metrics, {gap} may still be chance"
    sentence += f". If {gap} is real, it takes about {more_labels:,} more labels to show it."
    return Conclusion("too_early", sentence, more_labels)


def _evidence(each: Difference, usual: float) -> _Evidence:
    assert each.difference is not None and each.lower is not None and each.upper is not None
    # The limit on the side of 0, which the ends of a ratio's range cannot have cut short.
    margin = each.difference - each.lower if each.difference > 0 else each.upper - each.difference
    gain = each.difference * usual / margin if margin else 0.0
    return _Evidence(each.metric, gain if METRICS[each.metric].higher_is_better else -gain)


def _critical(labels: int, tail: float) -> float:
    return float(stdtrit(max(labels - 1, 1), 1 - tail))


def _listed(names: Sequence[str]) -> str:
    if len(names) <= 1:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
