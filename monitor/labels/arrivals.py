"""When the daemon has seen rows arrive, which their own times may not tell."""

from collections import deque
from typing import NamedTuple

import numpy as np

from monitor.core.results import Arrivals, OpenAlerts, Stall
from monitor.core.times import HOUR, MINUTE, WEEK
from monitor.labels.silence import SHORTEST_SILENCE, gap_quantiles, unusual_silence

NIGHTLY_AGE = 36 * HOUR  # of the newest row, if each day's rows are loaded by the next noon
_LEEWAY = 1.5  # a load is overdue half a period late
_REMEMBERED = 3 * WEEK  # enough to compare a silence with the same days of earlier weeks
_LAG_STEP = 15 * MINUTE  # the usual lag is stored whenever it changes, so it is rounded
_MERGED_WITHIN = 5 * MINUTE  # one entry for so long keeps the log small at any interval
_ARRIVALS_OF_A_STREAM = 144  # some hours' worth, and more than one load brings


class _Arrival(NamedTuple):
    """A cycle that found new rows."""

    at: int
    rise: int  # in the level


class ArrivalLog:
    """The cycles of the last weeks at which one source had new rows."""

    def __init__(self) -> None:
        self._began: int | None = None
        self._level: int | None = None
        self._history = 0
        self._age_before_arrivals = 0
        self._seen: deque[_Arrival] = deque()

    def note(self, at: int, level: int | None, history: int = 0) -> None:
        """`level` is anything that rises when rows arrive. A count goes back over `history`."""
        if history > self._history:  # reading further back is no arrival
            self._level = None
        self._history = history
        if self._began is None or (self._seen and at < self._seen[-1].at):
            self._began = at
            self._seen.clear()
        if self._level is not None and level is not None and level > self._level:
            rise = level - self._level
            if len(self._seen) > 1 and at - self._seen[-2].at < _MERGED_WITHIN:
                rise += self._seen.pop().rise
            self._seen.append(_Arrival(at, rise))
        while self._seen and self._seen[0].at < at - _REMEMBERED:
            self._began = self._seen.popleft().at
        self._level = level

    def summary(self) -> Arrivals | None:
        """What to store, so that a silence is noticed even if a restart comes first."""
        if self._began is None or not self._seen:
            return None
        by_hour: dict[int, tuple[int, int]] = {}
        for at, rise in self._seen:
            _, earlier = by_hour.get(at // HOUR, (at, 0))
            by_hour[at // HOUR] = (at, earlier + rise)
        return Arrivals(self._began, tuple(by_hour.values()), self._level or 0, self._history)

    def restore(self, at: int, level: int | None, history: int, remembered: OpenAlerts) -> None:
        """Carry on from the stored `summary`, if nothing has been noted yet."""
        stored = remembered.label_arrivals
        if self._began is not None or stored is None or level is None:
            return
        self._began = stored.began
        self._seen = deque(_Arrival(*hour) for hour in stored.by_hour)
        since_latest = at - self._seen[-1].at
        if since_latest < 0:  # the clock stepped back, and `note` starts again
            return
        rise = level - stored.labelled
        if rise > 0 and history <= stored.history:
            if since_latest > self._allowed_gap() + HOUR:
                # Rows came during a long downtime, which must not be learned as a usual gap.
                self._began = None
                self._seen.clear()
            else:
                self._seen.append(_Arrival(at, rise))
        elif rise and remembered.stall is None:
            # The counts cover different rows, so some may have come: the silence starts now.
            self._seen.append(_Arrival(at, 1))

    def on_schedule(self, at: int) -> bool:
        """Whether rows keep coming, however old their own times, as from a nightly load."""
        return bool(self._seen) and at - self._seen[-1].at <= self._allowed_gap()

    def usual_lag(self, at: int, age: int, remembered: int | None) -> int | None:
        """How old the newest row, now `age`, gets before the next are overdue.

        What was `remembered` from before a restart stands until enough is seen to overrule it.
        """
        if not self._seen or self._began is None:
            self._age_before_arrivals = age
            return remembered
        if remembered is None:
            # Watching began partway between two loads, so the first gap looks too short.
            remembered = _rounded(min(int(_LEEWAY * self._age_before_arrivals), NIGHTLY_AGE))
        age_on_arrival = max(age - (at - self._seen[-1].at), 0)
        observed = _rounded(age_on_arrival + self._allowed_gap())
        if at - self._began > remembered or len(self._seen) >= _ARRIVALS_OF_A_STREAM:
            return observed
        return max(observed, remembered)

    def _allowed_gap(self) -> int:
        gaps = np.diff([self._began or 0, *(arrival.at for arrival in self._seen)])
        return int(_LEEWAY * gap_quantiles(gaps, 1 / 2))

    def stall(self, at: int, silence: int, remembered: Stall | None) -> Stall | None:
        """What to store of a `silence`, so that it outlasts a restart."""
        stall = self._ongoing(at, remembered)
        if stall is None and silence:
            stall = Stall(since=at - silence, noticed_at=at)
        return stall and stall._replace(labelled=self._level or 0, history=self._history)

    def _ongoing(self, at: int, stall: Stall | None) -> Stall | None:
        """The stall, unless rows have come since: seen by this daemon, or while none ran."""
        if stall is None or at < stall.since:
            return None
        if self._seen and self._seen[-1].at > stall.noticed_at:
            return None
        if self._history <= stall.history and (self._level or 0) > stall.labelled:
            return None
        return stall

    def silence(self, at: int, remembered: Stall | None, width: int) -> int:
        """For how long nothing has come, if that is unusual."""
        if stall := self._ongoing(at, remembered):
            return max((at - stall.since) // width, 1) * width
        if not self._seen or at - self._seen[-1].at < SHORTEST_SILENCE * width:
            return 0
        times, counts = np.array(self._seen).T
        by_bucket = np.bincount((at - times) // width, counts)[::-1]
        return unusual_silence(by_bucket, width, at) * width


def _rounded(age: int) -> int:
    return age // _LAG_STEP * _LAG_STEP
