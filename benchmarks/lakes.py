"""`check` on Delta Lake and Iceberg beside the same Parquet files, and quiet cycles on S3.

Usage: python -m benchmarks.lakes [tables ROWS | objects COUNT]
"""

import json
import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from benchmarks.commands import AT, END, JSON, ontarget, run_once
from benchmarks.workload import define_rows, model, write_config
from testbed.lake_tables import Delta, Iceberg
from testbed.mirror import Mirror
from testbed.s3 import ENVIRONMENT, Proxy, s3_server

COMMITS = 20
RUNS = 5


def write_tables(folder, rows):
    """The folder `parquet` has copies of the Delta table's files."""
    db = duckdb.connect()
    define_rows(db, rows, END)
    for name in ("scores", "reviews"):
        whole = db.sql(f"FROM {name}").to_arrow_table()
        step = len(whole) // COMMITS + 1
        for kind in (Delta, Iceberg):
            table = kind(folder / kind.__name__ / name, whole[:step])
            for start in range(step, len(whole), step):
                table.append(whole[start : start + step])
        without_log = shutil.ignore_patterns("_delta_log")
        shutil.copytree(folder / "Delta" / name, folder / "Parquet" / name, ignore=without_log)


def timed_check(config):
    """CPU seconds, seconds on the clock, and the figures."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = run_once(ontarget(config, "check", *AT, *JSON))
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    result = json.loads(run.output)
    return cpu, run.seconds, [(each["metric"], each["n"]) for each in result["measurements"]]


def tables(folder, rows):
    write_tables(folder, rows)
    kinds = ("Parquet", "Delta", "Iceberg")
    models = {"m": model({"path": "scores"}, {"path": "reviews"})}
    configs = [write_config(folder / kind, models) for kind in kinds]
    rounds = [[timed_check(config) for config in configs] for _ in range(RUNS)]
    for kind, runs in zip(kinds, zip(*rounds, strict=True), strict=True):
        cpu, clock, figures = zip(*runs, strict=True)
        assert figures[0] == rounds[0][0][-1], f"{kind} counted other rows"
        print(f"{kind:8} {statistics.median(cpu):.2f} s of CPU, {statistics.median(clock):.2f} s")


def objects(folder, count):
    os.environ.update(ENVIRONMENT)
    with s3_server(folder) as s3, Proxy(s3.endpoint) as proxy:
        prefix = s3.new_folder()

        def put(number):
            row = f"{number},{END.isoformat()},0.9,1"
            s3.put(f"{prefix}/hour={number % 24}/{number}.csv", f"id,time,score,label\n{row}\n")

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(put, range(count)))
        mirror = Mirror({"path": prefix, "endpoint": proxy.endpoint})

        def cycle(name):
            began = time.process_time()
            mirror.pull()
            cpu = time.process_time() - began
            requests = len(proxy.requests)
            fetched = len(proxy.take_fetched())
            print(
                f"{name:10} {len(mirror.rows):,} rows, {fetched:,} objects fetched,"
                f" {requests - fetched} listings, {cpu:.2f} s of CPU with the proxy's"
            )

        cycle("first")
        for _ in range(3):
            cycle("quiet")
        put(count)
        cycle("one new")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"tables": tables, "objects": objects}[sys.argv[1]](Path(scratch), int(sys.argv[2]))
