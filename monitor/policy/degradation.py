"""Whether the latest rows are past the limit, which shows long before the whole window is.

The test is a mixture of likelihood ratios against the limit, each at its best look-back (Page,
1954; Lorden, 1971). Unlike the burn-rate windows, it holds short stretches to the target's own
limit, and so must learn how much they usually swing.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import log
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.core.cells import NO, YES
from monitor.core.times import DAY, MINUTE
from monitor.counts.design_effect import swing_effect
from monitor.counts.query import Array
from monitor.labels.delays import DelayDistribution
from monitor.policy.burn_rate import ALPHA, LABELLED, ROWS, LookBacks, with_margin
from monitor.policy.incidents import ErrorHistory, Proof

FIRES = 7.5  # the mixture's logarithm: the rows are then some 1,800 times likelier past the limit
_HOLDS = 2.0  # far lower, so that the alert does not come and go during one slight drop
_LOG_ODDS_RATIOS = np.array([1 / 8, 1 / 4, 1 / 2, 1, 2])[:, None]  # from slight to a collapse
_LOOK_BACK_RATIO = 2**0.5  # one of them then holds most of any drop, and little else

# Log likelihood ratios by which later rows must be better, for a drop to be over.
_OVER_IF_OPEN = 9.0  # high, since it is asked at every cycle of a real drop
_OVER_IF_NOT_OPEN = 3.0

_SWING_HISTORY = 14 * DAY
_LEFT_OUT = DAY  # of the latest rows, so that a drop is not taken for a usual swing


class Degradation(NamedTuple):
    """The latest rows are past the limit."""

    proof: Proof
    breaks_at: int  # when the window would be past it too at that rate; now, if it is already
    allows_for_delay: bool  # whether the proof rests on how soon errors are usually known


def log_likelihood_ratios(look_backs: LookBacks, design_effects: Array | float) -> Array:
    """Of each size of drop against the limit, with shape (sizes, look-backs)."""
    at_limit = look_backs.n * np.log1p(look_backs.p * np.expm1(_LOG_ODDS_RATIOS))
    ratios: Array = (look_backs.k * _LOG_ODDS_RATIOS - at_limit) / design_effects
    return ratios


def log_mixture(ratios: Array) -> Array:
    """The mean over the sizes of the best look-back's ratio. Any further axes are kept."""
    mixture: Array = np.logaddexp.reduce(ratios.max(axis=1)) - log(len(ratios))
    return mixture


@lru_cache(maxsize=64)
def look_back_buckets(longest: int) -> Array:
    """From one bucket up to `longest`."""
    count = int(log(longest, _LOOK_BACK_RATIO)) + 2
    return np.unique(np.minimum(np.round(_LOOK_BACK_RATIO ** np.arange(count)), longest)).astype(
        int
    )


