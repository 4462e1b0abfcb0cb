"""`compute: source`. It stands where a ledger does, but the rows stay in the user's engine, which sends counts."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from monitor.backends.engine.accounting import Survey
from monitor.backends.engine.batch import INTEGERS, Batch
from monitor.backends.engine.connection import EngineConnection
from monitor.backends.engine.dialects import DIALECTS
from monitor.backends.engine.relation import Relation
from monitor.backends.engine.sketch import MOST_EXACT_SCORES, spread_out
from monitor.backends.interface import Backend
from monitor.backends.inventory import Inventory, unmatched_share
from monitor.config.model import Model
from monitor.config.urls import backend
from monitor.counts.query import CountQuery, Frame, Span
from monitor.counts.requests import AnyRequest
from monitor.sources.databases.connections import Connections
from monitor.sources.projection import Projection, Side
from monitor.sources.turns import tables_of
from monitor.sql.dialect import Dialect

MOST_ROWS_EXACT = 100_000  # a model with no more gets every score back
_MOST_QUERIES = 12  # in one query, which engines compile and limit in length


class Engine(Backend):
    """Counts in the user's own database. Every query runs the join again, so counts are fetched together."""

    holds_rows = False
    _survey: Survey

    def __init__(self, name: str, model: Model, connections: Connections) -> None:
        source = model.predictions.source or ""
        self.name, self.model, self.version = name, model, 0
        self._dialect = DIALECTS[backend(connections.url(source))]
        self.dialect: Dialect = self._dialect
        self._connection = EngineConnection(
            connections, source, tables_of(model.predictions, model.labels), f"models.{name}"
        )
        self._exact = True
        self._expected: dict[CountQuery, set[Span]] = {}
        self._answers: dict[tuple[CountQuery, Span], list[Frame]] = {}

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        self.version += 2  # nothing is carried forward
        self._forget()
        predictions = self._reflect("predictions")
        labels = predictions if self.model.labels.inline else self._reflect("labels")
        for (
            statement
        ) in self._dialect.preamble:  # only now, since reflecting may begin the transaction again
            self._connection.rows(statement)
        self._survey = Survey(self._connection, predictions, labels, at, since)
        inventory = self._survey.take(pinned)
        self._exact = inventory.rows["predictions"] <= MOST_ROWS_EXACT
        return inventory

    def end_cycle(self) -> None:
        """Give the connection back and forget the counts, until the next evaluation."""
        self._forget()
        self._connection.end()

    def unmatched_share(self, inventory: Inventory, at: int) -> float:
        return unmatched_share(self.model, inventory, self._survey.recently_unmatched)

    def expect(self, requests: Iterable[AnyRequest]) -> None:
        self._forget()
        for request in requests:
            if request.span.start < request.span.end:
                self._expected.setdefault(request.query, set()).add(request.span)

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        """One whole span, which has been expected."""
        [span] = spans
        return _together(list(self.pieces(query, span, 1)))

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        """Scores that are spread out take many times the room of their runs, so they come by cell."""
        if span.start >= span.end:
            return
        while (query, span) not in self._answers:
            self._count_expected()
        frame = _together(self._answers[query, span])
        if not query.by_score:
            yield frame
        elif self._exact:  # row by row, as from a ledger, so that the same bins are fitted
            yield {
                "cell": np.repeat(frame["cell"], frame["n"]),
                "score": np.repeat(frame["low"], frame["n"]),
            }
        else:
            yield from spread_out(frame)

    def _forget(self) -> None:
        self._expected = {}
        self._answers = {}

    def _reflect(self, side: Side) -> Relation:
        with self._connection.session() as session:
            return Relation.reflect(Projection(self.name, self.model, side), self._dialect, session)

    def _count_expected(self) -> None:
        queries = list(islice(self._expected, _MOST_QUERIES))
        batch = Batch({query: self._expected.pop(query) for query in queries}, self._dialect)
        most_exact = MOST_ROWS_EXACT if self._exact else MOST_EXACT_SCORES
        statement = batch.query(self._survey.joined(batch.span.start), most_exact)
        self._answers.update(batch.answers(self._connection.frame(statement, INTEGERS)))


def _together(frames: Sequence[Frame]) -> Frame:
    return {
        name: np.concatenate([each[name] for each in frames])
        for name in (frames[0] if frames else ())
    }
