"""The paging rule: four nested windows, each shorter one with a higher limit on errors, at every position in time."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.counts.model_queries import NO, PENDING, YES
from monitor.counts.query import Array
from monitor.counts.timeline import Timeline
from monitor.labels.delays import DelayDistribution, mistaken_share
from monitor.metrics.intervals import ratio

ALPHA = 1e-4
# Bursts vary in length, and the rare long ones make the far tail heavier than their variance alone implies.
_LONG_BURSTS = 1.22
# The mistaken labels add noise of their own, which the test does not otherwise allow for.
_CORRECTIONS_MARGIN = 1.25
_SHORTENINGS = np.array([1, 4, 16, 64])
_MULTIPLIERS = np.array([1, 1.25, 1.5, 2])


def burn_rate_windows(window: int, allowed: float) -> tuple[Array, Array]:
    """Each window's length, and its limit on the share of errors, which stays below 1 even for a low target."""
    return window // _SHORTENINGS, np.minimum(
        _MULTIPLIERS * allowed, allowed + (1 - allowed) * (_MULTIPLIERS - 1) / 2
    )


def allowing_for_corrections(
    timeline: Timeline, label_delays: list[DelayDistribution], bad: Array
) -> Timeline:
    """With the errors that are usually first labels, later overturned, already put right."""
    counts = timeline.counts
    for decision, shown in np.argwhere(bad[:, [NO, YES]]).tolist():
        share = mistaken_share(label_delays, decision, YES - shown, timeline.ages)
        if share is not None:
            moved = (
                _CORRECTIONS_MARGIN
                * share
                * (timeline.counts[:, decision, NO] + timeline.counts[:, decision, YES])
            )
            counts = counts.copy()
            counts[:, decision, shown] -= moved
            counts[:, decision, YES - shown] += moved
    return timeline if counts is timeline.counts else replace(timeline, counts=counts)


@dataclass(frozen=True, eq=False)
class Trial:
    """Windows of rows, by rung and position, put to the test."""

    lengths: Array
    limits: Array
    positions: Array  # each window ends after so many buckets
    errors: Array  # unweighted
    rows: Array
    waiting: Array  # of those, the rows whose label is still to come and is taken to be correct
    rate: Array  # weighted; NaN without rows
    chance: Array  # of so many errors, were the true rate at the limit

    @cached_property
    def over(self) -> Array:
        over: Array = self.rate > self.limits[:, None] + 1e-12
        return over


