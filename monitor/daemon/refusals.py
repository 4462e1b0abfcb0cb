"""Refused messages, which stay in the queue and are tried again while later ones go ahead."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from monitor.alerts.groups import Message
from monitor.receivers.base import Transport

_RESOLVE_TRIED_FOR = timedelta(days=1)  # by then a person has closed the incident


class Refusals:
    """When each of one receiver's refused messages is next tried, on the monotonic clock."""

    def __init__(self) -> None:
        self.answer = ""  # the latest refusal's
        self._retry_at: dict[str, float] = {}  # by the message's id

    def add(self, message: Message, answer: str, retry_at: float) -> None:
        self.answer = answer
        self._retry_at[message.id] = retry_at

    def among(self, queue: Sequence[Message]) -> list[Message]:
        """Those of the queue that were refused. Any that have left it are forgotten."""
        refused = [message for message in queue if message.id in self._retry_at]
        self._retry_at = {message.id: self._retry_at[message.id] for message in refused}
        return refused

    def retry_now(self) -> None:
        self._retry_at = dict.fromkeys(self._retry_at, 0.0)

    def next_retry(self, now: float) -> float | None:
        return min((at for at in self._retry_at.values() if at > now), default=None)

    def due(
        self, messages: Sequence[Message], transport: Transport[Any], now: float
    ) -> list[Message]:
        """All but the refused ones that must wait.

        One that is outdated has its last try at once, so that it cannot overtake its successor.
        """
        if not self._retry_at:
            return list(messages)
        last_tries = outdated(messages, transport)
        return [
            each
            for each in messages
            if self._retry_at.get(each.id, now) <= now or each.id in last_tries
        ]


def outdated(queue: Sequence[Message], transport: Transport[Any]) -> set[str]:
    """The ids of messages that a later one replaces, and of resolves too old to matter."""
    oldest = datetime.now(UTC) - _RESOLVE_TRIED_FOR
    later: set[str] = set()
    found = set()
    for message in reversed(queue):
        keys = transport.keys(message)
        if keys & later or (not message.firing and message.at < oldest):
            found.add(message.id)
        later |= keys
    return found
