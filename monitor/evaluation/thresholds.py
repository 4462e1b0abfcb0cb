"""One run of `ontarget thresholds`: what was asked, checked against the model, and the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from monitor.analysis.diagnosis.errors import breaches_to_diagnose
from monitor.analysis.thresholds.by_segment import SegmentAdvice, advise_by_segment, measures_by
from monitor.analysis.thresholds.cuts import Cuts
from monitor.analysis.thresholds.goals import (
    Goal,
    Measure,
    Requirement,
    has_two_cuts,
)
from monitor.analysis.thresholds.parsing import parse_measure, parse_number, parse_requirement
from monitor.analysis.thresholds.policy_goal import incident_start, on_rows_since, policy_goal
from monitor.analysis.thresholds.sweep import window_within_history
from monitor.config.model import Model
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.names import choices
from monitor.core.results import Advice, SweepPoint, Verdict
from monitor.core.times import length_of, micros, moment
from monitor.evaluation.advising import analyse_thresholds, recent_drops, with_proposal
from monitor.evaluation.cycle import Count
from monitor.evaluation.evaluator import evaluators
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.safeguards import why_withheld

_USUAL_WINDOW = "7d"
_MARKS = 16_384  # every threshold is tried up to twice so many rows
_MOST_THRESHOLDS = 10_000  # none that is typed is skipped, so this bounds the work
_MOST_CAPACITIES = 100  # each takes a search of its own


class Capacity(NamedTuple):
    """The best threshold within one limit on flags."""

    flags_per_day: float
    recommended: SweepPoint | None
    reason: str


class Answer(NamedTuple):
    """All that the command prints."""

    model: str
    at: datetime
    window_end: datetime
    advice: Advice
    capacities: list[Capacity]
    compared: list[SweepPoint]
    by_segment: SegmentAdvice | None = None  # with --by, in place of advice.recommended

    @property
    def shares_period(self) -> bool:
        """Whether every figure's window ends at `window_end`."""
        return all(end == self.window_end for end in self.advice.window_ends.values())


