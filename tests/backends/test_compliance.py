"""A period's figures, budgets and hours, on every backend."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import accuracy_score, mean_absolute_error, precision_score, recall_score

from monitor.evaluation.compliance import compliance
from tests.support import AT

ROWS = 2880  # one every two minutes, for four days
MINUTES = 2 * np.arange(ROWS) + 1
IN_PERIOD = MINUTES < 2 * 24 * 60
TIMES = [AT - timedelta(minutes=int(each)) for each in MINUTES]


def standings(config):
    return compliance(config, AT - timedelta(days=2), AT, AT).models[0].standings


def rows(header, *columns):
    named = zip(header.split(","), columns, strict=True)
    return pa.table({"time": TIMES} | {name: each.tolist() for name, each in named})


def test_each_label_stands_for_the_rows_that_its_chance_says(backend):
    rng = np.random.default_rng(1)
    score = rng.uniform(0.5, 1, ROWS)
    chance = rng.choice([0.2, 1.0], ROWS)
    label = (rng.random(ROWS) < np.where(chance < 1, 0.5, 0.95)).astype(int)
    seen = rng.random(ROWS) < chance
    scored = rows("score,chance,label", score, chance, np.where(seen, label, None))
    targets = [{"metric": "precision", "min": 0.9}]
    config = backend(
        scored, None, predictions={"chance": "chance"}, labels={"maturity": "0"}, targets=targets
    )
    (standing,) = standings(config)
    kept = seen & IN_PERIOD
    weighted = precision_score(label[kept], score[kept] >= 0.5, sample_weight=1 / chance[kept])
    assert standing.value == pytest.approx(weighted, abs=0.01)
    assert standing.budget.used == pytest.approx((1 - standing.value) / 0.1)
    assert (standing.hours_breached, len(standing.incidents)) == (48, 1)


def test_a_class_is_judged_against_the_rest(backend):
    rng = np.random.default_rng(2)
    label = rng.choice(["cat", "dog", "fox"], ROWS)
    predicted = np.where((label == "fox") & (rng.random(ROWS) < 0.4), "dog", label)
    targets = [
        {"metric": "recall", "min": 0.9, "class": "fox"},
        {"metric": "recall", "min": 0.9, "class": "cat"},
        {"metric": "recall", "min": 0.9, "class": "owl"},
        {"metric": "recall", "min": 0.7},
        {"metric": "accuracy", "min": 0.8},
    ]
    model = {"task": "multiclass", "threshold": None, "labels": {}, "targets": targets}
    scored = rows("answer,label", predicted, label)
    fox, cat, owl, mean, accuracy = standings(
        backend(scored, None, predictions={"predicted": "answer"}, **model)
    )
    truth = label[IN_PERIOD]
    answers = predicted[IN_PERIOD]
    assert fox.value == pytest.approx(recall_score(truth == "fox", answers == "fox"))
    assert fox.budget.used == pytest.approx((1 - fox.value) / 0.1)
    assert (fox.hours_breached, cat.hours_breached, cat.budget.used) == (48, 0, 0)
    assert (owl.value, owl.hours_unknown) == (None, 48)
    assert mean.value == pytest.approx(recall_score(truth, answers, average="macro"))
    assert mean.budget is None
    assert accuracy.value == pytest.approx(accuracy_score(truth, answers))


def test_a_regression_has_hours_and_no_budget(backend):
    rng = np.random.default_rng(3)
    label = rng.normal(100, 10, ROWS)
    predicted = label + rng.normal(0, np.where(MINUTES < 24 * 60, 8, 1))
    targets = [{"metric": "mae", "max": 2, "window": "1h", "rule": "plain"}]
    model = {"task": "regression", "threshold": None, "labels": {}, "targets": targets}
    (standing,) = standings(backend(rows("score,label", predicted, label), None, **model))
    assert standing.value == pytest.approx(
        mean_absolute_error(label[IN_PERIOD], predicted[IN_PERIOD])
    )
    assert (standing.hours_breached, standing.hours_unknown, standing.budget) == (24, 0, None)
