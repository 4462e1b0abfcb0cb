"""Models as the templates see them, and the one sentence that heads a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from monitor.alerts.records import BREACHED, Alert
from monitor.core.results import Evaluation, Status, Verdict
from monitor.views import figures, words


class Problem(NamedTuple):
    """Something wrong with a model apart from its verdicts, drawn like the status `look`."""

    look: Status
    heading: str
    detail: str


@dataclass(frozen=True)
class ModelCard:
    """One model on a page: its latest evaluation, if any, and its alerts."""

    name: str
    link: str
    evaluation: Evaluation | None
    error: str | None = None
    alerts: Sequence[Alert] = ()
    overdue: bool = False

    @cached_property
    def targets(self) -> list[figures.Target]:
        return figures.targets(self.evaluation) if self.evaluation else []

    @cached_property
    def problems(self) -> list[Problem]:
        found = []
        if self.error:
            found.append(Problem("breached", "Evaluation failed", self.error))
        elif self.overdue:
            detail = "The evaluation is overdue, so these figures are old."
            found.append(Problem("at_risk", "Out of date", detail))
        elif self.evaluation is None:
            found.append(Problem("unknown", "Starting", "The first evaluation has not ended yet."))
        if self.evaluation:
            cautions = words.cautions(self.evaluation)
            return found + [Problem("at_risk", *caution) for caution in cautions]
        held = [alert for alert in self.alerts if alert.fired_at and alert.key.name == BREACHED]
        return found + [Problem("breached", "Still firing", alert.summary) for alert in held]

    def firing_since(self, verdict: Verdict) -> datetime | None:
        fired = [
            each.fired_at
            for each in self.alerts
            if each.key[1:] == verdict.subject and each.fired_at
        ]
        return None if verdict.status == "met" else max(fired, default=None)


class Row(NamedTuple):
    """A line of the overview: a target, or else a problem."""

    look: Status
    model: ModelCard
    target: figures.Target | None = None
    problem: Problem | None = None


def rows(models: Sequence[ModelCard]) -> list[Row]:
    """Worst first."""
    targets = [(model, target) for model in models for target in model.targets]
    targets.sort(key=lambda pair: pair[1].order)
    found = [Row(target.worst.status, model, target) for model, target in targets]
    found += [
        Row(problem.look, model, problem=problem) for model in models for problem in model.problems
    ]
    return sorted(found, key=lambda row: figures.STATUSES.index(row.look))


def headline(found: Sequence[Row]) -> tuple[Status, str]:
    if not found:
        return "unknown", "No targets are set"
    worst = found[0]
    if worst.problem:
        models = {
            row.model.name
            for row in found
            if row.problem and row.problem.heading == worst.problem.heading
        }
        where = worst.model.name if len(models) == 1 else words.counted(len(models), "model")
        return worst.look, f"{worst.problem.heading}: {where}"
    count = sum(row.look == worst.look and row.target is not None for row in found)
    if worst.look == "met":
        return "met", "The target is met" if count == 1 else f"All {count:,} targets are met"
    verb = "is" if count == 1 else "are"
    return worst.look, f"{words.counted(count, 'target')} {verb} {words.plain(worst.look)}"
