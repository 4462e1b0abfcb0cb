"""Times `ontarget.evaluate` on frames in memory, against the same job in pandas and scikit-learn.

Usage: python -m benchmarks.library ROWS [RUNS]

It times 1,000 rows and 1M, and then ROWS so many times.
"""

import sys
import time
from datetime import UTC, datetime
from statistics import median

import duckdb
import pandas as pd

import ontarget
from benchmarks import workload
from benchmarks.peers.script import figures_of

AT = datetime(2026, 3, 10, 12, tzinfo=UTC)
SMALLEST = 1000
AREA_TOLERANCE = 1e-3  # ontarget takes areas from a histogram


def frames(rows):
    """With text in Arrow arrays, and the segment as a category, which suits the peer best."""
    with duckdb.connect() as db:
        workload.define_rows(db, rows, AT)
        scores = db.sql("FROM scores").to_arrow_table().to_pandas(categories=["country"])
        reviews = db.sql("FROM reviews").to_arrow_table().to_pandas()
    return scores, reviews[reviews.known <= AT].reset_index(drop=True)


def with_ontarget(scores, reviews):
    return ontarget.evaluate(scores, reviews, at=AT, **workload.model({}, {}))


def with_peer(scores, reviews):
    return figures_of(scores.copy(deep=False), reviews.copy(deep=False), pd.Timestamp(AT))


def timed(job, tables):
    """Its result, and the seconds of CPU and of the clock."""
    cpu = time.process_time()
    clock = time.perf_counter()
    result = job(*tables)
    return result, time.process_time() - cpu, time.perf_counter() - clock


def require_agreement(ours, peers):
    plain = ours.measurements.fillna({"segment_value": ""})
    plain = plain.set_index(["window", "segment_value", "metric"]).provisional
    for window, segment, metric, value in peers:
        assert abs(plain[window, segment or "", metric] - value) < AREA_TOLERANCE


def measure(rows, runs):
    tables = frames(rows)
    # On the smallest size, some of the peer's windows have nothing to divide by.
    jobs = [with_ontarget] if rows == SMALLEST else [with_ontarget, with_peer]
    results = []
    for job in jobs:
        found, cpus, clocks = zip(*(timed(job, tables) for _ in range(runs)), strict=True)
        results.append(found[0])
        times = f"{median(cpus):.3f} s of CPU, {median(clocks):.3f} s"
        print(f"{rows:,} rows, {job.__name__}: {times}", flush=True)
    if with_peer in jobs:
        require_agreement(*results)


def main(most_rows, runs=3):
    measure(SMALLEST, 9)
    measure(1_000_000, 3)
    measure(most_rows, runs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
