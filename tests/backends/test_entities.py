"""Intervals with `entity` are those of the variance by entity, on every backend."""

import numpy as np
import pyarrow as pa
import pytest

from tests.backends.cases import ledger_only, stamps
from tests.support import find

CUSTOMERS = 1500
COPIES = 6
REGRESSION = {"task": "regression", "threshold": None}


def orders(*, copies=COPIES, named=1.0):
    """In `de` each customer has `copies` like rows, hours apart. In `fr` each has one."""
    rng = np.random.default_rng(5)
    in_de = np.arange(CUSTOMERS) % 2 == 0
    customer = np.repeat(np.arange(CUSTOMERS), np.where(in_de, copies, 1))
    error = rng.normal(0, 1, CUSTOMERS)[customer]
    return pa.table(
        {
            "time": stamps(rng.uniform(0, 24, len(customer))),
            "score": np.full(len(customer), 0.9),
            "label": (error < 1).astype(np.int64),
            "amount": error + 5,
            "guess": np.full(len(customer), 5.0),
            "country": np.where(in_de, "de", "fr")[customer],
            "customer": pa.array(customer, mask=customer >= named * CUSTOMERS),
        }
    )


def widening(measured, variance_of_a_row=None):
    """The design effect that the interval's width implies."""
    variance = variance_of_a_row or measured.value * (1 - measured.value)
    return ((measured.upper - measured.lower) / (2 * 1.96)) ** 2 / (variance / measured.n)


def test_each_segment_value_has_its_own_design_effect(conforms):
    predictions = {"entity": "customer", "segments": ["country"]}
    evaluation = conforms(orders(), predictions=predictions, labels={})
    effects = [widening(find(evaluation, "precision", segment=each)) for each in ("de", "fr", None)]
    assert effects == pytest.approx([COPIES, 1, (COPIES**2 + 1) / (COPIES + 1)], rel=0.15)


def test_rows_without_an_entity_are_independent(conforms):
    evaluation = conforms(orders(named=0), predictions={"entity": "customer"}, labels={})
    assert widening(find(evaluation, "precision")) == pytest.approx(1, rel=0.15)


def test_a_regression_allows_for_entities(conforms):
    predictions = {"entity": "customer", "predicted": "guess"}
    evaluation = conforms(
        orders(), predictions=predictions, labels={"label": "amount"}, **REGRESSION
    )
    effect = widening(find(evaluation, "mae"), variance_of_a_row=1 - 2 / np.pi)
    assert effect == pytest.approx((COPIES**2 + 1) / (COPIES + 1), rel=0.2)


@ledger_only
def test_weighted_rows_count_by_their_entity(conforms):
    """One row of six is labelled, so the customers are as good as independent rows."""
    rows = orders()
    customer = rows["customer"].to_numpy()
    first = np.append(True, np.diff(customer) > 0)
    rows = rows.set_column(2, "label", pa.array(rows["label"].to_numpy(), mask=~first))
    evaluation = conforms(rows, predictions={"entity": "customer"}, labels={})
    assert widening(find(evaluation, "precision")) == pytest.approx(1, rel=0.15)
