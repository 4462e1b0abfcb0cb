"""One cycle, from sources to an evaluation. Every command that evaluates comes through here."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

from monitor.backends.cache import CountCache
from monitor.backends.interface import Backend
from monitor.backends.inventory import Inventory
from monitor.backends.listing import ListedRow, Listing
from monitor.config.model import Model
from monitor.core.results import Checkpoint, Evaluation, OpenAlerts, UsualLag, Verdict
from monitor.core.times import moment
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.model_queries import ModelQueries
from monitor.counts.requests import Answers, AnyRequest
from monitor.counts.scope import Scope
from monitor.evaluation.budgets import BudgetMemory, budget_requests, budgets
from monitor.evaluation.history import History
from monitor.evaluation.notes import notes
from monitor.evaluation.slices import Slices
from monitor.evaluation.tags import by_tag
from monitor.evaluation.weighting import weighting
from monitor.labels.arrivals import NIGHTLY_AGE, ArrivalLog
from monitor.labels.profile import learn_profile, profile_requests
from monitor.labels.selection import SelectionSearch
from monitor.labels.strata import StrataLearner
from monitor.metrics.entity_memory import EntityMemory
from monitor.metrics.measurements import calibration, confusion, measurement_requests, measurements
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.memory import IncidentMemory
from monitor.policy.safeguards import Safeguards, why_withheld, without_withheld_figures
from monitor.policy.stoppages import data_missing, labels_stalled
from monitor.policy.unusable_labels import unusable_labels_requests
from monitor.policy.verdicts import judge, verdict_requests

Count = Callable[[Iterable[AnyRequest]], None]  # adds the answers to those of the cycle
Analyse = Callable[[WindowedMetrics, Evaluation, Count], Evaluation]


@dataclass(frozen=True)
class CycleResult:
    """An evaluation, and what a command needs to ask more of the same rows."""

    evaluation: Evaluation
    windowed: WindowedMetrics
    count: Count
    list_rows: Callable[[Listing], list[ListedRow]]


class Cycle:
    """Runs one model's cycles on one backend, and keeps what the next cycle can reuse."""

    def __init__(self, name: str, model: Model, backend: Backend, history: History) -> None:
        self._backend = backend
        self._name = name
        self._slices = Slices(model)
        self._model = self._slices.rest
        self._history = history
        self._cache = CountCache(backend, subtracts_sums=model.task != "regression")
        self._learner = StrataLearner()
        self._entities = EntityMemory()
        self._memory = IncidentMemory()
        self._budgets = BudgetMemory(in_an_engine=not backend.holds_rows)
        self._predictions = ArrivalLog()
        self._labels = ArrivalLog()

    def run(
        self,
        at: int,
        rule: DecisionRule,
        open_alerts: OpenAlerts,
        *,
        breakdowns: tuple[str, ...] | None,
        analyse: Analyse | None = None,
        asked_for: Collection[tuple[str, str]] = (),
    ) -> CycleResult:
        """Figures are measured overall and by `breakdowns`; with None, only what alerts need.

        The (segment, value) pairs in `asked_for` are not folded into (other).
        """
        # Sync the sources.
        pinned = _alerting_values(open_alerts) | self._slices.values() | set(asked_for)
        inventory = self._history.sync(self._backend, at, pinned)
        if not self._cache.advance(at):
            self._learner = StrataLearner()
        scope = self._scope(inventory, rule, at)
        self._predictions.note(at, inventory.newest if inventory.rows else None)
        labelled = inventory.rows.get("labelled")
        if not self._model.labels.time:
            self._labels.restore(at, labelled, at - scope.since, open_alerts)
        self._labels.note(at, labelled, at - scope.since)
        answers = Answers()
        count = partial(self._cache.count, answers=answers)

        # Profile the labels: how long they take, and which rows get one.
        count([*profile_requests(scope), *unusable_labels_requests(scope)])
        timeline = scope.history.overall(answers)
        seen_silence = self._labels.silence(at, open_alerts.stall, timeline.width)
        label_profile = learn_profile(scope, timeline, answers, seen_silence)
        if self._history.widen_for(label_profile.wait()):
            return self.run(
                at, rule, open_alerts, breakdowns=breakdowns, analyse=analyse, asked_for=asked_for
            )
        selection_search = SelectionSearch(scope, timeline, label_profile)
        count(selection_search.requests())
        scope = scope.selected(selection_search.selection(answers))
        for requests in self._learner.rounds(scope.as_observed, label_profile, answers):
            count(requests)

        # Count the windows.
        windowed = WindowedMetrics(
            scope, answers, timeline, label_profile, self._learner.strata, breakdowns or ()
        )
        figures: list[AnyRequest] = []
        if breakdowns is not None:
            figures += measurement_requests(windowed)
            if self._budgets.is_due(at):
                figures += budget_requests(windowed)
        entities = self._entities.requests(self._slices.with_all_targets(windowed, count))
        count([*figures, *verdict_requests(windowed), *entities])
        windowed.by_entity = self._entities.effects(windowed, answers)

        # Judge the targets, and withhold the verdicts whose evidence is in doubt.
        safeguards = Safeguards(windowed, judge(windowed, open_alerts, self._memory), open_alerts)
        count(safeguards.requests())
        verdicts, label_checkpoint = safeguards.checked()
        sliced: list[Verdict] = []
        if self._slices:
            sliced, label_checkpoint = self._slices.judge(
                windowed, count, open_alerts, self._memory
            )
        evaluation = self._for_alerts(windowed, verdicts, label_checkpoint, open_alerts)

        # Measure, and analyse.
        if breakdowns is not None:
            inventory = replace(inventory, newest=self._history.newest)
            evaluation = _with_figures(evaluation, windowed, inventory)
            if self._budgets.is_due(at):
                self._budgets.keep(at, budgets(windowed) | self._slices.budgets(windowed, count))
            evaluation = replace(evaluation, budgets=self._budgets.under([*verdicts, *sliced]))
        if sliced:  # only now, since the figures are about all rows
            verdicts = self._slices.in_order([*evaluation.verdicts, *sliced])
            evaluation = replace(evaluation, verdicts=verdicts)
        evaluation = by_tag(evaluation, windowed)
        if analyse:
            evaluation = analyse(windowed, evaluation, count)
        return CycleResult(evaluation, windowed, count, self._backend.list_rows)

    def end_cycle(self) -> None:
        """Hold on to no more than the next cycle can start from."""
        self._cache.end_cycle()
        self._backend.end_cycle()

    def _scope(self, inventory: Inventory, rule: DecisionRule, at: int) -> Scope:
        queries = ModelQueries(self._model, inventory.vocabulary, self._backend.dialect, rule)
        since = self._history.since(at)
        oldest = at if inventory.oldest is None else min(inventory.oldest, at)
        return Scope(queries, at, since, max(oldest, since + 1), self._cache.anchor)

    def _for_alerts(
        self,
        windowed: WindowedMetrics,
        verdicts: tuple[Verdict, ...],
        label_checkpoint: Checkpoint | None,
        open_alerts: OpenAlerts,
    ) -> Evaluation:
        """The part of an evaluation that alerts depend on: verdicts, and stops in the rows."""
        at = windowed.at
        newest = self._history.newest
        age = at - (newest or at)
        stalled_for = windowed.label_profile.stalled_for
        usual_lag = UsualLag(
            self._predictions.usual_lag(at, age, open_alerts.usual_lag.predictions),
            self._labels.usual_lag(at, stalled_for, open_alerts.usual_lag.labels),
        )
        missing = data_missing(windowed, newest, self._predictions, usual_lag.predictions or 0)
        if newest is None and open_alerts.data_missing:
            missing = "Predictions had stopped, and now the source has none at all."
        stall = arrivals = None
        if not self._model.labels.time:
            stall = self._labels.stall(at, stalled_for, open_alerts.stall)
            arrivals = self._labels.summary()
        return Evaluation(
            self._name,
            moment(at),
            (),
            verdicts,
            windowed.queries.rule.fixed_threshold,
            windowed.queries.rule.fixed_negative_below,
            lower_is_positive=self._model.lower_is_positive,
            data_missing=missing,
            awaiting_first_load=usual_lag.predictions is None and 0 < age <= NIGHTLY_AGE,
            labels_stalled=labels_stalled(windowed, self._labels, usual_lag.labels or 0),
            usual_lag=usual_lag,
            stall=stall,
            label_arrivals=arrivals,
            label_checkpoint=label_checkpoint,
            past_incidents=self._memory.past_incidents(),
        )


