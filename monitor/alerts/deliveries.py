"""What became of the messages that told each receiver of an alert's firing or its end."""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from monitor.alerts.groups import Message
from monitor.alerts.records import Alert
from monitor.core.times import micros

# "failed" is tried again. "dropped" never will be, and is not used for a refused message.
DeliveryStatus = Literal["queued", "delivered", "failed", "refused", "dropped"]

EVENT_ID_DIGITS = 32


class Delivery(NamedTuple):
    """How far the news of one event had got towards one receiver, at one time."""

    event: str  # see `event_id`
    receiver: str
    status: DeliveryStatus
    at: datetime
    answer: str  # the receiver's or, if it gave none, the cause


def event_id(alert: Alert, status: Literal["firing", "resolved"]) -> str:
    """The same for a line of the alert log and for every message that tells of it."""
    fired_at = alert.fired_at and micros(alert.fired_at)
    identity = [alert.model, alert.first_key, alert.severity, alert.incident, fired_at, status]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:EVENT_ID_DIGITS]


def of_message(
    message: Message, status: DeliveryStatus, at: datetime, answer: str
) -> list[Delivery]:
    events = [event_id(alert, "firing") for alert in message.firing]
    events += [event_id(end.alert, "resolved") for end in message.resolved]
    return [Delivery(event, message.receiver, status, at, answer) for event in events]


def outcomes(oldest_first: Iterable[Delivery]) -> list[Delivery]:
    """For each receiver of one event: when it first arrived, and the latest trouble, if any."""
    arrived: dict[str, Delivery] = {}
    unfinished: dict[str, Delivery] = {}
    for delivery in oldest_first:
        receiver = delivery.receiver
        if delivery.status == "delivered":
            arrived.setdefault(receiver, delivery)
            unfinished.pop(receiver, None)
        elif delivery.status != "queued":
            unfinished[receiver] = delivery
        elif receiver not in arrived:
            unfinished.setdefault(receiver, delivery)
    return sorted([*arrived.values(), *unfinished.values()], key=lambda each: each.receiver)
