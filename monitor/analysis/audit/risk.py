"""How likely a row is to be a positive, by its score. In multiclass, how likely to be wrong.

A poor guess costs labels, and never biases a figure. It starts from the score alone, and the labels
of rows before the window correct it. Those in the window do not, so that an audit's own labels
cannot change its choice.
"""

import math

import numpy as np
from scipy.special import expit

from monitor.core.cells import NO, YES
from monitor.counts.counts import Counts
from monitor.counts.model_queries import ModelQueries, bits
from monitor.counts.query import Array, Axis, CountQuery

_WIDEST_LOG_ODDS = 10
_BINS_PER_LOG_ODDS = 2
BINS = 2 * _WIDEST_LOG_ODDS * _BINS_PER_LOG_ODDS + 1
_SMALLEST_PROBABILITY = 1e-9  # keeps the logarithm finite
# For scores that are no probabilities: about 1% are positive, and the scores rank them well.
_LOG_ODDS_AT_THE_MEAN = -6
_LOG_ODDS_PER_DEVIATION = 2
_PRIOR_POSITIVES = 2  # the guess counts for as much as so many positives found in a bin


def spread_query(queries: ModelQueries) -> CountQuery:
    """What `score_bin_axis` reads."""
    stray = f"CASE WHEN {_probability(queries)} BETWEEN 0 AND 1 THEN 0 ELSE 1 END"
    sums = ("scores", "score"), ("scores2", queries.dialect.power("score", 2))
    return CountQuery((Axis("stray", stray, 1),), sums, "score IS NOT NULL")


def score_bin_axis(queries: ModelQueries, spread: Counts | None) -> Axis:
    """Bins of equal width in the guessed log odds. A row without a score is in the middle one."""
    middle = BINS // 2
    if spread is None or not len(spread.cells):
        return Axis("score_bin", str(middle), bits(BINS))
    steps = f"floor({_log_odds(queries, spread)} * {_BINS_PER_LOG_ODDS} + {middle}.5)"
    scored = f"greatest(least({steps}, {BINS - 1}), 0)"
    sql = f"CASE WHEN score IS NULL THEN {middle} ELSE {scored} END"
    return Axis("score_bin", sql, bits(BINS))


def labels_query(queries: ModelQueries, score_bin: Axis) -> CountQuery:
    """What `risk_by_bin` reads."""
    _, label = queries.question_axes(None)
    return CountQuery((score_bin, label), where="label IS NOT NULL")


def risk_by_bin(queries: ModelQueries, earlier: Counts | None) -> Array:
    guess: Array = expit(np.linspace(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS, BINS))
    if earlier is None:
        return guess
    sought = YES if queries.model.task == "binary" else NO
    bins = earlier.columns["score_bin"]
    labels = np.bincount(bins, earlier.rows, BINS)
    found = np.bincount(bins, earlier.rows * (earlier.columns["label"] == sought), BINS)
    risk: Array = (found + _PRIOR_POSITIVES) / (labels + _PRIOR_POSITIVES / guess)
    return risk


def _probability(queries: ModelQueries) -> str:
    if queries.model.task != "binary":
        return "(1 - score)"
    return "(1 + score)" if queries.model.lower_is_positive else "score"


def _log_odds(queries: ModelQueries, spread: Counts) -> str:
    number = queries.dialect.number
    if not spread.columns["stray"].any():
        probability = _probability(queries)
        least = number(_SMALLEST_PROBABILITY)
        return f"ln(greatest({probability}, {least}) / greatest(1 - {probability}, {least}))"
    rows = spread.rows.sum()
    mean = spread.columns["scores"].sum() / rows
    variance = spread.columns["scores2"].sum() / rows - mean**2
    slope = _LOG_ODDS_PER_DEVIATION / math.sqrt(variance) if variance > 0 else 0
    if queries.model.task != "binary":
        slope = -slope
    return f"((score - {number(mean)}) * {number(slope)} + ({_LOG_ODDS_AT_THE_MEAN}))"
