"""Finds bands of scores, and families of predicted classes, that differ in labelled share."""

from collections.abc import Sequence

import numpy as np

from monitor.core.cells import FLAGGED, NO, YES
from monitor.counts.counts import Counts
from monitor.counts.model_queries import ModelQueries
from monitor.counts.query import Array
from monitor.counts.scores import KINDS, Scores
from monitor.labels.g_test import CLEAR, g_if_material
from monitor.labels.waits import ENOUGH_LABELS

_MOST_FAMILIES = 4  # each stratum takes a timeline of its own
_NEGLECTED = 0.2  # of the labelled share of all flags
_UNLIKELY = 0.05  # lenient, since a band with so few labels would give a poor figure anyway
_G_PER_COHORT = 3  # by which each further cohort may add to the statistic by chance


def _steps(
    labelled: Array, rows: Array, least_g: float, most: int, known: Sequence[int] = ()
) -> list[int]:
    """At most so many places at which the labelled share changes, besides the `known` ones.

    This is binary segmentation (Scott and Knott, 1974): split where the G statistic between the
    two sides is greatest, and repeat within the parts while it is at least `least_g`. The arrays
    are by cohort and bin, and the statistic is added up over the cohorts. The clearest comes first.
    """
    labelled_below = np.insert(labelled.cumsum(axis=1), 0, 0, axis=1)
    rows_below = np.insert(rows.cumsum(axis=1), 0, 0, axis=1)

    def clearest(low: int, high: int) -> tuple[float, int]:
        inner = slice(low + 1, high)
        g = g_if_material(
            labelled_below[:, inner] - labelled_below[:, [low]],
            rows_below[:, inner] - rows_below[:, [low]],
            labelled_below[:, [high]] - labelled_below[:, inner],
            rows_below[:, [high]] - rows_below[:, inner],
        )
        by_place = np.append(0, g.sum(axis=0))
        return float(by_place.max()), low + int(by_place.argmax())

    found: list[int] = []
    for _ in range(most):
        bounds = sorted({0, *known, *found, rows.shape[1]})
        g, place = max(map(clearest, bounds, bounds[1:]))
        if g < least_g:
            break
        found.append(place)
    return found


def score_edges(
    scores: Scores, decision: int, design_effect: float, most: int, known: Sequence[float] = ()
) -> list[float]:
    """The scores at which a decision's labelled share changes, besides the `known` ones."""
    cohorts = range(max(scores.kinds, default=0) // KINDS + 1)
    labelled = np.array(
        [_from_each_mark(scores.where((decision,), (NO, YES), each)) for each in cohorts]
    )
    rows = np.array([_from_each_mark(scores.where((decision,), None, each)) for each in cohorts])
    occupied = rows.any(axis=0)
    if occupied.sum() <= 1:
        return []
    marks = scores.marks[occupied]
    least_g = (CLEAR + _G_PER_COHORT * (len(cohorts) - 1)) * design_effect
    places = np.searchsorted(marks, known).tolist()
    steps = _steps(labelled[:, occupied], rows[:, occupied], least_g, most, places)
    return [float(marks[step]) for step in steps]


def queue_reach(scores: Scores, known: Sequence[float]) -> list[float]:
    """The lowest flagged score with a label, if its band has just a few, and all near its top.

    Those are the last rows that a queue reached. They must not stand for the rest of the band.
    """
    labelled = _from_each_mark(scores.where((FLAGGED,), (NO, YES)))
    rows = _from_each_mark(scores.where((FLAGGED,)))
    if not labelled.any():
        return []
    lowest = scores.marks[np.argmax(labelled > 0)]
    bands = np.searchsorted(known, scores.marks, "right")
    in_band = bands == np.searchsorted(known, lowest, "right")
    labels = labelled[in_band].sum()
    band_rows = rows[in_band].sum()
    is_neglected = labels / band_rows < _NEGLECTED * labelled.sum() / rows.sum()
    chance = (rows[in_band & (scores.marks >= lowest)].sum() / band_rows) ** labels
    if is_neglected and labels < ENOUGH_LABELS and chance < _UNLIKELY:
        return [float(lowest)]
    return []


def _from_each_mark(bins: Array) -> Array:
    """The rows at each mark, together with those up to the next."""
    rows: Array = bins[1::2] + bins[2::2]
    return rows


def class_families(
    outcomes: Counts, queries: ModelQueries, design_effect: float
) -> tuple[int, ...]:
    """Each predicted class's family, from the least labelled up. Empty if they are all alike."""
    classes = queries.classes
    if classes < 2:
        return ()
    predicted = outcomes.columns["predicted_class"]
    has_label = outcomes.columns["true_class"] != queries.unlabelled
    rows = np.bincount(predicted, outcomes.rows, classes)[:classes]
    labelled = np.bincount(predicted, outcomes.rows * has_label, classes)[:classes]
    order = np.argsort(labelled / np.maximum(rows, 1), kind="stable")
    # Sorting by share makes steps out of noise, the more so the more classes there are.
    least_g = (CLEAR + classes) * design_effect
    steps = _steps(labelled[None, order], rows[None, order], least_g, _MOST_FAMILIES - 1)
    if not steps:
        return ()
    families = np.empty(classes, np.int64)
    families[order] = np.searchsorted(sorted(steps), np.arange(classes), "right")
    return tuple(families.tolist())
