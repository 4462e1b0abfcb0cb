"""Rows in the order of their scores, which can be decided again at any cuts.

Each labelled row keeps the weight that it has under the live decision, because that decision set
its chance of a label (inverse probability weighting: Horvitz and Thompson, JASA 47, 1952).
"""

from typing import NamedTuple

import numpy as np

from monitor.analysis.thresholds.goals import Where
from monitor.core.cells import ABSTAINED, FLAGGED, PASSED, UNSCORED
from monitor.counts.amounts import with_amounts
from monitor.counts.decision_rule import BinEdges, RowThreshold
from monitor.counts.model_queries import bits
from monitor.counts.query import Array, Axis, CountQuery, Span
from monitor.counts.requests import BinnedRequest, CountsRequest
from monitor.counts.row_weights import weighted_outcomes
from monitor.metrics.intervals import ratio
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.window_amounts import cell_amounts
from monitor.metrics.windowed import WindowedMetrics

# Where so many labels are expected, none at all arrive less than once in 100 times (e^-5).
_SURPRISE = 5
_OUTCOME_AXES = 4  # group, stratum, predicted class and true class


class Ranked(NamedTuple):
    """One entry for each kind of row in each bin of scores. The last group is all rows."""

    group: Array
    part: Array  # the value of the segment whose values may get thresholds of their own
    bin: Array  # 0 for rows that no threshold would answer
    decision: Array  # the live one
    predicted: Array
    true_class: Array  # -1 without one
    unsure: Array  # whether it reaches a negative_below of its own
    n: Array
    weight: Array  # that it has, or would have with a label
    expected: Array  # how many labels such rows usually get
    unknown: Array  # whether no labelled row stands for it
    amounts: Array  # the fields of CellAmounts, if any, along a second axis

    def only(self, chosen: Array) -> "Ranked":
        return Ranked(*(column[chosen] for column in self))

    def plus(self, other: "Ranked") -> "Ranked":
        return Ranked(*map(np.concatenate, zip(self, other, strict=True)))


class Population(NamedTuple):
    """Which rows to rank, and the segments to tell them apart by."""

    span: Span
    by: str | None
    part: str | None
    where: Where


class RankRequests(NamedTuple):
    """What `rank` reads. `bin` is 0 without a score, else one more than the edges passed."""

    scored: BinnedRequest
    unscored: CountsRequest | None  # None where every row has a score


def rank_requests(
    windowed: WindowedMetrics, population: Population, edges: BinEdges
) -> RankRequests:
    span = population.span
    queries = windowed.queries
    model = windowed.model
    class_bits = 0 if model.task == "binary" else bits(queries.classes + 1)
    per_row = isinstance(queries.rule.negative_below, RowThreshold)
    unsure = f"CASE WHEN {queries.rule.meets_negative_below_sql(queries.dialect)} THEN 1 ELSE 0 END"
    axes = (
        *queries.outcomes(population.by, windowed.strata).axes[:_OUTCOME_AXES],
        queries.group_axis(population.part)._replace(name="part"),
        Axis("predicted", f"coalesce(predicted, {queries.classes})", class_bits),
        Axis("unsure", unsure, int(per_row)),
        Axis("bin", "0", bits(len(edges.float64) + 2)),
    )
    conditions = queries.conditions(dict(population.where))
    has_score = " AND ".join(["score IS NOT NULL", *conditions])
    query = weighted_outcomes(queries, CountQuery(axes, where=has_score, by_score=True))
    if model.predictions.amount:
        query = with_amounts(query, queries.dialect)
    rows = windowed.rows_between(span.start, span.end)
    scored = BinnedRequest(
        query, windowed.scope.span(span.start, span.end), edges, edges.float64.tobytes(), rows
    )
    if model.threshold is not None and not windowed.timeline.rows[UNSCORED].any():
        return RankRequests(scored, None)
    unscored = query._replace(where=" AND ".join(["score IS NULL", *conditions]), by_score=False)
    return RankRequests(scored, windowed.scope.counts(unscored, span.start, span.end))


