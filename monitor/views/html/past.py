"""What a status page reads from the daemon's history."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from monitor.alerts.deliveries import Delivery, event_id
from monitor.alerts.records import Transition
from monitor.state.snapshot import History, Snapshot
from monitor.views.html.chart import Chart
from monitor.views.html.history import history_chart
from monitor.views.html.overview import ModelCard
from monitor.views.html.target_card import TargetCard

_LOG_LINES = 20  # on one page


class LogLine(NamedTuple):
    """A transition, and what became of the messages about it."""

    transition: Transition
    deliveries: Sequence[Delivery]


class LogPage(NamedTuple):
    """Lines of the alert log, newest first. The newest page is number 1."""

    number: int
    lines: Sequence[LogLine]
    has_older: bool


class TargetPast(NamedTuple):
    """A target's chart, and the deliveries of its firing alert."""

    chart: Chart | None
    deliveries: Sequence[Delivery]


def log_page(history: History, model: str | None, number: int) -> LogPage:
    transitions = history.log(model, _LOG_LINES + 1, (number - 1) * _LOG_LINES)
    shown = [(each, event_id(each.alert, each.status)) for each in transitions[:_LOG_LINES]]
    deliveries = history.deliveries([event for _, event in shown])
    lines = [LogLine(each, deliveries.get(event, ())) for each, event in shown]
    return LogPage(number, lines, has_older=len(transitions) > _LOG_LINES)


def last_deliveries(history: History, snapshot: Snapshot) -> dict[str, datetime | None]:
    """By receiver. A daemon's memory lacks those from before its start, and of other replicas."""
    latest = {}
    for receiver in snapshot.receivers.values():
        times = (receiver.last_delivery, history.last_delivery(receiver.name))
        latest[receiver.name] = max(filter(None, times), default=None)
    return latest


def of_targets(history: History, model: ModelCard, now: datetime) -> Mapping[str, TargetPast]:
    return {
        card.name: TargetPast(_chart(history, model, card, now), _deliveries(history, card))
        for card in model.targets
    }


def _chart(history: History, model: ModelCard, card: TargetCard, now: datetime) -> Chart | None:
    subject = card.verdict.subject
    if not card.verdicts and card.alert is None:
        subject = history.charted_subject(model.name, card.name)
    unwatched = model.evaluation is None or model.error or model.overdue
    until = now if unwatched else None
    return history_chart(card.verdict, subject, history.series(model.name, subject), until)


def _deliveries(history: History, card: TargetCard) -> Sequence[Delivery]:
    if card.alert is None or card.alert.fired_at is None:
        return ()
    event = event_id(card.alert, "firing")
    return history.deliveries([event]).get(event, ())
