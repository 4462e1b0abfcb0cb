"""The paging test: four nested windows, the shorter with higher limits on errors, at every time.

The windows follow the burn-rate alerts of The Site Reliability Workbook (Beyer et al., 2018),
chapter 5. Here each must be past its limit beyond chance, by a one-sided binomial test.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.config.model import Target
from monitor.core.cells import NO, PENDING, YES
from monitor.core.metric_specs import PAGING_TAIL
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline
from monitor.labels.delays import DelayDistribution, mistaken_share
from monitor.metrics.intervals import ratio
from monitor.metrics.shares import SHARES

ALPHA = PAGING_TAIL
ROUNDING = 1e-12  # a ratio this close to its limit equals it
_WINDOW_DIVISORS = np.array([1, 4, 16, 64])
_BURN_RATES = np.array([1, 1.25, 1.5, 2])  # each window's limit, in multiples of the target's
# Runs of errors vary in length. The rare long ones make the far tail heavier than variance implies.
_DESIGN_EFFECT_MARGIN = 1.4
# Mistaken labels add noise of their own, which the test does not otherwise allow for.
_CORRECTIONS_MARGIN = 1.25
_TINY = 1e-9  # in place of a divisor of zero

# The first axis of `Evidence.series`.
ERRORS, OTHERS, LABELLED, ROWS = range(4)


class ErrorBudget(NamedTuple):
    """A target as a limit on the share of errors. The masks have shape (decisions, labels)."""

    bad: Array  # the cells that count against the target
    good: Array
    allowed: float

    @classmethod
    def of(cls, target: Target) -> "ErrorBudget":
        share = SHARES[target.metric]
        limit = share.share(target.limit)
        if target.bound == "max":
            return cls(share.hits, share.misses, limit)
        return cls(share.misses, share.hits, 1 - limit)

    def errors_in(self, timeline: Timeline) -> float:
        return float(np.sum(timeline.plain.sum(axis=-1) * self.bad))


def burn_rate_lengths(window: int) -> Array:
    return np.asarray(window // _WINDOW_DIVISORS)


def with_margin(design_effect: float) -> float:
    return 1 + _DESIGN_EFFECT_MARGIN * (design_effect - 1)


def burn_rate_windows(window: int, allowed: float) -> tuple[Array, Array]:
    """Each window's length and its limit on the share of errors.

    A limit is at most halfway from `allowed` to 1, so that even a low target can be breached.
    """
    capped = allowed + (1 - allowed) * (_BURN_RATES - 1) / 2
    return burn_rate_lengths(window), np.minimum(_BURN_RATES * allowed, capped)


def allowing_for_corrections(
    timeline: Timeline, label_delays: list[DelayDistribution], bad: Array
) -> Timeline:
    """Takes out in advance as many errors as later labels usually overturn."""
    overturned = {}
    for decision, label in np.argwhere(bad[:, [NO, YES]]).tolist():
        share = mistaken_share(label_delays, decision, YES - label, timeline.ages)
        if share is not None:
            overturned[decision, label] = _CORRECTIONS_MARGIN * share
    if not overturned:
        return timeline

    def correct(counts: Array) -> Array:
        corrected = counts.copy()
        for (decision, label), share in overturned.items():
            moved = share * (counts[:, decision, NO] + counts[:, decision, YES])
            corrected[:, decision, label] -= moved
            corrected[:, decision, YES - label] += moved
        return corrected

    return timeline.mapped(correct)


@dataclass(frozen=True, eq=False)
class WindowTests:
    """The test of each window at each position. Results have shape (windows, positions)."""

    lengths: Array  # by window
    limits: Array  # by window
    positions: Array  # a window at position p ends after p buckets
    errors: Array  # by the rows' own weights alone
    rows: Array
    waiting: Array  # of the rows, those whose label is still to come and is taken to be correct
    rate: Array  # weighted; NaN without rows
    p_value: Array  # of so many errors, were the true rate at the limit
    estimated: bool = False  # whether the rows have weights of their own, so that none is a count

    @cached_property
    def past_limit(self) -> Array:
        past_limit: Array = self.rate > self.limits[:, None] + ROUNDING
        return past_limit


class LookBacks(NamedTuple):
    """The rows between pairs of positions, as far as their errors should be known by now."""

    errors: Array  # by the rows' own weights alone, as are the next two
    rows: Array
    waiting: Array  # of the rows, those that have no label and are taken to be correct
    rate: Array  # weighted; 0 without rows
    # On the effective scale: k errors in n trials, each with the chance p at the limit.
    k: Array
    n: Array
    p: Array


class Evidence:
    """The errors in a timeline. A label that is expected and has not come counts as correct.

    A part is the rows of one stratum and decision, which share a chance of being labelled.
    `series` has shape (4, parts, buckets), and `shares` and `usual_weights` have shape (parts,).
    Where rows have weights of their own, all of `series` but ROWS is Σw.
    """

    def __init__(
        self,
        timeline: Timeline,
        bad: Array,
        good: Array,
        shares: Array | None,
        design_effect: float,
        shorter: Mapping[int, float] | None = None,
    ) -> None:
        """`shares` is of rows that get a label, by stratum and decision. None if none is needed.

        `shorter` holds, by length, the design effects of windows that have their own.
        """
        self.timeline = timeline
        self.bad = bad
        self.needs_labels = shares is not None
        self.design_effect = with_margin(design_effect)
        self._shorter = {length: with_margin(each) for length, each in (shorter or {}).items()}
        self._squares: Array | None = None  # Σw² like `series`, where rows have weights
        if shares is None:
            errors = np.einsum("ck,ckt->t", bad, timeline.plain)
            others = np.einsum("ck,ckt->t", good, timeline.plain)
            self._parts = [(0, 0)]
            self.shares = np.ones(1)
            self.usual_weights = np.ones(1)
            self._can_be_correct = np.ones(1)
            self.series = np.array([[errors], [others], [errors + others], [errors + others]])
            return
        counts = timeline.counts
        decisions = np.flatnonzero((bad + good).any(axis=1)).tolist()
        parts = [(stratum, decision) for stratum in range(len(counts)) for decision in decisions]
        self._parts = [part for part in parts if counts[part].any()] or parts[:1]
        self.shares = np.array([shares[part] for part in self._parts])
        self._can_be_correct = np.array([good[decision].any() for _, decision in self._parts])
        self.usual_weights = np.array([timeline.usual_weight(*part) for part in self._parts])
        self.series = self._series_of(timeline.weights, good)
        if timeline.weight_totals:
            self.series[ROWS] = [counts[part].sum(axis=0) for part in self._parts]
            self._squares = self._series_of(timeline.squared_weights, good)

    def _series_of(self, totals: Array, good: Array) -> Array:
        bad = self.bad
        all_series = np.empty((ROWS + 1, len(self._parts), self.timeline.length))
        for index, (stratum, decision) in enumerate(self._parts):
            by_label = totals[stratum, decision]
            series = all_series[:, index]
            series[ERRORS] = bad[decision, NO] * by_label[NO] + bad[decision, YES] * by_label[YES]
            series[OTHERS] = good[decision, NO] * by_label[NO] + good[decision, YES] * by_label[YES]
            series[LABELLED] = by_label[NO] + by_label[YES]
            series[ROWS] = series[LABELLED] + by_label[PENDING:].sum(axis=0)
        return all_series

    def expecting(self, shares: Array) -> "Evidence":
        """The same rows, with another share of each part expected to get a label."""
        other = copy(self)
        other.shares = shares
        return other

    @property
    def assumes_sampling(self) -> bool:
        return bool((self.shares < 1).any())

    def test(
        self,
        lengths: Array,
        limits: Array,
        positions: Array,
        earliest: int = 0,
        *,
        worst: bool = False,
    ) -> WindowTests:
        """No window reaches back past the bucket `earliest`. `worst` makes every label an error."""
        buckets = np.maximum(lengths // self.timeline.width, 1)
        starts = np.maximum(positions - buckets[:, None], earliest)
        sums = _between(self._sums, starts, positions)
        errors, others, labelled, rows = sums  # each of shape (parts, windows, positions)
        if worst:
            can_be_wrong = self._can_be_wrong[:, None, None]
            errors = np.where(can_be_wrong, labelled, 0)
            others = np.where(can_be_wrong, 0, others)
        waiting, weights = self._waiting_and_weights(labelled, rows)
        others = others + waiting
        bad = (errors * weights).sum(axis=0)
        good = (others * weights).sum(axis=0)
        rate = ratio(bad, bad + good)
        p_value = np.ones(rate.shape)
        high = rate > limits[:, None]
        if high.any():
            limit = np.broadcast_to(limits[:, None], rate.shape)[high]
            effects = [self._shorter.get(length, self.design_effect) for length in lengths.tolist()]
            effect = np.broadcast_to(np.array(effects)[:, None], rate.shape)[high]
            own = self._own_weights(sums, starts, positions, high, worst)
            p_value[high] = self._p_value(
                errors[:, high], others[:, high], weights[:, high], own, limit, effect
            )
        all_errors = errors.sum(axis=0)
        all_rows = all_errors + others.sum(axis=0)
        return WindowTests(
            lengths,
            limits,
            positions,
            all_errors,
            all_rows,
            waiting.sum(axis=0),
            rate,
            p_value,
            estimated=self.has_own_weights,
        )

    def look_back(
        self, starts: Array, positions: Array, allowed: float, arrived: Array | float
    ) -> LookBacks:
        """`starts` has shape (lengths, positions), and the results have that shape flattened.

        `arrived`, shaped like `starts`, is the share of those rows' errors that should be known.
        """
        sums = _between(self._sums, starts, positions)
        errors, labelled_others, labelled, rows = sums
        waiting, weights = self._waiting_and_weights(labelled, rows)
        others = labelled_others + waiting
        # A row that can only be an error, such as a miss, is not counted until its label comes.
        exposed = np.where(self._can_be_correct[:, None, None], (errors + others) * arrived, errors)
        errors, labelled_others, others, exposed, weights = (
            each.reshape(len(self._parts), -1)
            for each in (errors, labelled_others, others, exposed, weights)
        )
        bad = (errors * weights).sum(axis=0)
        weighted_exposure = (exposed * weights).sum(axis=0)
        all_rows = bad + (others * weights).sum(axis=0)
        limit = allowed * weighted_exposure / np.maximum(all_rows, _TINY)
        own = self._own_weights(sums, starts, positions, np.full(starts.shape, True), worst=False)
        all_errors = errors.sum(axis=0)
        exposure = np.maximum(exposed.sum(axis=0), all_errors)
        return LookBacks(
            all_errors,
            exposure,
            np.maximum(exposure - all_errors - labelled_others.sum(axis=0), 0),
            bad / np.maximum(np.maximum(weighted_exposure, bad), _TINY),
            *self._effective_counts(errors, others, weights, own, limit),
        )

    def shares_seen(self, starts: Array, positions: Array) -> Array:
        """`share_seen` between pairs of positions, as in `look_back`."""
        labelled, rows = _between(self._sums[LABELLED:], starts, positions)[:, self._can_be_wrong]
        expected = np.maximum(labelled, self.shares[self._can_be_wrong, None, None] * rows)
        seen: Array = labelled.sum(axis=0) / np.maximum(expected.sum(axis=0), _TINY)
        return seen

    def design_effects(self, lengths: Array) -> Array:
        """Each takes that of the nearest window which is no shorter."""
        effects = np.full(len(lengths), self.design_effect)
        for length, effect in sorted(self._shorter.items(), reverse=True):
            effects[lengths <= length] = effect
        return effects

    @property
    def has_own_weights(self) -> bool:
        return bool((self.usual_weights > 1).any())

    @property
    def _rows_weigh_alike(self) -> bool:
        return self._squares is None and (len(self._parts) == 1 or not self.assumes_sampling)

    def _waiting_and_weights(self, labelled: Array, rows: Array) -> tuple[Array, Array]:
        """The labels still to come that count as correct, and the rows that a label stands for."""
        expected = np.maximum(labelled, self.shares[:, None, None] * rows)
        waiting = self._can_be_correct[:, None, None] * (expected - labelled)
        return waiting, np.where(rows > 0, rows / np.maximum(expected, _TINY), 1)

    def _own_weights(
        self, sums: Array, starts: Array, positions: Array, chosen: Array, worst: bool
    ) -> tuple[Array, Array]:
        """Σw² / Σw of the errors and of the others, by part and chosen test.

        A short window may by chance lack its heavy rows, so the others' is never less than usual.
        """
        usual = self.usual_weights[:, None]
        if self._squares is None or worst:
            return usual, usual
        squares = _between(self._square_sums, starts, positions)[:LABELLED, :, chosen]
        seen = squares / np.maximum(sums[:LABELLED, :, chosen], 1)
        return np.maximum(seen[ERRORS], 1), np.maximum(seen[OTHERS], usual)

    def _p_value(
        self,
        errors: Array,
        others: Array,
        weights: Array,
        own: tuple[Array, Array],
        limit: Array,
        effect: Array,
    ) -> Array:
        """P(X >= k) = I_p(k, n - k + 1) for X ~ Binomial(n, p), on effective counts."""
        k, n, p = self._effective_counts(errors, others, weights, own, limit)
        k = np.round(k / effect)
        n = np.round(n / effect)
        return np.where(k > 0, scipy.special.betainc(k, n - k + 1, p), 1)

    def _effective_counts(
        self, errors: Array, others: Array, weights: Array, own: tuple[Array, Array], limit: Array
    ) -> tuple[Array, Array, Array]:
        """k, n and p, before the design effect. `limit` is by test, and the rest by part and test.

        Errors and others each vary like a plain count whose rows all weigh Σw² / Σw (Kish, Survey
        Sampling, 1965). Dividing by that gives k and n, and p is the limit on that scale.
        """
        if self._rows_weigh_alike:
            k = errors.sum(axis=0)
            return k, k + others.sum(axis=0), limit
        bad = (errors * weights).sum(axis=0)
        good = (others * weights).sum(axis=0)
        error_weights = own[ERRORS] * weights
        other_weights = own[OTHERS] * weights
        bad_squares = (errors * weights * error_weights).sum(axis=0)
        bad_weight = np.where(bad > 0, ratio(bad_squares, bad), error_weights.max(axis=0))
        heaviest = (other_weights * self._can_be_correct[:, None]).max(axis=0, initial=1)
        good_squares = (others * weights * other_weights).sum(axis=0)
        good_weight = np.where(good > 0, ratio(good_squares, good), heaviest)
        p = limit * good_weight / (limit * good_weight + (1 - limit) * bad_weight)
        k = bad / bad_weight
        return k, k + good / good_weight, p

    def chance_of_so_few(
        self, span: slice, arrived: Array, allowed: float, overdue: float
    ) -> float:
        """P(X <= k) = I_(1-p)(n - k, k + 1) for the errors in `span`, were their rate p `allowed`.

        `arrived` is by bucket: the share of its errors that should be known by now. So many
        `overdue` labels count as errors too, since it may be just the bad news that is held up.
        """
        errors, others, labelled, rows = self.series[..., span]
        expected = np.maximum(labelled, self.shares[:, None] * rows)
        waiting = self._can_be_correct[:, None] * (expected - labelled)
        weights = 1 / self.shares[:, None]
        exposed = ((errors + others + waiting) * weights * arrived[span]).sum()
        heaviest = (weights[:, 0] * self._heaviest_in(span))[self._can_be_wrong].max(initial=1)
        k = ((errors * weights).sum() / heaviest + overdue) / self.design_effect
        n = exposed / heaviest / self.design_effect
        if n <= k:
            return 1.0
        return float(scipy.special.betainc(n - k, k + 1, 1 - allowed))

    def share_seen(self, span: slice) -> float:
        """Of the labels that are expected for rows that can be errors, the share that has come."""
        labelled, rows = self.series[LABELLED:, self._can_be_wrong, span].sum(axis=-1)
        expected = np.maximum(labelled, self.shares[self._can_be_wrong] * rows).sum()
        return float(labelled.sum() / expected) if expected else 1.0

    def plain_rows(self) -> Array:
        """The labelled rows and all rows, without weights. The shape is (2, buckets)."""
        series = self.series
        if self._squares is not None:
            series = self._series_of(self.timeline.counts, self.bad)
        rows: Array = series[LABELLED:].sum(axis=1)
        return rows

    @property
    def error_weight(self) -> float:
        """How much an error usually weighs by itself, in the part where that is the most."""
        return float(self.usual_weights[self._can_be_wrong].max(initial=1))

    def _heaviest_in(self, span: slice) -> Array:
        """By part, and to within the rows that share a bucket."""
        if self._squares is None:
            return self.usual_weights
        by_bucket = self._squares[LABELLED, :, span] / np.maximum(self.series[LABELLED, :, span], 1)
        heaviest: Array = np.maximum(by_bucket.max(axis=-1, initial=1), self.usual_weights)
        return heaviest

    @cached_property
    def _can_be_wrong(self) -> Array:
        """By part."""
        return np.array([self.bad[decision].any() for _, decision in self._parts])

    @cached_property
    def _sums(self) -> Array:
        return _running_totals(self.series)

    @cached_property
    def _square_sums(self) -> Array:
        return self._sums if self._squares is None else _running_totals(self._squares)


def _running_totals(series: Array) -> Array:
    """From a leading zero."""
    sums = np.zeros((*series.shape[:-1], series.shape[-1] + 1))
    np.cumsum(series, axis=-1, out=sums[..., 1:])
    return sums


def _between(running: Array, starts: Array, positions: Array) -> Array:
    """The sum in each window at each position."""
    sums: Array = running.take(positions, axis=-1)[:, :, None] - running.take(starts, axis=-1)
    return sums
