"""Chooses between two samples of blocked rows: those let through, and audits of the rest."""

import numpy as np

from monitor.core.cells import DECISIONS
from monitor.core.times import length_of
from monitor.counts.counts import Counts
from monitor.counts.model_queries import IS_OBSERVABLE, one_if
from monitor.counts.query import Array, Axis, CountQuery
from monitor.counts.requests import Answers, CountsRequest
from monitor.counts.row_weights import inverse_of
from monitor.counts.scope import Scope

# The audits' weights must add up to the unobservable rows, within the larger of these.
_TOLERATED_SHARE = 0.05
_STANDARD_ERRORS = 3


def audit_cover_requests(scope: Scope, wait: int) -> list[CountsRequest]:
    """One for each settled window, the longest last. None unless there are both kinds of chance."""
    queries = scope.queries
    model = scope.model
    if not (queries.has_unobservable_rows and model.predictions.chance and model.labels.chance):
        return []
    axes = (
        queries.question_axes(None)[0],
        Axis("observed", one_if(IS_OBSERVABLE), 1),
        Axis("labelled", one_if("label IS NOT NULL"), 1),
    )
    query = CountQuery(axes, weight=queries.dialect.double(inverse_of("label_chance", queries)))
    end = scope.at - wait
    lengths = sorted(map(length_of, model.all_windows))
    return [scope.counts(query, end - length, end) for length in lengths]


def audited_decisions(requests: list[CountsRequest], answers: Answers) -> tuple[int, ...]:
    """Those whose audits cover the unobservable rows in every window, and are the larger sample."""
    if not requests:
        return ()
    longest = answers[requests[-1]]
    audits = _by_decision(longest, longest.rows * _is_audited(longest))
    chosen = audits > _by_decision(longest, longest.rows * longest.columns["observed"])
    for request in requests:
        chosen &= _covers(answers[request])
    return tuple(np.flatnonzero(chosen).tolist())


def _covers(counts: Counts) -> Array:
    unobservable = _by_decision(counts, counts.rows * (counts.columns["observed"] == 0))
    stood_for = _by_decision(counts, counts.weights * _is_audited(counts))
    variance = _by_decision(counts, (counts.squared_weights - counts.weights) * _is_audited(counts))
    by_chance = _STANDARD_ERRORS * np.sqrt(np.maximum(variance, 0))
    tolerance = np.maximum(by_chance, _TOLERATED_SHARE * unobservable)
    return np.asarray(abs(stood_for - unobservable) <= tolerance)


def _is_audited(counts: Counts) -> Array:
    """By cell."""
    return np.asarray(counts.columns["labelled"] > counts.columns["observed"])


def _by_decision(counts: Counts, by_cell: Array) -> Array:
    return np.bincount(counts.columns["decision"], by_cell, DECISIONS)
