import duckdb
import numpy as np
import pyarrow as pa
import pytest

from monitor.config.model import Model
from monitor.core.errors import UserError
from monitor.counts.decision_rule import DecisionRule, FixedThreshold, RowThreshold, as_written
from monitor.sql.dialect import Dialect

QUERY = {"source": "db", "query": "SELECT 1"}


def in_32_bits(value):
    return float(np.float32(value))


def met_in_sql(rule, scores, cut=None):
    rows = pa.table({"score": rule.direction * scores, "cut": np.full(len(scores), cut or 0.0)})
    with duckdb.connect() as db:
        found = db.from_arrow(rows).project(rule.meets_threshold_sql(Dialect())).fetchall()
    return [met for (met,) in found]


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("threshold", [0.7, 0.3, 0.5, -0.1])  # 32 bits round down, up, not at all
def test_sql_and_numpy_agree_that_a_32_bit_score_ties(threshold, strict, direction):
    step = direction * 1e-6
    short = [threshold - step, in_32_bits(threshold - step)]
    ties = [threshold, in_32_bits(threshold)]
    beyond = [threshold + step, in_32_bits(threshold + step)]
    scores = np.array(short + ties + beyond)
    expected = [False, False, not strict, not strict, True, True]

    fixed = DecisionRule(FixedThreshold(threshold), None, strict, direction)
    assert met_in_sql(fixed, scores) == expected
    edges = fixed.bin_edges(np.array([threshold]))
    assert edges.met_by(direction * scores).tolist() == expected
    by_row = DecisionRule(RowThreshold("cut"), None, strict, direction)
    assert met_in_sql(by_row, scores, threshold) == expected
    assert met_in_sql(by_row, scores, in_32_bits(threshold)) == expected


def test_a_threshold_too_large_for_32_bits_is_compared_as_it_is():
    rule = DecisionRule(FixedThreshold(1e300))
    scores = np.array([in_32_bits(3e38), 1e299, 1e300])
    assert met_in_sql(rule, scores) == [False, False, True]
    assert rule.bin_edges(np.array([1e300])).met_by(scores).tolist() == [0, 0, 1]


def test_only_32_bit_values_are_rewritten():
    assert as_written(np.array([in_32_bits(0.7), 0.699999988])).tolist() == [0.7, 0.699999988]


def model(**settings):
    return Model.model_validate({"predictions": {"path": "p.csv"}} | settings)


def test_each_form_is_resolved():
    settings = model(threshold=QUERY, negative_below={"column": "floor"})
    rule = DecisionRule.of(settings, lambda source, query: in_32_bits(0.7))
    assert (rule.fixed_threshold, rule.fixed_negative_below) == (0.7, None)
    assert rule.required_columns() == ["score", "low_cut"]


@pytest.mark.parametrize(("lower", "found", "side"), [(False, 0.2, "above"), (True, 0.8, "below")])
def test_queries_that_put_the_thresholds_out_of_order_are_refused(lower, found, side):
    settings = model(threshold=QUERY, negative_below=0.5, lower_is_positive=lower)
    with pytest.raises(UserError, match=f"is {side} the threshold"):
        DecisionRule.of(settings, lambda source, query: found)
