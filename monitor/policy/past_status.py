"""A target's status at each step of a past period, on the labels that are known today."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.config.model import Target
from monitor.core.metric_specs import METRICS, USUAL_TAIL
from monitor.core.times import length_of, micros
from monitor.counts.query import Array
from monitor.metrics.labels_needed import labels_needed
from monitor.metrics.measurements import figure_of
from monitor.metrics.windowed import WindowedMetrics
from monitor.policy.burn_rate import ErrorBudget, burn_rate_windows
from monitor.policy.by_figure import is_past_limit
from monitor.policy.target_rows import TargetRows

# What is found of a window, from the least to the most alarming.
UNDEFINED, MET, PAST_LIMIT, SIGNIFICANT = range(4)


def findings(
    windowed: WindowedMetrics, target: Target, window: str, by: str | None, alpha: float
) -> Array:
    """By group: what the figure of that settled window says of the target."""
    metric = target.metric
    per_class = target.of_class is not None
    figure_at = partial(figure_of, windowed, window, metric, by, per_class)
    figure = figure_at(USUAL_TAIL)
    is_open = labels_needed(windowed, figure, figure_at, window, metric, by, per_class) > 0
    is_past = np.vectorize(is_past_limit, excluded=[0])
    found = np.where(is_past(target, figure.value), PAST_LIMIT, MET)
    if target.rule == "plain":
        found[found == PAST_LIMIT] = SIGNIFICANT
    elif (found == PAST_LIMIT).any():
        wide = figure_at(alpha)
        at_best = wide.upper if target.bound == "min" else wide.lower
        found[is_past(target, at_best)] = SIGNIFICANT
    found[np.isnan(figure.value) | is_open] = UNDEFINED
    if target.of_class is not None:
        return found[:, windowed.queries.vocabulary.class_code(target.of_class)]
    return found


def burn_rate_findings(
    rows: TargetRows, target: Target, names: list[str], ends: Array, alpha: float
) -> Iterator[tuple[int, Array]]:
    """Each group, and by step what its burn-rate windows say. They never show a target met."""
    budget = ErrorBudget.of(target)
    for group, timeline, shares in rows.timelines(0):
        history = rows.error_history(timeline, shares, budget, alpha, names[group])
        lengths, limits = burn_rate_windows(history.window, budget.allowed)
        if not history.short_windows:
            lengths = lengths[:1]
            limits = limits[:1]
        edges = np.array([timeline.upto(end) for end in ends.tolist()])
        positions = np.arange(edges[0], edges[-1] + 1)
        tests = history.evidence.test(lengths, limits, positions)
        found = np.where(tests.past_limit[0], PAST_LIMIT, UNDEFINED)
        found[history.significant(tests)] = SIGNIFICANT
        # A step has the worst of its positions, since the shortest window may fit inside it.
        firsts = np.minimum(edges[:-1] + 1, edges[1:]) - edges[0]
        yield group, np.maximum.reduceat(found, firsts)


def combined(by_figure: Array, by_burn_rate: Array) -> Array:
    """A burn-rate window proves a breach that the figure hides, and holds it until labels settle."""
    found = np.where(by_burn_rate == SIGNIFICANT, SIGNIFICANT, by_figure)
    is_held = _firing(found) & (by_figure == UNDEFINED) & (by_burn_rate == PAST_LIMIT)
    return np.where(is_held, PAST_LIMIT, found)


def _firing(found: Array) -> Array:
    """By step. As for an alert, a breach lasts until a figure meets the target again."""
    steps = np.arange(len(found))
    last_significant = np.maximum.accumulate(np.where(found == SIGNIFICANT, steps, -1))
    last_met = np.maximum.accumulate(np.where(found == MET, steps, -1))
    return np.asarray(last_significant > last_met)


def before_window_is_full(windowed: WindowedMetrics, target: Target, ends: Array) -> Array:
    """By step: whether a count or a figure per day still lacks the rows of part of its window."""
    is_short = ends - length_of(target.window) < windowed.oldest
    return is_short & METRICS[target.metric].is_volume & (target.rule != "plain")


class Incident(NamedTuple):
    """From the first step that was breached to the end of the last. Times are microseconds."""

    start: int
    end: int


@dataclass(frozen=True, eq=False)
class PastStatus:
    """One subject's findings by step. `edges` has the steps' bounds, so it is one longer."""

    target: Target
    found: Array
    edges: Array

    def time_breached(self) -> int:
        return int(np.diff(self.edges)[_firing(self.found) & (self.found != UNDEFINED)].sum())

    def time_unknown(self) -> int:
        return int(np.diff(self.edges)[self.found == UNDEFINED].sum())

    def incidents(self) -> list[Incident]:
        """The runs of a breach that would have paged, under `for` and `keep_firing_for`."""
        changes = np.flatnonzero(np.diff(_firing(self.found), prepend=False, append=False))
        breached = np.flatnonzero(self.found >= PAST_LIMIT)
        incidents: list[Incident] = []
        for first, after in changes.reshape(-1, 2).tolist():
            start = int(self.edges[first])
            end = int(self.edges[breached[breached < after][-1] + 1])
            if incidents and start - incidents[-1].end <= micros(self.target.keep_firing_for):
                incidents[-1] = incidents[-1]._replace(end=end)
            elif end - start > micros(self.target.pending_for):
                incidents.append(Incident(start, end))
        return incidents
