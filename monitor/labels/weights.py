"""Weighs each labelled row so that it stands for the unlabelled rows of its stratum.

This is post-stratification (Särndal, Swensson and Wretman 1992, "Model Assisted Survey Sampling",
chapter 7). A labelled row whose own weight is w counts as

    w · (rows of its stratum / Σw of the stratum's labelled rows)
      · (rows of its decision / rows of the decision's strata that have a label).

The last factor lets the other strata stand for one that has no label by chance.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from monitor.counts.query import Array
from monitor.counts.row_weights import NO_CHANCE
from monitor.labels.waits import NEARLY_ALL

# A stratum that should have had this many labels has none by chance under 1% of the time (e^-5).
_LABELS_EXPECTED = 5


class StratumWeights(NamedTuple):
    """What the labelled rows' own weights are multiplied by, and where no weights will do."""

    factors: Array  # shape (groups, decisions, strata)
    unrepresented: Array  # shape (groups, decisions): the labelled rows cannot stand for the rest

    @classmethod
    def ones(cls, shape: tuple[int, ...]) -> "StratumWeights":
        return cls(np.ones(shape), np.zeros(shape[:-1], bool))


def weigh_strata(
    rows: Array, labelled_rows: Array, labelled_weight: Array, unsampled: Collection[int]
) -> StratumWeights:
    """The arrays have shape (groups, decisions, strata); `labelled_weight` is Σw.

    The labels of the `unsampled` decisions are no sample of their rows, so they are not scaled up.
    """
    has_labels = labelled_weight > 0
    decision_rows = rows.sum(axis=-1)
    decision_labels = labelled_rows.sum(axis=-1)
    represented_rows = np.where(has_labels, rows, 0).sum(axis=-1)

    within_stratum = rows / np.where(has_labels, labelled_weight, 1)
    for_empty_strata = decision_rows / np.maximum(represented_rows, 1)
    factors = np.where(has_labels, within_stratum * for_empty_strata[..., None], 1)

    missed_share = (decision_rows - represented_rows) / np.maximum(decision_rows, 1)
    material = missed_share > 1 - NEARLY_ALL
    not_by_chance = missed_share * decision_labels >= _LABELS_EXPECTED
    unrepresented = (missed_share == 1) | (material & not_by_chance)

    for decision in unsampled:
        partly_labelled = decision_labels[:, decision] < NEARLY_ALL * decision_rows[:, decision]
        unrepresented[:, decision] |= partly_labelled
        factors[:, decision] = 1
    return StratumWeights(factors, unrepresented)


def beyond_reach(rows: Array, labelled_rows: Array, weight: Array) -> Array:
    """By group and decision: whether many rows lie in bands of `chance` that get no label.

    The arrays have shape (groups, decisions, bands); `weight` is Σw of all rows, labelled or not.
    """
    expected_labels = rows**2 / np.maximum(weight, 1)
    not_by_chance = expected_labels >= _LABELS_EXPECTED
    not_by_chance[..., NO_CHANCE] = True
    missed = np.where(not_by_chance & (labelled_rows == 0), rows, 0).sum(axis=-1)
    material: Array = missed > (1 - NEARLY_ALL) * rows.sum(axis=-1)
    return material
