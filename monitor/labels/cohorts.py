"""Finds the segment values, and the decisions of other versions, that change a label's chance."""

from collections.abc import Generator, Sequence
from math import prod

import numpy as np

from monitor.core.cells import DECISIONS, PENDING
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.counts.cohorts import Cohorts, Trait
from monitor.counts.counts import Counts
from monitor.counts.model_queries import bits, one_if
from monitor.counts.query import Array, Axis, CountQuery, Span
from monitor.counts.requests import Answers, AnyRequest, CountsRequest
from monitor.counts.scope import Scope
from monitor.labels.cohort_tree import Shares, clearness, grow_cohorts

_ORIGIN = -60_000 * DAY  # of the buckets, before any row
_FINEST_SETTLED = 6 * HOUR  # the shortest look-back at settled rows
_SETTLED_BUCKETS = 64
_UNSETTLED_BUCKETS = 32  # within one, rows are about equally likely to have their label yet
# In buckets. The short ones show a rate that has just changed, which the whole period would dilute.
_LOOK_BACKS = (1, 2, 4, 8, 16, 32, np.inf)
# Among traits that are counted together: both bound the cells, and the bits that number them.
_MOST_TRAITS = 5
_MOST_COMBINATIONS = 20_000
_ROWS_PER_EXPECTED_LABEL = 1e6  # so many that the binomial test of a share is one of a Poisson rate


class CohortSearch:
    """Looks at each trait alone, and then at those that matter together."""

    def __init__(
        self, scope: Scope, settled: Span, decisions: Sequence[int], design_effect: float
    ) -> None:
        """`decisions` are those whose labelled rows are a sample."""
        self._scope = scope
        self._settled = settled
        self._decisions = decisions
        self._design_effect = design_effect

    def rounds(self, answers: Answers) -> Generator[Sequence[AnyRequest], None, Cohorts]:
        """Yields what it must have counted before it goes on."""
        traits = self._scope.queries.traits
        yield [request for trait in traits for request in self._requests([trait])]
        clear = self._clear_traits(answers)
        if not clear:
            return Cohorts()
        yield self._requests(clear)
        return grow_cohorts(self._shares(clear, answers), self._design_effect)

    def _clear_traits(self, answers: Answers) -> list[Trait]:
        """The clearest, as far as they can be counted together."""
        queries = self._scope.queries
        by_trait = {
            trait: clearness(self._shares([trait], answers), self._design_effect)
            for trait in queries.traits
        }
        chosen: list[Trait] = []
        for trait in sorted(by_trait, key=by_trait.__getitem__, reverse=True):
            combinations = prod(map(queries.trait_codes, [*chosen, trait]))
            if by_trait[trait] >= 1 and combinations <= _MOST_COMBINATIONS:
                chosen.append(trait)
        return sorted(chosen[:_MOST_TRAITS])

    def _requests(self, traits: list[Trait]) -> tuple[CountsRequest, CountsRequest]:
        """For the settled rows, and for those after them."""
        start, end, _ = self._settled
        at = self._scope.at
        coarse = _width(end - start, _SETTLED_BUCKETS, _FINEST_SETTLED)
        fine = _width(at - end, _UNSETTLED_BUCKETS, MINUTE)
        return (
            self._scope.counts(self._query(traits, coarse), start, end),
            self._scope.counts(self._query(traits, fine), end, at),
        )

    def _query(self, traits: list[Trait], width: int) -> CountQuery:
        queries = self._scope.queries
        axes = [
            queries.bucket_axis("t", _ORIGIN, width),
            Axis("decision", queries.decision(None), bits(DECISIONS)),
            Axis("labelled", one_if(f"{queries.label(None)} < {PENDING}"), 1),
        ]
        for trait in traits:
            axes.append(Axis(str(trait), queries.trait(trait), bits(queries.trait_codes(trait))))
        return CountQuery(tuple(axes))

    def _shares(self, traits: list[Trait], answers: Answers) -> Shares:
        """A context is one decision over one look-back, among settled or among unsettled rows."""
        settled, unsettled = (answers[request] for request in self._requests(traits))
        sizes = [self._scope.queries.trait_codes(trait) for trait in traits]
        keys = [
            np.ravel_multi_index([counts.columns[str(trait)] for trait in traits], sizes)
            for counts in (settled, unsettled)
        ]
        combinations = np.unique(np.concatenate(keys))
        labelled = []
        rows = []
        exposures = (settled.rows, _exposure(unsettled))
        for counts, key, exposure in zip((settled, unsettled), keys, exposures, strict=True):
            places = np.searchsorted(combinations, key)
            labels = counts.rows * counts.columns["labelled"]
            for chosen in self._contexts(counts):
                labelled.append(np.bincount(places[chosen], labels[chosen], len(combinations)))
                rows.append(np.bincount(places[chosen], exposure[chosen], len(combinations)))
        codes = dict(zip(traits, np.unravel_index(combinations, sizes), strict=True))
        return Shares(codes, np.array(labelled), np.array(rows))

    def _contexts(self, counts: Counts) -> list[Array]:
        """Masks over the cells."""
        bucket = counts.columns["bucket"]
        age = bucket.max(initial=0) - bucket
        return [
            (counts.columns["decision"] == decision) & (age < look_back)
            for decision in self._decisions
            for look_back in _LOOK_BACKS
        ]


def _width(length: int, most_buckets: int, finest: int) -> int:
    """It doubles, so that the query stays the same from one cycle to the next."""
    width = finest
    while length > width * most_buckets:
        width *= 2
    return width


def _exposure(unsettled: Counts) -> Array:
    """By cell: in place of its rows, a multiple of the labels that rows of their age have so far.

    Otherwise a version or a market that has just begun would seem to get fewer labels.
    """
    columns = unsettled.columns
    _, peers = np.unique(columns["bucket"] * DECISIONS + columns["decision"], return_inverse=True)
    labels = np.bincount(peers, unsettled.rows * columns["labelled"])
    share = labels / np.bincount(peers, unsettled.rows)
    exposure: Array = unsettled.rows * share[peers] * _ROWS_PER_EXPECTED_LABEL
    return exposure
