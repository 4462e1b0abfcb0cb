"""How often `ontarget compare` errs, how many labels pairing saves, and what it and `rows` cost.

Usage: python -m benchmarks.versions [errors [RUNS] | speed]
"""

import resource
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.commands import AT, END, JSON, ontarget, run_once
from benchmarks.tables import print_table
from benchmarks.workload import write_config, write_files
from monitor.config.load import load_config
from monitor.core.times import micros
from monitor.evaluation.compare import compare_versions
from testbed.versions import THRESHOLD, Versions

EQUAL = {"old": 0.1, "new": 0.1}
SCENARIOS = {
    "Shadow, 3,000 labels": {"events": 3000},
    "Canary, 3,000 labels": {"events": 3000, "canary": True},
    "Shadow, flags and a 10% audit of 5,000 ids, with amounts": {"events": 5000, "audited": 0.1},
    "Shadow, 100 labels": {"events": 100},
}
TIMED_ROWS = 1_000_000
TIMED_RUNS = 3


def write_versions(folder, versions):
    pq.write_table(versions.predictions(micros(END)), folder / "scores.parquet")
    pq.write_table(versions.labels(), folder / "labels.parquet")
    predictions = {"path": "scores.parquet", "version": "version"}
    if versions.audited < 1:
        predictions["amount"] = "amount"
    model = {
        "predictions": predictions,
        "labels": {"path": "labels.parquet"},
        "threshold": THRESHOLD,
    }
    return write_config(folder, {"m": model})


def errors(folder, runs="200"):
    table = []
    variances = []
    for place, (name, scenario) in enumerate(SCENARIOS.items()):
        found = []
        for run in range(int(runs)):
            versions = Versions(EQUAL, seed=run * len(SCENARIOS) + place, **scenario)
            config = load_config(write_versions(folder, versions))
            found.append(compare_versions(config, "m", "old", "new", END))
        findings = Counter(each.conclusion.finding for each in found)
        rows = [row for each in found for row in each.metrics if row.difference is not None]
        false_findings = findings["better"] + findings["worse"] + findings["mixed"]
        coverage = np.mean([row.lower <= 0 <= row.upper for row in rows])
        table.append([name, f"{false_findings / len(found):.1%}", f"{coverage:.1%}"])
        variances.append(variance_by_metric(rows))
    heading = ["Labels", "One is called better", "Intervals that hold 0"]
    print_table(f"Two equal versions, in {runs} runs each", heading, table)
    shadow, canary, *_ = variances
    savings = [[f"`{metric}`", f"{canary[metric] / shadow[metric]:.1f}"] for metric in shadow]
    print_table("A shadow beside a canary", ["Metric", "Times fewer labels"], savings)


def variance_by_metric(rows):
    """Of the difference, over the runs. The labels that it takes to see one are in proportion."""
    return {
        metric: np.var([row.difference for row in rows if row.metric == metric])
        for metric in dict.fromkeys(row.metric for row in rows)
    }


def cpu_seconds(command):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    run_once(command)
    return used() - before


def speed(folder):
    plain = write_files(folder / "plain", TIMED_ROWS, END)
    shadow = write_versions(folder, Versions(EQUAL, TIMED_ROWS // 2, seed=0, audited=0.1))
    table = []
    for config, arguments in [
        (plain, "rows m --outcome fp"),
        (plain, "rows m --outcome tn --window 7d --settled --segment country=c1"),
        (shadow, "compare m old new"),
    ]:
        commands = [ontarget(config, *each.split(), *AT, *JSON) for each in (arguments, "check")]
        rounds = [list(map(cpu_seconds, commands)) for _ in range(TIMED_RUNS)]
        own, check = map(statistics.median, zip(*rounds, strict=True))
        table.append([f"`{arguments}`", f"{own:.2f} s", f"{check:.2f} s", f"{own / check:.2f}"])
    print_table(f"CPU time on {TIMED_ROWS:,} rows", ["Command", "Time", "`check`", "Ratio"], table)


def main(part="errors", *arguments):
    with tempfile.TemporaryDirectory() as folder:
        {"errors": errors, "speed": speed}[part](Path(folder), *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
