"""Real evaluations of the kinds of model that are hard to draw."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from testbed.scored import evaluation_of
from testbed.traffic import Traffic

DAYS = 7
NOW = DAYS * 24


def traffic(rows=21_000, prevalence=0.1, score=expit, broken_for=0):
    """`score` maps evidence to scores. For the last `broken_for` hours, negatives in DE score high."""
    rng = np.random.default_rng(7)
    time = np.sort(rng.uniform(0, NOW, rows))
    label = rng.random(rows) < prevalence
    country = rng.choice(["DE", "FR", "BR"], rows)
    evidence = rng.normal(size=rows) + np.where(label & (rng.random(rows) < 0.9), 1.5, -2.5)
    evidence += 1.5 * (~label & (time > NOW - broken_for) & (country == "DE"))
    return Traffic(time, score(evidence), label, time, segment=country)


def evaluated(folder, rows, **model):
    return evaluation_of(rows.config(folder, **{"windows": ["24h", "7d"], **model}), NOW)


def with_everything(folder, name="m"):
    """Two versions, amounts, abstentions, an audit, a breach and five windows.

    The folder gets a configuration in which the model has that name.
    """
    rows = traffic(broken_for=20)
    rng = np.random.default_rng(8)
    chance = np.where(rows.score >= 0.2, 1, 0.25)
    rows = rows.delayed(np.where(rng.random(len(chance)) < chance, 0, np.inf))
    columns = {
        "chance": chance,
        "usd": rng.lognormal(4, 1, len(chance)),
        "release": rng.choice(["2026-01-champion", "2026-02-challenger"], len(chance)),
    }
    predictions = {"path": "predictions.parquet", "segments": ["country"]}
    model = {
        "predictions": predictions | {"chance": "chance", "amount": "usd", "version": "release"},
        "negative_below": 0.2,
        "windows": ["1h", "6h", "24h", "3d", "7d"],
        "costs": {"fp": -5, "fn": {"fixed": -15, "per_amount": -1}},
        "targets": [
            {"metric": "precision", "min": 0.88, "window": "24h"},
            {"metric": "recall", "min": 0.8, "window": "7d", "by": "country"},
            {"metric": "amount_precision", "min": 0.3},
            {"metric": "amount_recall", "min": 0.5},
            {"metric": "missed_amount_per_day", "max": 20_000},
            {"metric": "value_per_day", "min": -30_000},
        ],
    }
    config = rows.config(folder, **model)
    model |= {"labels": {"path": "labels.parquet", "time": "known"}, "threshold": 0.5}
    (folder / "ontarget.yaml").write_text(json.dumps({"models": {name: model}}))
    table = pq.read_table(folder / "predictions.parquet")
    for heading, column in columns.items():
        table = table.append_column(heading, pa.array(column))
    pq.write_table(table, folder / "predictions.parquet")
    return evaluation_of(config, NOW)


def near_one(evidence):
    return expit(2 * evidence + 16)


def heavy_tailed(evidence):
    return 100 * np.exp(2.5 * evidence)
