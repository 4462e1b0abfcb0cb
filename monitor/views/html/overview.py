"""Models as the templates see them, and the one sentence that heads a page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlencode

from monitor.alerts.records import EVALUATION_FAILING, Alert
from monitor.config.model import Model
from monitor.core.results import Evaluation, Status, Subject, Verdict
from monitor.core.times import spoken_time
from monitor.views import figures, words
from monitor.views.html.target_card import TargetCard


class Rank(IntEnum):
    """What comes first. Within a rank, the status decides."""

    BLIND = 0  # a critical target cannot be watched, so nobody knows how bad it is
    CRITICAL = 1
    OTHER = 2


class Problem(NamedTuple):
    """Something wrong with a model apart from its verdicts, drawn like the status `look`."""

    look: Status
    heading: str
    detail: str
    rank: Rank = Rank.OTHER


@dataclass(frozen=True)
class ModelCard:
    """One model on a page: its latest evaluation, if any, and its alerts."""

    name: str
    link: str
    evaluation: Evaluation | None
    error: str | None = None
    alerts: Sequence[Alert] = ()
    overdue: bool = False
    config: Model | None = None
    chosen_target: str | None = None  # the one that the reader's link was about
    chosen_segment: str | None = None

    @cached_property
    def targets(self) -> list[TargetCard]:
        """Worst first, but the chosen one leads if there is something to see in it."""
        return sorted(self.cards, key=lambda card: (not self._is_chosen(card), _card_order(card)))

    @cached_property
    def cards(self) -> list[TargetCard]:
        """One for each target. The overview orders those of all models together."""
        verdicts: dict[str, Sequence[Verdict]] = {}
        if self.evaluation:
            for target in figures.targets(self.evaluation):
                verdicts[target.worst.subject.target] = target.verdicts
        elif self.config:
            verdicts = {target.name: () for target in self.config.targets}
        alerts = defaultdict(list)
        for alert in self.alerts:
            alerts[alert.key.target].append(alert)
        return [self._card(name, verdicts[name], alerts[name]) for name in verdicts]

    @cached_property
    def problems(self) -> list[Problem]:
        return [*self._cycle_problems(), *self._data_problems()]

    @cached_property
    def leading_problems(self) -> list[Problem]:
        """Those to show above the targets. A warning must not push a breach off a phone."""
        if not self.targets or self.targets[0].look != "breached":
            return self.problems
        urgent = [each for each in self._data_problems() if each.rank != Rank.OTHER]
        return [*self._cycle_problems(), *urgent]

    def _cycle_problems(self) -> list[Problem]:
        if self.error:
            detail = self.error + self._fired(EVALUATION_FAILING)
            return [Problem("breached", "Evaluation failed", detail, self._rank(Rank.BLIND))]
        if self.overdue:
            detail = "The evaluation is overdue, so these figures are old."
            return [Problem("at_risk", "Out of date", detail, self._rank(Rank.CRITICAL))]
        if self.evaluation is None:
            return [Problem("unknown", "Starting", "The first evaluation has not ended yet.")]
        return []

    def _data_problems(self) -> list[Problem]:
        evaluation = self.evaluation
        if evaluation is None:
            return []
        problems = []
        for heading, detail in words.cautions(evaluation):
            stopped = detail == evaluation.data_missing and not evaluation.awaiting_first_load
            if stopped:
                problems.append(Problem("breached", heading, detail, self._rank(Rank.BLIND)))
            else:
                problems.append(Problem("at_risk", heading, detail))
        return problems

    def _fired(self, name: str) -> str:
        for alert in self.alerts:
            if alert.key.name == name and alert.fired_at:
                return f"\nIts alert fired at {spoken_time(alert.fired_at)}."
        return ""

    def _rank(self, if_critical: Rank) -> Rank:
        severities = {card.verdict.severity for card in self.cards}
        return Rank.OTHER if severities == {"warning"} else if_critical

    def _card(self, name: str, verdicts: Sequence[Verdict], alerts: Sequence[Alert]) -> TargetCard:
        segment = self.chosen_segment if name == self.chosen_target else None
        return TargetCard(name, self.name, verdicts, alerts, self.config, self.evaluation, segment)

    def _is_chosen(self, card: TargetCard) -> bool:
        if card.name != self.chosen_target:
            return False
        return bool(card.alerts) or card.look != "met" or card.chosen_segment is not None


class Row(NamedTuple):
    """A line of the overview: a target, or else a problem."""

    rank: Rank
    look: Status
    heading: str  # empty where the status says it all
    model: ModelCard
    target: TargetCard | None = None
    problem: Problem | None = None


def link(model: str, subject: Subject | None = None) -> str:
    query = {"name": model}
    if subject and subject.target:
        query["target"] = subject.target
    if subject and subject.segment_value is not None:
        query["segment"] = subject.segment_value
    return f"model?{urlencode(query)}"


def rows(models: Sequence[ModelCard]) -> list[Row]:
    """Worst first. A model without figures has a row for just the targets with an open page."""
    targets = [
        (model, card)
        for model in models
        for card in model.cards
        if model.evaluation or card.heading
    ]
    targets.sort(key=lambda pair: _card_order(pair[1]))
    found = [Row(_rank(card), card.look, card.heading, model, card) for model, card in targets]
    found += [
        Row(problem.rank, problem.look, problem.heading, model, problem=problem)
        for model in models
        for problem in model.problems
    ]
    return sorted(found, key=lambda row: (row.rank, figures.STATUSES.index(row.look)))


def headline(found: Sequence[Row]) -> tuple[Status, str]:
    if not found:
        return "unknown", "No targets are set"
    worst = found[0]
    if worst.heading:
        models = {row.model.name for row in found if row.heading == worst.heading}
        where = worst.model.name if len(models) == 1 else words.counted(len(models), "model")
        return worst.look, f"{worst.heading}: {where}"
    count = sum(row.look == worst.look and not row.heading for row in found)
    if worst.look == "met":
        return "met", "The target is met" if count == 1 else f"All {count:,} targets are met"
    verb = "is" if count == 1 else "are"
    return worst.look, f"{words.counted(count, 'target')} {verb} {words.plain(worst.look)}"


def _rank(card: TargetCard) -> Rank:
    if card.verdict.severity != "critical":
        return Rank.OTHER
    if card.is_blind:
        return Rank.BLIND
    return Rank.CRITICAL if card.look == "breached" else Rank.OTHER


def _card_order(card: TargetCard) -> tuple[object, ...]:
    return _rank(card), figures.STATUSES.index(card.look), figures.Target([card.verdict]).order
