"""What a cycle asks of the place where a model's joined rows are."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Protocol

from monitor.backends.inventory import Inventory
from monitor.counts.query import CountQuery, Frame, Span
from monitor.counts.requests import AnyRequest
from monitor.sql.dialect import Dialect


class Backend(Protocol):
    """The local ledger, a replay of it, or the user's own engine."""

    dialect: Dialect
    version: (
        int  # one more than before when `count` can give what changed since; otherwise further on
    )
    # Whether it holds the rows itself. If not, two queries may see different rows, and scores come in no random order.
    holds_rows: bool

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        """Bring the rows after `since` to how they stand at `at`. `pinned` (segment, value) pairs are never folded."""

    def history_held(self) -> int:
        """How far back the rows that it has stored were read."""
        return 0

    def unmatched_share(self, inventory: Inventory, at: int) -> float:
        """Of the last week's labels, those whose prediction may lie further back than was read."""
        return 0.0

    def expect(self, requests: Iterable[AnyRequest]) -> None:
        """These are about to be counted, and may be counted together."""
        return

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        """The rows in `spans`, and the changes since the last version in `changed`.

        Cells may repeat. With nothing to count, the frame may be empty.
        """

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        """The span's scores, a few at a time. If it holds the rows, a random one in so many come first."""

    def end_cycle(self) -> None:
        """Let go of what only one cycle needs."""
        return
