"""Small, odd data under every kind of model: an evaluation is sound, or a clear error."""

import math
import random
from datetime import timedelta

import pytest

from monitor.core.errors import UserError
from monitor.core.metric_specs import METRICS
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from monitor.views.documents.check import check_json, encode
from monitor.views.gauges import families
from monitor.views.terminal.check import print_evaluations
from tests.support import AT, ago, configure, write_csv


def random_model(rng, folder):
    task = rng.choice(["binary", "binary", "multiclass", "regression"])
    classes = rng.sample(
        {"binary": [0, 1], "multiclass": [*"abc"], "regression": [-1e6, 0, 2.5]}[task],
        rng.randint(1, 2),
    )
    count, hours, labelled = (
        rng.choice([0, 1, 3, 40, 400]),
        rng.choice([0, 2, 50, 2000]),
        rng.choice([0, 0.1, 0.9, 1]),
    )
    scores = rng.choice([[0.5], [0, 1], [None, 0.2, 0.9], [-3e300, 7], [i / 50 for i in range(50)]])
    ages = [rng.uniform(0, hours) for _ in range(count)]
    rows = [
        (i, ago(hours=age), rng.choice(scores), rng.choice(classes), rng.choice(["x", "y", None]))
        for i, age in enumerate(ages)
    ]
    label_rows = [
        (i, rng.choice(classes), ago(hours=age - rng.choice([0, 1, 30])))
        for i, age in enumerate(ages)
        if rng.random() < labelled
    ]
    predictions = write_csv(folder / "p.csv", "id,time,score,guess,shop", rows) | rng.choice(
        [{}, {"version": "shop"}, {"repeats": "separate"}]
    )
    labels = write_csv(folder / "l.csv", "id,label,known", label_rows) | rng.choice(
        [{}, {"time": "known"}]
    )
    labels |= rng.choice([{}, {}, {"maturity": "2h"}, {"missing": "unknown"}])
    model = {
        "task": task,
        "threshold": None,
        "windows": rng.choice([["1h", "24h"], ["30s"], ["90d"]]),
    }
    if task == "binary":
        model |= rng.choice(
            [{"threshold": 0.5}, {"threshold": 0.6, "negative_below": 0.3, "costs": {"tp": 1}}]
        )
        labels |= rng.choice([{}, {}, {"default": "negative"}, {"constant": "positive"}])
    else:
        predictions["predicted"] = "guess"
    if task == "multiclass":
        model["threshold"] = rng.choice([None, 0.4])
        labels |= rng.choice([{}, {"default": "predicted"}, {"default": "a"}])
    model |= {"predictions": predictions, "labels": labels}
    targets = [
        {
            "metric": metric,
            rng.choice(["min", "max"]): rng.choice([0, 0.5, 1]),
            "by": rng.choice([None, "shop"]),
        }
        | (
            {"class": "a"}
            if task == "multiclass" and METRICS[metric].per_class and rng.random() < 0.5
            else {}
        )
        for metric in rng.sample(configure(folder, **model).models["m"].metrics, 3)
    ]
    return configure(folder, targets=targets, **model)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_figures_are_finite_and_ordered_or_undefined_with_a_reason(tmp_path, seed):
    with evaluators(random_model(random.Random(seed), tmp_path)) as models:
        try:
            evaluation = models["m"].evaluate(AT)
        except UserError as error:
            assert "no class in common" in str(error)
            return
        backtest(models["m"], [AT - timedelta(hours=hours) for hours in (40, 1, 0)], "figures", id)
    for each in evaluation.measurements:
        if each.value is None:
            assert each.reason, each
        else:
            assert (
                math.isfinite(each.upper - each.lower) and each.lower <= each.value <= each.upper
            ), each
    assert not [note for note in evaluation.notes if "could not be worked out" in note]
    assert all(
        math.isfinite(sample.value)
        for family in families([evaluation])
        for sample in family.samples
    )
    assert encode(check_json(AT, [evaluation], {}))
    print_evaluations(AT, [evaluation], everything=True)
