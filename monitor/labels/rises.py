"""Tells a kind of unusable label that is new or rising from one that is steady."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.core.times import DAY, WEEK
from monitor.counts.design_effect import design_effect_of
from monitor.counts.query import Array
from monitor.counts.timeline import summed_back

# Chances of finding a rise where there is none.
_SURE = 1e-5  # below that of a false page, since several baselines are tried
_LIKELY = 1e-3  # for a second look, at fewer rows
_PLAUSIBLE = 0.01  # for the slope of a placeholder

_MATERIAL = 1.25  # times the usual share; with many rows, any wobble is significant
_LEFT_AFTER_WAIT = 0.05  # of rows, which may still hold a placeholder when the others have settled
_NEARLY_EVERY_LABEL = 0.99
# Quantiles in time of a kind's labels: past any strays, the middle, and the newest tenth.
_OLDEST_MIDDLE_NEWEST = np.array([0.05, 0.5, 0.9])


@dataclass(frozen=True, eq=False)
class Series:
    """One decision's rows, by bucket."""

    unusable: Array  # those with one kind of unusable label
    given: Array  # those with any label, usable or not
    rows: Array
    width: int

    def excess(self, span: slice, settled: int) -> float:
        """How many more of the span's labels are of this kind than usual. `settled` is a bucket."""
        excess = self._above_usual(self.given, span)
        if not excess:
            return 0
        placeholder = self._is_placeholder(span.start)
        if span.stop <= settled:
            if placeholder and excess < _LEFT_AFTER_WAIT * self.given[span].sum():
                return 0
            return excess
        if placeholder:
            return 0
        # A kind that merely comes sooner is a large share of the labels, but not of the rows.
        return min(excess, self._above_usual(self.rows, span))

    def _is_placeholder(self, start: int) -> bool:
        """Whether it is like `pending`: the label of most new rows, and of fewer as they age."""
        unusable = self.unusable[start:]
        given = self.given[start:]
        running = np.cumsum(unusable)
        oldest, middle, newest = np.searchsorted(running, running[-1] * _OLDEST_MIDDLE_NEWEST)
        older = slice(oldest, middle + 1)
        newer = slice(middle + 1, None)
        if unusable[middle:].sum() > _NEARLY_EVERY_LABEL * given[middle:].sum():
            return True
        if 2 * unusable[newest:].sum() <= given[newest:].sum():
            return False
        return _chance_of_rise(unusable, given, newer, older) <= _PLAUSIBLE

    def _above_usual(self, rows: Array, span: slice) -> float:
        """The span's labels beyond the share that earlier rows had; zero without a clear rise."""
        hits = self.unusable
        length = span.stop - span.start
        for usual_until in self._baselines(span):
            recent = slice(max(span.start, usual_until), span.stop)
            usual = slice(usual_until)
            if _chance_of_rise(hits, rows, recent, usual) > _SURE:
                continue  # which spares working out the design effect
            by_window = design_effect_of(
                summed_back(hits[usual], length), summed_back(rows[usual], length)
            )
            design_effect = max(design_effect_of(hits, rows), by_window)
            if _chance_of_rise(hits, rows, recent, usual, design_effect) > _SURE:
                continue
            alike = self._same_times(recent, usual_until)
            if hits[alike].any() and _chance_of_rise(hits, rows, recent, alike) > _LIKELY:
                continue
            expected = rows[recent].sum() * hits[usual].sum() / rows[usual].sum()
            return float(hits[recent].sum() - expected)
        return 0

    def _baselines(self, span: slice) -> list[int]:
        """Where stretches end that may show what is usual. Older ones predate a lasting change."""
        first_hit = int(np.argmax(self.unusable > 0))
        ends = []
        if first_hit >= span.stop - span.start:
            ends.append(first_hit)
        if span.start // 2 * self.width >= WEEK:
            ends.append(span.start // 2)
        return [*ends, span.start]

    def _same_times(self, span: slice, until: int) -> Array:
        """The span's buckets in earlier weeks or days: nights may have reviewers of their own."""
        period = WEEK if span.start * self.width >= WEEK else DAY
        buckets = np.arange(self.unusable.size)
        into_period = (buckets - span.start) % max(1, period // self.width)
        return np.flatnonzero((into_period < span.stop - span.start) & (buckets < until))


def _chance_of_rise(
    hits: Array, rows: Array, recent: slice, usual: slice | Array, design_effect: float = 1
) -> float:
    """The chance of so many `recent` hits at the `usual` share; 1 unless the rise is material.

    It is the conditional test of two Poisson rates (Przyborowski and Wilenski, 1940): given all
    the hits, the recent ones are binomial, with the recent rows' share of all rows as their chance.
    """
    recent_hits = hits[recent].sum()
    recent_rows = rows[recent].sum()
    usual_hits = hits[usual].sum()
    usual_rows = rows[usual].sum()
    if recent_hits * usual_rows <= _MATERIAL * usual_hits * recent_rows:
        return 1
    share = recent_rows / (recent_rows + usual_rows)
    tail = scipy.special.betainc(recent_hits / design_effect, usual_hits / design_effect + 1, share)
    return float(tail)
