"""Learns what `chance` and `observable` mean for each decision's rows, and finds censoring."""

from collections.abc import Iterator

import numpy as np

from monitor.core.cells import DECISIONS, PASSED, PENDING
from monitor.core.times import length_of
from monitor.counts.model_queries import IS_OBSERVABLE, Selection
from monitor.counts.query import CountQuery
from monitor.counts.requests import Answers, AnyRequest, CountsRequest
from monitor.counts.row_weights import has_weights, inverse_of, weighted
from monitor.counts.scope import Scope
from monitor.counts.timeline import Timeline
from monitor.labels.audit_cover import audit_cover_requests, audited_decisions
from monitor.labels.censoring import CensoringTest
from monitor.labels.profile import LabelProfile
from monitor.labels.waits import NEARLY_ALL, SCORED_DECISIONS

_STRAGGLERS = 3  # unlabelled rows that a short window may have, though all rows get a label
# A sample's weights add up to about its rows. Within this factor, it is the one that `chance` is of.
_WEIGHTS_MATCH_ROWS = 1.5
# Weights may stand for so many times the unlabelled rows, by chance or from two samples.
_WEIGHTS_MATCH_GAPS = 4


class SelectionSearch:
    """Looks at how the rows that have a known outcome came to have one."""

    def __init__(self, scope: Scope, timeline: Timeline, label_profile: LabelProfile) -> None:
        self._scope = scope
        self._label_profile = label_profile
        self._censoring = CensoringTest(scope, timeline, label_profile)
        self._audits = audit_cover_requests(scope, label_profile.wait())
        self._unflagged = _unflagged_request(scope, timeline, label_profile.wait())
        self._uncertain_rows: CountsRequest | None = None
        queries = scope.queries
        if queries.has_unobservable_rows and scope.model.predictions.chance:
            weight = inverse_of("row_chance", queries)
            observed = f"CASE WHEN {IS_OBSERVABLE} THEN {weight} ELSE 0 END"
            decision, _ = queries.question_axes(None)
            sums = (("observed", queries.dialect.double(observed)),)
            query = CountQuery((decision,), sums, "row_chance > 0 AND row_chance < 1")
            self._uncertain_rows = scope.counts(query, scope.since, scope.at)

    def requests(self) -> Iterator[AnyRequest]:
        yield from self._censoring.requests()
        yield from self._audits
        yield self._scope.as_observed.history
        yield from filter(None, [self._uncertain_rows, self._unflagged])

    def selection(self, answers: Answers) -> Selection:
        if not has_weights(self._scope.queries):
            return Selection(censored=self._censoring.is_censored(answers))
        timeline = self._scope.as_observed.history.overall(answers)
        fully_labelled = [each for each in SCORED_DECISIONS if self._all_labelled(timeline, each)]
        if PASSED in fully_labelled and self._chances_explain_gaps(answers):
            fully_labelled.remove(PASSED)
        audited = audited_decisions(self._audits, answers)
        return Selection(tuple(fully_labelled), self._sampled_by_observing(answers), audited)

    def _all_labelled(self, timeline: Timeline, decision: int) -> bool:
        """In each settled window."""
        end = timeline.at - self._label_profile.wait([decision])
        longest = self._scope.longest_window
        for length in map(length_of, self._scope.model.all_windows):
            buckets = slice(timeline.upto(end - length), timeline.upto(end))
            rows = timeline.rows[decision, buckets].sum()
            labelled = timeline.labelled[decision, buckets].sum()
            if length < longest:
                labelled += _STRAGGLERS
            if labelled < NEARLY_ALL * rows or not labelled:
                return False
        return True

    def _chances_explain_gaps(self, answers: Answers) -> bool:
        """Among unflagged rows, where a few, such as another version's flags, hold many misses."""
        if self._unflagged is None:
            return False
        counts = answers[self._unflagged]
        has_label = counts.columns["label"] < PENDING
        stood_for = (counts.weights - counts.rows)[has_label].sum()
        return bool(0 < stood_for <= _WEIGHTS_MATCH_GAPS * counts.rows[~has_label].sum())

    def _sampled_by_observing(self, answers: Answers) -> tuple[int, ...]:
        if self._uncertain_rows is None:
            return ()
        columns = answers[self._uncertain_rows].columns
        rows = np.bincount(columns["decision"], columns["n"], DECISIONS)
        observed = np.bincount(columns["decision"], columns["observed"], DECISIONS)
        match = (observed * _WEIGHTS_MATCH_ROWS > rows) & (observed < rows * _WEIGHTS_MATCH_ROWS)
        return tuple(np.flatnonzero(match).tolist())


def _unflagged_request(scope: Scope, timeline: Timeline, wait: int) -> CountsRequest | None:
    """The longest settled window's unflagged rows by label, if most of them may have one."""
    queries = scope.as_observed.queries
    mostly_labelled = timeline.labelled[PASSED].sum() > timeline.rows[PASSED].sum() / 2
    if not (has_weights(queries) and (mostly_labelled or queries.has_unobservable_rows)):
        return None
    decision, label = queries.question_axes(None)
    query = CountQuery((label,), where=f"({decision.expression}) = {PASSED}")
    end = scope.at - wait
    return scope.counts(weighted(queries, query), end - scope.longest_window, end)
