"""Rows that are not independent: those of one customer, and a regression's errors in bursts."""

from functools import partial

import numpy as np

from testbed.selection.scenario import Sample, Scenario, Truth

ROWS_A_DAY = 500
MOST_ROWS_EACH = 9
SPREAD_HOURS = 12
PRECISION = 0.91


def customer_rows(rng, days, per_day=ROWS_A_DAY, hours=SPREAD_HOURS):
    """Each row's time and customer, in order of time. A customer has five rows on average."""
    customers = rng.poisson((days + hours / 24) * per_day / ((1 + MOST_ROWS_EACH) / 2))
    customer = np.repeat(np.arange(customers), rng.integers(1, MOST_ROWS_EACH + 1, customers))
    time = rng.uniform(-hours, days * 24, customers)[customer] + rng.uniform(
        0, hours, len(customer)
    )
    order = np.argsort(time)
    order = order[(time[order] > 0) & (time[order] < days * 24)]
    return time[order], customer[order]


def shared_customers(rng, days, breaks_at, *, entity, per_day=ROWS_A_DAY, audited=False):
    """All rows of a customer have one outcome. If `audited`, low scores get few labels."""
    time, customer = customer_rows(rng, days, per_day)
    luck = rng.random(customer.max() + 1)[customer]
    score = rng.uniform(0.5, 1, customer.max() + 1)[customer]
    precision = np.where(time > breaks_at, 0.7, PRECISION) + 0.2 * (score - 0.75)
    labelled = rng.random(len(time)) < np.where(audited & (score < 0.75), 0.3, 1)
    columns = {
        "time": time,
        "score": score,
        "label": np.ma.array(luck < precision, mask=~labelled),
        "customer": customer,
    }
    predictions = {"path": "predictions.parquet"} | ({"entity": "customer"} if entity else {})
    settings = {"predictions": predictions, "labels": {}}
    truth = Truth(time, luck < precision, np.ones(len(time)), PRECISION)
    return Sample({"predictions": columns}, {("precision", None): truth}, settings)


def regression(rng, days, breaks_at, *, hours, entity=False, weighted=False):
    """Rows within `hours` share most of their error, which is normal with a variance of 1.

    If `weighted`, a fifth of the rows have errors three times as large, and few labels.
    """
    time, customer = customer_rows(rng, days, 4 * ROWS_A_DAY, hours)
    shared = rng.normal(0, np.sqrt(0.9), customer.max() + 1)[customer]
    error = (shared + rng.normal(0, np.sqrt(0.1), len(time))) * np.where(time > breaks_at, 2, 1)
    large = weighted & (rng.random(len(time)) < 0.2)
    scale = np.where(large, 3, 1)
    if weighted:
        scale = scale / np.sqrt(0.2 * 3**2 + 0.8)
    chance = np.where(large, 0.2, 1)
    label = rng.normal(10, 3, len(time))
    columns = {
        "time": time,
        "prediction": label + error * scale,
        "label": np.ma.array(label, mask=rng.random(len(time)) > chance),
        "customer": customer,
        "chance": chance,
    }
    predictions = {"path": "predictions.parquet", "predicted": "prediction"}
    if entity:
        predictions["entity"] = "customer"
    if weighted:
        predictions["chance"] = "chance"
    settings = {"task": "regression", "threshold": None, "predictions": predictions, "labels": {}}
    squared = (error * scale) ** 2
    each = np.ones(len(time))
    truth = {
        ("rmse", None): Truth(time, squared, each, 1, np.sqrt),
        ("mae", None): Truth(time, abs(error * scale), each, np.sqrt(2 / np.pi) * scale.mean()),
        ("r2", None): Truth(time, (label - 10) ** 2 - squared, (label - 10) ** 2, 1 - 1 / 3**2),
    }
    return Sample({"predictions": columns}, truth, settings)


PRECISION_90 = [{"metric": "precision", "min": 0.9}]
RMSE = [{"metric": "rmse", "max": 1.02}]
SCENARIOS = {
    "customers": Scenario(partial(shared_customers, entity=False), PRECISION_90, warm_up_days=14),
    "customers-entity": Scenario(partial(shared_customers, entity=True), PRECISION_90),
    "customers-entity-audit": Scenario(
        partial(shared_customers, entity=True, per_day=2000, audited=True), PRECISION_90
    ),
    "regression-bursts": Scenario(partial(regression, hours=1 / 60), RMSE),
    "regression-bursts-chance": Scenario(partial(regression, hours=1 / 60, weighted=True), RMSE),
    "regression-entity": Scenario(partial(regression, hours=SPREAD_HOURS, entity=True), RMSE),
}
