"""Rows that share an outcome send no false page, and allowing for them loses no true one."""

from dataclasses import replace

import numpy as np
import pytest

from testbed.selection.dependence import regression, shared_customers
from testbed.traffic import NEVER, during, simulate, time_of
from tests.support import PRECISION_90, alerts, evaluate, find

DAY = 24


def pages(config, start, end, step=6):
    return [fired for name, fired, _ in alerts(config, start, end, step) if "Breached" in name]


def width(config, hour, metric="precision"):
    measured = find(evaluate(config, time_of(hour)), metric)
    return measured.upper - measured.lower


@pytest.mark.parametrize("entity", [True, False])
def test_shared_customers_page_only_once_the_model_breaks(tmp_path, entity):
    sample = shared_customers(np.random.default_rng(0), 42, 40 * DAY, entity=entity)
    config = sample.config(tmp_path, targets=[PRECISION_90])
    (paged,) = pages(config, 20 * DAY, 42 * DAY)
    assert paged > 40 * DAY
    independent = 2 * 1.96 * np.sqrt(0.91 * 0.09 / 500)
    assert 1.7 * independent < width(config, 39 * DAY) < 3.3 * independent


@pytest.mark.parametrize(
    "precision",
    [
        during(10 * DAY, 11 * DAY, 0.7, 0.94),
        during(8 * DAY, 13 * DAY, 0.85, 0.94),
        lambda hours: 0.94 + 0.04 * np.sin(hours * 2 * np.pi / DAY),
        lambda hours: np.where(hours // DAY % 7 >= 5, 0.92, 0.96),
    ],
    ids=["a bad day", "five poor days", "a daily swing", "weekends"],
)
def test_real_changes_in_the_past_are_not_taken_for_chance(tmp_path, precision):
    rows = simulate(np.random.default_rng(1), 21, 3000, precision=precision, flag_rate=1)
    measured = find(evaluate(rows.config(tmp_path), time_of(21 * DAY)), "precision")
    independent = 2 * 1.96 * np.sqrt(measured.value * (1 - measured.value) / measured.n)
    assert measured.upper - measured.lower < 1.15 * independent


def with_entities(rows, folder):
    config = rows.config(folder, targets=[PRECISION_90])
    model = config.models["m"]
    predictions = model.predictions.model_copy(update={"entity": "country"})
    models = {"m": model.model_copy(update={"predictions": predictions})}
    return config.model_copy(update={"models": models})


def test_a_drop_across_large_entities_pages(tmp_path):
    rng = np.random.default_rng(2)
    rows = simulate(rng, 5, 5000, precision=during(4 * DAY, NEVER, 0.7, 0.94), flag_rate=1)
    config = with_entities(replace(rows, segment=rng.integers(0, 20, len(rows.time))), tmp_path)
    assert pages(config, 4 * DAY, 4 * DAY + 3, step=1)
    assert evaluate(config, time_of(5 * DAY)).verdicts[0].status == "breached"


def test_one_entitys_bad_day_does_not_hide_the_next_drop(tmp_path):
    rng = np.random.default_rng(3)
    rows = simulate(rng, 8, 500, precision=during(7 * DAY, NEVER, 0.8, 0.94), flag_rate=1)
    attack = (rows.time // DAY == 3) & (rng.random(len(rows.time)) < 0.6)
    customer = np.where(attack, -1, np.arange(len(rows.time)))
    config = with_entities(replace(rows, segment=customer, label=rows.label & ~attack), tmp_path)
    assert evaluate(config, time_of(8 * DAY)).verdicts[0].status == "breached"


def test_a_regressions_intervals_widen_for_bursts(tmp_path):
    sample = regression(np.random.default_rng(4), 8, NEVER, hours=1 / 60)
    independent = 2 * 1.96 * np.sqrt(1 / 2 / 2000)
    assert 1.9 * independent < width(sample.config(tmp_path), 8 * DAY, "rmse") < 2.9 * independent


def test_a_regressions_intervals_follow_the_weights_of_its_large_errors(tmp_path):
    """Without bursts, the variance is Σ w² (x - mean)² / (Σw)²."""
    sample = regression(np.random.default_rng(5), 2, NEVER, hours=1 / 60, weighted=True)
    columns = sample.tables["predictions"]
    _, first_of_burst = np.unique(columns["customer"], return_index=True)
    columns = {name: values[first_of_burst] for name, values in columns.items()}
    config = replace(sample, tables={"predictions": columns}).config(tmp_path)
    judged = (columns["time"] > DAY) & ~columns["label"].mask
    errors = np.abs(columns["prediction"] - columns["label"].data)[judged]
    weights = 1 / columns["chance"][judged]
    residuals = weights * (errors - np.average(errors, weights=weights))
    expected = 2 * 1.96 * np.sqrt((residuals**2).sum()) / weights.sum()
    assert width(config, 2 * DAY, "mae") == pytest.approx(expected, rel=0.15)
