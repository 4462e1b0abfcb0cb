"""What a cycle asks of the place that holds a model's joined rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Protocol

from monitor.backends.inventory import Inventory
from monitor.backends.listing import ListedRow, Listing
from monitor.counts.entities import EntityRequest
from monitor.counts.query import CountQuery, Frame, Span
from monitor.counts.requests import AnyRequest
from monitor.sql.dialect import Dialect

# What `sync` adds to `Backend.version`.
INCREMENTAL_STEP = 1  # `count` can give what changed since the last version
REBUILD_STEP = 2  # it cannot, so earlier counts are of no use


class Backend(Protocol):
    """The local ledger, a replay of it, or the user's own engine."""

    dialect: Dialect
    version: int
    # If it does not hold the rows itself, two queries may see different rows, and `pieces` gives
    # no random sample.
    holds_rows: bool

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        """Bring the rows after `since` to how they stand at `at`.

        The (segment, value) pairs in `pinned` are never folded into (other).
        """

    def history_held(self) -> int:
        """How far back the rows that it has stored were read."""
        return 0

    def unmatched_share(self, inventory: Inventory, at: int) -> float:
        """The share of last week's labels whose prediction may be older than what was read."""
        return 0.0

    def expect(self, requests: Iterable[AnyRequest]) -> None:
        """These are about to be counted, and may be counted together."""
        return

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        """The rows in `spans`, and the changes since the last version in `changed`.

        Cells may repeat. With nothing to count, the frame may be empty.
        """

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        """The span's scores, in pieces. With `holds_rows`, the first is a sample of 1/`one_in`."""

    def list_rows(self, listing: Listing) -> list[ListedRow]:
        """Joined rows as of the last `sync`, with their ids. It reads the predictions again."""

    def count_by_entity(self, request: EntityRequest) -> Frame:
        """The answer to the request's own SQL, on the rows as they stand."""

    def end_cycle(self) -> None:
        """Let go of what only one cycle needs."""
        return
