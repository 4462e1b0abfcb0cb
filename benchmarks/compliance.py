"""Times a month of `compliance` against a `check` of the same rows, in seconds of CPU.

Usage: python -m benchmarks.compliance ROWS [RUNS]
"""

import resource
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import workload

AT = datetime(2026, 3, 1, 12, tzinfo=UTC)
SHARES = [{"metric": "precision", "min": 0.85}, {"metric": "recall", "min": 0.9}]
POLICIES = {
    "precision and recall": SHARES,
    "both by country": [target | {"by": "country"} for target in SHARES],
    "and ROC AUC": [*SHARES, {"metric": "roc_auc", "min": 0.95}],
}


def cpu_seconds(command, config):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    options = ["-c", config, "--at", AT.isoformat(), "--format", "json"]
    subprocess.run(
        [sys.executable, "-m", "monitor", command, *options], check=True, stdout=subprocess.DEVNULL
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(rows, runs=3):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        workload.write_files(folder, rows, AT, days=30)
        model = workload.model({"path": "scores.parquet"}, {"path": "reviews.parquet"})
        for name, targets in POLICIES.items():
            config = workload.write_config(folder, {"m": model | {"targets": targets}})
            check = median(cpu_seconds("check", config) for _ in range(runs))
            month = median(cpu_seconds("compliance", config) for _ in range(runs))
            print(f"{name}: check {check:.2f}, compliance {month:.2f}, {month / check:.2f} checks")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
