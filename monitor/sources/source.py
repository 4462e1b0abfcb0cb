"""What the ledger asks of a source of rows.

A feed hands over DuckDB SELECTs with these columns, in any order. Those that do not apply to the model are left out.

    part       BIGINT   the file or stretch of a table that the row came from
    id         VARCHAR  canonical; several columns joined into one. Absent when inline labels need none and none exists
    t          BIGINT   predictions: when the row was scored, in microseconds
    score      DOUBLE   finite or NULL; with `probabilities`, the largest
    cut        DOUBLE   the row's own `threshold`
    low_cut    DOUBLE   the row's own `negative_below`
    predicted  VARCHAR  canonical; DOUBLE in regression; with `probabilities`, the likeliest class
    s0, s1...  VARCHAR  canonical; one for each of `Model.segments`, in that order
    label      VARCHAR  canonical; DOUBLE in regression; with `constant`, that value
    known      BIGINT   labels with a `time`: when the label became known, in microseconds
    fault      VARCHAR  NULL, or "setting: text" for the row's first value that could not be read and became NULL

Canonical text is trimmed, NULL when empty, and spells a whole number without a fraction: 7.0 is "7", "007" stays.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Bookmark = dict[str, Any]


@dataclass(frozen=True)
class Batch:
    """Rows that replace the ledger's: those of `parts`, or those dated later than `after`, or with neither, all."""

    select: str | None  # None only removes
    parts: tuple[int, ...] | None = None
    after: int | None = None
    repeatable: bool = (
        False  # the SELECT is as cheap to run again as a table, and needs nothing that `pull` holds
    )


@dataclass(frozen=True)
class Fault:
    setting: str
    rows: int
    samples: tuple[str, ...]


class Source(Protocol):
    def pull(
        self, db: DuckDBPyConnection, since: int, bookmark: Bookmark, now: int
    ) -> Iterator[Batch]:
        """Yield what changed among the rows dated after `since` or not dated; nothing, if nothing did.

        The ledger runs each SELECT on `db` before asking for the next. `bookmark` is the feed's own JSON memory,
        stored in the same transaction as the rows. An empty one asks for everything, and `since` only changes along
        with an empty one. The feed sets bookmark["checked"] to `now` whenever it has compared all rows with the source.
        """

    def sample(self, db: DuckDBPyConnection, rows: int) -> list[dict[str, Any]]:
        """A few rows in the columns above, whatever their date, for messages."""

    def describe_failure(self, error: Exception) -> str:
        """Word an error that the ledger met while running one of this feed's SELECTs: where, and what to change."""

    def refuse(self, faults: Sequence[Fault], rows: int) -> None:
        """Raise UserError if so many of the `rows` could not be read that the figures would mislead."""
