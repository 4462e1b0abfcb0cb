"""A marked test, sent the way that a page is."""

import uuid
from datetime import UTC, datetime

from monitor.alerts.groups import Message
from monitor.alerts.records import Alert, Key, Transition
from monitor.config.service import Alertmanager, Service
from monitor.core.errors import UserError
from monitor.receivers.base import TEST_ALERT
from monitor.receivers.http import Undelivered
from monitor.receivers.open import open_transport

_SUMMARY = "TEST from ontarget test-receiver"
_STORY = "This is only a test of the route to this receiver. No model is affected."


class Trial:
    def __init__(self, name: str, config: Service) -> None:
        if name not in config.receivers:
            raise UserError(
                f"there is no receiver {name!r}; the configuration has {', '.join(config.receivers) or 'none'}"
            )
        self._name = name
        self._config = config
        now, severity = datetime.now(UTC), min(config.receivers[name].severities)
        self._alert = Alert("test", Key(TEST_ALERT), severity, _SUMMARY, _STORY, now, fired_at=now)
        self._page = f"test/{uuid.uuid4().hex[:8]}"  # an earlier test that is still open must not swallow this one

    def fire(self) -> None:
        self._send(Message(self._name, self._page, "opened", datetime.now(UTC), (self._alert,)))

    def resolve(self) -> None:
        end = Transition(datetime.now(UTC), "resolved", self._alert, "The test is over.")
        self._send(Message(self._name, self._page, "closed", end.at, (), (end,)))

    def _send(self, message: Message) -> None:
        settings = self._config.receivers[self._name]
        places = {f"receivers.{self._name}": settings}
        if isinstance(
            settings, Alertmanager
        ):  # one instance is enough for a page, but a test is of them all
            places = {
                f"receivers.{self._name}.urls[{number}]": settings.model_copy(
                    update={"urls": (url,)}
                )
                for number, url in enumerate(settings.urls)
            }
        for place, each in places.items():
            try:
                open_transport(
                    self._name, self._config.model_copy(update={"receivers": {self._name: each}})
                ).send(message)
            except Undelivered as error:
                raise UserError(f"{place} did not take the test: {error}") from None
