"""Each row's chance of being audited, under Poisson sampling.

A total of rare positives is estimated best with chances in proportion to amount · √p, where p is
the row's probability of being one (Neyman allocation). Part of the budget ignores p, since a model
that breaks hides its positives among the low scores.
"""

from typing import NamedTuple

import numpy as np

from monitor.config.model import Model
from monitor.core.metric_specs import METRICS
from monitor.counts.query import Array

# The parts of the budget that follow the scores.
_GUIDED_FOR_ROWS = 0.5
_GUIDED_FOR_AMOUNTS = 0.7
# The parts that serve the amount metrics. Never all, or a row worth nothing would have no chance.
_FOR_AMOUNTS_ALONE = 0.95
_FOR_BOTH = 0.5
_SCALE_STEPS = 100  # each caps more cells at a chance of 1; a handful is usual


class Candidates(NamedTuple):
    """The rows to choose from, by cell. A cell's rows have like scores and like amounts."""

    score_bin: Array
    rows: Array
    amounts: Array  # their sum


class Design(NamedTuple):
    """A row's chance is min(1, per_row + per_amount · amount). Both are by bin of scores."""

    per_row: Array
    per_amount: Array


def part_for_amounts(model: Model) -> float:
    """How much of the budget serves the amount metrics, going by the model's targets."""
    if not model.predictions.amount:
        return 0
    judged = [each.metric for each in model.targets if METRICS[each.metric].needs_labels]
    in_money = [metric for metric in judged if model.counts_money(metric)]
    if judged and len(in_money) == len(judged):
        return _FOR_AMOUNTS_ALONE
    if judged and not in_money:
        return 0
    return _FOR_BOTH


def design(candidates: Candidates, risk: Array, budget: float, for_amounts: float) -> Design:
    """`risk` is p, by bin of scores. The chances add up to the budget, or are all 1."""
    if candidates.rows.sum() <= budget:
        return Design(np.ones_like(risk), np.zeros_like(risk))

    def spread(sizes: Array, guided: float) -> Array:
        """By bin: a share of the budget for each unit of size."""
        root = np.sqrt(risk)
        shares: Array = guided * root / (sizes @ root[candidates.score_bin])
        return shares + (1 - guided) / float(sizes.sum())

    per_row = (1 - for_amounts) * spread(candidates.rows, _GUIDED_FOR_ROWS)
    per_amount = np.zeros_like(risk)
    if candidates.amounts.any():
        per_amount = for_amounts * spread(candidates.amounts, _GUIDED_FOR_AMOUNTS)
    shares = per_row[candidates.score_bin] * candidates.rows
    shares += per_amount[candidates.score_bin] * candidates.amounts
    scale = _scale(shares, candidates.rows, budget)
    return Design(scale * per_row, scale * per_amount)


def _scale(shares: Array, rows: Array, budget: float) -> float:
    """The c with Σ min(rows, c · shares) = budget."""
    certain = np.zeros(len(rows), bool)
    for _ in range(_SCALE_STEPS):
        scale = float((budget - rows[certain].sum()) / shares[~certain].sum())
        capped = scale * shares >= rows
        if capped.sum() == certain.sum():
            break
        certain = capped
    return scale
