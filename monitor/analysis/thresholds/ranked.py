"""Rows in the order of their scores, which can be decided again at any cuts.

Each labelled row keeps the weight that it has under the live decision, because that decision set its chance of a label.
"""

from typing import NamedTuple

import numpy as np

from monitor.config.model import ThresholdColumn
from monitor.counts.decision_rule import BinEdges
from monitor.counts.model_queries import (
    ABSTAINED,
    DECISIONS,
    FLAGGED,
    LABELS,
    NO,
    PASSED,
    PENDING,
    UNSCORED,
    YES,
    bits,
)
from monitor.counts.query import Array, Axis, CountQuery, Span
from monitor.counts.requests import BinnedRequest, CountsRequest
from monitor.metrics.cell_totals import CellTotals
from monitor.metrics.intervals import ratio
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.windowed import WindowedMetrics

_SURPRISE = 5  # none of so many expected labels turn up less than once in a hundred times


class Ranked(NamedTuple):
    """One entry for each kind of row in each bin of scores. The last group is all rows together."""

    group: Array
    bin: Array  # 0 for rows that no threshold would answer
    decision: Array  # the live one
    predicted: Array
    true_class: Array  # -1 without one
    unsure: Array  # whether it reaches a negative_below of its own
    n: Array
    weight: Array  # that it has, or would have with a label
    expected: Array  # how many labels such rows usually get
    unknown: Array  # whether no labelled row stands for it

    def only(self, chosen: Array) -> "Ranked":
        return Ranked(*(column[chosen] for column in self))

    def plus(self, other: "Ranked") -> "Ranked":
        return Ranked(*map(np.append, self, other))


class RankRequests(NamedTuple):
    """What `rank` reads. The last axis is `bin`: 0 without a score, else one more than the edges passed."""

    scored: BinnedRequest
    unscored: CountsRequest | None  # None where every row has a score


def rank_requests(
    windowed: WindowedMetrics, span: Span, by: str | None, edges: BinEdges
) -> RankRequests:
    queries, model = windowed.queries, windowed.model
    own_low_cut = isinstance(model.negative_below, ThresholdColumn)
    unsure = f"CASE WHEN {queries.rule.meets_negative_below_sql(queries.dialect)} THEN 1 ELSE 0 END"
    axes = (
        *queries.outcomes(by, windowed.strata).axes[:4],
        Axis(
            "predicted",
            f"coalesce(predicted, {queries.classes})",
            bits(queries.classes + 1) * (model.task != "binary"),
        ),
        Axis("unsure", unsure, int(own_low_cut)),
        Axis("bin", "0", bits(len(edges.float64) + 2)),
    )
    query = CountQuery(axes, where="score IS NOT NULL", by_score=True)
    rows = windowed.rows_between(span.start, span.end)
    scored = BinnedRequest(
        query, windowed.scope.span(span.start, span.end), edges, edges.float64.tobytes(), rows
    )
    if model.threshold is not None and not windowed.timeline.rows[UNSCORED].any():
        return RankRequests(scored, None)
    return RankRequests(
        scored, windowed.scope.counts(CountQuery(axes, where="score IS NULL"), span.start, span.end)
    )


def rank(windowed: WindowedMetrics, span: Span, by: str | None, edges: BinEdges) -> Ranked:
    queries = windowed.queries
    requests = rank_requests(windowed, span, by, edges)
    counts = windowed.answers[requests.scored].counts
    if requests.unscored:
        unscored = windowed.answers[requests.unscored]
        counts = counts.plus(unscored.as_frame())
    outcomes = Outcomes(
        counts, queries, windowed.strata, len(queries.groups(by)), windowed.unsampled
    )
    group, decision, columns = outcomes.group, outcomes.decision, outcomes.columns
    rows, labelled = (
        each.ravel()[outcomes.stratum] for each in (outcomes.rows, outcomes.labelled_rows)
    )
    blind, sampled = (
        outcomes.unrepresented[group, decision],
        ~np.isin(decision, list(windowed.unsampled)),
    )
    decision_share = ratio(outcomes.labelled_rows.sum(axis=-1), outcomes.rows.sum(axis=-1))[
        group, decision
    ]
    return Ranked(
        group,
        np.where(decision == UNSCORED, 0, columns["bin"]),
        decision,
        columns["predicted"],
        np.where(outcomes.labelled, outcomes.true_class, -1),
        columns["unsure"] > 0,
        outcomes.n,
        # Where part of a call never gets labels, the rest speaks for itself alone.
        np.where(
            blind & sampled & (labelled > 0),
            ratio(rows, labelled),
            outcomes.weights.ravel()[outcomes.stratum],
        ),
        outcomes.n * np.where(labelled > 0, labelled / rows, decision_share),
        blind & ~outcomes.labelled & ((labelled == 0) | ~sampled),
    )


def with_older(recent: Ranked, older: Ranked, groups: int) -> Ranked:
    """Where flagged rows settle sooner than the rest: recent flags, and older rows scaled to stand for the rest."""
    rest, older = recent.only(recent.decision != FLAGGED), older.only(older.decision != FLAGGED)
    scale = ratio(*(np.bincount(each.group, each.n, groups) for each in (rest, older)))
    unsettled = rest._replace(
        true_class=np.full_like(rest.true_class, -1), unknown=np.ones_like(rest.unknown)
    )
    older = older._replace(weight=older.weight * scale[older.group])
    return (
        recent.only(recent.decision == FLAGGED)
        .plus(older)
        .plus(unsettled.only(np.isnan(scale)[rest.group]))
    )


