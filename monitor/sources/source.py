"""What the ledger asks of a source of rows.

A source hands over DuckDB SELECTs with these columns, in any order. Those that do not apply to the
model are left out. Canonical text is defined in sql/canonical.py.

    part       BIGINT   the file or stretch of a table that the row came from
    id         VARCHAR  canonical; several columns joined into one. May be absent with inline labels
    t          BIGINT   predictions: when the row was scored, in microseconds
    score      DOUBLE   finite or NULL; with `probabilities`, the largest
    cut        DOUBLE   the row's own `threshold`
    low_cut    DOUBLE   the row's own `negative_below`
    predicted  VARCHAR  canonical; DOUBLE in regression; with `probabilities`, the likeliest class
    s0, s1...  VARCHAR  canonical; one for each of `Model.segments`, in that order
    row_chance DOUBLE   `predictions.chance`; 0 if unreadable
    observable SMALLINT 1 or 0; 0 if unreadable
    amount     DOUBLE   finite and from 0 up, or NULL
    entity     UBIGINT  the hash of its canonical text, or NULL
    any_flag   SMALLINT multilabel: 1 if any of the row's scores meets its threshold, or else 0
    label      VARCHAR  canonical; DOUBLE in regression; with `constant`, that value
    known      BIGINT   labels with a `time`: when the label became known, in microseconds
    label_chance DOUBLE `labels.chance`; 0 if unreadable
    reviewer   UBIGINT  the hash of its canonical text, or NULL
    entry      SMALLINT where `labels` is a list: the source's index in it
    fault      VARCHAR  NULL, or "setting: text" for the row's first unreadable value, now NULL

A multilabel model has a row for each tag (see tags.py), which is in `s0` on the labels too.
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
    """Rows that replace the ledger's: those of `parts`, those later than `after`, or else all."""

    select: str | None  # None only removes
    parts: tuple[int, ...] | None = None
    after: int | None = None
    # The SELECT is as cheap to run again as a table, and needs nothing that `pull` holds open.
    repeatable: bool = False


@dataclass(frozen=True)
class Fault:
    """How many rows have an unreadable value in one setting's column, with examples."""

    setting: str
    rows: int
    samples: tuple[str, ...]


class Source(Protocol):
    """The predictions or the labels of one model, in files or in a database."""

    def pull(
        self, db: DuckDBPyConnection, since: int, bookmark: Bookmark, now: int
    ) -> Iterator[Batch]:
        """Yield what changed among the rows that are dated after `since`, or not dated.

        The ledger runs each SELECT on `db` before asking for the next. `bookmark` is the source's
        own JSON state, stored in the same transaction as the rows. An empty one asks for every
        row, and `since` only changes along with an empty one. The source sets bookmark["checked"]
        to `now` whenever it has looked for changes in all rows.
        """

    def sample(self, db: DuckDBPyConnection, rows: int) -> list[dict[str, Any]]:
        """A few rows in the columns above, whatever their date, for messages."""

    def describe_failure(self, error: Exception) -> str:
        """The message for an error that the ledger met in one of this source's SELECTs."""

    def refuse(self, faults: Sequence[Fault], rows: int) -> None:
        """Raise UserError if so many of the `rows` are unreadable that figures would mislead."""
