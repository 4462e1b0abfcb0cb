from datetime import UTC, datetime

from monitor.alerts.groups import Message
from monitor.alerts.records import BREACHED, Alert, Key, Transition
from monitor.config.service import Service
from monitor.receivers.open import open_transport


def transport(kind, top=None, **settings):
    config = {
        "external_url": "https://ontarget.example/",
        "receivers": {"r": {"type": kind, **settings}},
    }
    return open_transport("r", Service.model_validate(config | (top or {})))


def alert(country=None, model="fraud", description="Precision is 50%.", **fields):
    key, now = Key(BREACHED, "p", country and "country", country), datetime.now(UTC)
    return Alert(
        model,
        key,
        "critical",
        f"{model}: p breached {country or ''}",
        description,
        now,
        now,
        **fields,
    )


def opened(*alerts, at=None):
    return Message("r", f"{alerts[0].model}/1", "opened", at or datetime.now(UTC), alerts)


def closed(*alerts):
    now = datetime.now(UTC)
    ends = tuple(Transition(now, "resolved", each, "It is met.") for each in alerts)
    return Message("r", f"{alerts[0].model}/1", "closed", now, (), ends)
