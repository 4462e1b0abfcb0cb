"""The amounts of one window's rows, with the weights of its outcomes."""

import numpy as np

from monitor.core.cells import DECISIONS, LABELS, PENDING
from monitor.counts.amounts import NO_AMOUNT, PLAIN_SUM, WEIGHTED_SUM
from monitor.counts.query import Array
from monitor.metrics.amounts import AmountTotals, CellAmounts, largest_by
from monitor.metrics.outcomes import Outcomes, sum_by


def cell_amounts(outcomes: Outcomes) -> CellAmounts:
    columns = outcomes.columns
    plain = np.maximum(columns[PLAIN_SUM], 0) / outcomes.n  # rounding may leave it below 0
    amount = plain
    if outcomes.weighted and WEIGHTED_SUM in columns:
        amount = np.where(outcomes.labelled, np.maximum(outcomes.mean(WEIGHTED_SUM), 0), plain)
    unseen = np.where(outcomes.labelled, 0, plain * _weight_if_labelled(outcomes))
    return CellAmounts(amount, plain, unseen, columns["amount_band"] == NO_AMOUNT)


def amount_totals(outcomes: Outcomes) -> AmountTotals:
    """By group, at the live threshold."""
    amounts = cell_amounts(outcomes)
    label = np.where(outcomes.labelled, outcomes.true_class, PENDING)
    decisions = outcomes.group * DECISIONS + outcomes.decision

    def by_cell(values: Array) -> Array:
        return sum_by(decisions * LABELS + label, values, outcomes.groups, DECISIONS * LABELS)

    moments = [outcomes.n, outcomes.total, outcomes.squares]
    unseen = largest_by(decisions, amounts.unseen_amount, outcomes.groups, DECISIONS)
    return AmountTotals.of(amounts, moments, by_cell, unseen, for_limits=True)


def _weight_if_labelled(outcomes: Outcomes) -> Array:
    """By cell: the heaviest weight in its stratum and band of amounts.

    Audits favour large amounts, so the stratum's heaviest weight belongs to its smallest. A row
    stands for no more rows than its band has unlabelled, since there are no others to be missed.
    """
    bands = outcomes.columns["amount_band"]
    _, slots = np.unique(outcomes.stratum * (bands.max(initial=0) + 1) + bands, return_inverse=True)
    rows = np.bincount(slots, outcomes.n)
    labelled = np.bincount(slots, outcomes.n * outcomes.labelled)
    weight = rows / np.maximum(labelled, 1)
    np.maximum.at(weight, slots, outcomes.squares / np.maximum(outcomes.total, 1))
    np.maximum.at(weight, slots, outcomes.own_weight)
    bounded: Array = np.minimum(weight, rows - labelled)[slots]
    return bounded
