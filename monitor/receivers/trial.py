"""The marked alert of `ontarget test-receiver`, which is sent the way that a page is."""

import uuid
from datetime import UTC, datetime

from monitor.alerts.groups import Message
from monitor.alerts.records import Alert, Key, Transition
from monitor.config.service import Alertmanager, Receiver, Service
from monitor.core.errors import UserError
from monitor.receivers.base import TEST_ALERT
from monitor.receivers.http import Undelivered
from monitor.receivers.open import open_transport

_SUMMARY = "TEST from ontarget test-receiver"
_DESCRIPTION = "This is only a test of the route to this receiver. No model is affected."


class Trial:
    """Fires a test alert at one receiver, and resolves it."""

    def __init__(self, name: str, config: Service) -> None:
        if name not in config.receivers:
            names = ", ".join(config.receivers) or "none"
            raise UserError(f"there is no receiver {name!r}; the configuration has {names}")
        self._name = name
        self._config = config
        now = datetime.now(UTC)
        severity = min(config.receivers[name].severities)
        self._alert = Alert("test", Key(TEST_ALERT), severity, _SUMMARY, _DESCRIPTION, now, now)
        # A key of its own, so that an earlier test that is still open does not absorb this one.
        self._group = f"test/{uuid.uuid4().hex[:8]}"

    def fire(self) -> None:
        self._send(Message(self._name, self._group, "opened", datetime.now(UTC), (self._alert,)))

    def resolve(self) -> None:
        end = Transition(datetime.now(UTC), "resolved", self._alert, "The test is over.")
        self._send(Message(self._name, self._group, "closed", end.at, (), (end,)))

    def _send(self, message: Message) -> None:
        for place, settings in self._places().items():
            config = self._config.model_copy(update={"receivers": {self._name: settings}})
            try:
                open_transport(self._name, config).send(message)
            except Undelivered as error:
                raise UserError(f"{place} did not take the test: {error}") from None

    def _places(self) -> dict[str, Receiver]:
        """One instance of an Alertmanager is enough for a page, but each is tested singly."""
        place = f"receivers.{self._name}"
        settings = self._config.receivers[self._name]
        if not isinstance(settings, Alertmanager):
            return {place: settings}
        return {
            f"{place}.urls[{number}]": settings.model_copy(update={"urls": (url,)})
            for number, url in enumerate(settings.urls)
        }
