"""Builds the table `joined` from nothing."""

import math
import threading
from contextlib import nullcontext
from pathlib import Path

import duckdb

from monitor.backends.join import LABEL_LEAD, Join
from monitor.backends.ledger.pairing import pair, queries_to_pair
from monitor.backends.ledger.spill import partitions
from monitor.backends.ledger.store import on_disk
from monitor.backends.ledger.tables import all_labels
from monitor.backends.rows import JoinCounts
from monitor.sources.arrow import read_batches

# Estimates of the memory that pairing takes.
_BYTES_PER_LABEL = 50
_BYTES_PER_PREDICTION = 10
_BYTES_PER_VALUE = 8  # in each column of a prediction
_LARGEST_PARTITION = 400 * 10**6  # bytes; larger ones are no quicker
# A pairing of more bytes than this may take all the memory that pairing has, so models take turns.
_LARGEST_CONCURRENT_PAIRING = 50 * 10**6
_LARGE_PAIRING = threading.Lock()


def build_joined(
    db: duckdb.DuckDBPyConnection, join: Join, at: int, prediction_rows: int, label_rows: int
) -> JoinCounts:
    """Return what became of the labels and of repeated ids."""
    predictions = join.predictions("predictions", at)
    labels = join.labels(all_labels(join.model), at)
    if join.separate:
        return _build_in_sql(db, join, predictions, labels)
    per_prediction = _BYTES_PER_PREDICTION + _BYTES_PER_VALUE * len(join.described)
    size = prediction_rows * per_prediction + label_rows * _BYTES_PER_LABEL
    with _LARGE_PAIRING if size > _LARGEST_CONCURRENT_PAIRING else nullcontext():
        counts = _build_by_pairing(db, join, predictions, labels, size)
    if join.model.labels.correct:  # pairing does not look at the predictions
        db.execute(f"UPDATE joined SET label = {join.true_class('label')} WHERE label IS NOT NULL")
    if join.bars_early_labels:
        counts.early_labels = _bar_early_labels(db, join, at)
    return counts


def _build_by_pairing(
    db: duckdb.DuckDBPyConnection, join: Join, predictions: str, labels: str, size: int
) -> JoinCounts:
    """`size` is the bytes that pairing all at once would take."""
    [(memory, scratch)] = db.execute(
        "SELECT getvariable('pairing_room'), current_setting('temp_directory')"
    ).fetchall()
    corrections = ", CAST(NULL AS INTEGER) AS mistaken_for" if join.model.tracks_corrections else ""
    joined = join.rows(predictions, f"SELECT *{corrections} FROM ({labels})", distinct=True)
    queries = queries_to_pair(join, predictions, labels)
    counts = JoinCounts()
    if size <= memory:
        db.execute(f"CREATE OR REPLACE TABLE joined AS {joined} LIMIT 0")
        pair(db, join, counts, *(read_batches(db, query) for query in queries))
        return counts
    number = math.ceil(size / min(memory, _LARGEST_PARTITION))
    with on_disk(db, "joined") as table:
        db.execute(f"CREATE OR REPLACE TABLE {table} AS {joined} LIMIT 0")
        sides = [partitions(db, query, Path(scratch), number) for query in queries]
        for partition in zip(*sides, strict=True):
            pair(db, join, counts, *partition)
    return counts


def _bar_early_labels(db: duckdb.DuckDBPyConnection, join: Join, at: int) -> int:
    """Pairing looks at no times, so the ids whose label may be too early are joined again in SQL.

    Return how many labels are too early.
    """
    doubtful = f"SELECT ident FROM joined j WHERE {join.first_known('j')} < t - {LABEL_LEAD}"
    if not db.execute(f"{doubtful} LIMIT 1").fetchall():
        return 0
    predictions = join.predictions(f"(FROM predictions WHERE ident IN ({doubtful}))", at)
    labels = join.labels(f"(FROM {all_labels(join.model)} WHERE ident IN ({doubtful}))", at)
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE rejoined AS {join.rows(predictions, labels, audited=True)};
        DELETE FROM joined WHERE ident IN (SELECT ident FROM rejoined);
        INSERT INTO joined SELECT * EXCLUDE barred FROM rejoined ORDER BY t
    """)
    [(barred,)] = db.execute("SELECT count(DISTINCT barred) FROM rejoined").fetchall()
    db.execute("DROP TABLE rejoined")
    return int(barred)


def _build_in_sql(
    db: duckdb.DuckDBPyConnection, join: Join, predictions: str, labels: str
) -> JoinCounts:
    """Where every repeat counts, and takes the label that follows it."""
    db.execute(f"CREATE OR REPLACE TABLE joined AS {join.rows(predictions, labels)}")
    counts = JoinCounts()
    if join.model.labels.inline:
        return counts
    unmatched = "count(label) FILTER (ident NOT IN (SELECT ident FROM joined))"
    [totals] = db.execute(f"SELECT count(*), count(label), {unmatched} FROM ({labels})").fetchall()
    counts.current_labels, counts.usable_labels, counts.unmatched_labels = totals
    if join.labels_follow and join.model.labels.time:
        [(counts.early_labels,)] = db.execute(join.count_unfollowed(predictions, labels)).fetchall()
    return counts
