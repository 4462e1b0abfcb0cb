"""Finds the bands of scores, and the families of predicted classes, that are reviewed more or less often."""

import numpy as np

from monitor.counts.counts import Counts
from monitor.counts.histogram import Scores
from monitor.counts.model_queries import ABSTAINED, FLAGGED, NO, PASSED, YES, ModelQueries
from monitor.counts.query import Array
from monitor.labels.delays import shortfall

_CLEAR = 25  # a G statistic that the search over cuts does not reach by chance
_MATERIAL = 1.08  # the ratio of labelled shares below which weighting changes nothing worth its noise


def _cuts(labelled: Array, rows: Array, clear: float, most: int) -> list[int]:
    """The places at which the labelled share steps, found by splitting at the clearest step again and again."""
    labelled, rows = (np.concatenate([[0], np.cumsum(each)]) for each in (labelled, rows))

    def clearest(low: int, high: int) -> tuple[float, int]:
        inner = slice(low + 1, high)
        left = labelled[inner] - labelled[low], rows[inner] - rows[low]
        right = labelled[high] - labelled[inner], rows[high] - rows[inner]
        crossed = left[0] * right[1], right[0] * left[1]
        material = np.maximum(*crossed) > _MATERIAL * np.minimum(*crossed)
        evidence = np.append(0, (shortfall(*left, *right) + shortfall(*right, *left)) * material)
        return float(evidence.max()), low + int(evidence.argmax())

    cuts = [0, len(rows) - 1]
    while len(cuts) < most + 2:
        evidence, cut = max(map(clearest, cuts, cuts[1:]))
        if evidence < clear:
            break
        cuts = sorted([*cuts, cut])
    return cuts[1:-1]


def score_edges(scores: Scores, design_effect: float, most: int) -> tuple[float, ...]:
    """At most so many for each decision."""
    edges: set[float] = set()
    for decision in (PASSED, FLAGGED, ABSTAINED) if len(scores.marks) else ():
        labelled, rows = (
            bins[1::2] + bins[2::2] for bins in (scores.where((decision,), (NO, YES)), scores.where((decision,)))
        )
        occupied = rows > 0
        if occupied.sum() > 1:
            cuts = _cuts(labelled[occupied], rows[occupied], _CLEAR * design_effect, most)
            edges.update(scores.marks[occupied][cuts].tolist())
    return tuple(sorted(edges))


def class_families(outcomes: Counts, queries: ModelQueries, design_effect: float) -> tuple[int, ...]:
    columns, classes = outcomes.columns, queries.classes
    rows, labelled = (
        np.bincount(columns["predicted_class"], columns["n"] * chosen, classes + 2)[:classes]
        for chosen in (1, columns["true_class"] != queries.unlabelled)
    )
    if classes < 2:
        return ()
    order = np.argsort(labelled / np.maximum(rows, 1), kind="stable")
    # Sorting by share makes steps out of noise, the more so the more classes there are.
    cuts = _cuts(labelled[order], rows[order], (_CLEAR + classes) * design_effect, 3)
    families = np.empty(classes, np.int64)
    families[order] = np.searchsorted(cuts, np.arange(classes), "right")
    return tuple(families.tolist()) if cuts else ()
