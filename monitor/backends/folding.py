"""Segment values that the figures fold into (other), but that have enough rows for a target to judge them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import duckdb

from monitor.backends.inventory import recency_weight
from monitor.config.model import Model
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, is_nameable
from monitor.sql.dialect import Dialect

FEWEST_ROWS_TO_JUDGE = 5  # fewer cannot stand out from chance among hundreds of values
MOST_FOLDED_VALUES = 5000
# Every query to an engine lists the values, and ClickHouse takes queries of up to 256 KiB.
_MOST_BYTES_IN_A_QUERY = 150_000
_BYTES_AROUND_A_VALUE = 10  # its quotes, commas and code

Ask = Callable[[str], Sequence[Sequence[Any]]]  # gives a query's rows


def with_folded_values(
    vocabulary: Vocabulary, model: Model, predictions: str, at: int, ask: Ask
) -> tuple[Vocabulary, list[str]]:
    """The vocabulary with the values that are to be judged, and a note for each column that has too many."""
    folded: list[list[str]] = [[] for _ in model.segments]
    notes = []
    columns = list(_crowded_columns(vocabulary, model))
    for index in columns:
        kept = set(vocabulary.segment_values[index])
        found = ask(
            f"{_ample_values(predictions, index, at)} ORDER BY {recency_weight(at)} DESC, 1"
            f" LIMIT {len(kept) + MOST_FOLDED_VALUES + 1}"
        )
        values = [value for (value,) in found if value not in kept and is_nameable(value)]
        folded[index] = values[:MOST_FOLDED_VALUES]
        if model.compute == "source":
            folded[index] = list(_fitting(folded[index], _MOST_BYTES_IN_A_QUERY // len(columns)))
        if len(folded[index]) < len(values):
            notes.append(
                f"The segment {model.segments[index]} has too many values to judge each: those beyond the"
                f" {len(kept) + len(folded[index]):,} busiest are judged together, as (other)."
            )
    return replace(vocabulary, folded_values=folded), notes


def admit_grown_values(
    db: duckdb.DuckDBPyConnection, vocabulary: Vocabulary, model: Model, at: int
) -> Vocabulary:
    """Add the values that the touched rows have made large enough, and touch their other rows, which need the code.

    Every code in use keeps its meaning, so counts made earlier can be carried forward.
    """
    folded = [list(values) for values in vocabulary.folded_values] or [[] for _ in model.segments]
    for index in _crowded_columns(vocabulary, model):
        room = MOST_FOLDED_VALUES - len(folded[index])
        if room <= 0:
            continue  # the next build chooses afresh
        column, coded = f"s{index}", vocabulary.segment_codes(index)
        touched = f"SELECT {column} FROM predictions WHERE ident IN (FROM touched)"
        found = db.execute(
            f"{_ample_values('predictions', index, at)} AND {column} IN ({touched}) ORDER BY 1"
        )
        grown = [
            value for (value,) in found.fetchall() if value not in coded and is_nameable(value)
        ][:room]
        if grown:
            listed = ", ".join(map(Dialect().text, grown))
            db.execute(
                f"INSERT INTO touched SELECT ident FROM predictions WHERE {column} IN ({listed})"
            )
            folded[index] += grown
    return replace(vocabulary, folded_values=folded)


def _crowded_columns(vocabulary: Vocabulary, model: Model) -> Iterator[int]:
    """The segment columns that a target judges, and that have no place left for a new value."""
    for index, column in enumerate(model.segments):
        if (
            column in model.judged_segments
            and len(vocabulary.segment_values[index]) >= MOST_SEGMENT_VALUES
        ):
            yield index


def _ample_values(predictions: str, index: int, at: int) -> str:
    return (
        f"SELECT s{index} FROM {predictions} r WHERE t <= {at} AND s{index} IS NOT NULL"
        f" GROUP BY s{index} HAVING count(*) >= {FEWEST_ROWS_TO_JUDGE}"
    )


def _fitting(values: list[str], room: int) -> Iterator[str]:
    for value in values:
        room -= len(value.encode()) + _BYTES_AROUND_A_VALUE
        if room < 0:
            return
        yield value
