"""Builds the transports that a configuration names."""

from typing import Any

from monitor.config.service import Service
from monitor.receivers.alertmanager import AlertmanagerTransport
from monitor.receivers.base import Links, Transport
from monitor.receivers.pagerduty import PagerDutyTransport
from monitor.receivers.slack import SlackTransport
from monitor.receivers.webhook import WebhookTransport

_TRANSPORTS: dict[str, type[Transport[Any]]] = {
    "alertmanager": AlertmanagerTransport,
    "pagerduty": PagerDutyTransport,
    "slack": SlackTransport,
    "webhook": WebhookTransport,
}


def open_transport(name: str, config: Service) -> Transport[Any]:
    settings = config.receivers[name]
    return _TRANSPORTS[settings.type](name, settings, Links(config.public_url, config.runbook_url))
