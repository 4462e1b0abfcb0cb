import numpy as np

from monitor.evaluation.thresholds import ThresholdRequest
from tests.support import AT, ago, configure, write_csv


def table(folder, columns, *, predictions=None, **model):
    """A configuration for rows that are three hours old, with their labels on them."""
    rows = [
        (ago(hours=3), *row)
        for row in zip(*(np.asarray(each).tolist() for each in columns.values()), strict=True)
    ]
    path = write_csv(folder / "rows.csv", ",".join(["time", *columns]), rows)
    return configure(folder, predictions=path | (predictions or {}), **model)


def ask(config, at=AT, window="24h", **asked):
    return ThresholdRequest(window=window, **asked).answer(config, "m", at)


def figures(point, *metrics):
    return [point.figures[metric].value for metric in metrics]


def informative(rng, rows, decimals=3):
    """Scores, and labels that are positive with that chance."""
    scores = rng.random(rows).round(decimals)
    return scores, (rng.random(rows) < scores).astype(int)
