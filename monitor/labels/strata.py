"""Learns the strata: the sets of rows whose chance of a label differs, besides the decision."""

from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple

from monitor.core.cells import FLAGGED, NO, YES
from monitor.core.times import DAY, HOUR, WEEK
from monitor.counts.cohorts import ONE_COHORT, Cohorts
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.design_effect import recent_design_effect
from monitor.counts.histogram import Binning
from monitor.counts.model_queries import Strata, bits, cells
from monitor.counts.query import Array, Span
from monitor.counts.requests import Answers, AnyRequest, SampleRequest
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline
from monitor.labels.cohorts import CohortSearch
from monitor.labels.profile import LabelProfile
from monitor.labels.steps import class_families, queue_reach, score_edges
from monitor.labels.waits import NEARLY_ALL, SCORED_DECISIONS

MOST_STRATA = 48  # each takes a timeline of its own
_MARKS = 512
_LEARNED_OVER = 2 * WEEK  # or the longest window
_LATEST = DAY  # of settled rows, in which a change shows that the longer period would dilute
_LIFETIME = HOUR  # an audit or a backlog may begin at any time
_USUAL_LIFETIME = DAY  # the steps of the longer period seldom change, and finding them is slow
_LABELS_WANTED = 5000  # in the sample, of the decision that has the fewest
_FEWEST_SAMPLED = 100_000
_MOST_SAMPLED = 5_000_000
_MOST_EDGES = 5  # for each decision, in each of the two periods
_MOST_EDGES_WITH_FAMILIES = 2  # bands multiply families

Requests = Sequence[AnyRequest]


class _Learned(NamedTuple):
    """Strata, with when and under which decision rule they were learned."""

    strata: Strata
    at: int
    rule: DecisionRule

    def holds_for(self, scope: Scope, lifetime: int) -> bool:
        return scope.queries.rule == self.rule and abs(scope.at - self.at) < lifetime


class StrataLearner:
    """Keeps one model's strata between cycles, for as long as its codes keep their meaning."""

    def __init__(self) -> None:
        self._usual: _Learned | None = None  # without the steps of the latest rows
        self._current: _Learned | None = None

    @property
    def strata(self) -> Strata:
        return self._current.strata if self._current else Strata()

    def rounds(
        self, scope: Scope, label_profile: LabelProfile, answers: Answers
    ) -> Iterator[Requests]:
        """Brings `strata` up to date. It yields what it must have counted before it goes on."""
        if self._current and self._current.holds_for(scope, _LIFETIME):
            return
        search = _Search(scope, label_profile, answers)
        rule = scope.queries.rule
        if not search.sampled:
            self._current = _Learned(Strata(), scope.at, rule)
            return
        cohorts = yield from search.cohorts()
        usual = self._usual
        if not (
            usual and usual.holds_for(scope, _USUAL_LIFETIME) and usual.strata.cohorts == cohorts
        ):
            found = yield from search.usual_steps(cohorts)
            usual = self._usual = _Learned(found, scope.at, rule)
        strata = yield from search.with_latest_steps(usual.strata)
        self._current = _Learned(strata, scope.at, rule)


