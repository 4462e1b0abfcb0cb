"""What a threshold is asked to do: one measure to make best, and requirements to meet."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from monitor.config.model import Model
from monitor.core.errors import UserError
from monitor.core.metric_specs import METRICS, SWEPT_METRICS
from monitor.core.names import suggest
from monitor.core.results import Verdict
from monitor.core.times import moment, spoken_time

_MEASURE = re.compile(
    r"\s*(?P<metric>\w+)\s*(?:\[(?P<of_class>.+)\])?(?:\s*\bby\s+(?P<by>\S.*?))?\s*"
)
_REQUIREMENT = re.compile(r"(?P<measure>.+?)(?P<sign>[<>]=?|[≤≥])(?P<limit>[^<>=]+)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


class Measure(NamedTuple):
    metric: str
    of_class: str | None = None
    by: str | None = None
    window: str | None = None  # where it is not the sweep's
    since: int | None = None  # leaves out the rows up to this time

    def __str__(self) -> str:
        return self.metric + (f" of class {self.of_class}" if self.of_class else "")


class Requirement(NamedTuple):
    measure: Measure
    bound: Literal["min", "max"]
    limit: float
    only: frozenset[str] | None = None  # the segment values that it is for, if not all

    @property
    def sign(self) -> int:
        """Of the direction in which it gets easier."""
        return 1 if self.bound == "min" else -1

    def __str__(self) -> str:
        limit = METRICS[self.measure.metric].spell(self.limit)
        words = [f"{self.measure} at {'least' if self.bound == 'min' else 'most'} {limit}"]
        if self.measure.by:
            words.append(f"for each {self.measure.by}{' in breach' * bool(self.only)}")
        if self.measure.since:
            words.append(f"since {spoken_time(moment(self.measure.since))}")
        elif self.measure.window:
            words.append(f"over {self.measure.window}")
        return " ".join(words)


class Goal(NamedTuple):
    requirements: tuple[Requirement, ...]
    objective: Measure | None = None  # None leaves it to the kind of model
    sign: int = 1  # -1 minimises
    plain: bool = False  # whether the requirements need hold only on the rows seen
    both_cuts: bool = False
    of_targets: bool = False  # whether the requirements are the model's targets

    @property
    def measures(self) -> list[Measure]:
        required = [requirement.measure for requirement in self.requirements]
        return [*required, self.objective] if self.objective else required


def abstains(model: Model) -> bool:
    return model.task == "multiclass" or model.negative_below is not None


def moved_metrics(model: Model) -> list[str]:
    """Those that depend on the threshold."""
    return [metric for metric in SWEPT_METRICS if metric in model.metrics]


def from_targets(model: Model) -> Iterator[Requirement]:
    """A ratio means the same over any window. A volume is held to its own."""
    for target in model.targets:
        if target.metric in SWEPT_METRICS:
            window = None if METRICS[target.metric].unit == "ratio" else target.window
            overall = Requirement(
                Measure(target.metric, target.of_class, None, window), target.bound, target.limit
            )
            yield overall
            if target.by:
                yield overall._replace(measure=overall.measure._replace(by=target.by))


def from_breaches(model: Model, onsets: Mapping[Verdict, int | None]) -> Iterator[Requirement]:
    """A breached target must also hold on the rows since it broke, which the healthy ones before would dilute."""
    for target in model.targets:
        for by in (
            (None, target.by)[: 1 + bool(target.by)] if target.metric in SWEPT_METRICS else ()
        ):
            own = [each for each in onsets if each.subject[:2] == (target.name, by)]
            if own:
                since = max(filter(None, map(onsets.get, own)), default=None)
                only = frozenset(str(each.subject.segment_value) for each in own) if by else None
                measure = Measure(target.metric, target.of_class, by, target.window, since)
                yield Requirement(measure, target.bound, target.limit, only)


def parse_measure(text: str, model: Model) -> Measure:
    """Reads `recall`, `recall[CLASS]` and `recall by SEGMENT`."""
    match = _MEASURE.fullmatch(text)
    metric = match["metric"].lower() if match else text
    if metric in model.metrics and metric not in SWEPT_METRICS:
        raise UserError(
            f"No threshold changes {metric}. Choose from {', '.join(moved_metrics(model))}."
        )
    if not match or metric not in moved_metrics(model):
        raise UserError(
            f"{metric!r} is not a metric of this model; {suggest(metric, moved_metrics(model))}"
        )
    if match["of_class"] and not (model.task == "multiclass" and METRICS[metric].per_class):
        raise UserError(
            f"{text.strip()!r}: only the precision, recall and f1 of a multiclass model take a class."
        )
    if match["by"] and match["by"] not in model.segments:
        raise UserError(
            f"{match['by']!r} is not a segment of this model; {suggest(match['by'], model.segments)}"
        )
    return Measure(metric, match["of_class"], match["by"])


def parse_requirement(text: str, model: Model, option: str) -> Requirement:
    match = _REQUIREMENT.fullmatch(text) if len(text) < 1000 else None
    if not match:
        raise UserError(
            f"{option} {text[:60]!r}: write a metric, >= or <=, and a number, in quotes so that the shell leaves it"
            " alone: --require 'precision>=0.9'"
        )
    measure, spelled = parse_measure(match["measure"], model), match["limit"].strip()
    is_ratio = METRICS[measure.metric].unit == "ratio"
    if is_ratio and spelled.endswith("%"):
        limit = parse_number(spelled[:-1], option) / 100
    else:
        limit = parse_number(
            spelled.replace(",", "") if _THOUSANDS.fullmatch(spelled) else spelled, option
        )
    if is_ratio and not 0 <= limit <= 1:
        raise UserError(f"{option} {text!r}: {measure.metric} runs from 0 to 1; write 0.9 or 90%.")
    requirement = Requirement(measure, "min" if match["sign"][0] in ">≥" else "max", limit)
    if match["sign"] in "<>":
        return requirement._replace(limit=limit + requirement.sign * 1e-10 * max(1, abs(limit)))
    return requirement


def parse_number(text: str, option: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise UserError(f"{option}: {text.strip()[:60]!r} is not a number; write it like 0.75 or 5000.")
