"""Notices when silences begin and end."""

import logging
from collections.abc import Iterable

from monitor.alerts.silences import Silence
from monitor.core.times import spoken_time

log = logging.getLogger(__name__)


class SilenceWatch:
    """Logs each change to the silences in force."""

    def __init__(self) -> None:
        self._known: set[Silence] = set()

    def released(self, in_force: Iterable[Silence]) -> set[str]:
        """The models with a silence that has ended since the previous call."""
        current = set(in_force)
        for silence in current - self._known:
            log.info(
                "Silence %s holds back the pages of %s until %s. %s: %s",
                silence.id,
                silence.scope,
                spoken_time(silence.ends_at),
                silence.author,
                silence.reason,
            )
        ended = self._known - current
        for silence in ended:
            log.info("Silence %s of %s has ended", silence.id, silence.scope)
        self._known = current
        return {silence.model for silence in ended}