class _Search:
    """One look at the rows that have settled."""

    def __init__(self, scope: Scope, label_profile: LabelProfile, answers: Answers) -> None:
        self._scope = scope
        self._answers = answers
        self._label_profile = label_profile
        self._timeline: Timeline = scope.history.overall(answers)
        start = scope.at - label_profile.wait() - max(scope.longest_window, _LEARNED_OVER)
        self._period = Span(start, scope.at - label_profile.wait([FLAGGED]))

    @cached_property
    def sampled(self) -> list[int]:
        """The decisions whose labelled rows stand for others, over the period or of late."""
        scope = self._scope
        if scope.model.labels.default is not None and not scope.queries.has_unobservable_rows:
            return []
        unsampled = self._label_profile.unsampled(scope.model.labels)
        return [
            decision
            for decision in SCORED_DECISIONS
            if decision not in unsampled
            and any(
                self._is_sampled(decision, span) for span in (self._period, self._latest(decision))
            )
        ]

    def cohorts(self) -> Generator[Requests, None, Cohorts]:
        if not self._scope.queries.traits:
            return ONE_COHORT
        settled = Span(self._period.start, self._scope.at - self._label_profile.wait())
        search = CohortSearch(self._scope, settled, self.sampled, self._design_effect)
        return (yield from search.rounds(self._answers))

    def usual_steps(self, cohorts: Cohorts) -> Generator[Requests, None, Strata]:
        """The families of classes and the bands of scores, over the whole period."""
        scope = self._scope
        strata = Strata(cohorts=cohorts)
        by_class = scope.counts(scope.queries.outcomes(None, Strata()), *self._period[:2])
        by_score = self._scores(self._period, self.sampled, strata)
        has_classes = scope.model.task == "multiclass"
        requests: list[AnyRequest] = []
        if has_classes:
            requests.append(by_class)
        if self._has_scores:
            requests.append(by_score)
        yield requests
        if has_classes:
            families = class_families(self._answers[by_class], scope.queries, self._design_effect)
            strata = strata._replace(families=families)
        if not self._has_scores:
            return strata
        found = [self._edges(by_score, decision, strata) for decision in SCORED_DECISIONS]
        # A third of the room is left for the latest rows' steps.
        return _with_edges(strata, found, MOST_STRATA - MOST_STRATA // 3)

    def with_latest_steps(self, usual: Strata) -> Generator[Requests, None, Strata]:
        """With the further steps of the latest rows, as where a queue has just fallen behind."""
        if not self._has_scores:
            return usual
        requests = {
            decision: self._scores(self._latest(decision), [decision], usual)
            for decision in self.sampled
            if self._is_sampled(decision, self._latest(decision))
        }
        yield list(requests.values())
        found = [self._edges(request, decision, usual) for decision, request in requests.items()]
        strata = _with_edges(usual, found, MOST_STRATA)
        if FLAGGED not in requests:
            return strata
        reach = queue_reach(self._answers[requests[FLAGGED]].overall, strata.edges)
        return _with_edges(strata, [reach], MOST_STRATA)

    @property
    def _has_scores(self) -> bool:
        return self._scope.model.scored and self._scope.model.task != "regression"

    @cached_property
    def _design_effect(self) -> float:
        with_label = cells(labels=(NO, YES))
        return recent_design_effect(self._timeline, with_label, cells(), 0, self._scope.oldest)

    def _latest(self, decision: int) -> Span:
        end = self._scope.at - self._label_profile.wait([decision])
        return Span(end - _LATEST, end)

    def _totals(self, span: Span) -> tuple[Array, Array]:
        """The labelled rows and all rows, by decision."""
        timeline = self._timeline
        buckets = slice(timeline.upto(span.start), timeline.upto(span.end))
        return timeline.labelled[:, buckets].sum(axis=1), timeline.rows[:, buckets].sum(axis=1)

    def _is_sampled(self, decision: int, span: Span) -> bool:
        labelled, rows = self._totals(span)
        return bool(0 < labelled[decision] < NEARLY_ALL * rows[decision])

    def _scores(self, span: Span, decisions: list[int], strata: Strata) -> SampleRequest:
        """A sample that holds enough labels of each of those decisions."""
        labelled, by_decision = self._totals(span)
        rows = int(by_decision.sum())
        wanted = int(rows * _LABELS_WANTED / max(labelled[decisions].min(), 1))
        most = min(max(wanted, _FEWEST_SAMPLED), _MOST_SAMPLED)
        query = self._scope.queries.scores(None, cohorts=strata.cohorts)
        binning = Binning(_MARKS, strata.edges, cohort_bits=bits(strata.cohorts.size))
        return SampleRequest(query, self._scope.span(span.start, span.end), binning, rows, most)

    def _edges(self, request: SampleRequest, decision: int, strata: Strata) -> list[float]:
        most = _MOST_EDGES_WITH_FAMILIES if strata.families else _MOST_EDGES
        scores = self._answers[request].overall
        return score_edges(scores, decision, self._design_effect, most, strata.edges)


def _with_edges(strata: Strata, by_decision: list[list[float]], most_strata: int) -> Strata:
    """With as many of them as there is room for, each decision's clearest first."""
    room = max(most_strata // (strata.size // strata.bands) - strata.bands, 0)
    in_turn = [edge for edge in chain(*zip_longest(*by_decision)) if edge is not None]
    return strata._replace(edges=tuple(sorted({*strata.edges, *in_turn[:room]})))
