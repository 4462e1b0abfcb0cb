"""Tells a kind of unusable label that is new or rising from one that is steady."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads scipy.special when it is first used

from monitor.core.times import DAY, WEEK
from monitor.counts.design_effect import design_effect_of
from monitor.counts.query import Array
from monitor.counts.timeline import summed_back

_SURE = 1e-5  # the chance of a rise that is none; below the paging one, since several baselines are tried
_LIKELY = 1e-3  # for a second look, at fewer rows
_PLAUSIBLE = 0.01  # for the slope of a placeholder
_MATERIAL = 1.25  # times the usual share; with many rows, any wobble is significant
_LEFT_AFTER_WAIT = 0.05  # of rows, which may still hold a placeholder when the others have settled


@dataclass(frozen=True, eq=False)
class Series:
    """One decision's rows, by bucket."""

    unusable: Array  # those with one kind of unusable label
    given: Array  # those with any label, usable or not
    rows: Array
    width: int

    def excess(self, span: slice, settled: int) -> float:
        """How many more of the span's labels are of this kind than is usual. `settled` is a number of buckets."""
        excess = self._above_usual(self.given, span)
        if not excess:
            return 0
        placeholder = self._is_placeholder(span.start)
        if span.stop <= settled:
            return (
                0 if placeholder and excess < _LEFT_AFTER_WAIT * self.given[span].sum() else excess
            )
        if placeholder:
            return 0
        # A kind that merely comes sooner than the other labels is a large share of them, but not of the rows.
        return min(excess, self._above_usual(self.rows, span))

    def _is_placeholder(self, start: int) -> bool:
        """Whether it is like `pending`: the label of most new rows, and of ever fewer as they age."""
        unusable, given = self.unusable[start:], self.given[start:]
        running = np.cumsum(unusable)
        oldest, middle, newest = np.searchsorted(running, running[-1] * np.array([0.05, 0.5, 0.9]))
        older, newer = slice(oldest, middle + 1), slice(middle + 1, None)
        if unusable[middle:].sum() > 0.99 * given[middle:].sum():
            return True
        if 2 * unusable[newest:].sum() <= given[newest:].sum():
            return False
        return _chance_of_rise(unusable, given, newer, older) <= _PLAUSIBLE

    def _above_usual(self, rows: Array, span: slice) -> float:
        """The span's labels beyond the share that earlier rows had, or zero unless that is a clear rise."""
        hits, length = self.unusable, span.stop - span.start
        for usual_until in self._baselines(span):
            recent, usual = slice(max(span.start, usual_until), span.stop), slice(usual_until)
            if _chance_of_rise(hits, rows, recent, usual) > _SURE:
                continue  # which spares working out the bursts
            by_window = design_effect_of(
                summed_back(hits[usual], length), summed_back(rows[usual], length)
            )
            if (
                _chance_of_rise(
                    hits, rows, recent, usual, max(design_effect_of(hits, rows), by_window)
                )
                > _SURE
            ):
                continue
            alike = self._same_times(recent, usual_until)
            if hits[alike].any() and _chance_of_rise(hits, rows, recent, alike) > _LIKELY:
                continue
            return float(
                hits[recent].sum() - rows[recent].sum() * hits[usual].sum() / rows[usual].sum()
            )
        return 0

    def _baselines(self, span: slice) -> list[int]:
        """Where the stretches end that may show what is usual. The older ones keep a change from becoming so."""
        first_hit = int(np.argmax(self.unusable > 0))
        before_any = [first_hit] if first_hit >= span.stop - span.start else []
        older_half = [span.start // 2] if span.start // 2 * self.width >= WEEK else []
        return [*before_any, *older_half, span.start]

    def _same_times(self, span: slice, until: int) -> Array:
        """The span's buckets in earlier weeks, or else days: nights and weekends may have reviewers of their own."""
        buckets = np.arange(self.unusable.size)
        period = max(1, (WEEK if span.start * self.width >= WEEK else DAY) // self.width)
        return np.flatnonzero(
            ((buckets - span.start) % period < span.stop - span.start) & (buckets < until)
        )


def _chance_of_rise(
    hits: Array, rows: Array, recent: slice, usual: slice | Array, design_effect: float = 1
) -> float:
    """Of so many `recent` hits, were their share the `usual` one. It is 1 for a rise that is not material."""
    found, among = hits[recent].sum(), rows[recent].sum()
    usual_hits, usual_rows = hits[usual].sum(), rows[usual].sum()
    if found * usual_rows <= _MATERIAL * usual_hits * among:
        return 1
    return float(
        scipy.special.betainc(
            found / design_effect, usual_hits / design_effect + 1, among / (among + usual_rows)
        )
    )
