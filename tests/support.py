"""Rows in, evaluation out."""

import csv
from datetime import UTC, datetime, timedelta

from monitor.config.root import Config
from monitor.evaluation.backtest import backtest, steps
from monitor.evaluation.evaluator import evaluators
from testbed.traffic import hours_of, time_of

AT = datetime(2026, 3, 10, 12, tzinfo=UTC)
PRECISION_90 = {"metric": "precision", "min": 0.9}
RECALL_80 = {"metric": "recall", "min": 0.8}


def ago(**delta):
    return (AT - timedelta(**delta)).isoformat()


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return {"path": path.name}


def configure(folder, sources=None, **model):
    model = {
        key: value
        for key, value in {"threshold": 0.5, "windows": ["24h"], **model}.items()
        if value is not None
    }
    return Config.model_validate(
        {"sources": sources or {}, "models": {"m": model}}, context={"folder": folder}
    )


def evaluate(config, at=AT):
    with evaluators(config) as models:
        return models["m"].evaluate(at, advise=False)


def find(evaluation, metric, window="24h", segment=None, of_class=None):
    wanted = metric, window, segment, of_class
    (found,) = [
        m
        for m in evaluation.measurements
        if (m.metric, m.window, m.segment_value, m.of_class) == wanted
    ]
    return found


def values(evaluation, *metrics, field="value", **where):
    return [getattr(find(evaluation, metric, **where), field) for metric in metrics]


def alerts(config, start, end, step=2, forewarnings=False):
    """Each alert of a replay between two hours of simulated traffic: its name, and when it fired and resolved.

    `forewarnings` keeps the ModelTargetDegrading alerts that gave way to a breach.
    """
    with evaluators(config) as models:
        fired = backtest(
            models["m"], steps(time_of(start), time_of(end), timedelta(hours=step)), "alerts", id
        ).alerts
    if not forewarnings:
        paged = {
            past.alert.fired_at for past in fired if past.alert.key.name == "ModelTargetBreached"
        }
        fired = [
            past
            for past in fired
            if past.alert.key.name != "ModelTargetDegrading" or past.resolved_at not in paged
        ]
    return [
        (
            past.alert.key.name,
            hours_of(past.alert.fired_at),
            past.resolved_at and hours_of(past.resolved_at),
        )
        for past in fired
    ]


def names(found):
    return [name for name, *_ in found]
