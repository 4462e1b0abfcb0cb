"""Joins again just the ids that changed, and leaves the difference that made in `changes`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import duckdb

from monitor.backends.inventory import Inventory
from monitor.backends.join import Join
from monitor.backends.ledger.source_table import SourceTable
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES

Texts = Mapping[str, Sequence[str]]  # by column


def note_passing_time(
    db: duckdb.DuckDBPyConnection, tables: Sequence[SourceTable], before: int, at: int
) -> int:
    """Rows come to exist as their time passes. Return how many ids are touched in all."""
    low, high = sorted((before, at))
    dawned = " UNION ALL ".join(
        f"SELECT ident FROM {table.name} WHERE {time} > {low} AND {time} <= {high}"
        for table in tables
        for time in ("t", "known")
        if time in table.columns
    )
    touched: int = db.execute(
        f"INSERT INTO touched {dawned}; SELECT count(*) FROM touched"
    ).fetchall()[0][0]
    return touched


def amend(
    db: duckdb.DuckDBPyConnection,
    tables: Sequence[SourceTable],
    join: Join,
    inventory: Inventory,
    texts: Texts,
    at: int,
) -> Inventory | None:
    """None asks for a fresh build, which alone can judge new texts and unreadable rows."""
    if any(_brings_news(db, table, texts, at) for table in tables):
        return None
    rows = join.rows(join.predictions("touched_predictions", at), join.labels("touched_labels", at))
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE changes AS
            SELECT *, -1 AS sign FROM {_touched_in("joined")} UNION ALL SELECT *, 1 FROM ({rows})
    """)
    read = "".join(f", (SELECT count(*) FROM {table.name})" for table in tables)
    added, labelled, earliest, newest, *counts = db.execute(
        "SELECT coalesce(sum(sign), 0), coalesce(sum(sign) FILTER (label IS NOT NULL), 0), min(t),"
        f" max(t) FILTER (sign = 1){read} FROM changes"
    ).fetchall()[0]
    totals = {f"{table.name}_read": count for table, count in zip(tables, counts, strict=True)}
    totals |= {
        "predictions": inventory.rows["predictions"] + added,
        "labelled": inventory.rows["labelled"] + labelled,
    }
    if earliest is None:
        return replace(inventory, rows=totals)
    db.execute(f"""
        DELETE FROM joined WHERE t >= {earliest} AND ident IN (FROM touched);
        INSERT INTO joined SELECT * EXCLUDE sign FROM changes WHERE sign = 1
    """)
    times = [
        time for time in (inventory.oldest, inventory.newest, earliest, newest) if time is not None
    ]
    return replace(inventory, rows=totals, oldest=min(times), newest=min(max(times), at))


def _touched_in(table: str) -> str:
    """By way of their places, so that the search reads no column but the ids."""
    return f"{table} WHERE rowid IN (SELECT rowid FROM {table} WHERE ident IN (FROM touched))"


def _brings_news(db: duckdb.DuckDBPyConnection, table: SourceTable, texts: Texts, at: int) -> bool:
    """Set the touched rows aside, and look them over."""
    rows = f"touched_{table.name}"
    db.execute(f"CREATE OR REPLACE TEMP TABLE {rows} AS FROM {_touched_in(table.name)}")
    columns = [column for column, kind in table.columns.items() if kind == "VARCHAR"]
    kinds = db.execute(
        f"SELECT count(fault), count(*){''.join(f', {column}' for column in columns)} FROM {rows}"
        f" WHERE coalesce({table.dated_by}, {at}) <= {at} GROUP BY ALL"
    ).fetchall()
    if not kinds:
        return False
    faults, counts, *found = zip(*kinds, strict=True)
    return sum(faults) > sum(counts) / 20 or any(
        not {*texts[column], None}.issuperset(own)
        for column, own in zip(columns, found, strict=True)
        if not (column.startswith("s") and len(texts[column]) >= MOST_SEGMENT_VALUES)
    )
