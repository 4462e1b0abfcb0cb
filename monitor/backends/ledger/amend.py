"""Joins again only the ids in the table `touched`, and leaves the difference in `changes`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import duckdb

from monitor.backends import folding
from monitor.backends.inventory import Inventory
from monitor.backends.join import Join
from monitor.backends.label_rows import texts_key
from monitor.backends.ledger.source_table import SourceTable
from monitor.backends.ledger.tables import all_labels
from monitor.config.model import Model
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, is_nameable
from monitor.sql import quoting

Texts = Mapping[str, Sequence[str]]  # by column

_TOLERATED_FAULTY_SHARE = 0.05  # of the touched rows; a source may refuse more, so a build decides


def touch_rows_dated_between(
    db: duckdb.DuckDBPyConnection, tables: Collection[SourceTable], before: int, at: int
) -> int:
    """A row starts to count when its time passes. Return how many rows `touched` then has."""
    low, high = sorted((before, at))
    passed = " UNION ALL ".join(
        f"SELECT ident FROM {table.name} WHERE {time} > {low} AND {time} <= {high}"
        for table in tables
        for time in ("t", "known")
        if time in table.columns
    )
    db.execute(f"INSERT INTO touched {passed}")
    [(touched,)] = db.execute("SELECT count(*) FROM touched").fetchall()
    return int(touched)


def admit_grown_values(
    db: duckdb.DuckDBPyConnection, vocabulary: Vocabulary, model: Model, at: int
) -> Vocabulary:
    """Add the folded segment values that the touched rows have made large enough to judge.

    Their other rows are touched too, since they need the new code. Every code in use keeps its
    meaning, so counts made earlier can be carried forward.
    """
    folded = [list(values) for values in vocabulary.folded_values] or [[] for _ in model.segments]
    for index in folding.full_columns(vocabulary, model):
        room = folding.MOST_FOLDED_VALUES - len(folded[index])
        if room <= 0:
            continue  # the next build chooses afresh
        column = f"s{index}"
        found = db.execute(
            f"{folding.values_with_enough_rows('predictions', index, at)} AND {column} IN"
            f" (SELECT {column} FROM predictions WHERE ident IN (FROM touched)) ORDER BY 1"
        ).fetchall()
        coded = vocabulary.segment_codes(index)
        grown = [value for (value,) in found if value not in coded and is_nameable(value)][:room]
        if not grown:
            continue
        listed = ", ".join(map(quoting.text, grown))
        db.execute(
            f"INSERT INTO touched SELECT ident FROM predictions WHERE {column} IN ({listed})"
        )
        folded[index] += grown
    return replace(vocabulary, folded_values=folded)


def amend(
    db: duckdb.DuckDBPyConnection,
    tables: Collection[SourceTable],
    join: Join,
    inventory: Inventory,
    texts: Texts,
    at: int,
) -> Inventory | None:
    """None asks for a fresh build, which alone can judge new texts and unreadable rows."""
    for table in tables:
        db.execute(f"CREATE OR REPLACE TEMP TABLE touched_{table.name} AS {_touched(table.name)}")
        if _needs_build(db, table, texts, at):
            return None
    labels = join.labels(all_labels(join.model, "touched_"), at)
    rows = join.rows(join.predictions("touched_predictions", at), labels)
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE changes AS
            SELECT *, -1 AS sign {_touched("joined")} UNION ALL SELECT *, 1 FROM ({rows})
    """)
    sizes = ", ".join(f"(SELECT count(*) FROM {table.name})" for table in tables)
    [(added, labelled, earliest, newest, *read)] = db.execute(
        "SELECT coalesce(sum(sign), 0), coalesce(sum(sign) FILTER (label IS NOT NULL), 0), min(t),"
        f" max(t) FILTER (sign = 1), {sizes} FROM changes"
    ).fetchall()
    totals = {"predictions_read": read[0]}
    if not join.model.labels.inline:
        totals["labels_read"] = sum(read[1:])
    totals["predictions"] = inventory.rows["predictions"] + added
    totals["labelled"] = inventory.rows["labelled"] + labelled
    if earliest is None:
        return replace(inventory, rows=totals)
    db.execute(f"""
        DELETE FROM joined WHERE t >= {earliest} AND ident IN (FROM touched);
        INSERT INTO joined SELECT * EXCLUDE sign FROM changes WHERE sign = 1
    """)
    ends = [inventory.oldest, inventory.newest, earliest, newest]
    times = [time for time in ends if time is not None]
    return replace(inventory, rows=totals, oldest=min(times), newest=min(max(times), at))


def _touched(table: str) -> str:
    """A FROM clause. It goes by way of rowids, so that the search reads no column but the ids."""
    return f"FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE ident IN (FROM touched))"


def _needs_build(db: duckdb.DuckDBPyConnection, table: SourceTable, texts: Texts, at: int) -> bool:
    """Whether many of the table's touched rows are unreadable, or any holds a new text."""
    columns = [column for column, kind in table.columns.items() if kind == "VARCHAR"]
    groups = db.execute(
        f"SELECT {', '.join(['count(fault)', 'count(*)', *columns])} FROM touched_{table.name}"
        f" WHERE coalesce({table.dated_by}, {at}) <= {at} GROUP BY ALL"
    ).fetchall()
    if not groups:
        return False
    faulty, rows, *found = zip(*groups, strict=True)
    if sum(faulty) > _TOLERATED_FAULTY_SHARE * sum(rows):
        return True
    for column, values in zip(columns, found, strict=True):
        is_full_segment = column.startswith("s") and len(texts[column]) >= MOST_SEGMENT_VALUES
        if not is_full_segment and set(values) - {*texts[texts_key(column, table.entry)], None}:
            return True
    return False
