"""A metric in each of a run of overlapping windows, all from one count."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import NoReturn

import numpy as np

from monitor.core.formulas import ProbabilityLoss
from monitor.core.metric_specs import METRICS
from monitor.core.times import length_of
from monitor.counts.counts import Counts
from monitor.counts.model_queries import bits
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.requests import CountsRequest
from monitor.metrics.figures import Figures
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.periods import PeriodMetrics
from monitor.metrics.windowed import WindowedMetrics

_MOST_CELLS = 4_000_000  # kinds of row times buckets; each takes some 300 bytes while it is judged


@dataclass(frozen=True, eq=False)
class RollingWindows:
    """The windows that end each `step` after the period's start. The last ends with the period."""

    period: PeriodMetrics
    window: str
    step: int
    by: str | None

    @cached_property
    def ends(self) -> Array:
        period = self.period
        ends = np.arange(period.start, period.until, self.step) + self.step
        return np.minimum(ends, period.until)

    @property
    def fit_one_count(self) -> bool:
        """Areas under curves are no sums of rows, and very many classes take too much memory."""
        if METRICS[self.period.metric].is_area:
            return False
        counts = self.period.answers[self.period.outcomes_request(self.by)]
        largest_group = np.bincount(counts.columns["group"]).max(initial=1)
        return bool(largest_group * self._buckets <= _MOST_CELLS)

    @cached_property
    def request(self) -> CountsRequest:
        period = self.period
        origin = period.start - length_of(self.window)
        bucket = period.queries.bucket_axis("t", origin, self._width)
        group = period.queries.group_axis(self.by)
        axes = (group, *self._kind_query.axes, bucket._replace(bits=bits(self._buckets)))
        return period.scope.counts(self._kind_query._replace(axes=axes), origin, period.until)

    def by_group(self) -> Iterator[tuple[int, WindowedMetrics]]:
        """Each group that has rows, and its figures, in which each window is a group."""
        counts = self.period.answers[self.request]
        groups = counts.columns["group"]
        names = self.period.queries.groups(self.by)
        design_effects = self.period.design_effect_by_group(
            self.period.metric, self.window, self.by
        )
        design_effects = np.broadcast_to(design_effects, len(names) + 1)
        for group in np.unique(groups).tolist():
            cells = slice(*np.searchsorted(groups, [group, group + 1]))
            figures = self._figures(self._in_windows(counts, cells))
            yield group, _OneFigures(self.period, figures, float(design_effects[group]))

    @property
    def _width(self) -> int:
        return gcd(length_of(self.window), self.step)

    @property
    def _buckets(self) -> int:
        return (length_of(self.window) + len(self.ends) * self.step) // self._width

    @cached_property
    def _kind_query(self) -> CountQuery:
        """What tells rows apart, besides their group and time."""
        query = self.period.outcomes_request(self.by).query
        unread = {"group"}
        if not isinstance(METRICS[self.period.metric].formula, ProbabilityLoss):
            unread.add("decile")
        return query._replace(axes=tuple(axis for axis in query.axes if axis.name not in unread))

    def _in_windows(self, counts: Counts, cells: slice) -> Counts:
        """Adds up the buckets of one group's cells."""
        kind_bits = sum(axis.bits for axis in self._kind_query.axes)
        kind_of_cell = (counts.cells[cells] >> bits(self._buckets)) & (2**kind_bits - 1)
        kinds, slots = np.unique(kind_of_cell, return_inverse=True)
        running = np.zeros((len(counts.values), self._buckets + 1, len(kinds)))
        running[:, counts.columns["bucket"][cells] + 1, slots] = counts.values[:, cells]
        np.cumsum(running, axis=1, out=running)

        firsts = np.arange(1, len(self.ends) + 1) * (self.step // self._width)
        lasts = firsts + length_of(self.window) // self._width
        totals = running[:, lasts] - running[:, firsts]
        windows, places = np.nonzero(totals[0])
        axes = (Axis("group", "", bits(len(self.ends))), *self._kind_query.axes)
        query = self._kind_query._replace(axes=axes)
        return Counts(query, (windows << kind_bits) | kinds[places], totals[:, windows, places])

    def _figures(self, counts: Counts) -> Figures:
        period = self.period
        unsampled = period.unsampled if period.needs_labels else None
        outcomes = Outcomes(counts, period.queries, period.strata, len(self.ends), unsampled)
        days = period.days_between(period.until - length_of(self.window), period.until)
        defaulted = period.needs_labels and period.queries.default is not None
        return Figures(outcomes, _no_histogram, days, defaulted)


def _no_histogram() -> NoReturn:
    raise AssertionError("areas under curves do not fit one count")


class _OneFigures(WindowedMetrics):
    """The same moment, where every window has the given figures."""

    def __init__(self, windowed: WindowedMetrics, figures: Figures, design_effect: float) -> None:
        vars(self).update(vars(windowed))
        self._only_figures = figures
        self._design_effect = design_effect

    def trusted(self, window: str, metric: str, by: str | None = None) -> Figures:
        return self._only_figures

    def design_effect_by_group(self, metric: str, window: str, by: str | None) -> float:
        return self._design_effect