class Evidence:
    """The errors in a timeline. A label that is expected and has not come counts in the model's favour."""

    def __init__(
        self,
        timeline: Timeline,
        bad: Array,
        good: Array,
        shares: Array | None,
        design_effect: float,
    ) -> None:
        """`shares` is by stratum and call: how many rows get a label. None is for metrics that need no labels."""
        self.timeline, self.bad = timeline, bad
        self.design_effect = 1 + _LONG_BURSTS * (design_effect - 1)
        counts = timeline.counts
        if shares is None:
            errors, others = (np.einsum("ck,ckt->t", mask, timeline.plain) for mask in (bad, good))
            self.parts = [(0, 0)]
            self.shares, self._forgiven = np.ones(1), np.ones(1)
            self.series = np.array([[errors], [others], [errors + others], [errors + others]])
            return
        decisions = np.flatnonzero((bad + good).any(axis=1)).tolist()
        self.parts = [
            (stratum, decision) for stratum in range(len(counts)) for decision in decisions
        ]
        self.parts = [part for part in self.parts if counts[part].any()] or self.parts[:1]
        self.shares = np.array([shares[part] for part in self.parts])
        self._forgiven = np.array([good[decision].any() for _, decision in self.parts])
        # Errors, others, labelled rows and all rows, by part and bucket.
        self.series = np.empty((4, len(self.parts), timeline.length))
        for index, (stratum, decision) in enumerate(self.parts):
            own = counts[stratum, decision]
            self.series[0, index] = bad[decision, NO] * own[NO] + bad[decision, YES] * own[YES]
            self.series[1, index] = good[decision, NO] * own[NO] + good[decision, YES] * own[YES]
            self.series[2, index] = own[NO] + own[YES]
            self.series[3, index] = self.series[2, index] + own[PENDING:].sum(axis=0)

    def expecting(self, shares: Array) -> "Evidence":
        """The same rows, with another share of each part expected to get a label."""
        other = copy(self)
        other.shares = shares
        return other

    @property
    def assumes_sampling(self) -> bool:
        return bool((self.shares < 1).any())

    @cached_property
    def _sums(self) -> Array:
        sums = np.zeros((*self.series.shape[:2], self.timeline.length + 1))
        np.cumsum(self.series, axis=-1, out=sums[..., 1:])
        return sums

    def test(
        self,
        lengths: Array,
        limits: Array,
        positions: Array,
        earliest: int = 0,
        *,
        worst: bool = False,
    ) -> Trial:
        """No window reaches back past the bucket `earliest`. `worst` asks what if every label had been an error."""
        starts = np.maximum(
            positions - np.maximum(lengths // self.timeline.width, 1)[:, None], earliest
        )
        sums = self._sums.take(positions, axis=-1)[:, :, None] - self._sums.take(starts, axis=-1)
        errors, others, labelled, rows = sums
        if worst:
            fallible = np.array([self.bad[decision].any() for _, decision in self.parts])[
                :, None, None
            ]
            errors, others = np.where(fallible, labelled, 0), np.where(fallible, 0, others)
        expected = np.maximum(labelled, self.shares[:, None, None] * rows)
        waiting = self._forgiven[:, None, None] * (expected - labelled)
        others = others + waiting
        weights = np.maximum(rows / np.maximum(expected, 1e-9), 1)
        bad, good = (errors * weights).sum(axis=0), (others * weights).sum(axis=0)
        rate, chance = ratio(bad, bad + good), np.ones(bad.shape)
        suspect = rate > limits[:, None]
        if suspect.any():
            weights, bad, good = weights[:, suspect], bad[suspect], good[suspect]
            # Each side is as variable as a plain count whose rows all weigh this much.
            bad_weight = (errors[:, suspect] * weights**2).sum(axis=0) / bad
            good_weight = ratio((others[:, suspect] * weights**2).sum(axis=0), good)
            good_weight = np.where(
                good > 0, good_weight, (weights * self._forgiven[:, None]).max(axis=0, initial=1)
            )
            limit = np.broadcast_to(limits[:, None], rate.shape)[suspect]
            share = limit * good_weight / (limit * good_weight + (1 - limit) * bad_weight)
            count = np.round(bad / bad_weight / self.design_effect)
            total = np.round((bad / bad_weight + good / good_weight) / self.design_effect)
            chance[suspect] = np.where(
                count > 0, scipy.special.betainc(count, total - count + 1, share), 1
            )
        errors = errors.sum(axis=0)
        return Trial(
            lengths,
            limits,
            positions,
            errors,
            errors + others.sum(axis=0),
            waiting.sum(axis=0),
            rate,
            chance,
        )

    def chance_of_so_few(
        self, span: slice, arrived: Array, allowed: float, overdue: float
    ) -> float:
        """Of so few errors in `span`, were the rate at `allowed`. `arrived` is by bucket: the share of errors in.

        So many `overdue` labels count as errors too: it may be just the bad news that is held up.
        """
        errors, others, labelled, rows = self.series[..., span]
        expected = np.maximum(labelled, self.shares[:, None] * rows)
        weights = 1 / self.shares[:, None]
        exposed = (
            (errors + others + self._forgiven[:, None] * (expected - labelled))
            * weights
            * arrived[span]
        ).sum()
        fallible = [
            index for index, (_, decision) in enumerate(self.parts) if self.bad[decision].any()
        ]
        heaviest = weights[fallible].max(initial=1)
        count, total = (
            np.array([(errors * weights).sum() / heaviest + overdue, exposed / heaviest])
            / self.design_effect
        )
        return (
            float(scipy.special.betainc(total - count, count + 1, 1 - allowed))
            if total > count
            else 1.0
        )

    def share_seen(self, span: slice) -> float:
        """Of the labels that the test counts on among rows that can be errors, how many there are."""
        fallible = [
            index for index, (_, decision) in enumerate(self.parts) if self.bad[decision].any()
        ]
        labelled, rows = self.series[2:, fallible, span].sum(axis=-1)
        expected = np.maximum(labelled, self.shares[fallible] * rows).sum()
        return float(labelled.sum() / expected) if expected else 1.0
