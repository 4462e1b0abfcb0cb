"""Areas under the ROC and precision-recall curves."""

from typing import NamedTuple

import numpy as np

from monitor.counts.histogram import Scores
from monitor.counts.model_queries import LABELS, NO, PENDING, YES, Strata
from monitor.counts.query import Array


class Ranking(NamedTuple):
    """Weights, and squared weights, by score bin from the lowest up."""

    negatives: Array
    positives: Array
    negative_squares: Array
    positive_squares: Array


def rank(scores: Scores, strata: Strata, weights: Array, defaulted: bool) -> Ranking:
    """`weights` is by call and band of scores. `defaulted` gives unlabelled rows the default label."""
    bands = np.searchsorted(strata.edges, scores.floors(), "right") if strata.edges else 0
    sums = np.zeros((2, 2, scores.counts.shape[1]))
    for kind, counts in zip(scores.kinds, scores.counts, strict=True):
        decision, label = divmod(kind, LABELS)
        if label in (NO, YES) or defaulted:
            weight = weights[decision, bands]
            weighted = counts * weight
            sums[0, label % PENDING] += weighted
            sums[1, label % PENDING] += weighted * weight
    return Ranking(*sums[0], *sums[1])


def roc_auc(ranking: Ranking, with_spread: bool = True) -> tuple[float, float]:
    """The area, and how many rows a share would need to be as precise, by DeLong's variance."""
    negatives, positives = ranking.negatives.sum(), ranking.positives.sum()
    if not negatives or not positives:
        return np.nan, np.nan
    beaten = (np.cumsum(ranking.negatives) - ranking.negatives / 2) / negatives
    area = min(1.0, float((ranking.positives * beaten).sum() / positives))
    if not with_spread:
        return area, np.nan
    beaten_by = 1 - (np.cumsum(ranking.positives) - ranking.positives / 2) / positives
    variance = (ranking.positive_squares * (beaten - area) ** 2).sum() / positives**2
    variance += (ranking.negative_squares * (beaten_by - area) ** 2).sum() / negatives**2
    rarer = min(
        negatives**2 / ranking.negative_squares.sum(), positives**2 / ranking.positive_squares.sum()
    )
    # With few of a class the variance is itself a poor guess, and zero when the classes happen to separate.
    most = rarer * (1 + min(rarer, 100) / 10)
    return area, min(area * (1 - area) / variance, most) if variance > 1e-18 else rarer


def average_precision(ranking: Ranking, with_spread: bool = True) -> tuple[float, float]:
    """The area, and how many rows a share would need to be as precise, by the delta method."""
    positives, negatives = ranking.positives[::-1], ranking.negatives[::-1]
    total = positives.sum()
    if not total:
        return np.nan, np.nan
    caught, wrong = np.cumsum(positives), np.cumsum(negatives)
    # Rows between two marks are not tied: the typical positive among them stands half way down the bin.
    own_weight = ranking.positive_squares[::-2] / np.maximum(positives[::2], 1e-300)
    caught[::2] -= (positives[::2] - own_weight) / 2
    wrong[::2] -= negatives[::2] / 2
    flagged = np.maximum(caught + wrong, 1e-9)
    precision = caught / flagged
    area = min(1.0, float((positives * precision).sum() / total))
    if not with_spread:
        return area, np.nan
    pull = positives / flagged
    pull_down = np.cumsum((pull * precision)[::-1])
    pull_up = np.cumsum(pull[::-1]) - pull_down
    variance = (ranking.positive_squares * (precision[::-1] - area + pull_up) ** 2).sum()
    variance = (variance + (ranking.negative_squares * pull_down**2).sum()) / total**2
    effective = total**2 / ranking.positive_squares.sum()
    most = effective * (1 + min(effective, 100) / 10)
    return area, min(area * (1 - area) / variance, most) if variance > 1e-18 else effective
