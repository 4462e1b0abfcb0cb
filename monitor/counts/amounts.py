"""What counts hold of the rows' amounts."""

import math

from monitor.counts.query import Axis, CountQuery
from monitor.sql.dialect import Dialect

# Rows are counted in bands of amounts, each twice as high as the last. Sums cannot give a largest
# amount, but the highest band that has rows tells it nearly.
NO_AMOUNT = 0  # the band of a row whose amount is missing
_BAND_BITS = 6
_BAND_OF_ONE = 12  # the lowest band holds all that is under a thousandth, and the highest 10^15 up
_HIGHEST_BAND = (1 << _BAND_BITS) - 1

# Strata go by finer grades. With ten to a decade, one starts just under each of the amounts that
# rules for review favour: 100, 200, 250, 400, 500 and so on.
_GRADES_PER_DECADE = 10
_GRADE_OF_ONE = 20.03  # the fraction puts a grade's start under the round amount
AMOUNT_GRADES = 128  # which reach from a hundredth to tens of billions

AMOUNT = "coalesce(amount, 0)"
PLAIN_SUM = "sum_a"
WEIGHTED_SUM = "sum_wa"  # only in a query with a weight


def amount_axis(dialect: Dialect) -> Axis:
    # Half a band up, so that no round amount lies on an edge, where engines might round unalike.
    doublings = f"ln(amount) * {dialect.number(1 / math.log(2))}"
    band = f"greatest(least(floor({doublings} + {_BAND_OF_ONE}.5), {_HIGHEST_BAND}), 1)"
    sql = f"CASE WHEN amount > 0 THEN {band} WHEN amount = 0 THEN 1 ELSE {NO_AMOUNT} END"
    return Axis("amount_band", sql, _BAND_BITS)


def amount_grade(dialect: Dialect) -> str:
    steps = f"ln(amount) * {dialect.number(_GRADES_PER_DECADE / math.log(10))}"
    grade = f"greatest(least(floor({steps} + {_GRADE_OF_ONE}), {AMOUNT_GRADES - 1}), 1)"
    return f"CASE WHEN amount > 0 THEN {grade} WHEN amount = 0 THEN 1 ELSE {NO_AMOUNT} END"


def with_amounts(query: CountQuery, dialect: Dialect) -> CountQuery:
    """The query with the amounts' sums, and with their band as its first axis."""
    sums = query.sums
    if query.weight is not None:
        sums += ((WEIGHTED_SUM, AMOUNT),)
    return query._replace(
        axes=(amount_axis(dialect), *query.axes),
        sums=sums,
        plain_sums=(*query.plain_sums, (PLAIN_SUM, AMOUNT)),
    )
