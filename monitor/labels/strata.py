"""Finds the bands of scores, and the families of predicted classes, that are reviewed more or less often."""

import numpy as np

from monitor.core.times import WEEK
from monitor.counts.counts import Counts
from monitor.counts.design_effect import recent_design_effect
from monitor.counts.histogram import Binning, Scores
from monitor.counts.model_queries import (
    ABSTAINED,
    FLAGGED,
    NO,
    PASSED,
    YES,
    ModelQueries,
    Strata,
    cells,
)
from monitor.counts.query import Array
from monitor.counts.requests import Answers, AnyRequest, CountsRequest, SampleRequest
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline
from monitor.labels.delays import shortfall
from monitor.labels.profile import NEARLY_ALL, SCORED_DECISIONS, LabelProfile

_CLEAR = 25  # a G statistic that the search over cuts does not reach by chance
_MATERIAL = (
    1.08  # the ratio of labelled shares below which weighting changes nothing worth its noise
)
_BINNING = Binning(512)
_LEARNED_OVER = 2 * WEEK  # or the longest window
_LABELS_WANTED = 5000  # in the sample, of the decision that has the fewest
_FEWEST_SAMPLED = 100_000
_MOST_SAMPLED = 5_000_000
_MOST_EDGES = 5  # for each decision
_MOST_EDGES_WITH_FAMILIES = 2  # bands multiply families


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
        if not sampled.any() or model.labels.default is not None or model.task == "regression":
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
            bins[1::2] + bins[2::2]
            for bins in (scores.where((decision,), (NO, YES)), scores.where((decision,)))
        )
        occupied = rows > 0
        if occupied.sum() > 1:
            cuts = _cuts(labelled[occupied], rows[occupied], _CLEAR * design_effect, most)
            edges.update(scores.marks[occupied][cuts].tolist())
    return tuple(sorted(edges))


def class_families(
    outcomes: Counts, queries: ModelQueries, design_effect: float
) -> tuple[int, ...]:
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
