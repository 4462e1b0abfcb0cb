"""Tells where so few rows have a label that a figure is left open, and how many more it needs."""

from collections.abc import Callable

import numpy as np

from monitor.core.formulas import AmountRatio, Ratio
from monitor.core.metric_specs import METRICS, PAGING_TAIL, USUAL_TAIL
from monitor.counts.query import Array
from monitor.metrics.figures import decisions_judged
from monitor.metrics.intervals import Figure, WeightedRows, share_of
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.shares import SHARES
from monitor.metrics.windowed import WindowedMetrics

# A figure is open if its interval is wider than both: the first says next to nothing, and the
# second shows that missing labels are the cause, and not a small window.
_WIDEST = 0.6
_TIMES_THE_FULLY_LABELLED = 2
# With very few rows, twice the fully labelled width is the whole range. What an interval rules out
# then tells the same: it may not be under this much of what full labels would rule out.
_LEAST_RULED_OUT = 0.1
_SURELY_NARROW = _WIDEST / 4  # a 95% interval that is not wide even at the level that pages
_THINNER = 2  # a ratio of weights that samples of one rate seldom reach
_GROWTHS = 1.25 ** np.arange(1, 64)  # of the labels; the last is a million times as many


def labels_needed(
    windowed: WindowedMetrics,
    figure: Figure,
    figure_at: Callable[[float], Figure],
    window: str,
    metric: str,
    by: str | None,
    per_class: bool,
) -> Array:
    """About how many more labels the settled `figure` needs: 0 where it has enough.

    `figure_at` gives it with other limits, by the chance left outside each.
    """
    none = np.zeros(figure.value.shape)
    spec = METRICS[metric]
    outcomes = windowed.trusted(window, metric, by).outcomes
    share = _share_behind(metric)
    is_mean = spec.is_class_mean(windowed.model.task) and not per_class
    if share is None or is_mean or outcomes.heaviest.max() <= 1:
        return none
    width = figure.upper - figure.lower
    if not spec.is_area and not (width > _SURELY_NARROW).any():
        return none
    proven = figure_at(PAGING_TAIL)
    if metric in SHARES:
        width = proven.upper - proven.lower
    # An area's own interval does not allow for the positives that no audit found.
    doubtful = (width > _WIDEST) | spec.is_area
    doubtful &= ~np.isnan(figure.value) & ~_decides_a_target(windowed, proven, window, metric)
    if not doubtful.any():
        return none

    design_effect = np.asarray(windowed.design_effect_by_group(metric, window, by))
    labelled, unlabelled = _in_sampled_strata(outcomes, share)
    totals = outcomes.totals
    if per_class:
        totals = outcomes.class_totals
        design_effect = design_effect.reshape(-1, 1)
        labelled = labelled[:, None]
        unlabelled = unlabelled[:, None]

    def where_doubtful(values: Array) -> Array:
        return np.asarray(np.broadcast_to(values, doubtful.shape)[doubtful])

    formula = METRICS[share].formula
    assert isinstance(formula, Ratio)
    hits = WeightedRows._make(map(where_doubtful, totals.rows_in(formula.hits)))
    misses = WeightedRows._make(map(where_doubtful, totals.rows_in(formula.misses)))
    growth = _growth_needed(share, hits, misses, where_doubtful(design_effect))
    more = np.ceil((growth - 1) * where_doubtful(labelled))
    none[doubtful] = np.minimum(more, where_doubtful(unlabelled))
    return none


def _share_behind(metric: str) -> str | None:
    """The share of rows that is open when the metric is."""
    spec = METRICS[metric]
    if spec.is_area:
        return "recall"
    if isinstance(spec.formula, AmountRatio):
        return spec.design_effect_from
    if metric in SHARES and spec.needs_labels:
        return metric
    return None


def _decides_a_target(windowed: WindowedMetrics, figure: Figure, window: str, metric: str) -> Array:
    """Where the whole interval lies on one side of a limit, so that it says enough, however wide."""
    decides = np.zeros(figure.value.shape, bool)
    for target in windowed.model.targets:
        if target.metric == metric and target.window == window:
            decides |= figure.upper < target.limit
            if not METRICS[metric].is_area:
                decides |= figure.lower > target.limit
    return decides


def _in_sampled_strata(outcomes: Outcomes, share: str) -> tuple[Array, Array]:
    """By group: the labelled and the unlabelled rows, in the strata that have unlabelled ones."""
    decisions = decisions_judged(share)
    labelled = outcomes.labelled_rows[:, decisions]
    unlabelled = outcomes.rows[:, decisions] - labelled
    return (labelled * (unlabelled > 0)).sum(axis=(1, 2)), unlabelled.sum(axis=(1, 2))


def _growth_needed(
    share: str, hits: WeightedRows, misses: WeightedRows, design_effect: Array
) -> Array:
    """How many times the labels it takes, were the further ones to give the same figure."""

    def interval(found: WeightedRows, growth: float, tail: float) -> Array:
        lighter = [_with_more_labels(rows, growth) for rows in (hits, found)]
        figure = share_of(lighter[0], lighter[1], design_effect, tail)
        figure = figure.transformed(SHARES[share].figure)
        return np.asarray(figure.upper - figure.lower)

    nothing = np.zeros_like(misses.total)
    no_misses = misses._replace(total=nothing, squares=nothing)
    # Where misses come from a thinner sample than hits, finding two or three narrows the interval.
    # If that gave a value, just the unluckiest windows would have one, so it takes proof.
    by_luck = (misses.heaviest > _THINNER * hits.heaviest) & (hits.total > 0)

    def width(growth: float) -> Array:
        usual = interval(misses, growth, USUAL_TAIL)
        if not by_luck.any():
            return usual
        had_none_been_found = interval(no_misses, growth, USUAL_TAIL)
        unless_proven = np.minimum(had_none_been_found, interval(misses, growth, PAGING_TAIL))
        return np.maximum(usual, np.where(by_luck, unless_proven, 0))

    fully_labelled = interval(misses, np.inf, USUAL_TAIL)
    far_wider = np.minimum(
        _TIMES_THE_FULLY_LABELLED * fully_labelled, 1 - _LEAST_RULED_OUT * (1 - fully_labelled)
    )
    widest = np.maximum(_WIDEST, far_wider)
    needed = np.ones(hits.total.shape)
    still_open = width(1) > widest
    for growth in _GROWTHS:
        if not still_open.any():
            break
        needed[still_open] = growth
        still_open &= width(growth) > widest
    return needed


def _with_more_labels(rows: WeightedRows, growth: float) -> WeightedRows:
    """The weights shrink in proportion, down to 1."""
    squares = np.maximum(rows.squares / growth, rows.total)
    return rows._replace(squares=squares, heaviest=np.maximum(rows.heaviest / growth, 1))