@dataclass(frozen=True, eq=False)
class LatestRows:
    """Looks back from now, and from where labels have settled, as far as the settled window."""

    history: ErrorHistory
    resolved_until: int = 0  # the rows up to then belong to an incident that is over

    def degradation(self, open_already: bool) -> Degradation | None:
        needed = _HOLDS if open_already else FIRES + log(ALPHA / self.history.alpha)
        look_backs = self._look_back(self._arrived_at_most)
        if log_likelihood_ratios(look_backs, 1).max() < needed:
            return None  # the usual case, which need not learn the swings
        ratios = log_likelihood_ratios(look_backs, self._design_effects)
        if log_mixture(ratios) < needed:
            return None
        best = int(np.argmax(ratios.max(axis=0)))
        if self._is_over(best, float(look_backs.rate[best]), open_already):
            return None
        proof = self._proof(look_backs, best)
        allows_for_delay = np.broadcast_to(self._arrived_at_most, self._starts.shape).flat[best] < 1
        return Degradation(proof, self._breaks_at(proof), bool(allows_for_delay))

    @cached_property
    def _positions(self) -> Array:
        """Where the look-backs end."""
        return np.array(sorted({self.history.settled_position, self.history.timeline.length}))

    @cached_property
    def _buckets(self) -> Array:
        return look_back_buckets(
            max(1, self.history.timeline.length - self.history.settled_span.start)
        )

    @cached_property
    def _starts(self) -> Array:
        """By length and position."""
        history = self.history
        earliest = max(history.settled_span.start, history.timeline.upto(self.resolved_until))
        starts = np.maximum(self._positions - self._buckets[:, None], earliest)
        return np.asarray(np.minimum(starts, self._positions))

    @cached_property
    def _ends(self) -> Array:
        """By look-back."""
        return np.tile(self._positions, len(self._buckets))

    def _look_back(self, arrived: Array | float) -> LookBacks:
        history = self.history
        return history.evidence.look_back(self._starts, self._positions, history.allowed, arrived)

    @cached_property
    def _design_effects(self) -> Array:
        """By look-back."""
        timeline = self.history.timeline
        evidence = self.history.evidence
        end = timeline.at - _LEFT_OUT
        if self._error_delays is None or not self._last_day_has_labels():
            end = self.history.settled - _LEFT_OUT
        past = slice(timeline.upto(end - _SWING_HISTORY), timeline.upto(end))
        by_part = evidence.series[:LABELLED, :, past] / evidence.usual_weights[:, None]
        errors, others = by_part.sum(axis=1)
        swings = with_margin(swing_effect(errors, errors + others, timeline.width))
        bursts = evidence.design_effects(self._buckets * timeline.width)
        return np.repeat(np.maximum(bursts, swings), len(self._positions))

    def _last_day_has_labels(self) -> bool:
        """Whether the last day's rows have any labels, and so may be those under test."""
        timeline = self.history.timeline
        return bool(timeline.labelled[:, timeline.upto(timeline.at - _LEFT_OUT) :].any())

    @cached_property
    def _error_delays(self) -> list[DelayDistribution] | None:
        """Of the labels that make an error. None unless they are known for every kind."""
        history = self.history
        if not history.evidence.needs_labels:
            return None
        cells = np.argwhere(history.evidence.bad[:, [NO, YES]]).tolist()
        delays = [history.delays_of_cell(decision, label) for decision, label in cells]
        return [delay for of_cell in delays for delay in of_cell] if all(delays) else None

    @cached_property
    def _arrived_at_most(self) -> Array | float:
        """By look-back, the share of its errors that may be known. Late labels cannot lower it.

        Labels that come in loads may be ahead of their usual delay by the time between two loads.
        """
        history = self.history
        timeline = history.timeline
        if history.settled_position == timeline.length or self._error_delays is None:
            return 1.0
        ages = timeline.ages[history.settled_position :] + timeline.width
        pauses = history.label_profile.pauses
        shares = [
            delay.at_most_by_age(ages + pauses[delay.label]) / delay.arrived[-1]
            for delay in self._error_delays
        ]
        # All labels may also have come sooner than they used to.
        return np.maximum(self._mean_over_rows(np.max(shares, axis=0)), self._shares_seen)

    @cached_property
    def _arrived_at_least(self) -> Array | float:
        """By look-back, the share of its errors that must be known."""
        history = self.history
        if not history.evidence.needs_labels:
            return 1.0
        ages = history.timeline.ages[history.settled_position :]
        pauses = history.label_profile.pauses
        shares = [
            delay.by_age(np.maximum(ages - pauses[delay.label], 0)) / delay.arrived[-1]
            for delay in self._error_delays or ()
        ]
        if history.label_profile.stalled_for or not shares:
            shares = [np.zeros(len(ages))]
        labelled, rows = history.evidence.plain_rows()[:, history.settled_position :]
        by_bucket = np.where(labelled == rows, 1, np.min(shares, axis=0))
        return np.minimum(self._mean_over_rows(by_bucket), self._shares_seen)

    @cached_property
    def _shares_seen(self) -> Array:
        return self.history.evidence.shares_seen(self._starts, self._positions)

    def _mean_over_rows(self, unsettled: Array) -> Array:
        """By look-back, of a share that is given by unsettled bucket and is 1 before them."""
        first = self.history.settled_span.start
        rows = self.history.evidence.series[ROWS, :, first:].sum(axis=0)
        totals = np.zeros((2, len(rows) + 1))
        totals[:, 1:] = rows
        totals[0, len(rows) + 1 - len(unsettled) :] *= unsettled
        totals = totals.cumsum(axis=1)
        known, all_rows = totals[:, None, self._positions - first] - totals[:, self._starts - first]
        mean: Array = known / np.maximum(all_rows, 1)
        return mean

    def _is_over(self, best: int, rate: float, open_already: bool) -> bool:
        """Whether some later rows meet the limit, and are clearly better than that look-back."""
        allowed = self.history.allowed
        since = self._look_back(self._arrived_at_least)
        starts = self._starts.ravel()
        later = (starts > starts[best]) & (self._ends >= self._ends[best])
        chosen = later & (since.rate <= allowed) & (since.p > 0)
        if not chosen.any():
            return False
        errors = since.k[chosen]
        if_unchanged = (since.n * since.p)[chosen] * rate / allowed
        # The Poisson likelihood ratio, which is never larger than the binomial one.
        ratios = scipy.special.kl_div(errors, if_unchanged) / self._design_effects[chosen]
        return bool(ratios.max() >= (_OVER_IF_OPEN if open_already else _OVER_IF_NOT_OPEN))

    def _proof(self, look_backs: LookBacks, best: int) -> Proof:
        timeline = self.history.timeline
        return Proof(
            timeline.end_of(self._starts.flat[best]),
            timeline.end_of(self._ends[best]),
            rate=float(look_backs.rate[best]),
            errors=round(float(look_backs.errors[best])),
            rows=round(float(look_backs.rows[best])),
            waiting=round(float(look_backs.waiting[best])),
            estimated=self.history.evidence.has_own_weights,
        )

    def _breaks_at(self, proof: Proof) -> int:
        """At a steady volume, as rows at the proof's rate take the place of those before it."""
        history = self.history
        now = history.timeline.at
        start = history.timeline.upto(proof.start)
        before = history.test_window(history.window, min(start, history.settled_position))
        room = history.allowed - float(before.rate[0, 0])
        if not room > 0:  # also where there were no rows before
            return now
        share_of_window = room / (room + proof.rate - history.allowed)
        breaks_at = proof.start + int(share_of_window * history.window)
        return max(now, breaks_at - breaks_at % MINUTE)
