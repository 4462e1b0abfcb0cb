"""Divides rows into cohorts that differ in labelled share.

A tree is grown on the traits, and then leaves that are labelled alike are merged, much as in CHAID
(Kass 1980, Applied Statistics 29). Shares are compared within each of several contexts, such as
one decision over the last day, and a clear difference in any of them counts.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from monitor.counts.cohorts import Cohorts, Condition, Leaf, Trait
from monitor.counts.query import Array
from monitor.labels.g_test import CLEAR, g_if_material

MOST_COHORTS = 8  # each multiplies the strata
_MOST_LEAVES = 24  # each adds a case to the SQL of every count


class Shares(NamedTuple):
    """The rows and labels of each combination of the traits' codes."""

    codes: dict[Trait, Array]  # by combination
    labelled: Array  # shape (contexts, combinations)
    rows: Array


class _Split(NamedTuple):
    """Some codes of a trait against its others."""

    clearness: float  # the G statistic over the least that counts, so 1 is just clear
    condition: Condition


class _Node(NamedTuple):
    """A leaf of the growing tree."""

    conditions: tuple[Condition, ...]
    members: Array  # a mask over the combinations
    split: _Split  # its clearest


def clearness(shares: Shares, design_effect: float) -> float:
    """How clear the clearest difference is. From 1 up, chance does not explain it."""
    return _root(shares, design_effect).split.clearness


def grow_cohorts(shares: Shares, design_effect: float) -> Cohorts:
    nodes = [_root(shares, design_effect)]
    while len(nodes) < _MOST_LEAVES:
        clearest = int(np.argmax([node.split.clearness for node in nodes]))
        if nodes[clearest].split.clearness < 1:
            break
        nodes += _children(nodes.pop(clearest), shares, design_effect)
    merged = _merged(nodes, shares, design_effect)
    if len(merged) == 1:
        return Cohorts()
    leaves = (
        Leaf(nodes[index].conditions, cohort)
        for cohort, indices in enumerate(merged)
        for index in indices
    )
    return Cohorts(tuple(leaves))


def _root(shares: Shares, design_effect: float) -> _Node:
    return _node((), np.ones(shares.rows.shape[1], bool), shares, design_effect)


def _node(
    conditions: tuple[Condition, ...], members: Array, shares: Shares, design_effect: float
) -> _Node:
    splits = [_clearest_split(trait, members, shares, design_effect) for trait in shares.codes]
    return _Node(conditions, members, max(splits))


def _children(node: _Node, shares: Shares, design_effect: float) -> list[_Node]:
    condition = node.split.condition
    among = np.isin(shares.codes[condition.trait], condition.codes)
    sides = [(condition, among), (condition._replace(among=False), ~among)]
    return [
        _node((*node.conditions, side), node.members & chosen, shares, design_effect)
        for side, chosen in sides
    ]


def _clearest_split(trait: Trait, members: Array, shares: Shares, design_effect: float) -> _Split:
    """In each context the codes are sorted, by share unless they have an order, and cut anywhere."""
    codes, places = np.unique(shares.codes[trait][members], return_inverse=True)
    if len(codes) <= 1:
        return _Split(0, Condition(trait, (), among=True))
    labelled = np.array([np.bincount(places, each[members]) for each in shares.labelled])
    rows = np.array([np.bincount(places, each[members]) for each in shares.rows])
    order = np.argsort(labelled / np.maximum(rows, 1), kind="stable")
    if trait.is_ordered:
        order = np.sort(order, axis=1)
    labelled_below = np.take_along_axis(labelled, order, axis=1).cumsum(axis=1)
    rows_below = np.take_along_axis(rows, order, axis=1).cumsum(axis=1)
    labelled_above = labelled_below[:, -1:] - labelled_below
    rows_above = rows_below[:, -1:] - rows_below
    g = g_if_material(labelled_below, rows_below, labelled_above, rows_above)
    context, cut = np.unravel_index(g.argmax(), g.shape)
    if trait.is_ordered:
        up_to_cut = Condition(trait, tuple(range(codes[cut] + 1)), among=True)
        return _Split(float(g[context, cut]) / (CLEAR * design_effect), up_to_cut)

    # The smaller side is named, so that codes without rows in this context go with the larger.
    named = order[context, cut + 1 :]
    if rows_below[context, cut] < rows_above[context, cut]:
        named = order[context, : cut + 1]
    named = np.sort(named[rows[context, named] > 0])
    # Sorting by share makes steps out of noise, the more so the more codes there are.
    least_g = (CLEAR + len(codes)) * design_effect
    condition = Condition(trait, tuple(codes[named].tolist()), among=True)
    return _Split(float(g[context, cut]) / least_g, condition)


def _merged(nodes: list[_Node], shares: Shares, design_effect: float) -> list[list[int]]:
    """The indices of each cohort's nodes. The two most alike merge, until all clearly differ."""
    cohorts = [[index] for index in range(len(nodes))]
    totals = [
        np.array([shares.labelled @ each.members, shares.rows @ each.members]) for each in nodes
    ]
    while len(cohorts) > 1:
        pairs = np.array(list(combinations(range(len(cohorts)), 2)))
        (labelled, rows), (other_labelled, other_rows) = np.array(totals)[pairs].transpose(
            1, 2, 0, 3
        )
        g = g_if_material(labelled, rows, other_labelled, other_rows).max(axis=1)
        if g.min() >= CLEAR * design_effect and len(cohorts) <= MOST_COHORTS:
            break
        kept, merged = pairs[g.argmin()]
        cohorts[kept] += cohorts.pop(merged)
        totals[kept] += totals.pop(merged)
    return cohorts
