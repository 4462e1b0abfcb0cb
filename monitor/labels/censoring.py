"""Recognises flagged rows that cannot show their outcome, such as blocked payments.

Rows just below a threshold are like those just above it, however bad the model is. If positives
vanish from one side to the other, the decision itself hides them. This is a regression
discontinuity: Thistlethwaite and Campbell (1960), Journal of Educational Psychology 51.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.core.cells import FLAGGED, NO, UNSCORED, YES
from monitor.core.times import WEEK
from monitor.counts.counts import Counts
from monitor.counts.model_queries import ModelQueries, bits, one_if
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.requests import Answers, CountsRequest
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline
from monitor.labels.g_test import g_if_lower
from monitor.labels.profile import LabelProfile
from monitor.labels.waits import NEARLY_ALL

_FEWEST_ROWS = 100  # on each side
_MOST_LEFT = 0.5  # of the positives below the threshold; with more above it, they have not vanished
_CLEAR = 16  # a G statistic: four standard errors, because several distances are tried
_ENOUGH_POSITIVES = 200  # below the threshold: with so many, there is no need to look further out
_LONGER_SPAN = 4 * WEEK  # for a model whose windows hold too few positives
# Distances from the threshold are counted in rings, each √2 times as wide as the last.
_RINGS_PER_DOUBLING = 2
_RINGS = 256
_RING_OF_ONE = 160.3  # no round distance lies on an edge, where engines might round unalike


class _Side(NamedTuple):
    """One side of the threshold. By ring: the rows and the positives out to its far edge."""

    rows: Array
    positives: Array


class CensoringTest:
    """Of the longest settled window or, if that has too few positives, of several weeks."""

    def __init__(self, scope: Scope, timeline: Timeline, label_profile: LabelProfile) -> None:
        self._requests: list[CountsRequest] = []
        queries = scope.queries
        defaults_to_negative = scope.model.task == "binary" and queries.default == NO
        if not defaults_to_negative or queries.has_unobservable_rows or not queries.rule.threshold:
            return
        end = scope.at - label_profile.wait()
        starts = [end - scope.longest_window, end - max(scope.longest_window, _LONGER_SPAN)]
        if any(_may_be_censored(timeline, start, end) for start in starts):
            query = _rings_query(queries)
            self._requests = [scope.counts(query, start, end) for start in starts]

    def requests(self) -> list[CountsRequest]:
        return self._requests

    def is_censored(self, answers: Answers) -> bool:
        for request in self._requests:
            findings = [_positives_vanish(*sides) for sides in _sides_by_version(answers[request])]
            if any(found is not None for found in findings):
                return any(findings)
        return False


def _may_be_censored(timeline: Timeline, start: int, end: int) -> bool:
    """Not if the flagged rows all have a label, or are mostly positive."""
    buckets = slice(timeline.upto(start), timeline.upto(end))
    rows = timeline.rows[FLAGGED, buckets].sum()
    labelled = timeline.labelled[FLAGGED, buckets].sum()
    positives = timeline.plain[FLAGGED, YES, buckets].sum()
    few_outcomes = labelled < NEARLY_ALL * rows and positives <= _MOST_LEFT * rows
    return bool(rows >= _FEWEST_ROWS and few_outcomes)


def _rings_query(queries: ModelQueries) -> CountQuery:
    distance = f"abs(score - {queries.rule.threshold_sql(queries.dialect)})"
    scale = queries.dialect.number(_RINGS_PER_DOUBLING / math.log(2))
    ring = f"greatest(least(floor(ln({distance}) * {scale} + {_RING_OF_ONE}), {_RINGS - 1}), 0)"
    decision = queries.decision(None)
    axes = (
        queries.group_axis(queries.model.predictions.version),
        Axis("flagged", one_if(f"({decision}) = {FLAGGED}"), 1),
        Axis("positive", one_if(f"label = {YES}"), 1),
        Axis("ring", f"CASE WHEN {distance} > 0 THEN {ring} ELSE 0 END", bits(_RINGS)),
    )
    return CountQuery(axes, where=f"({decision}) <> {UNSCORED}")


def _sides_by_version(counts: Counts) -> Iterator[list[_Side]]:
    """Of all rows, then of each version. Those in shadow show no step, and would blur one."""
    yield _sides(counts, counts.rows)
    versions = np.unique(counts.columns["group"])
    if len(versions) > 1:
        for version in versions:
            yield _sides(counts, counts.rows * (counts.columns["group"] == version))


def _sides(counts: Counts, rows_by_cell: Array) -> list[_Side]:
    """Below, then above."""
    columns = counts.columns
    sides = []
    for flagged in (False, True):
        own = rows_by_cell * (columns["flagged"] == flagged)
        rows = np.bincount(columns["ring"], own, _RINGS)
        positives = np.bincount(columns["ring"], own * columns["positive"], _RINGS)
        sides.append(_Side(np.cumsum(rows), np.cumsum(positives)))
    return sides


def _positives_vanish(below: _Side, above: _Side) -> bool | None:
    """None if there are too few rows near the threshold to tell."""
    enough_rows = np.minimum(below.rows, above.rows) >= _FEWEST_ROWS
    is_near = below.rows <= below.rows[-1] / 2
    tested = enough_rows & is_near
    telling = np.flatnonzero(tested & (below.positives >= _ENOUGH_POSITIVES))
    if len(telling):
        tested[telling[0] + 1 :] = False
    if any(_vanish_within(ring, below, above) for ring in np.flatnonzero(tested).tolist()):
        return True
    return False if len(telling) else None


def _vanish_within(ring: int, below: _Side, above: _Side) -> bool:
    near_below = below.positives[ring], below.rows[ring]
    near_above = above.positives[ring], above.rows[ring]
    far_below = below.positives[-1] - below.positives[ring], below.rows[-1] - below.rows[ring]
    rate_below = below.positives[ring] / below.rows[ring]

    if g_if_lower(*near_above, *near_below) < _CLEAR:
        return False
    if above.positives[ring] > _MOST_LEFT * rate_below * above.rows[ring]:
        return False
    # A flood of false alarms thins the positives out, but leaves as many of them.
    if above.positives[ring] > _MOST_LEFT * below.positives[ring]:
        return False
    # Fraud that is tuned to stay under the threshold leaves the other flags as good as ever.
    if above.positives[-1] >= rate_below * above.rows[-1]:
        return False
    # If the model ranks rows the wrong way round, positives dwindle before the threshold too.
    return bool(g_if_lower(*near_below, *far_below) < _CLEAR)
