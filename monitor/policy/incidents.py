"""Reads the burn-rate windows over time: when an incident began, and whether it is over."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from monitor.core.cells import NO, PENDING, YES
from monitor.core.times import DAY, WEEK
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline
from monitor.labels.delays import DelayDistribution
from monitor.labels.profile import LabelProfile
from monitor.policy.burn_rate import Evidence, WindowTests, burn_rate_windows

_POSITIONS_PER_WINDOW = 256  # which gives the shortest burn-rate window four
_HOLDING_LEEWAY = 10  # a firing alert is held by evidence this many times weaker than fires one
_CONCLUSIVE = 1e-12  # p-values below this are not worth telling apart
_MATURE = 0.5  # a bucket counts toward a recovery once this share of its errors should be known
_OVERDUE_SPREAD = 2  # standard deviations by which labels may fall short by chance

# Chances of so few errors, were the target only just met.
_OVER_IF_FIRING = 0.01  # it takes clear evidence to resolve a page
_OVER_IF_RESOLVED = 0.1  # and less to keep it resolved across a restart
_LIKELY_MET = 0.2  # enough to say "recovering", which resolves nothing
_CLEARLY_BETTER = 1e-4  # the same chance had nothing changed; small, as it is asked at every cycle
_RECOVERY_DIVISORS = (8, 4, 2)  # of the window: a large change shows in fewer rows than a small one

_LINGERING_WINDOWS = np.array([4, 16])  # in multiples of the target's window
_LINGERING_LEEWAY = 100  # times the paging alpha, since it only warns
_LINGERING_HELD_BY = (1, 0.2)  # p-values: the longer window still holds old rows, so needs more

MOSTLY_SEEN = 0.5  # of the expected labels; with more, the missing ones do not prevent a page
_REACHABLE = 0.9  # the limit must lie this far below the highest error rate that could show
_LATELY_WINDOWS = 4  # or a week, if that is longer, so that a quiet weekend raises no warning


@dataclass(frozen=True)
class Proof:
    """The window that shows a breach best."""

    start: int
    end: int
    rate: float
    errors: int
    rows: int
    waiting: int
    estimated: bool = False

    @classmethod
    def of(cls, tests: WindowTests, place: tuple[int, int], start: int, end: int) -> "Proof":
        return cls(
            start,
            end,
            rate=float(tests.rate[place]),
            errors=round(float(tests.errors[place])),
            rows=round(float(tests.rows[place])),
            waiting=round(float(tests.waiting[place])),
            estimated=tests.estimated,
        )


@dataclass(frozen=True, eq=False)
class ErrorHistory:
    """One subject's errors over time. A position is the number of buckets up to a window's end."""

    evidence: Evidence
    label_profile: LabelProfile
    window: int
    allowed: float
    alpha: float
    settled: int  # the time up to which labels are in
    short_windows: bool = True  # False tests the whole window only
    has_default: bool = False  # whether rows take a default label once they have settled

    @property
    def timeline(self) -> Timeline:
        return self.evidence.timeline

    @cached_property
    def window_buckets(self) -> int:
        return self._buckets(self.window)

    @cached_property
    def settled_position(self) -> int:
        return self.timeline.upto(self.settled)

    @cached_property
    def mature_until(self) -> int:
        """The time up to which rows are old enough to show a recovery."""
        return self.timeline.end_of(self._mature)

    def significant(self, tests: WindowTests, leeway: float = 1) -> Array:
        """By position: whether any of its windows is."""
        found: Array = tests.p_value.min(axis=0) <= self.alpha * leeway
        return found

    def test_window(self, length: int, position: int) -> WindowTests:
        """One window, against the target's own limit."""
        limits = np.array([self.allowed])
        return self.evidence.test(np.array([length]), limits, np.array([position]))

    def settled_is_significant(self) -> bool:
        return bool(self.significant(self._recent)[0])

    def settled_has_labels(self) -> bool:
        return bool(self._recent.rows[0, 0] > self._recent.waiting[0, 0])

    def last_bad_position(
        self, firing: bool, past_limit: bool, resolved_until: int | None
    ) -> int | None:
        """The latest that calls for the alert. Once it fires, all must be back within limits."""
        recent = self._recent
        if firing:
            bad = self.significant(recent, _HOLDING_LEEWAY)
            bad[0] |= recent.past_limit[:, 0].any() or past_limit
        else:
            bad = self.significant(recent)
            if resolved_until is not None and resolved_until < self.timeline.at:
                bad &= recent.positions > self.timeline.upto(resolved_until)
        return int(recent.positions[bad][-1]) if bad.any() else None

    def period(self) -> tuple[int, int] | None:
        """The latest run of significant windows. A good stretch of a window's length ends a run."""
        significant = self._recent.positions[self.significant(self._recent)]
        if not len(significant):
            return None
        last = significant[-1]
        past = self._past
        is_bad = self.significant(past, _HOLDING_LEEWAY) | past.past_limit[0]
        bad = np.append(past.positions[is_bad & (past.positions < last)], last)
        gaps = np.flatnonzero(np.diff(bad) * self.timeline.width > self.window)
        first = bad[gaps[-1] + 1] if len(gaps) else bad[0]
        return self.timeline.end_of(first), self.timeline.end_of(last)

    def proof(self, since: int, is_over: bool) -> Proof:
        """The most significant of the recent windows that end at `since` or later."""
        tests = self._recent
        p_values = np.where(tests.positions >= self.timeline.upto(since), tests.p_value, np.inf)
        if not is_over:
            # Of conclusive windows, take the longest and latest. After a drop, that is its tail.
            p_values = np.maximum(p_values, _CONCLUSIVE)
        window, from_last = np.unravel_index(np.argmin(p_values[:, ::-1]), p_values.shape)
        index = len(tests.positions) - 1 - int(from_last)
        end = self.timeline.end_of(tests.positions[index])
        return Proof.of(tests, (int(window), index), end - int(tests.lengths[window]), end)

    def is_over(self, last_bad_position: int, firing: bool) -> bool:
        """Whether the mature rows since then, a window or more, clearly meet the target."""
        if self.label_profile.stalled_for or last_bad_position >= self._mature:
            return False
        span = slice(min(last_bad_position, self._latest(self.window).start), self._mature)
        overdue = self._overdue(span)
        chance = self.evidence.chance_of_so_few(span, self._arrived, self.allowed, overdue)
        if chance >= (_OVER_IF_FIRING if firing else _OVER_IF_RESOLVED):
            return False
        # Good rows from before a drop do not show that it is over.
        period = self.period()
        return period is None or self.mature_until - self.window >= period[0]

    def recovering(self) -> bool:
        """Whether the latest rows meet the target, and are clearly better than those before."""
        if self.label_profile.stalled_for or not self._mature:
            return False
        for divisor in _RECOVERY_DIVISORS:
            span = self._latest(self.window // divisor)
            chance_at = partial(
                self.evidence.chance_of_so_few, span, self._arrived, overdue=self._overdue(span)
            )
            likely_met = chance_at(self.allowed) < _LIKELY_MET
            if likely_met and chance_at(self._rate_before(span)) < _CLEARLY_BETTER:
                return True
        return False

    def lingering(self, open_already: bool, past_limit: bool) -> Proof | None:
        """A shortfall of many windows that is too slight or thinly labelled to page."""
        if not (open_already or past_limit):
            return None
        proof = self._lingering_since(0, open_already)
        if proof is None:
            return None
        paged = self._past.positions[self.significant(self._past)]
        if not len(paged):
            return proof
        # An incident that paged does not warn as well.
        return self._lingering_since(min(int(paged[-1]), self.settled_position), open_already)

    def can_page(self) -> bool:
        """Whether the settled window has enough labels for the worst model to be found out."""
        if not self._recent.rows[0, 0]:
            return True
        if not self._significant_at_worst(np.array([self.settled_position])):
            return False
        seen = self.share_seen()
        highest_rate = self.allowed + (1 - self.allowed) * seen
        return self.allowed < _REACHABLE * highest_rate or seen > MOSTLY_SEEN

    def could_page_lately(self) -> bool:
        """Whether any recent settled window had the labels for it."""
        first = self.timeline.upto(self.settled - max(WEEK, _LATELY_WINDOWS * self.window))
        ends = np.arange(self.settled_position, first, -self.window_buckets)
        return self._significant_at_worst(ends)

    def share_seen(self) -> float:
        return self.evidence.share_seen(self.settled_span)

    @property
    def settled_span(self) -> slice:
        end = self.settled_position
        return slice(max(0, end - self.window_buckets), end)

    @cached_property
    def _recent(self) -> WindowTests:
        """From the settled position to now. Index [0, 0] is the settled window of the target."""
        return self._tests_from(self.settled_position)

    @cached_property
    def _past(self) -> WindowTests:
        return self._tests_from(0)

    def _tests_from(self, first: int) -> WindowTests:
        timeline = self.timeline
        # Positions stay on one grid between cycles, so that a marginal one does not come and go.
        stride = max(1, self.window_buckets // _POSITIONS_PER_WINDOW)
        next_on_grid = first + stride - (timeline.first + first) % stride
        positions = np.append(first, np.arange(next_on_grid, timeline.length, stride))
        if first < timeline.length:
            positions = np.append(positions, timeline.length)
        lengths, limits = burn_rate_windows(self.window, self.allowed)
        if not self.short_windows:
            return self.evidence.test(lengths[:1], limits[:1], positions)
        return self.evidence.test(lengths, limits, positions)

    def _significant_at_worst(self, positions: Array) -> bool:
        tests = self.evidence.test(self._recent.lengths, self._recent.limits, positions, worst=True)
        return bool(self.significant(tests).any())

    def _lingering_since(self, earliest: int, open_already: bool) -> Proof | None:
        lengths = self.window * _LINGERING_WINDOWS
        limits = np.full(len(lengths), self.allowed)
        tests = self.evidence.test(lengths, limits, np.array([self.settled_position]), earliest)
        p_values = tests.p_value[:, 0]
        proven = p_values <= self.alpha * _LINGERING_LEEWAY
        if open_already:
            proven |= tests.past_limit[:, 0] & (p_values <= _LINGERING_HELD_BY)
        if not proven.any():
            return None
        window = int(np.argmax(proven))
        end = self.timeline.end_of(self.settled_position)
        start = max(end - int(lengths[window]), self.timeline.end_of(earliest))
        return Proof.of(tests, (window, 0), start, end)

    @cached_property
    def _arrived(self) -> Array:
        """By bucket: the share of its errors that should be known by now."""
        timeline = self.timeline
        arrived = np.ones(timeline.length)
        for decision, label in np.argwhere(self.evidence.bad[:, [NO, YES]]).tolist():
            due = [
                delay.by_age(timeline.ages) / delay.arrived[-1]
                for delay in self.delays_of_cell(decision, label)
            ]
            written = self.share_written(decision, label)
            arrived = np.minimum(arrived, written * np.min(due, axis=0) if due else 0)
        labelled, rows = self.evidence.plain_rows()
        waiting = np.flatnonzero(labelled < rows)
        first_waiting = waiting[0] if len(waiting) else timeline.length
        arrived[: max(self.settled_position, first_waiting)] = 1
        return np.where((labelled == rows) & (rows > 0), 1, arrived)

    @cached_property
    def _mature(self) -> int:
        """The position after the last mature bucket."""
        mature = np.flatnonzero(self._arrived >= _MATURE)
        return int(mature[-1]) + 1 if len(mature) else 0

    def _overdue(self, span: slice) -> float:
        """How many labels the rows that can be errors lack by now, beyond chance."""
        timeline = self.timeline
        overdue = 0.0
        for decision in np.flatnonzero(self.evidence.bad.any(axis=1)).tolist():
            shares = (delay.by_age(timeline.ages[span]) for delay in self._delays_of(decision))
            due = np.minimum(sum(shares), 1)
            rows = timeline.rows[decision, span]
            shortfall = (rows * due).sum() - timeline.labelled[decision, span].sum()
            spread = np.sqrt((rows * due * (1 - due)).sum())
            overdue += max(0, shortfall - _OVERDUE_SPREAD * spread)
        return overdue

    def share_written(self, decision: int, label: int) -> float:
        """Of a cell's rows, those that a label puts there. The rest wait for the default."""
        awaiting_default = self.timeline.plain[decision, PENDING + label, self.settled_position :]
        if not (self.has_default and awaiting_default.any()):
            return 1
        if self.evidence.has_own_weights:
            return 0  # the labels that come early may be of rows that weigh nothing
        written = sum(delay.arrived[-1] for delay in self.delays_of_cell(decision, label))
        defaulted = 1 - sum(delay.arrived[-1] for delay in self._delays_of(decision))
        return float(written / (written + max(defaulted, 0))) if written else 0

    def delays_of_cell(self, decision: int, label: int) -> list[DelayDistribution]:
        """Those of the labels that can put a row in that cell."""
        delays = self._delays_of(decision)
        return [delay for delay in delays if delay.label == label or len(delay.decisions) > 1]

    def _delays_of(self, decision: int) -> list[DelayDistribution]:
        return [delay for delay in self.label_profile.label_delays if decision in delay.decisions]

    def _latest(self, length: int) -> slice:
        """The latest mature buckets."""
        return slice(max(0, self._mature - self._buckets(length)), self._mature)

    def _buckets(self, length: int) -> int:
        return max(1, length // self.timeline.width)

    def _rate_before(self, span: slice) -> float:
        """The error rate that `span` would have if nothing had changed."""
        timeline = self.timeline
        rate = self._rate(self.window, span.start)
        day_earlier = span.stop - DAY // timeline.width
        length = (span.stop - span.start) * timeline.width
        period = self.period()
        if period and length < DAY and timeline.end_of(day_earlier) - length >= period[0]:
            # A model that is bad every night has not recovered each morning.
            return min(rate, self._rate(length, day_earlier))
        return rate

    def _rate(self, length: int, position: int) -> float:
        return float(np.nan_to_num(self.test_window(length, position).rate[0, 0]))
