"""Times `ontarget.evaluate` on frames in memory, against the same job in pandas and scikit-learn.

Usage: python -m benchmarks.library ROWS [RUNS]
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


def main(rows, runs=3):
    tables = frames(rows)
    # With fewer rows, some of the peer's windows have nothing to divide by.
    jobs = [with_ontarget, with_peer] if rows >= 100_000 else [with_ontarget]
    _, cpu, clock = timed(with_ontarget, frames(1000))
    print(f"first call, on 1,000 rows: {cpu:.3f} s of CPU, {clock:.3f} s")
    results = []
    for job in jobs:
        found, cpus, clocks = zip(*(timed(job, tables) for _ in range(runs)), strict=True)
        results.append(found[0])
        print(f"{job.__name__}: {median(cpus):.3f} s of CPU, {median(clocks):.3f} s")
    if with_peer in jobs:
        require_agreement(*results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
