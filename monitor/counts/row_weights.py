"""Each row's own weight, from `chance`, and which rows `observable` keeps from the default label.

A labelled row stands for 1 / chance rows: Horvitz and Thompson (1952), JASA 47.
"""

import math

from monitor.counts.model_queries import IS_OBSERVABLE, ModelQueries, bits, one_if
from monitor.counts.query import Axis, CountQuery

_LEAST_CHANCE = 1e-6  # a heavier row, taken out of a sum of squares, would leave rounding behind
NO_CHANCE = 0  # the weight band of the rows that weigh nothing
WEIGHT_BANDS = round(-math.log2(_LEAST_CHANCE)) + 2
_IS_UNOBSERVED = f"label IS NULL AND NOT {IS_OBSERVABLE}"


def has_weights(queries: ModelQueries) -> bool:
    """With a default label that every row can get, each row stands for itself."""
    if queries.default is not None:
        return queries.has_unobservable_rows
    return bool(queries.model.predictions.chance or queries.model.labels.chance)


def weighted(queries: ModelQueries, query: CountQuery) -> CountQuery:
    """The query with weights, if rows have any. A row whose outcome cannot be seen weighs 0."""
    if not has_weights(queries):
        return query
    weight = _weight(queries)
    if queries.has_unobservable_rows:
        weight = f"CASE WHEN {_IS_UNOBSERVED} THEN 0 ELSE {weight} END"
    return query._replace(weight=weight)


def weighted_outcomes(queries: ModelQueries, query: CountQuery) -> CountQuery:
    """For `Outcomes`, which also needs the weights that unlabelled rows would have had.

    Sums cannot give a largest weight, so rows are counted in bands of weights, each twice as heavy
    as the last.
    """
    if not has_weights(queries):
        return query
    weight = _weight(queries)
    # Half a band up, so that no round chance lies on an edge, where engines might round unalike.
    doublings = f"floor(ln({weight}) * {queries.dialect.number(1 / math.log(2))} + 0.5)"
    band = f"CASE WHEN {weight} > 0 THEN {doublings} + 1 ELSE {NO_CHANCE} END"
    axes = [Axis("weight_band", band, bits(WEIGHT_BANDS))]
    if queries.has_unobservable_rows:
        axes.append(Axis("unobserved", one_if(_IS_UNOBSERVED), 1))
    return query._replace(axes=(*axes, *query.axes), weight=weight)


def inverse_of(chance: str, queries: ModelQueries) -> str:
    """SQL for a weight. An empty chance is 1, and one that could not be read is 0."""
    number = queries.dialect.number
    least = number(_LEAST_CHANCE)
    return (
        f"CASE WHEN {chance} >= {least} THEN 1 / {chance}"
        f" WHEN {chance} > 0 THEN {number(1 / _LEAST_CHANCE)}"
        f" WHEN {chance} = 0 THEN 0 ELSE 1 END"
    )


def _weight(queries: ModelQueries) -> str:
    """A label's own chance comes before that of its prediction."""
    model = queries.model
    selection = queries.selection
    cases = []
    if selection.fully_labelled:
        cases.append(f"WHEN {_has_decision(queries, selection.fully_labelled)} THEN 1")
    if selection.audited:
        in_decisions = _has_decision(queries, selection.audited)
        cases.append(f"WHEN {IS_OBSERVABLE} AND {in_decisions} THEN 1")
        own = inverse_of("label_chance", queries)
        cases.append(f"WHEN label IS NOT NULL AND {in_decisions} THEN {own}")
    if selection.sampled_by_observing:
        # Two samples that each stand for the same rows would count those that both reach twice.
        in_decisions = _has_decision(queries, selection.sampled_by_observing)
        outside_sample = f"label IS NOT NULL AND NOT {IS_OBSERVABLE} AND row_chance < 1"
        if model.labels.chance:
            outside_sample += " AND (row_chance > 0 OR label_chance IS NULL)"
        cases.append(f"WHEN {outside_sample} AND {in_decisions} THEN 0")
    if model.labels.chance:
        has_own_chance = "label IS NOT NULL AND label_chance IS NOT NULL"
        if queries.has_unobservable_rows and (model.has_label_list or model.predictions.chance):
            has_own_chance += f" AND NOT {IS_OBSERVABLE}"  # the default would have labelled it
        cases.append(f"WHEN {has_own_chance} THEN {inverse_of('label_chance', queries)}")
    weight = inverse_of("row_chance", queries) if model.predictions.chance else "1"
    if cases:
        weight = f"CASE {' '.join(cases)} ELSE {weight} END"
    return queries.dialect.double(weight)


def _has_decision(queries: ModelQueries, decisions: tuple[int, ...]) -> str:
    return f"({queries.decision(None)}) IN ({', '.join(map(str, decisions))})"
