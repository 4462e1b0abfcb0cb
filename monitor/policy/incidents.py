"""Reads the ladder over time: whether there is an incident, since when, and whether later labels show it over."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from monitor.core.times import DAY, WEEK
from monitor.counts.model_queries import NO, YES
from monitor.counts.query import Array
from monitor.labels.profile import LabelProfile
from monitor.policy.burn_rate import Evidence, Trial, burn_rate_windows

_HOLDING = 10  # a firing alert is held by evidence this many times weaker than what fires one
_TICKET_ALPHA = 100  # times the paging one
_TICKET_WINDOWS = np.array([4, 16])
_RECOVERY_SHORTENINGS = (
    8,
    4,
    2,
)  # of the window: a large change shows in few rows, and a small one needs more
_LIKELY_MET = 0.2  # the chance of so few errors, were the target only just met
_CLEARLY_BETTER = (
    1e-4  # the same, had nothing changed; small, because it is asked at every evaluation
)


@dataclass(frozen=True)
class Proof:
    """The window that shows a breach best."""

    start: int
    end: int
    rate: float
    errors: int
    rows: int
    waiting: int


@dataclass(frozen=True, eq=False)
class Course:
    """How one target's errors have run, in one group."""

    evidence: Evidence
    label_profile: LabelProfile
    window: int
    allowed: float
    alpha: float
    settled: int  # the time up to which labels are in
    ladder: bool = True  # False tests the whole window only

    @cached_property
    def recent(self) -> Trial:
        """Every position from the settled one to now."""
        return self._trial(self.evidence.timeline.upto(self.settled))

    @cached_property
    def past(self) -> Trial:
        return self._trial(0)

    def _trial(self, first: int) -> Trial:
        timeline = self.evidence.timeline
        # Positions stay on one grid between evaluations, so that a marginal one does not come and go.
        stride = max(1, self.window // timeline.width // 256)
        between = np.arange(
            first + stride - (timeline.first + first) % stride, timeline.length, stride
        )
        positions = np.concatenate(
            [[first], between, [timeline.length] if first < timeline.length else []]
        )
        lengths, limits = (
            each if self.ladder else each[:1]
            for each in burn_rate_windows(self.window, self.allowed)
        )
        return self.evidence.test(lengths, limits, positions.astype(np.int64))

    def significant(self, trial: Trial, leeway: float = 1) -> Array:
        found: Array = trial.chance.min(axis=0) <= self.alpha * leeway
        return found

    def last_troubled(self, firing: bool, past_limit: bool, closed: int | None) -> int | None:
        """The latest position that calls for the alert. Once it fires, all must be back within their limits.

        Positions up to the time `closed` belong to an incident that has been paged and has resolved.
        """
        troubled = self.significant(self.recent, _HOLDING if firing else 1)
        if closed is not None and not firing and closed < self.evidence.timeline.at:
            troubled &= self.recent.positions > self.evidence.timeline.upto(closed)
        if firing:
            troubled[0] |= self.recent.over[:, 0].any() or past_limit
        return int(self.recent.positions[troubled][-1]) if troubled.any() else None

    def period(self) -> tuple[int, int] | None:
        """The latest run of significant windows. A calm stretch as long as the window ends a run."""
        if not self.significant(self.recent).any():
            return None
        positions, timeline = self.past.positions, self.evidence.timeline
        last = self.recent.positions[self.significant(self.recent)][-1]
        unquiet = positions[
            (self.significant(self.past, _HOLDING) | self.past.over[0]) & (positions < last)
        ]
        unquiet = np.append(unquiet, last)
        breaks = np.flatnonzero(np.diff(unquiet) * timeline.width > self.window)
        return timeline.end_of(unquiet[breaks[-1] + 1 if len(breaks) else 0]), timeline.end_of(last)

    def proof(self, since: int | None, over: bool) -> Proof:
        trial, timeline = self.recent, self.evidence.timeline
        chances = np.where(trial.positions >= timeline.upto(since or 0), trial.chance, 2)
        # Among windows too clear to tell apart, the longest and latest, unless that is the tail of a past drop.
        rung, back = np.unravel_index(
            np.argmin(np.maximum(chances, 0 if over else 1e-12)[:, ::-1]), chances.shape
        )
        place = rung, len(trial.positions) - 1 - back
        end = timeline.end_of(trial.positions[place[1]])
        counts = (round(float(each[place])) for each in (trial.errors, trial.rows, trial.waiting))
        return Proof(end - int(trial.lengths[rung]), end, float(trial.rate[place]), *counts)

    @cached_property
    def _arrived(self) -> Array:
        """By bucket: the share of its errors that should have come to light by now."""
        timeline, bad = self.evidence.timeline, self.evidence.bad
        arrived = np.ones(timeline.length)
        for decision, label in np.argwhere(bad[:, [NO, YES]]).tolist():
            label_delays = [
                delay for delay in self.label_profile.label_delays if decision in delay.decisions
            ]
            label_delays = [
                delay for delay in label_delays if delay.label == label or len(delay.decisions) > 1
            ]
            due = [delay.by_age(timeline.ages) / delay.arrived[-1] for delay in label_delays]
            arrived = np.minimum(arrived, np.min(due, axis=0) if due else 0)
        labelled, rows = self.evidence.series[2:].sum(axis=1)
        waiting = np.flatnonzero(labelled < rows)
        arrived[
            : max(timeline.upto(self.settled), waiting[0] if len(waiting) else timeline.length)
        ] = 1
        return np.where((labelled == rows) & (rows > 0), 1, arrived)

    @cached_property
    def ripe(self) -> int:
        """How many buckets are old enough for half their errors to have come to light."""
        ripe = np.flatnonzero(self._arrived >= 0.5)
        return int(ripe[-1]) + 1 if len(ripe) else 0

    def _overdue(self, span: slice) -> float:
        """The labels that rows able to be errors should have had by now, beyond chance, and have not."""
        timeline, overdue = self.evidence.timeline, 0.0
        for decision in np.flatnonzero(self.evidence.bad.any(axis=1)).tolist():
            label_delays = [
                delay for delay in self.label_profile.label_delays if decision in delay.decisions
            ]
            due = np.minimum(sum(delay.by_age(timeline.ages[span]) for delay in label_delays), 1)
            rows = timeline.rows[decision, span]
            short = (rows * due).sum() - timeline.labelled[decision, span].sum()
            overdue += max(0, short - 2 * np.sqrt((rows * due * (1 - due)).sum()))
        return overdue

    def _chance_of_calm(self, after: int, length: int) -> float:
        """Of so few errors since the position `after`, over at least `length`, were the target only just met."""
        if self.label_profile.stalled_for or after >= self.ripe:
            return 1.0
        span = slice(min(after, self._latest(length).start), self.ripe)
        return self.evidence.chance_of_so_few(
            span, self._arrived, self.allowed, self._overdue(span)
        )

    def is_over(self, last_troubled: int, firing: bool) -> bool:
        """It takes clear evidence to resolve a page, and less to keep it resolved across a restart."""
        if self._chance_of_calm(last_troubled, self.window) >= (0.01 if firing else 0.1):
            return False
        period = (
            self.period()
        )  # the calm of the rows from before a drop does not show that it is over
        return period is None or self.evidence.timeline.end_of(self.ripe) - self.window >= period[0]

    def recovering(self) -> bool:
        """Whether the latest rows meet the target, and are clearly better than the rows before them."""
        if self.label_profile.stalled_for or not self.ripe:
            return False
        for shortening in _RECOVERY_SHORTENINGS:
            span = self._latest(self.window // shortening)
            chance_at = partial(
                self.evidence.chance_of_so_few, span, self._arrived, overdue=self._overdue(span)
            )
            if (
                chance_at(self.allowed) < _LIKELY_MET
                and chance_at(self._rate_before(span)) < _CLEARLY_BETTER
            ):
                return True
        return False

    def _latest(self, length: int) -> slice:
        return slice(max(0, self.ripe - max(1, length // self.evidence.timeline.width)), self.ripe)

    def _rate_before(self, span: slice) -> float:
        """The error rate that `span` would have if nothing had changed."""
        timeline = self.evidence.timeline
        rate = self._rate(self.window, span.start)
        day_earlier = span.stop - DAY // timeline.width
        length = (span.stop - span.start) * timeline.width
        period = self.period()
        if period and length < DAY and timeline.end_of(day_earlier) - length >= period[0]:
            # A model that is bad every night has not recovered each morning.
            return min(rate, self._rate(length, day_earlier))
        return rate

    def _rate(self, length: int, position: int) -> float:
        trial = self.evidence.test(
            np.array([length]), np.array([self.allowed]), np.array([position])
        )
        return float(np.nan_to_num(trial.rate[0, 0]))

    def lingering(self, open_already: bool, past_limit: bool) -> Proof | None:
        """A shortfall too slight or too thinly labelled to page, that has lasted four or sixteen windows."""
        if not (open_already or past_limit):
            return None
        timeline, end = self.evidence.timeline, self.recent.positions[:1]

        def found(earliest: int) -> Proof | None:
            trial = self.evidence.test(
                self.window * _TICKET_WINDOWS, np.full(2, self.allowed), end, earliest
            )
            proven = trial.chance[:, 0] <= self.alpha * _TICKET_ALPHA
            if open_already:
                proven |= trial.over[:, 0] & (trial.chance[:, 0] <= [1, 0.2])
            if not proven.any():
                return None
            rung, until = int(np.argmax(proven)), timeline.end_of(end[0])
            counts = (
                round(float(each[rung, 0])) for each in (trial.errors, trial.rows, trial.waiting)
            )
            since = max(until - int(trial.lengths[rung]), timeline.end_of(earliest))
            return Proof(since, until, float(trial.rate[rung, 0]), *counts)

        proof = found(0)
        if proof is None:
            return None
        paged = self.past.positions[
            self.significant(self.past)
        ]  # an incident that paged is not a ticket as well
        return found(min(int(paged[-1]), int(end[0]))) if len(paged) else proof

    def can_page(self) -> bool:
        trial = self.recent
        if not trial.rows[0, 0]:
            return True
        if not self.significant(
            self.evidence.test(trial.lengths, trial.limits, trial.positions[:1], worst=True)
        )[0]:
            return False
        seen = self.share_seen()
        return self.allowed < 0.9 * (self.allowed + (1 - self.allowed) * seen) or seen > 0.5

    def could_page_lately(self) -> bool:
        """Whether any settled window of the last week, or of the last four, had the labels for it."""
        timeline = self.evidence.timeline
        end = timeline.upto(self.settled)
        first = timeline.upto(self.settled - max(WEEK, 4 * self.window))
        positions = np.arange(end, first, -max(1, self.window // timeline.width))
        trial = self.evidence.test(self.recent.lengths, self.recent.limits, positions, worst=True)
        return bool(self.significant(trial).any())

    def share_seen(self) -> float:
        end = int(self.recent.positions[0])
        return self.evidence.share_seen(
            slice(max(0, end - max(1, self.window // self.evidence.timeline.width)), end)
        )
