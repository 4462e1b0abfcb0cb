"""Finds bands of scores, and families of predicted classes, that differ in labelled share."""

import numpy as np

from monitor.core.cells import FLAGGED, NO, YES
from monitor.core.times import WEEK
from monitor.counts.counts import Counts
from monitor.counts.design_effect import recent_design_effect
from monitor.counts.histogram import Binning
from monitor.counts.model_queries import ModelQueries, Strata, cells
from monitor.counts.query import Array
from monitor.counts.requests import Answers, AnyRequest, CountsRequest, SampleRequest
from monitor.counts.scope import Scope
from monitor.counts.scores import Scores
from monitor.counts.timeline import Timeline
from monitor.labels.g_test import g_if_lower
from monitor.labels.profile import LabelProfile
from monitor.labels.waits import NEARLY_ALL, SCORED_DECISIONS

_CLEAR = 25  # a G statistic that the search for steps does not reach by chance
_MATERIAL = 1.08  # a ratio of labelled shares below which weighting is not worth its noise
_BINNING = Binning(512)
_LEARNED_OVER = 2 * WEEK  # or the longest window
_LABELS_WANTED = 5000  # in the sample, of the decision that has the fewest
_FEWEST_SAMPLED = 100_000
_MOST_SAMPLED = 5_000_000
_MOST_EDGES = 5  # for each decision
_MOST_EDGES_WITH_FAMILIES = 2  # bands multiply families
_MOST_FAMILIES = 4  # each stratum takes a timeline of its own


class StrataSearch:
    """Looks for strata among the rows that have settled."""

    def __init__(self, scope: Scope, timeline: Timeline, label_profile: LabelProfile) -> None:
        self._scope = scope
        self._timeline = timeline
        self._by_class: CountsRequest | None = None
        self._by_score: SampleRequest | None = None

        model = scope.model
        start = scope.at - label_profile.wait() - max(scope.longest_window, _LEARNED_OVER)
        end = scope.at - label_profile.wait([FLAGGED])
        buckets = slice(timeline.upto(start), timeline.upto(end))
        rows = timeline.rows[list(SCORED_DECISIONS), buckets].sum(axis=1)
        labelled = timeline.labelled[list(SCORED_DECISIONS), buckets].sum(axis=1)
        sampled = (labelled > 0) & (labelled < NEARLY_ALL * rows)
        sampled[list(label_profile.unsampled(model.labels))] = False
        all_defaulted = model.labels.default is not None and not scope.queries.has_unobservable_rows
        if not sampled.any() or all_defaulted or model.task == "regression":
            return

        if model.task == "multiclass":
            self._by_class = scope.counts(scope.queries.outcomes(None, Strata()), start, end)
        if model.scored:
            wanted = int(rows.sum() * _LABELS_WANTED / labelled[sampled].min())
            most = min(max(wanted, _FEWEST_SAMPLED), _MOST_SAMPLED)
            query = scope.queries.scores(None)
            self._by_score = SampleRequest(
                query, scope.span(start, end), _BINNING, int(rows.sum()), most
            )

    def requests(self) -> list[AnyRequest]:
        return [request for request in (self._by_class, self._by_score) if request]

    def strata(self, answers: Answers) -> Strata:
        if not self.requests():
            return Strata()
        with_label = cells(labels=(NO, YES))
        design_effect = recent_design_effect(
            self._timeline, with_label, cells(), 0, self._scope.oldest
        )
        families: tuple[int, ...] = ()
        if self._by_class:
            families = class_families(answers[self._by_class], self._scope.queries, design_effect)
        if not self._by_score:
            return Strata((), families)
        most = _MOST_EDGES_WITH_FAMILIES if families else _MOST_EDGES
        return Strata(score_edges(answers[self._by_score].overall, design_effect, most), families)


def _steps(labelled: Array, rows: Array, least_g: float, most: int) -> list[int]:
    """At most so many places at which the labelled share changes. Both arrays are by bin.

    This is binary segmentation (Scott and Knott, 1974): split where the G statistic between the
    two sides is greatest, and repeat within the parts while it is at least `least_g`.
    """
    labelled_below = np.append(0, np.cumsum(labelled))
    rows_below = np.append(0, np.cumsum(rows))

    def clearest(low: int, high: int) -> tuple[float, int]:
        inner = slice(low + 1, high)
        left_labelled = labelled_below[inner] - labelled_below[low]
        left_rows = rows_below[inner] - rows_below[low]
        right_labelled = labelled_below[high] - labelled_below[inner]
        right_rows = rows_below[high] - rows_below[inner]
        # The two shares over a common denominator, since a side may have no rows.
        left = left_labelled * right_rows
        right = right_labelled * left_rows
        material = np.maximum(left, right) > _MATERIAL * np.minimum(left, right)
        g = g_if_lower(left_labelled, left_rows, right_labelled, right_rows)
        g += g_if_lower(right_labelled, right_rows, left_labelled, left_rows)
        by_place = np.append(0, np.where(material, g, 0))
        return float(by_place.max()), low + int(by_place.argmax())

    bounds = [0, len(rows)]
    for _ in range(most):
        g, place = max(map(clearest, bounds, bounds[1:]))
        if g < least_g:
            break
        bounds = sorted([*bounds, place])
    return bounds[1:-1]


def score_edges(scores: Scores, design_effect: float, most: int) -> tuple[float, ...]:
    """The scores at which the labelled share changes: at most so many for each decision."""
    edges: set[float] = set()
    for decision in SCORED_DECISIONS:
        labelled = _from_each_mark(scores.where((decision,), (NO, YES)))
        rows = _from_each_mark(scores.where((decision,)))
        occupied = rows > 0
        if occupied.sum() > 1:
            steps = _steps(labelled[occupied], rows[occupied], _CLEAR * design_effect, most)
            edges.update(scores.marks[occupied][steps].tolist())
    return tuple(sorted(edges))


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
    least_g = (_CLEAR + classes) * design_effect
    steps = _steps(labelled[order], rows[order], least_g, _MOST_FAMILIES - 1)
    if not steps:
        return ()
    families = np.empty(classes, np.int64)
    families[order] = np.searchsorted(steps, np.arange(classes), "right")
    return tuple(families.tolist())
