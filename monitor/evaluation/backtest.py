"""Replays a model's history through the daemon's own evaluation and alert code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

from monitor.alerts.groups import AlertGroup, notify
from monitor.alerts.records import Alert, AlertState, Key, Transition
from monitor.alerts.transitions import advance, open_alerts
from monitor.backends.ledger.replay import Replay
from monitor.config.model import Model, ThresholdQuery
from monitor.config.service import Receiver
from monitor.core.names import exact
from monitor.core.results import Evaluation, UsualLag
from monitor.core.tags import TAG_SEGMENT
from monitor.core.times import micros, moment, spoken_duration, spoken_time
from monitor.counts.decision_rule import DecisionRule
from monitor.evaluation.cycle import Cycle, CycleResult
from monitor.evaluation.evaluator import Evaluator
from monitor.evaluation.history import History
from monitor.evaluation.tags import with_tags_as_classes
from monitor.metrics.measurements import measurement_requests, measurements

Detail = Literal["alerts", "targets", "figures"]  # what to keep: each has those before it


@dataclass
class PastAlert:
    """An alert that would have fired."""

    alert: Alert  # as it was when it fired
    resolved_at: datetime | None = None


@dataclass
class PastPage:
    """A group of alerts that would have been sent together."""

    opened_at: datetime
    receivers: list[str]
    sent: bool  # False when there are receivers, and the route of none matches
    alerts: list[PastAlert] = field(default_factory=list)
    closed_at: datetime | None = None

    @property
    def first(self) -> Alert:
        return self.alerts[0].alert


@dataclass
class Backtest:
    """What would have happened to one model over a period."""

    model: str
    assumptions: list[str]
    notes: list[str]  # why a lack of pages says nothing
    alerts: list[PastAlert] = field(default_factory=list)
    pages: list[PastPage] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)  # unless only alerts were asked for


class _Recorder:
    """Gathers alerts into pages as the daemon does, and writes both into the result."""

    def __init__(self, result: Backtest, receivers: Mapping[str, Receiver]) -> None:
        self._result = result
        self._receivers = receivers
        self._pages: tuple[AlertGroup, ...] = ()
        self._open: dict[str, PastPage] = {}
        self._firing: dict[Key, PastAlert] = {}

    def record(self, state: AlertState, transitions: Sequence[Transition], at: datetime) -> None:
        if not transitions:
            return
        fired = {}
        for transition in transitions:
            key = transition.alert.key
            if transition.status == "firing":
                self._firing[key] = fired[key] = PastAlert(transition.alert)
            else:
                self._firing.pop(key).resolved_at = at
        self._result.alerts += fired.values()

        self._pages, _ = notify(self._pages, state.alerts, transitions, self._receivers, at)
        for closed in self._open.keys() - {page.key for page in self._pages}:
            self._open.pop(closed).closed_at = at
        for page in self._pages:
            if page.key not in self._open:
                sent = bool(page.notified) or not self._receivers
                self._open[page.key] = PastPage(at, list(page.notified), sent)
                self._result.pages.append(self._open[page.key])
            self._open[page.key].alerts += [
                fired[alert.key] for alert in page.alerts if alert.key in fired
            ]


def backtest(
    evaluator: Evaluator,
    times: Sequence[datetime],
    detail: Detail,
    on_step: Callable[[Evaluation], None],
    receivers: Mapping[str, Receiver] | None = None,
) -> Backtest:
    """Runs a cycle at each of the times, on the rows and labels that were known by then."""
    model = evaluator.model
    start = micros(times[0])
    until = micros(times[-1])
    with evaluator.explained():
        evaluator.history.earlier = until - start
        windowed = evaluator.look(until).windowed
        undated_wait = 0  # how long a label without a time is taken to have needed
        if not model.labels.time:
            undated_wait = windowed.label_profile.wait() - windowed.label_profile.stalled_for
        rule = windowed.queries.rule
        replay = Replay(evaluator.ledger, windowed.queries.vocabulary, until, undated_wait)
        cycle = Cycle(evaluator.name, model, replay, History(evaluator.history.length))
        result = Backtest(
            evaluator.name,
            list(_assumptions(model, undated_wait, rule)),
            list(_notes(model, evaluator.history.newest, start)),
        )
        # Replayed rows arrive at their own times, not in loads.
        state = AlertState(usual_lag=UsualLag(0, 0))
        recorder = _Recorder(result, receivers or {})
        for at, previous in zip(times, [times[0], *times], strict=False):
            found = cycle.run(micros(at), rule, open_alerts(state), breakdowns=None)
            evaluation = found.evaluation
            if detail == "figures" or (detail == "targets" and not model.targets):
                result.evaluations.append(_with_all_figures(found))
            elif detail == "targets":
                result.evaluations.append(_with_target_figures(evaluation, model))
            state, transitions = advance(
                evaluator.name, model, state, evaluation, at, at - previous
            )
            recorder.record(state, transitions, at)
            on_step(evaluation)
    return result


def _with_all_figures(found: CycleResult) -> Evaluation:
    windowed = copy(found.windowed)
    if windowed.model.is_multilabel:
        windowed.breakdowns = (TAG_SEGMENT,)
    found.count(measurement_requests(windowed))
    measured = with_tags_as_classes(measurements(windowed), windowed.model)
    return replace(found.evaluation, measurements=measured)


def _with_target_figures(evaluation: Evaluation, model: Model) -> Evaluation:
    """The overall figures that the targets were judged on, in place of the verdicts."""
    of_all_rows = {target.name for target in model.targets if not target.where}
    overall = [
        each.measurement
        for each in evaluation.verdicts
        if each.subject.target in of_all_rows and not each.subject.segment
    ]
    distinct = dict.fromkeys(filter(None, overall))
    return replace(evaluation, measurements=tuple(distinct), verdicts=())


def steps(start: datetime, end: datetime, step: timedelta) -> list[datetime]:
    """From `start` by `step`, and `end` itself."""
    count = -((start - end) // step)  # rounded up
    return [*(start + step * index for index in range(count)), end]


def _notes(model: Model, newest: int | None, start: int) -> Iterator[str]:
    if not model.targets:
        yield "It has no targets, so only a stop in its rows could be reported."
    if newest is None:
        yield "It has no predictions up to that time."
    elif newest < start:
        when = spoken_time(moment(newest))
        yield f"It has no predictions in that period; the newest is from {when}."


def _assumptions(model: Model, undated_wait: int, rule: DecisionRule) -> Iterator[str]:
    if not model.labels.time:
        when = f"{spoken_duration(undated_wait)} after" if undated_wait else "at the same time as"
        yield (
            f"Labels carry no time, so each is assumed to have arrived {when} its prediction,"
            " with the value it has today. Set labels.time to replay them as they came."
        )
    fixed = {"threshold": rule.fixed_threshold, "negative_below": rule.fixed_negative_below}
    for name, cut in fixed.items():
        if cut is not None and isinstance(getattr(model, name), ThresholdQuery):
            yield (
                f"The {name} comes from a query,"
                f" and is assumed always to have been today's {exact(cut)}."
            )
