"""Whole commands on files, `check` beside a pandas and scikit-learn script. Each figure is the
median of some runs.

Usage: python -m benchmarks.commands [check | backtest | formats | huge]...
"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import duckdb

from benchmarks.workload import define_rows, model, write_config, write_files

END = datetime(2026, 3, 10, 12, tzinfo=UTC)
AT = ("--at", END.isoformat())
JSON = ("--format", "json")
SCRIPT = Path(__file__).parent / "peers" / "script.py"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run_once(command):
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, command)], stdout=output, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        assert process.returncode in (0, 1, 3), f"{command} exited with {process.returncode}"
        output.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def side_by_side(*commands, runs=5):
    """The commands take turns, so that a busy moment hits them alike."""
    rounds = [[run_once(command) for command in commands] for _ in range(runs)]
    return [
        Run(
            statistics.median(run.seconds for run in own),
            max(run.megabytes for run in own),
            own[0].output,
        )
        for own in zip(*rounds, strict=True)
    ]


def ontarget(config, *arguments):
    return ["-m", "monitor", *arguments, "-c", config]


def check(folder):
    for rows, runs in ((10**5, 3), (10**6, 5), (10**7, 3)):
        config = write_files(folder, rows, END)
        peer, ours, table, advice, report = side_by_side(
            [SCRIPT, folder, END.isoformat()],
            ontarget(config, "check", *AT, *JSON),
            ontarget(config, "check", *AT),
            ontarget(config, "thresholds", "m", *AT, *JSON),
            ontarget(config, "report", *AT, "-o", folder / "report.html"),
            runs=runs,
        )
        found = {
            (m["window"], m["segment_value"], m["metric"]): m
            for m in json.loads(ours.output)["measurements"]
        }
        gap = max(
            abs(found[tuple(key)]["provisional"] - value) for *key, value in json.loads(peer.output)
        )
        assert gap < 1e-4, f"the figures differ by {gap}"
        print(
            f"{rows:,} rows: script {peer}; check {ours}: {peer.seconds / ours.seconds:.1f}x; largest gap {gap:.0e}"
        )
        for name, run in (("check as a table", table), ("thresholds", advice), ("report", report)):
            print(f"  {name} {run}: {run.seconds / ours.seconds:.2f} checks")


def backtest(folder):
    config = write_files(folder, 10**6, END, days=30)
    span = ("backtest", "--from", (END - timedelta(days=30)).isoformat(), "--to", END.isoformat())
    forms = {"the pages": (), "JSON": JSON, "JSON with --all": (*JSON, "--all")}
    replays = (ontarget(config, *span, *options) for options in forms.values())
    once, *runs = side_by_side(ontarget(config, "check", *AT, *JSON), *replays, runs=3)
    for name, run in zip(forms, runs, strict=True):
        print(
            f"backtest of 30 days hourly on 1M, {name}: {run}: {run.seconds / once.seconds:.1f} checks of {once}"
        )


def _sqlite(folder, rows):
    with duckdb.connect() as db, closing(sqlite3.connect(folder / "app.db")) as target, target:
        define_rows(db, rows, END)
        for table, time_column in (("scores", "time"), ("reviews", "known")):
            found = db.execute(
                f"SELECT * REPLACE (CAST({time_column} AS VARCHAR) AS {time_column}) FROM {table}"
            )
            names = [column[0] for column in found.description]
            target.execute(f"CREATE TABLE {table} ({', '.join(names)})")
            target.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})", found.fetchall()
            )
    tables = ({"source": "app", "table": table} for table in ("scores", "reviews"))
    return write_config(
        folder, {"m": model(*tables)}, sources={"app": f"sqlite:///{folder}/app.db"}
    )


def _hundred_classes(folder, rows):
    with duckdb.connect() as db:
        define_rows(db, rows, END)
        guess = "'k' || hash(id) % 100"
        db.execute(f"COPY (SELECT *, {guess} AS guess FROM scores) TO '{folder}/scores.parquet'")
        truth = f"CASE WHEN label = 0 THEN {guess} ELSE 'k' || hash(id, known) % 100 END"
        db.execute(
            f"COPY (SELECT id, {truth} AS label, known FROM reviews) TO '{folder}/reviews.parquet'"
        )
    settings = model({"path": "scores.parquet", "predicted": "guess"}, {"path": "reviews.parquet"})
    settings |= {
        "task": "multiclass",
        "threshold": 0,
        "targets": [{"metric": "accuracy", "min": 0.7}],
    }
    return write_config(folder, {"m": settings})


def _many_files(folder, rows):
    with duckdb.connect() as db:
        define_rows(db, rows, END)
        for table, column in (("scores", "time"), ("reviews", "known")):
            dated = f"SELECT *, strftime({column}, '%j-%H') AS hour FROM {table}"
            db.execute(f"COPY ({dated}) TO '{folder}/{table}' (FORMAT csv, PARTITION_BY hour)")
    return write_config(folder, {"m": model({"path": "scores"}, {"path": "reviews"})})


def formats(folder):
    shapes = {
        "Parquet": lambda place, rows: write_files(place, rows, END),
        "CSV": lambda place, rows: write_files(place, rows, END, "csv"),
        "JSON Lines": lambda place, rows: write_files(place, rows, END, "jsonl"),
        "CSV, a file an hour": _many_files,
        "SQLite": _sqlite,
        "100 classes": _hundred_classes,
        "200 segment values": lambda place, rows: write_files(place, rows, END, segments=200),
        "100,000 segment values": lambda place, rows: write_files(
            place, rows, END, segments=100_000
        ),
        "Parquet that holds ten times the history": lambda place, rows: write_files(
            place, 10 * rows, END, days=300
        ),
    }
    for name, write in shapes.items():
        commands = []
        for rows in (10**5, 10**6):
            place = Path(tempfile.mkdtemp(dir=folder))
            commands.append(ontarget(write(place, rows), "check", *AT, *JSON))
        print(
            f"check on {name}, 100,000 and 1M rows, seconds:",
            [round(run.seconds, 2) for run in side_by_side(*commands, runs=3)],
        )


def huge(folder):
    for rows in (10**7, 5 * 10**7, 10**8):
        config = write_files(folder, rows, END)
        config.write_text("memory: 4GB\n" + config.read_text())
        print(
            f"check on {rows:,} rows with `memory: 4GB`: {run_once(ontarget(config, 'check', *AT, *JSON))}"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["check", "backtest", "formats"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"check": check, "backtest": backtest, "formats": formats, "huge": huge}[part](
                Path(scratch)
            )
