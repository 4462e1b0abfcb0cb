"""Writes the simulated models of docs/thresholds.md.

Usage: python -m benchmarks.worked_examples FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from testbed.scored import scored
from testbed.traffic import lognormal

CONFIG = """\
models:
  fraud:
    predictions: {path: predictions.parquet}
    labels: {path: labels.parquet, time: known}
    threshold: 0.7
  tickets:
    task: multiclass
    predictions: {path: tickets.parquet, predicted: queue, score: confidence}
    threshold: 0.5
"""


def main(folder):
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    traffic = scored(rng, 10, 100_000)
    traffic.delayed(lognormal(rng, traffic, 3, 0.5)).config(folder)
    tickets = pq.read_table(folder / "predictions.parquet", columns=["time"]).take(
        np.arange(0, len(traffic.time), 50)
    )
    queue, confidence = (
        rng.integers(3, size=len(tickets)),
        1 - 0.6 * rng.beta(0.8, 1.6, len(tickets)),
    )
    label = np.where(
        rng.random(len(tickets)) < confidence, queue, (queue + rng.integers(1, 3, len(tickets))) % 3
    )
    names = np.array(["billing", "delivery", "returns"])
    for column, values in {
        "queue": names[queue],
        "confidence": confidence,
        "label": names[label],
    }.items():
        tickets = tickets.append_column(column, [values])
    pq.write_table(tickets, folder / "tickets.parquet")
    (folder / "ontarget.yaml").write_text(CONFIG)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
