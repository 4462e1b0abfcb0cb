"""What row accounting needs of a backend. Only this differs between the ledger and an engine."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from monitor.backends.join import Join
from monitor.config.model import Model
from monitor.core.tags import in_rows
from monitor.core.times import MINUTE
from monitor.counts.vocabulary import Vocabulary
from monitor.sources.projection import Side
from monitor.sources.source import Fault
from monitor.sql.dialect import Dialect

CLOCK_SKEW = 5 * MINUTE  # a live source is always a little ahead of an evaluation
SAMPLED_ROWS = 200  # enough to show how a source spells its ids


@dataclass(frozen=True)
class Scan:
    """The rows read from one source, before any join."""

    side: Side
    rows: int
    future: int  # dated after the evaluation
    far_future: int  # by more than CLOCK_SKEW
    undated: int
    faults: Sequence[Fault]  # at most one for each setting


def faults_in_rows(faults: Sequence[Fault], read: int, tags: int) -> tuple[list[Fault], int]:
    """The faults and the rows that were `read`, counted as in a source whose rows have tags."""
    return [replace(each, rows=in_rows(each.rows, tags)) for each in faults], in_rows(read, tags)


def scanned_time(model: Model, side: Side, dialect: Dialect) -> str:
    """SQL for the time from which one of a side's rows exists."""
    if side == "predictions":
        return "t"
    return "known" if model.has_label_times else dialect.integer("NULL")


def scan_conditions(time: str, at: int) -> list[str]:
    """The SQL conditions for a `Scan`'s future, far_future and undated rows, in that order."""
    return [f"{time} > {at}", f"{time} > {at + CLOCK_SKEW}", f"{time} IS NULL"]


@dataclass
class JoinCounts:
    """What joining predictions to labels found."""

    oldest: int | None = None  # prediction times
    newest: int | None = None
    predictions: int = 0
    labelled: int = 0
    recurring_ids: int = 0  # scored again more than RECURRENCE_GAP later
    current_labels: int = 0  # not replaced by a later label of the id
    usable_labels: int = 0  # current, and with a class or a number
    unmatched_labels: int = 0  # usable, but with no prediction
    disputed_labels: int = 0
    early_labels: int = 0  # dated too long before their prediction


class Rows(Protocol):
    """One model's rows as they were read, at one evaluation time."""

    dialect: Dialect
    at: int

    def query(self, sql: str) -> Sequence[Sequence[Any]]: ...

    def relation(self, side: Side) -> str:
        """What to put after FROM for one side's rows, of all its sources.

        Inline labels are the predictions' rows."""

    def scans(self) -> Iterable[Scan]:
        """One for each source. Raises UserError if too many of a source's rows are unreadable."""

    def unreadable_labels(self) -> dict[str, int]:
        """In regression, the faults of labels that are no number, with the rows of each."""

    def join_for(self, vocabulary: Vocabulary) -> Join: ...

    def run_join(self, join: Join, read: Mapping[str, int]) -> JoinCounts:
        """Make the joined rows ready to be counted. `read` is the rows read so far, by stage."""

    def sample_ids(self, side: Side, entry: int = 0) -> list[str]:
        """The ids of up to SAMPLED_ROWS rows, as texts. `entry` says which label source."""