@dataclass(frozen=True)
class ThresholdRequest:
    """The command's options, as typed."""

    window: str | None = None
    candidates: str | None = None
    maximize: str | None = None
    minimize: str | None = None
    require: tuple[str, ...] = ()
    plain: bool = False
    capacity: tuple[str, ...] = ()
    compare: str | None = None
    both_cuts: bool = False
    by: str | None = None

    def answer(self, config: Config, name: str, at: datetime) -> Answer:
        model = config.models[name]
        window = self.window or _USUAL_WINDOW
        self._check(name, model, window)
        goal = self._goal(model)
        given = _thresholds(self.candidates, "--candidates")
        compared = _thresholds(self.compare, "--compare")
        limits = [
            parse_requirement(f"flagged_per_day<={each}", model, "--capacity")
            for each in self.capacity
        ]
        # As one of the model's windows, it gets its rows read however long it is.
        widened = model.model_copy(update={"windows": (*model.windows, window)})
        with (
            evaluators(config.model_copy(update={"models": {name: widened}})) as models,
            models[name].explained(),
        ):
            found = models[name].look(micros(at))
            verdicts = found.evaluation.verdicts
            windowed = found.windowed
            count = found.count
            if reason := why_withheld(model, verdicts):
                raise UserError(f"No threshold can be judged for model {name}. {reason}")
            _check_classes(windowed, goal)
            count(request for each in windowed.lengths for request in windowed.requests(each, ()))
            windowed = windowed.showing(verdict.subject for verdict in verdicts)
            goal = self._given_the_breaches(goal, windowed, verdicts, count)
            window = self.window or window_within_history(windowed, window)
            goals = [goal, *(_within(goal, limit) for limit in limits)]
            analysis = analyse_thresholds(
                windowed, count, window, _MARKS, goals, given, compared, self.by
            )
            advice = analysis.advice(goal)
            by_segment = None
            if self.by:
                count(analysis.sweep.requests(measures_by(model, self.by)))
                by_segment, reason = advise_by_segment(analysis, goal, self.by)
                advice = replace(advice, recommended=None, reason=reason)
            else:
                advice = with_proposal(advice, analysis, goal)
            return Answer(
                name,
                at,
                moment(windowed.end(analysis.window, "accuracy")),
                advice,
                [Capacity(each.limit, *analysis.recommend(_within(goal, each))) for each in limits],
                analysis.sweep.points(Cuts(np.array(compared))),
                by_segment,
            )

    def _given_the_breaches(
        self, goal: Goal, windowed: WindowedMetrics, verdicts: Sequence[Verdict], count: Count
    ) -> Goal:
        """With the targets if nothing else is required, and on the rows since an onset."""
        if self.plain or (self.require and self.window):  # which ask for all the window's rows
            verdicts = ()
        breaches = breaches_to_diagnose(windowed, verdicts)
        count(breach.request(None) for breach in breaches)
        breaches += recent_drops(windowed, verdicts, count)
        if self.require:
            return on_rows_since(windowed, goal, incident_start(breaches))
        return policy_goal(windowed, breaches)._replace(
            objective=goal.objective, sign=goal.sign, plain=goal.plain, both_cuts=goal.both_cuts
        )

    def _check(self, name: str, model: Model, window: str) -> None:
        if not model.scored:
            raise UserError(f"Model {name} has no scores, so there is no threshold to choose.")
        if model.history and length_of(window) > micros(model.history) and self.window:
            raise UserError(
                f"--window {window} is longer than the history of model {name}; raise `history`."
            )
        if self.both_cuts and not has_two_cuts(model):
            raise UserError(
                f"--both-cuts needs model {name} to have one negative_below for all rows."
            )
        if self.maximize and self.minimize:
            raise UserError("Give --maximize or --minimize, not both.")
        if self.capacity and model.task != "binary":
            raise UserError(
                f"--capacity limits flags, and model {name} is not binary."
                " Try --require 'coverage>=0.9'."
            )
        if self.by is not None and self.by not in model.segments:
            raise UserError(
                f"--by {self.by!r} is not a segment of model {name};"
                f" {choices(self.by, model.segments)}. Any column can be one: list it in"
                " predictions.segments."
            )
        if self.by and (self.both_cuts or self.capacity):
            raise UserError(
                "--by does not go with --both-cuts or --capacity. To limit flags, give"
                " --require 'flagged_per_day<=N'."
            )
        if len(self.capacity) > _MOST_CAPACITIES:
            raise UserError(f"Give --capacity at most {_MOST_CAPACITIES} times.")

    def _goal(self, model: Model) -> Goal:
        wanted = self.maximize or self.minimize
        objective = parse_measure(wanted, model) if wanted else None
        if objective and objective.by:
            raise UserError(f"{wanted!r}: only a requirement can be by segment.")
        requirements = tuple(parse_requirement(text, model, "--require") for text in self.require)
        return Goal(requirements, objective, -1 if self.minimize else 1, self.plain, self.both_cuts)


def _within(goal: Goal, capacity: Requirement) -> Goal:
    """The capacity stands in for the targets, but joins requirements that were typed."""
    others = [
        each
        for each in goal.requirements
        if not goal.of_targets and each.measure != capacity.measure
    ]
    objective = goal.objective or Measure("recall")
    since = None if goal.of_targets else goal.since
    return Goal((capacity, *others), objective, goal.sign, goal.plain, goal.both_cuts, since=since)


def _thresholds(text: str | None, option: str) -> list[float]:
    if text is None:
        return []
    numbers = [parse_number(each, option) for each in text.replace(",", " ").split()]
    if not 0 < len(numbers) <= _MOST_THRESHOLDS:
        raise UserError(
            f"{option} takes from 1 to {_MOST_THRESHOLDS:,} thresholds, such as 0.4,0.5."
        )
    return numbers


def _check_classes(windowed: WindowedMetrics, goal: Goal) -> None:
    vocabulary = windowed.queries.vocabulary
    for measure in goal.measures:
        if measure.of_class and vocabulary.class_code(measure.of_class) is None:
            hint = choices(measure.of_class, vocabulary.classes)
            raise UserError(f"There is no class {measure.of_class!r}; {hint}")