def without_labels(rows: Ranked) -> Ranked:
    """The entries in ranges of scores that have no labels, where that is more than chance."""
    rows = rows.only(rows.bin > 0)
    dark = np.zeros(len(rows.n), bool)
    for decision in (PASSED, FLAGGED, ABSTAINED):
        own = rows.decision == decision
        lit = np.unique(rows.bin[own & (rows.true_class >= 0)])
        gap = np.searchsorted(lit, rows.bin)
        own &= ~np.isin(rows.bin, lit)
        surprise = np.full(
            len(lit) + 1, _SURPRISE + np.log(len(lit) + 1)
        )  # among many gaps, some are long
        surprise[[0, -1]] = _SURPRISE
        dark |= own & (np.bincount(gap[own], rows.expected[own], len(lit) + 1) >= surprise)[gap]
    return rows.only(dark | rows.unknown)


class Decided:
    """Rows under candidate cuts, each given as the first bin that passes it. Arrays are by group and candidate."""

    def __init__(self, rows: Ranked, groups: int, high: Array, low: Array) -> None:
        self.rows, self.groups = rows, groups
        starts, places = np.unique(np.concatenate([high, low]), return_inverse=True)
        self._high, self._low = places.reshape(2, -1)
        self._slot, self._slots = np.searchsorted(starts, rows.bin, "right"), len(starts) + 1
        self._passable = (rows.bin > 0) & ~rows.unsure

    def flagged(self, values: Array, key: Array | int = 0, keys: int = 1) -> Array:
        """The sum of the entries' values, with a last axis for their key."""
        sums: Array = np.cumsum(self._by_slot(values, key, keys)[:, ::-1], axis=1)[:, ::-1][
            :, self._high + 1
        ]
        return sums

    def passed(self, values: Array, key: Array | int = 0, keys: int = 1) -> Array:
        sums: Array = np.cumsum(self._by_slot(values * self._passable, key, keys), axis=1)[
            :, self._low
        ]
        return sums

    def total(self, values: Array) -> Array:
        return np.bincount(self.rows.group, values, self.groups)[:, None]

    def lacking(self, decisions: list[int]) -> Array:
        """Whether those decisions would take in rows of which nothing is known."""
        sides = {FLAGGED: self.flagged, PASSED: self.passed}
        unknown = sum(sides[decision](self.rows.unknown)[..., 0] for decision in decisions)
        lacking: Array = (unknown > 0) | (self.total(self.rows.n) == 0)
        return lacking

    def totals(self, label: Array, weighted: bool) -> CellTotals:
        """`truth` is each entry's answer to the question, where it has a label."""
        rows = self.rows
        key = np.where(rows.true_class >= 0, label, PENDING)
        moments = np.zeros((3, self.groups, len(self._high), DECISIONS, LABELS))
        for power, values in enumerate(self._powers() if weighted else [rows.n] * 3):
            moments[power, :, :, FLAGGED] = self.flagged(values, key, LABELS)
            moments[power, :, :, PASSED] = self.passed(values, key, LABELS)
        unanswered = self.total(rows.n) - moments[0].sum(axis=(-1, -2))
        moments[..., UNSCORED, PENDING] = self.total(rows.n * (rows.bin == 0))
        moments[..., ABSTAINED, PENDING] = unanswered - moments[0, ..., UNSCORED, PENDING]
        heaviest = self._heaviest() if weighted else np.ones(moments.shape[1:-1])
        return CellTotals(moments.reshape(*moments.shape[:3], DECISIONS * LABELS), heaviest)

    def class_totals(self, classes: range) -> CellTotals:
        """With a further axis for each of those classes against the rest."""
        rows, right = self.rows, self.rows.true_class == self.rows.predicted
        moments = np.zeros((3, self.groups, len(self._high), len(classes), DECISIONS * LABELS))
        for decision, label, of_class, chosen in (
            (FLAGGED, YES, rows.true_class, right),
            (FLAGGED, NO, rows.predicted, ~right & (rows.true_class >= 0)),
            (PASSED, YES, rows.true_class, ~right),
        ):
            chosen = chosen & (classes.start <= of_class) & (of_class < classes.stop)
            key = (of_class - classes.start) * chosen
            moments[..., decision * LABELS + label] = [
                self.flagged(values * chosen, key, len(classes)) for values in self._powers()
            ]
        return CellTotals(
            moments, np.tile(self._heaviest()[..., FLAGGED, None, None], (len(classes), DECISIONS))
        )

    def _powers(self) -> list[Array]:
        return [self.rows.n * self.rows.weight**power for power in range(3)]

    def _by_slot(self, values: Array, key: Array | int, keys: int) -> Array:
        slots = (self.rows.group * self._slots + self._slot) * keys + key
        return Outcomes.by(slots, values, self.groups, self._slots, keys)

    def _heaviest(self) -> Array:
        by_slot = np.ones((self.groups, self._slots))
        np.maximum.at(
            by_slot, (self.rows.group, self._slot), np.where(self.rows.bin > 0, self.rows.weight, 1)
        )
        heaviest = np.ones((self.groups, len(self._high), DECISIONS))
        heaviest[..., FLAGGED] = np.maximum.accumulate(by_slot[:, ::-1], axis=1)[:, ::-1][
            :, self._high + 1
        ]
        heaviest[..., PASSED] = np.maximum.accumulate(by_slot, axis=1)[:, self._low]
        return heaviest
