"""The alert that tells the other receivers that one refuses its messages. No I/O and no clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from monitor.alerts.records import Alert, AlertState, Key, Transition
from monitor.config.service import Receiver

RECEIVER_REFUSING = "ReceiverRefusing"
# The alert is about no model. This and the receiver's name take the place of a model's name.
RECEIVER_PREFIX = "receiver "


def refusing(
    receiver: str, state: AlertState, refused: Sequence[Alert], answer: str, now: datetime
) -> tuple[AlertState, list[Transition]]:
    """Fires or updates the alert. `refused` has an alert of each message that waits.

    The most severe of them sets the severity, which never falls.
    """
    most_severe = min(refused, key=lambda alert: alert.severity != "critical")
    description = (
        f"It answered: {answer}. {len(refused)} message(s) wait and are tried again, one about:"
        f" {most_severe.summary}."
    )
    alert = Alert(
        RECEIVER_PREFIX + receiver,
        Key(RECEIVER_REFUSING),
        most_severe.severity,
        f"The receiver {receiver} refuses messages",
        description,
        pending_since=now,
        fired_at=now,
    )
    transitions = []
    for old in state.alerts:
        if old.severity in ("critical", alert.severity):
            return AlertState((replace(old, description=description),)), []
        reason = "Not over: it goes on with the severity critical."
        transitions.append(Transition(now, "resolved", old, reason, replaced=True))
    return AlertState((alert,)), [*transitions, Transition(now, "firing", alert, description)]


def ended(state: AlertState, reason: str, now: datetime) -> list[Transition]:
    return [Transition(now, "resolved", alert, reason) for alert in state.alerts]


def audience(name: str, receivers: Mapping[str, Receiver]) -> dict[str, Receiver]:
    """The other receivers that share a model with this one.

    A channel for warnings hears of a refused page too, since it may be the only one left.
    """
    models = set(receivers[name].models)
    others = {}
    for other, settings in receivers.items():
        shares_a_model = not models or not settings.models or models.intersection(settings.models)
        if other != name and shares_a_model and _may_both_match(receivers[name], settings):
            route = {"models": (), "match": {}, "severities": ("critical", *settings.severities)}
            others[other] = settings.model_copy(update=route)
    return others


def _may_both_match(one: Receiver, other: Receiver) -> bool:
    names = one.match.keys() & other.match.keys()
    return all(set(one.match[name]).intersection(other.match[name]) for name in names)
