"""`compute: source`: the rows stay in the user's engine, which sends back counts."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from monitor.backends.accounting import Accounting
from monitor.backends.engine.batch import INTEGERS, Batch
from monitor.backends.engine.connection import EngineConnection
from monitor.backends.engine.dialects import DIALECTS
from monitor.backends.engine.relation import Relation
from monitor.backends.engine.rows import EngineRows
from monitor.backends.engine.sketch import MOST_EXACT_SCORES, row_by_row, spread_out
from monitor.backends.interface import REBUILD_STEP, Backend
from monitor.backends.inventory import Inventory, unmatched_share
from monitor.backends.listing import ListedRow, Listing
from monitor.config.model import Model
from monitor.config.urls import backend
from monitor.counts.entities import CELL_COLUMNS, EntityRequest
from monitor.counts.query import CountQuery, Frame, Span
from monitor.counts.requests import AnyRequest
from monitor.sources.databases.connections import Connections
from monitor.sources.databases.limiter import tables_of
from monitor.sources.projection import Projection, projections
from monitor.sql.dialect import Dialect

MOST_ROWS_EXACT = 100_000  # a model with no more gets every score back
_MOST_QUERIES = 12  # in one query, which engines compile and limit in length


class Engine(Backend):
    """Counts in the user's database. Each query runs the join again, so counts come in batches."""

    holds_rows = False
    _rows: EngineRows  # set by `sync`

    def __init__(self, name: str, model: Model, connections: Connections) -> None:
        source = model.predictions.source or ""
        self.name = name
        self.model = model
        self.version = 0
        self._dialect = DIALECTS[backend(connections.url(source))]
        self.dialect: Dialect = self._dialect
        tables = tables_of(model.predictions, *model.label_sources)
        self._connection = EngineConnection(connections, source, tables, f"models.{name}")
        self._exact = True
        self._expected: dict[CountQuery, set[Span]] = {}
        self._answers: dict[tuple[CountQuery, Span], list[Frame]] = {}

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        self.version += REBUILD_STEP
        self._forget()
        relations = [self._reflect(each) for each in projections(self.name, self.model)]
        # Only now, since reflecting may begin the transaction again.
        for statement in self._dialect.preamble:
            self._connection.rows(statement)
        self._rows = EngineRows(self._connection, relations, at, since)
        inventory = Accounting(self.model, self._rows).take_inventory(pinned)
        self._exact = inventory.rows["predictions"] <= MOST_ROWS_EXACT
        return replace(inventory, checked=at)

    def end_cycle(self) -> None:
        """Give the connection back and forget the counts, until the next evaluation."""
        self._forget()
        self._connection.end()

    def unmatched_share(self, inventory: Inventory, at: int) -> float:
        return unmatched_share(self.model, inventory, self._rows.recently_unmatched)

    def expect(self, requests: Iterable[AnyRequest]) -> None:
        self._forget()
        for request in requests:
            if isinstance(request, EntityRequest):
                continue  # it is a query of its own
            if request.span.start < request.span.end:
                self._expected.setdefault(request.query, set()).add(request.span)

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        """One whole span, which has been expected."""
        [span] = spans
        return _concatenated(list(self.pieces(query, span, 1)))

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        """Scores take many times the memory of their sketch, so they come a cell at a time."""
        if span.start >= span.end:
            return
        while (query, span) not in self._answers:
            self._count_expected()
        frame = _concatenated(self._answers[query, span])
        if not query.by_score:
            yield frame
        elif self._exact:  # row by row, as from a ledger, so that the same bins are fitted
            yield row_by_row(frame)
        else:
            yield from spread_out(frame)

    def list_rows(self, listing: Listing) -> list[ListedRow]:
        after = listing.span.start
        query = listing.query(self._rows.joined(after), self._rows.ids(after))
        return listing.named(self._connection.rows(query))

    def count_by_entity(self, request: EntityRequest) -> Frame:
        joined = f"({self._rows.joined(request.span.start)})"
        return self._connection.frame(request.sql(joined, self.dialect), CELL_COLUMNS)

    def _forget(self) -> None:
        self._expected = {}
        self._answers = {}

    def _reflect(self, projection: Projection) -> Relation:
        with self._connection.session() as session:
            return Relation.reflect(projection, self._dialect, session)

    def _count_expected(self) -> None:
        queries = list(islice(self._expected, _MOST_QUERIES))
        batch = Batch({query: self._expected.pop(query) for query in queries}, self._dialect)
        most_exact = MOST_ROWS_EXACT if self._exact else MOST_EXACT_SCORES
        statement = batch.query(self._rows.joined(batch.span.start), most_exact)
        self._answers.update(batch.answers(self._connection.frame(statement, INTEGERS)))


def _concatenated(frames: Sequence[Frame]) -> Frame:
    if not frames:
        return {}
    return {name: np.concatenate([each[name] for each in frames]) for name in frames[0]}
