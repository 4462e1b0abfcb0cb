"""The figure in a page's title and the short lines below it, for a target past its limit."""

import math
from datetime import datetime, timedelta

from monitor.alerts.next_step import next_step
from monitor.alerts.records import Details
from monitor.config.model import Model, Target
from monitor.config.tags import counted_as
from monitor.core.commands import command_line
from monitor.core.metric_specs import METRICS
from monitor.core.names import exact
from monitor.core.results import Evaluation, Grounds, Verdict
from monitor.core.times import rfc3339, spoken_duration, spoken_time

# The rows that count against a binary model's metric. For the other metrics, all mistakes do.
_OUTCOMES = {"precision": "fp", "false_positive_rate": "fp", "recall": "fn"}
_IN_MINUTES_UP_TO = timedelta(hours=2)  # a longer window is rounded up to whole hours
# A receiver would cut a longer command short, and with it a closing quote.
_LONGEST_COMMAND = 500


def title_figure(verdict: Verdict) -> str | None:
    """The figure that is past the limit. The settled one may not be yet."""
    grounds = _grounds(verdict)
    if grounds is None:
        return None
    figure = METRICS[verdict.metric].spell(grounds.value)
    return f"{figure} at best" if grounds.waiting else figure


def details(verdict: Verdict, target: Target, model: Model, evaluation: Evaluation) -> Details:
    command = _rows_command(verdict, target, model, evaluation)
    noun = counted_as(target, verdict.subject.segment, model.is_multilabel)
    return Details(
        since=_since(verdict),
        where=_where(verdict, target),
        next_step=next_step(verdict, target, model, evaluation),
        confidence=_confidence(verdict, evaluation, noun),
        rows_command=command,
    )


def _grounds(verdict: Verdict) -> Grounds | None:
    """None too where a safeguard has since given the verdict another reason."""
    if verdict.grounds and verdict.reason.startswith(verdict.grounds.sentences):
        return verdict.grounds
    return None


def _since(verdict: Verdict) -> str:
    if verdict.onset:
        return verdict.onset
    if verdict.period:
        return f"It went past its limit at about {spoken_time(verdict.period[0])}."
    grounds = _grounds(verdict)
    if grounds is None:
        return "No start stands out."
    if verdict.breaks_at:
        return f"The rows since about {spoken_time(grounds.start)} are past the limit."
    return f"No start stands out in {_period(grounds)}."


def _where(verdict: Verdict, target: Target) -> str:
    scope = [f"{column}={' or '.join(values)}" for column, values in target.where.items()]
    if verdict.subject.segment:
        scope.append(f"{verdict.subject.segment}={verdict.subject.segment_value}")
    findings = (verdict.diagnosis or "").removeprefix(verdict.onset or "").strip()
    if scope:
        return f"In {', '.join(scope)}. {findings}".strip()
    return findings or "In the model as a whole."


def _confidence(verdict: Verdict, evaluation: Evaluation, noun: str) -> str:
    grounds = _grounds(verdict)
    if grounds is None:
        return verdict.reason
    spell = METRICS[verdict.metric].spell
    if grounds.interval:
        lower, upper = map(spell, grounds.interval)
        basis = f"The 95% interval of {verdict.metric} is {lower} to {upper}"
        basis += f", on {grounds.rows:,} {noun}"
    else:
        basis = f"{grounds.errors:,} of {grounds.rows:,} {noun} count against {verdict.metric}"
    basis += f" in {_period(grounds)}"
    if evaluation.threshold is not None:
        basis += f", at threshold {exact(evaluation.threshold)}"
    sentences = [f"{basis}."]
    if grounds.waiting:
        sentences.append(f"Rows with no label yet ({grounds.waiting:,}) count as correct.")
    return " ".join(sentences) + verdict.reason.removeprefix(grounds.sentences)


def _period(grounds: Grounds) -> str:
    return f"the {spoken_duration(grounds.end - grounds.start)} up to {spoken_time(grounds.end)}"


def _rows_command(
    verdict: Verdict, target: Target, model: Model, evaluation: Evaluation
) -> str | None:
    outcome = _outcome(verdict.metric, model, target.of_class)
    if outcome is None:
        return None
    options = ["--outcome", outcome, *_window_options(verdict, evaluation.at)]
    if "--settled" in options and verdict.metric == "false_positive_rate":
        options += ["--metric", verdict.metric]  # which waits for passed rows' labels too
    if target.of_class:
        options += ["--class", target.of_class]
    options += ["--at", rfc3339(evaluation.at.replace(microsecond=0))]
    segments = dict(target.where)
    if verdict.subject.segment:
        segments[verdict.subject.segment] = (verdict.subject.segment_value or "",)
    for column, values in segments.items():
        for value in values:
            options += ["--segment", f"{column}={value}"]
    command = command_line("rows", [evaluation.model], options)
    return command if len(command) <= _LONGEST_COMMAND else None


def _outcome(metric: str, model: Model, of_class: str | None) -> str | None:
    """None where the figure counts decisions, and so no row is a mistake."""
    spec = METRICS[metric]
    if metric == "labelled_share":
        return "unlabelled"
    if not spec.needs_labels:
        return None
    if model.task != "binary" and not of_class:
        return "wrong"
    return _OUTCOMES.get(metric) or _OUTCOMES.get(spec.diagnosed_by, "wrong")


def _window_options(verdict: Verdict, at: datetime) -> list[str]:
    """A window that holds the rows of the title's figure, however late their labels came."""
    grounds = _grounds(verdict)
    if grounds and not grounds.interval:
        return ["--window", _rounded_up(at - grounds.start)]
    if verdict.measurement and verdict.measurement.window_end < at:
        return ["--window", verdict.window, "--settled"]
    return ["--window", verdict.window]


def _rounded_up(length: timedelta) -> str:
    if length > _IN_MINUTES_UP_TO:
        return f"{math.ceil(length / timedelta(hours=1))}h"
    return f"{math.ceil(length / timedelta(minutes=1))}m"