def rank(windowed: WindowedMetrics, population: Population, edges: BinEdges) -> Ranked:
    queries = windowed.queries
    requests = rank_requests(windowed, population, edges)
    counts = windowed.answers[requests.scored].counts
    if requests.unscored:
        unscored = windowed.answers[requests.unscored]
        counts = counts.plus(unscored.as_frame())
    outcomes = Outcomes(
        counts, queries, windowed.strata, len(queries.groups(population.by)), windowed.unsampled
    )
    group = outcomes.group
    decision = outcomes.decision
    rows = outcomes.rows.ravel()[outcomes.stratum]  # of each entry's stratum
    labelled = (outcomes.labelled_rows * (outcomes.labelled_weight > 0)).ravel()[outcomes.stratum]
    unrepresented = outcomes.unrepresented[group, decision]
    beyond_reach = outcomes.beyond_reach[group, decision]
    sampled = ~np.isin(decision, list(windowed.unsampled))
    # Where part of a decision's rows never get labels, the rest stand for themselves alone.
    alone = unrepresented & sampled & (labelled > 0)
    decision_share = ratio(outcomes.labelled_rows.sum(axis=-1), outcomes.rows.sum(axis=-1))
    labelled_share = np.where(labelled > 0, labelled / rows, decision_share[group, decision])
    labelled_share = np.fmin(labelled_share, ratio(np.ones(len(rows)), outcomes.own_weight))
    factor_if_alone = ratio(rows, outcomes.labelled_weight.ravel()[outcomes.stratum])
    factor = np.where(alone, factor_if_alone, outcomes.weights.ravel()[outcomes.stratum])
    amounts = np.empty((len(group), 0))
    if windowed.model.predictions.amount:
        amounts = np.column_stack(cell_amounts(outcomes))
    return Ranked(
        amounts=amounts,
        group=group,
        part=outcomes.columns["part"],
        bin=np.where(decision == UNSCORED, 0, outcomes.columns["bin"]),
        decision=decision,
        predicted=outcomes.columns["predicted"],
        true_class=np.where(outcomes.labelled, outcomes.true_class, -1),
        unsure=outcomes.columns["unsure"] > 0,
        n=outcomes.n,
        weight=factor * outcomes.own_weight,
        expected=outcomes.n * labelled_share,
        unknown=unrepresented & ~outcomes.labelled & ((labelled == 0) | ~sampled | beyond_reach),
    )


def with_older(recent: Ranked, older: Ranked, groups: int) -> Ranked:
    """Where flagged rows settle first: recent flags, and older rows scaled up to the rest."""
    flagged = recent.only(recent.decision == FLAGGED)
    rest = recent.only(recent.decision != FLAGGED)
    older = older.only(older.decision != FLAGGED)
    scale = ratio(*(np.bincount(each.group, each.n, groups) for each in (rest, older)))
    scaled = older._replace(weight=older.weight * scale[older.group])
    unsettled = rest.only(np.isnan(scale)[rest.group])  # in groups that have no older rows
    unsettled = unsettled._replace(
        true_class=np.full_like(unsettled.true_class, -1), unknown=np.ones_like(unsettled.unknown)
    )
    return flagged.plus(scaled).plus(unsettled)


def without_labels(rows: Ranked) -> Ranked:
    """The entries in ranges of scores that have no labels, where that is more than chance."""
    rows = rows.only(rows.bin > 0)
    unlabelled = rows.unknown.copy()
    for decision in (PASSED, FLAGGED, ABSTAINED):
        own = rows.decision == decision
        labelled_bins = np.unique(rows.bin[own & (rows.true_class >= 0)])
        gaps = len(labelled_bins) + 1
        gap = np.searchsorted(labelled_bins, rows.bin)
        in_gap = own & ~np.isin(rows.bin, labelled_bins)
        expected = np.bincount(gap[in_gap], rows.expected[in_gap], gaps)
        # Among many inner gaps, some are long by chance: this is Bonferroni's correction.
        surprise = np.full(gaps, _SURPRISE + np.log(gaps))
        surprise[[0, -1]] = _SURPRISE
        unlabelled |= in_gap & (expected >= surprise)[gap]
    return rows.only(unlabelled)