def _alerting_values(open_alerts: OpenAlerts) -> set[tuple[str, str]]:
    """The segment values that have an alert, which keep their place however rare they become."""
    subjects = open_alerts.breached | open_alerts.lingering | open_alerts.degrading
    return {
        (each.segment, each.segment_value)
        for each in subjects
        if each.segment and each.segment_value
    }


def _with_figures(
    evaluation: Evaluation, windowed: WindowedMetrics, inventory: Inventory
) -> Evaluation:
    measured = without_withheld_figures(tuple(measurements(windowed)), evaluation.verdicts)
    if not why_withheld(windowed.model, evaluation.verdicts):
        confusions = filter(None, (confusion(windowed, window) for window in windowed.lengths))
        evaluation = replace(
            evaluation, confusions=tuple(confusions), calibration=calibration(windowed)
        )
    return replace(
        evaluation,
        measurements=measured,
        checked_at=None if inventory.checked is None else moment(inventory.checked),
        newest_prediction=None if inventory.newest is None else moment(inventory.newest),
        rows=inventory.rows,
        left_out=inventory.left_out,
        label_profile=windowed.label_profile.report(windowed.timeline, windowed.queries),
        weighting=weighting(windowed),
        version_column=windowed.model.predictions.version,
        reference=windowed.model.reference,
        notes=notes(windowed, inventory, measured),
    )
