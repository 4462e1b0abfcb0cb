"""Chooses a threshold for each value of a segment, so that the requirements hold together.

The best trade between hits and false flags draws each value's line at the same chance of a
positive (the Neyman-Pearson lemma). So each value's scores are calibrated, and one search over that
chance finds all the thresholds. A poor calibration costs some of the objective, but no promise:
those rest on the rows as counted.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from monitor.analysis.thresholds.advice import ThresholdAnalysis
from monitor.analysis.thresholds.cuts import Cuts, thinned
from monitor.analysis.thresholds.goals import Goal, Measure, moved_metrics
from monitor.analysis.thresholds.ranked import Ranked
from monitor.analysis.thresholds.search import Search
from monitor.analysis.thresholds.stepped import UNCHANGED, SteppedSweep
from monitor.analysis.thresholds.sweep import Sweep
from monitor.config.model import Model
from monitor.core.results import FOLDED_SEGMENT_VALUES, SweepPoint
from monitor.counts.query import Array

_CANDIDATES_IN_ALL = 10_000  # shared among the values, to bound the work
_FEWEST_CANDIDATES = 500  # for each value
_STEPS = 2000  # levels of the chance
# A value with fewer labelled rows, in all or of either outcome, shares the default.
_FEWEST_LABELS = 50
_FEWEST_OF_AN_OUTCOME = 5
_PRIOR_STRENGTH = 1.0  # draws a value's calibration towards that of all rows, like a few labels
_LEAST_SLOPE = 1e-3  # a value whose scores say nothing is flagged whole or not at all
_MOST_NEWTON_STEPS = 50
_CONVERGED = 1e-8
_EMPTY_BIN_SHARE = 1e-7  # keeps the scale rising through bins without labels
_DEFAULT = 0  # the pool of the values without a threshold of their own


class SegmentAdvice(NamedTuple):
    """A setting of the form {by, values, default}, and what it would give."""

    by: str
    values: dict[str, float]
    default: float
    overall: SweepPoint  # its threshold is NaN
    points: dict[str, SweepPoint]  # by segment value


def measures_by(model: Model, by: str) -> list[Measure]:
    """What `advise_by_segment` reads, besides the goal's own."""
    return [Measure(metric, by=by) for metric in moved_metrics(model)]


