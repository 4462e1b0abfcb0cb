"""Reads measures and requirements as they are typed on the command line."""

import math
import re
from contextlib import suppress

from monitor.analysis.thresholds.goals import Measure, Requirement, moved_metrics
from monitor.config.model import Model
from monitor.core.errors import UserError
from monitor.core.metric_specs import METRICS, SWEPT_METRICS
from monitor.core.names import choices, suggest
from monitor.core.tags import TAG_SEGMENT

_MEASURE = re.compile(
    r"\s*(?P<metric>\w+)\s*(?:\[(?P<of_class>.+)\])?(?:\s*\bby\s+(?P<by>\S.*?))?\s*"
)
_REQUIREMENT = re.compile(r"(?P<measure>.+?)(?P<sign>[<>]=?|[≤≥])(?P<limit>[^<>=]+)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_LONGEST_REQUIREMENT = 1000  # characters; the patterns backtrack, so longer text would be slow
_LONGEST_QUOTE = 60  # characters of the user's text in a message
_STRICT_MARGIN = 1e-10  # relative; turns > into >=, and is above the search's rounding tolerance


def parse_measure(text: str, model: Model) -> Measure:
    """Reads `recall`, `recall[CLASS]` and `recall by SEGMENT`."""
    match = _MEASURE.fullmatch(text)
    metric = match["metric"].lower() if match else text
    moved = moved_metrics(model)
    if metric in model.metrics and metric not in SWEPT_METRICS:
        raise UserError(f"No threshold changes {metric}. Choose from {', '.join(moved)}.")
    if not match or metric not in moved:
        raise UserError(f"{metric!r} is not a metric of this model; {suggest(metric, moved)}")
    takes_class = model.is_multilabel or METRICS[metric].is_class_mean(model.task)
    if match["of_class"] and not takes_class:
        raise UserError(
            f"{text.strip()!r}: only the precision, recall and f1 of a multiclass model take a"
            " class."
        )
    by = match["by"]
    if by and by not in model.segments:
        raise UserError(f"{by!r} is not a segment of this model; {choices(by, model.segments)}")
    if match["of_class"] and model.is_multilabel:
        return Measure(metric, by=by, where=((TAG_SEGMENT, (_tag(match["of_class"], model),)),))
    return Measure(metric, match["of_class"], by)


def _tag(name: str, model: Model) -> str:
    if model.tags and name.lower() not in map(str.lower, model.tags):
        raise UserError(f"There is no tag {name!r}; {choices(name, model.tags)}")
    return name


def parse_requirement(text: str, model: Model, option: str) -> Requirement:
    """Reads `precision>=0.9`, `recall by country > 80%` and `flagged_per_day<=5,000`."""
    match = _REQUIREMENT.fullmatch(text) if len(text) < _LONGEST_REQUIREMENT else None
    if not match:
        raise UserError(
            f"{option} {text[:_LONGEST_QUOTE]!r}: write a metric, >= or <=, and a number, in quotes"
            " so that the shell leaves it alone: --require 'precision>=0.9'"
        )
    measure = parse_measure(match["measure"], model)
    typed = match["limit"].strip()
    is_ratio = METRICS[measure.metric].unit == "ratio"
    if is_ratio and typed.endswith("%"):
        limit = parse_number(typed[:-1], option) / 100
    elif _THOUSANDS.fullmatch(typed):
        limit = parse_number(typed.replace(",", ""), option)
    else:
        limit = parse_number(typed, option)
    if is_ratio and not 0 <= limit <= 1:
        raise UserError(f"{option} {text!r}: {measure.metric} runs from 0 to 1; write 0.9 or 90%.")
    requirement = Requirement(measure, "min" if match["sign"][0] in ">≥" else "max", limit)
    if match["sign"] in "<>":
        margin = _STRICT_MARGIN * max(1, abs(limit))
        return requirement._replace(limit=limit + requirement.sign * margin)
    return requirement


def parse_number(text: str, option: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    quote = text.strip()[:_LONGEST_QUOTE]
    raise UserError(f"{option}: {quote!r} is not a number; write it like 0.75 or 5000.")
