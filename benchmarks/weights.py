"""What `chance` and `amount` add to the CPU time of `ontarget check`, on the same files.

Usage: python -m benchmarks.weights [ROWS]
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from testbed.selection.scenario import Sample, labels_of
from testbed.traffic import NEVER, time_of

DAYS = 14
RUNS = 5
SETTINGS = {"neither": (), "`chance`": ("chance",), "`amount`": ("amount",)}
SETTINGS["both"] = ("chance", "amount")


def write_rows(folder, rows):
    """Flags are reviewed, and from 5% to 50% of the rest."""
    rng = np.random.default_rng(0)
    time = np.sort(rng.uniform(0, 24 * DAYS, rows))
    score = rng.random(rows) ** 4
    chance = np.where(score >= 0.5, 1, rng.uniform(0.05, 0.5, rows))
    known = np.where(rng.random(rows) < chance, time + rng.lognormal(0, 0.5, rows), NEVER)
    predictions = {
        "id": np.arange(rows),
        "time": time,
        "score": score,
        "country": rng.choice(list("ABCDEFGHIJ"), rows),
        "usd": rng.lognormal(3, 1.5, rows),
    }
    labels = labels_of(time, rng.random(rows) < score, known, chance=chance)
    Sample({"predictions": predictions, "labels": labels}, {}).config(folder)


def cpu_seconds(folder, settings):
    model = {
        "predictions": {"path": "predictions.parquet", "segments": ["country"]},
        "labels": {"path": "labels.parquet", "time": "known"},
        "threshold": 0.5,
        "targets": [{"metric": "precision", "min": 0.6}, {"metric": "recall", "min": 0.4}],
    }
    if "chance" in settings:
        model["labels"]["chance"] = "chance"
    if "amount" in settings:
        model["predictions"]["amount"] = "usd"
    config = folder / "ontarget.yaml"
    config.write_text(json.dumps({"models": {"m": model}}))
    command = [sys.executable, "-m", "monitor", "check", "-c", config, "--format", "json"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    at = time_of(24 * DAYS).isoformat()
    subprocess.run([*command, "--at", at], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(rows="1000000"):
    with tempfile.TemporaryDirectory() as folder:
        write_rows(Path(folder), int(rows))
        runs = [
            [cpu_seconds(Path(folder), each) for each in SETTINGS.values()] for _ in range(RUNS)
        ]
    medians = np.median(runs, axis=0)
    table = [
        [name, f"{seconds:.2f}", f"{seconds / medians[0]:.2f}"]
        for name, seconds in zip(SETTINGS, medians, strict=True)
    ]
    print_table(f"{int(rows):,} rows", ["Settings", "CPU seconds", "Times as long"], table)


if __name__ == "__main__":
    main(*sys.argv[1:])