def advise_by_segment(
    analysis: ThresholdAnalysis, goal: Goal, by: str
) -> tuple[SegmentAdvice | None, str]:
    """The advice if there is any, and the reason either way."""
    if reason := analysis.nothing_to_search(goal):
        return None, reason
    base = analysis.sweep
    names = base.windowed.queries.groups(by)
    thresholds = analysis.thresholds
    if not analysis.given:
        thresholds = thinned(thresholds, max(_FEWEST_CANDIDATES, _CANDIDATES_IN_ALL // len(names)))
    thresholds = thresholds[:: base.model.direction]  # from flagging the most to the fewest
    rows = base.rows(Measure("precision", since=goal.since))
    rows = rows.only((rows.true_class >= 0) & (rows.bin > 0))
    pools = _pools(rows, _outcomes(base, rows), names)
    table = _steps(
        _log_odds(base, rows, pools, thresholds), _allowed(base, goal, pools, thresholds)
    )
    sweep = SteppedSweep(base, pools, thresholds[table])
    search = Search(sweep, goal, sweep.steps)
    # A poor calibration must not make the advice worse than one threshold for all.
    alike = SteppedSweep(base, pools, np.tile(thresholds, (len(table), 1)))
    searches = {sweep: search, alike: Search(alike, goal, alike.steps)}
    found = {each: best for each in searches if (best := searches[each].best())}
    if not found or goal.worsening:
        return None, analysis.why_not(search, f"No threshold for each {by}")
    sweep = max(found, key=lambda each: searches[each].merit(found[each])[0])
    step = found[sweep]
    reason = analysis.recommendation(searches[sweep], step, f"This threshold for each {by}")
    return _advice(sweep, step, by, pools), reason


def _advice(sweep: SteppedSweep, step: Cuts, by: str, pools: Array) -> SegmentAdvice:
    names = sweep.windowed.queries.groups(by)
    chosen = sweep.thresholds_at(step)
    values = {name: chosen[pool] for name, pool in zip(names, pools, strict=True) if pool}
    (overall,) = sweep.points(step)
    has_rows = sweep.has_rows(Measure("coverage", by=by))
    points = {
        names[group]: SweepPoint(chosen[pools[group]], figures)
        for group, figures in enumerate(sweep.figures_by(by, step))
        if has_rows[group]
    }
    return SegmentAdvice(by, values, chosen[_DEFAULT], SweepPoint(np.nan, overall.figures), points)


def _outcomes(sweep: Sweep, rows: Ranked) -> Array:
    """Whether it is right to flag each labelled entry or, in multiclass, to answer it."""
    wanted = 1 if sweep.model.task == "binary" else rows.predicted
    right: Array = rows.true_class == wanted
    return right


def _pools(rows: Ranked, outcomes: Array, names: list[str]) -> Array:
    """By segment value: a pool of its own, or the default."""
    right = np.bincount(rows.part, rows.n * outcomes, len(names))
    wrong = np.bincount(rows.part, rows.n * ~outcomes, len(names))
    own = (right + wrong >= _FEWEST_LABELS) & (np.minimum(right, wrong) >= _FEWEST_OF_AN_OUTCOME)
    own[names.index(FOLDED_SEGMENT_VALUES)] = False
    return np.where(own, np.cumsum(own), _DEFAULT)


def _log_odds(sweep: Sweep, rows: Ranked, pools: Array, thresholds: Array) -> Array:
    """By pool and threshold: those of a row that scores just that (Platt's scaling)."""
    outcomes = _outcomes(sweep, rows)
    weights = rows.n * rows.weight
    weights = weights * rows.n.sum() / max(weights.sum(), 1)
    first_bins = sweep.first_bins(thresholds)
    scale = _even_scale(rows.bin, outcomes, weights, max(first_bins.max(), rows.bin.max(initial=0)))
    scores = scale[rows.bin]
    overall = _logistic(scores, outcomes, weights, np.zeros(2))

    def fit(pool: int, prior: Array) -> Array:
        own = pools[rows.part] == pool
        return _logistic(scores[own], outcomes[own], weights[own], prior)

    fits = [fit(pool, overall) for pool in range(_DEFAULT + 1, pools.max() + 1)]
    # The default also serves values yet to come, so one broken value must not sway it.
    typical = np.median(fits, axis=0) if fits else overall
    intercepts, slopes = np.array([fit(_DEFAULT, typical), *fits]).T
    lines: Array = intercepts[:, None] + np.outer(
        np.maximum(slopes, _LEAST_SLOPE), scale[first_bins]
    )
    return lines


def _even_scale(bins: Array, outcomes: Array, weights: Array, last_bin: int) -> Array:
    """By bin: a scale on which the log odds are about a straight line, whatever the scores' own.

    It is the logit of the bin's rank, where both outcomes weigh the same.
    """
    shares = np.full(last_bin + 1, _EMPTY_BIN_SHARE)
    for outcome in (outcomes, ~outcomes):
        by_bin = np.bincount(bins, weights * outcome, last_bin + 1)
        shares += by_bin / max(by_bin.sum(), 1)
    scale: Array = logit((np.cumsum(shares) - shares / 2) / shares.sum())
    return scale


def _logistic(scores: Array, outcomes: Array, weights: Array, prior: Array) -> Array:
    """The intercept and slope of a ridge logistic regression, by Newton's method."""
    design = np.column_stack([np.ones(len(scores)), scores])
    fit = np.zeros(2)
    for _ in range(_MOST_NEWTON_STEPS):
        chance = expit(design @ fit)
        gradient = design.T @ (weights * (outcomes - chance)) - _PRIOR_STRENGTH * (fit - prior)
        curvature = (design.T * weights * chance * (1 - chance)) @ design
        step = np.linalg.solve(curvature + _PRIOR_STRENGTH * np.eye(2), gradient)
        fit += step / max(1, abs(step).max())  # a full step can overshoot
        if abs(step).max() < _CONVERGED:
            break
    return fit


def _allowed(base: Sweep, goal: Goal, pools: Array, thresholds: Array) -> Array:
    """By pool and threshold: whether it meets what is asked of each of the pool's values alone."""
    cuts = Cuts(thresholds)
    search = Search(base, goal, cuts)
    met = np.ones((len(pools), len(thresholds)), bool)
    for requirement in goal.requirements:
        if requirement.measure.by == base.part:
            met &= search.margins(requirement, cuts, search.tail) >= 0
    allowed = []
    for pool in range(pools.max() + 1):
        alone = SteppedSweep(base, np.where(pools == pool, 0, UNCHANGED), thresholds[None])
        allowed.append(met[pools == pool].all(axis=0) & ~alone.moves_unlabelled(alone.steps))
    return np.array(allowed)


def _steps(log_odds: Array, allowed: Array) -> Array:
    """By pool and step: the place of the first allowed threshold at or above the step's level."""
    levels = np.unique(log_odds)
    levels = np.append(levels[:: len(levels) // _STEPS + 1], np.inf)
    table = []
    for own_odds, own_allowed in zip(log_odds, allowed, strict=True):
        # With none allowed all are tried, so that the search can name the nearest.
        places = np.flatnonzero(own_allowed | ~own_allowed.any())
        table.append(places[np.searchsorted(own_odds[places], levels).clip(max=len(places) - 1)])
    return np.unique(table, axis=1)
