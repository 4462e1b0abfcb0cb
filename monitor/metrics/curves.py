"""Areas under the ROC and precision-recall curves.

Each comes with its effective rows: how many a share would need to be as precise.
"""

from typing import NamedTuple

import numpy as np

from monitor.core.cells import LABELS, NO, PENDING, YES
from monitor.counts.model_queries import Strata
from monitor.counts.query import Array
from monitor.counts.scores import KINDS, Scores
from monitor.metrics.intervals import most_effective_rows

_NO_VARIANCE = 1e-18  # what is left of 0 after rounding
_TINY_WEIGHT = 1e-300  # these two keep an empty bin from dividing by 0
_TINY_COUNT = 1e-9


class Ranking(NamedTuple):
    """Σw and Σw² of each class by score bin, from the lowest up. The bins are those of `Scores`."""

    negatives: Array
    positives: Array
    negative_squares: Array
    positive_squares: Array


def rank(scores: Scores, strata: Strata, factors: Array, defaulted: bool) -> Ranking:
    """`factors` is by decision and stratum. `defaulted`: unlabelled rows count too."""
    bands = np.searchsorted(strata.edges, scores.floors(), "right") if strata.edges else 0
    totals = np.zeros((2, scores.counts.shape[1]))
    squares = np.zeros_like(totals)
    for row, kind in enumerate(scores.kinds):
        cohort, within = divmod(kind, KINDS)
        decision, label = divmod(within, LABELS)
        if label in (NO, YES) or defaulted:
            factor = factors[decision, cohort * strata.bands + bands]
            totals[label % PENDING] += scores.weights[row] * factor
            squares[label % PENDING] += scores.squared_weights[row] * factor**2
    return Ranking(totals[NO], totals[YES], squares[NO], squares[YES])


def roc_auc(ranking: Ranking, with_spread: bool = True) -> tuple[float, float]:
    """The chance that a positive row outranks a negative one, with a tie as half.

    A row's placement is the share of the other class that it ranks rightly against. The variance
    is Σ w² (placement - area)² / (Σw)², added over the two classes: DeLong, DeLong and
    Clarke-Pearson (1988), Biometrics 44.
    """
    negatives = ranking.negatives.sum()
    positives = ranking.positives.sum()
    if not negatives or not positives:
        return np.nan, np.nan
    negatives_below = (np.cumsum(ranking.negatives) - ranking.negatives / 2) / negatives
    area = min(1.0, float((ranking.positives * negatives_below).sum() / positives))
    if not with_spread:
        return area, np.nan
    positives_above = 1 - (np.cumsum(ranking.positives) - ranking.positives / 2) / positives
    variance = (ranking.positive_squares * (negatives_below - area) ** 2).sum() / positives**2
    variance += (ranking.negative_squares * (positives_above - area) ** 2).sum() / negatives**2
    effective_negatives = negatives**2 / ranking.negative_squares.sum()
    effective_positives = positives**2 / ranking.positive_squares.sum()
    return area, _effective_rows(area, variance, min(effective_negatives, effective_positives))


def average_precision(ranking: Ranking, with_spread: bool = True) -> tuple[float, float]:
    """The mean, over the positive rows, of the precision with that row's score as the threshold.

    This is scikit-learn's `average_precision_score`. By the delta method its variance is
    Σ w² influence² / (Σw of the positives)², where a row's influence is the derivative of the area
    by its weight, times that Σw.
    """
    positives = ranking.positives[::-1]  # from the highest score down
    negatives = ranking.negatives[::-1]
    total = positives.sum()
    if not total:
        return np.nan, np.nan
    true_positives = np.cumsum(positives)
    false_positives = np.cumsum(negatives)
    # Rows between two marks are not tied: the typical positive among them is half way down the bin.
    own_weight = ranking.positive_squares[::-2] / np.maximum(positives[::2], _TINY_WEIGHT)
    true_positives[::2] -= (positives[::2] - own_weight) / 2
    false_positives[::2] -= negatives[::2] / 2
    flagged = np.maximum(true_positives + false_positives, _TINY_COUNT)
    precision = true_positives / flagged
    area = min(1.0, float((positives * precision).sum() / total))
    if not with_spread:
        return area, np.nan
    # A row changes the precision of every positive at or below it. Influences run from the lowest.
    sensitivity = positives / flagged
    negative_influence = np.cumsum((sensitivity * precision)[::-1])
    gain_below = np.cumsum(sensitivity[::-1]) - negative_influence
    positive_influence = precision[::-1] - area + gain_below
    spread = (ranking.positive_squares * positive_influence**2).sum()
    spread += (ranking.negative_squares * negative_influence**2).sum()
    effective_positives = total**2 / ranking.positive_squares.sum()
    return area, _effective_rows(area, spread / total**2, effective_positives)


def _effective_rows(area: float, variance: float, rows: Array) -> float:
    """`rows` are the rarer class's. The variance is 0 when the classes happen to separate."""
    if variance <= _NO_VARIANCE:
        return float(rows)
    return min(area * (1 - area) / variance, float(most_effective_rows(rows)))
