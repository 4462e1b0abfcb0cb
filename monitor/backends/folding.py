"""Segment values that the figures fold into (other), but with enough rows for a target to judge."""

from collections.abc import Iterator
from dataclasses import replace

from monitor.backends.rows import Rows
from monitor.config.model import Model
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES, Vocabulary, is_nameable

FEWEST_ROWS_TO_JUDGE = 5  # fewer cannot stand out from chance among hundreds of values
MOST_FOLDED_VALUES = 5000  # bounds the cells that a cycle counts and judges
# Every query to an engine lists the values, and ClickHouse takes queries of up to 256 KiB.
_MOST_BYTES_IN_A_QUERY = 150_000
_BYTES_AROUND_A_VALUE = 10  # its quotes, commas and code


def recency_weight(at: int) -> str:
    """A count that favours recent rows, so that segment values long gone give way to new ones.

    A row weighs 1 / (1 + its age in days).
    """
    return f"sum(1e0 / (1e0 + ({at} - t) / 864e8))"


def with_folded_values(
    vocabulary: Vocabulary, model: Model, rows: Rows, notes: list[str]
) -> Vocabulary:
    """The vocabulary with the values to judge. Adds a note for each column that has too many."""
    folded: list[list[str]] = [[] for _ in model.segments]
    columns = full_columns(vocabulary, model)
    for index in columns:
        kept = set(vocabulary.segment_values[index])
        found = rows.query(
            f"{values_with_enough_rows(rows.relation('predictions'), index, rows.at)}"
            f" ORDER BY {recency_weight(rows.at)} DESC, 1"
            f" LIMIT {len(kept) + MOST_FOLDED_VALUES + 1}"
        )
        values = [value for (value,) in found if value not in kept and is_nameable(value)]
        judged = values[:MOST_FOLDED_VALUES]
        if model.compute == "source":
            judged = list(_fitting(judged, _MOST_BYTES_IN_A_QUERY // len(columns)))
        if len(judged) < len(values):
            notes.append(
                f"The segment {model.segments[index]} has too many values to judge each: those"
                f" beyond the {len(kept) + len(judged):,} busiest are judged together, as (other)."
            )
        folded[index] = judged
    return replace(vocabulary, folded_values=folded)


def full_columns(vocabulary: Vocabulary, model: Model) -> list[int]:
    """The segment columns that a target judges, and that have no place left for a new value."""
    return [
        index
        for index, column in enumerate(model.segments)
        if column in model.judged_segments
        and len(vocabulary.segment_values[index]) >= MOST_SEGMENT_VALUES
    ]


def values_with_enough_rows(predictions: str, index: int, at: int) -> str:
    """A query that ends in its HAVING clause."""
    return (
        f"SELECT s{index} FROM {predictions} r WHERE t <= {at} AND s{index} IS NOT NULL"
        f" GROUP BY s{index} HAVING count(*) >= {FEWEST_ROWS_TO_JUDGE}"
    )


def _fitting(values: list[str], bytes_left: int) -> Iterator[str]:
    for value in values:
        bytes_left -= len(value.encode()) + _BYTES_AROUND_A_VALUE
        if bytes_left < 0:
            return
        yield value
