"""When the daemon has seen rows arrive, which their own times may not tell."""

from collections import deque

import numpy as np

from monitor.core.results import Stall
from monitor.core.times import HOUR, MINUTE, WEEK
from monitor.labels.silence import unusual_silence

NIGHTLY_AGE = (
    36 * HOUR
)  # how old the newest row gets, if each day's rows are loaded by the next noon
_LEEWAY = 1.5  # a load is overdue half a period late
_REMEMBERED = 3 * WEEK
_STEP = 15 * MINUTE  # of patience, which is stored whenever it changes
_SIGHTINGS_OF_A_STREAM = 144  # some hours' worth, and more than one load brings


class ArrivalLog:
    def __init__(self) -> None:
        self._began: int | None = None
        self._level: int | None = None
        self._history = 0
        self._age_before_arrivals = 0
        self._seen: deque[list[int]] = deque()  # when, and by how much the level rose

    def note(self, at: int, level: int | None, history: int = 0) -> None:
        """`level` is anything that rises when rows arrive. If it is a count, `history` is how far back that goes."""
        if history > self._history:  # reading further back is no arrival
            self._level = None
        self._history = history
        if self._began is None or (self._seen and at < self._seen[-1][0]):
            self._began, self._seen = at, deque()
        if self._level is not None and level is not None and level > self._level:
            # One entry for each few minutes keeps the memory small at any interval.
            recent = len(self._seen) > 1 and at - self._seen[-2][0] < 5 * MINUTE
            self._seen.append([at, level - self._level + (self._seen.pop()[1] if recent else 0)])
        while self._seen and self._seen[0][0] < at - _REMEMBERED:
            self._began = self._seen.popleft()[0]
        self._level = level

    def on_schedule(self, at: int) -> bool:
        """Whether rows keep coming as they have, however old their own times: a lagging stream, or a nightly load."""
        return bool(self._seen) and at - self._seen[-1][0] <= self._allowed_gap()

    def patience(self, at: int, age: int, remembered: int | None) -> int | None:
        """How old the newest row, now `age`, gets before the next are overdue.

        What was `remembered` from before a restart stands until enough has been seen to overrule it.
        """
        if not self._seen or self._began is None:
            self._age_before_arrivals = age
            return remembered
        if (
            remembered is None
        ):  # watching began partway between two loads, so the first gap looks too short
            remembered = min(int(_LEEWAY * self._age_before_arrivals), NIGHTLY_AGE) // _STEP * _STEP
        age_on_arrival = max(age - (at - self._seen[-1][0]), 0)
        own = (age_on_arrival + self._allowed_gap()) // _STEP * _STEP
        enough = at - self._began > remembered or len(self._seen) >= _SIGHTINGS_OF_A_STREAM
        return own if enough else max(own, remembered)

    def _allowed_gap(self) -> int:
        gaps = np.sort(np.diff([self._began or 0, *(time for time, _ in self._seen)]))
        usual = gaps[np.searchsorted(np.cumsum(gaps), gaps.sum() / 2)]
        return int(_LEEWAY * usual)

    def stall(self, at: int, silence: int, remembered: Stall | None) -> Stall | None:
        """What to store of a `silence`, so that it outlasts a restart."""
        stall = self._ongoing(at, remembered)
        if stall is None and silence:
            stall = Stall(since=at - silence, noticed_at=at)
        return stall and stall._replace(labelled=self._level or 0, history=self._history)

    def _ongoing(self, at: int, stall: Stall | None) -> Stall | None:
        """The stall, unless rows have come since: under our eyes, or while no daemon was running."""
        if stall is None or at < stall.since:
            return None
        if self._seen and self._seen[-1][0] > stall.noticed_at:
            return None
        if self._history <= stall.history and (self._level or 0) > stall.labelled:
            return None
        return stall

    def silence(self, at: int, remembered: Stall | None, width: int) -> int:
        """For how long nothing has come, if that is out of rhythm."""
        if stall := self._ongoing(at, remembered):
            return max((at - stall.since) // width, 1) * width
        if not self._seen or at - self._seen[-1][0] < 4 * width:
            return 0
        times, counts = np.array(self._seen).T
        return unusual_silence(np.bincount((at - times) // width, counts)[::-1], width, at) * width
