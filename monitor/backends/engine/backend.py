"""`compute: source`. It stands where a ledger does, but the rows stay in the user's engine, which sends counts."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np

from monitor.backends.engine.batch import INTEGERS, Batch
from monitor.backends.engine.dialects import DIALECTS
from monitor.backends.engine.relation import Relation
from monitor.backends.engine.sketch import MOST_EXACT_SCORES, spread_out
from monitor.backends.engine.survey import Survey
from monitor.backends.engine.visit import Visit
from monitor.backends.inventory import Inventory, unmatched_share
from monitor.config.model import Model
from monitor.config.urls import backend
from monitor.counts.query import CountQuery, Frame, Span
from monitor.sources.databases.connections import Connections
from monitor.sources.projection import Projection, Side
from monitor.sources.turns import tables_of
from monitor.sql.dialect import Dialect

MOST_ROWS_EXACT = 100_000  # a model with no more gets every score back
_MOST_QUERIES = 12  # in one query, which engines compile and limit in length


class Engine:
    _survey: Survey

    def __init__(self, name: str, model: Model, connections: Connections) -> None:
        source = model.predictions.source or ""
        self.name, self.model, self.version = name, model, 0
        self._dialect = DIALECTS[backend(connections.url(source))]
        self.dialect: Dialect = self._dialect
        self._visit = Visit(connections, source, tables_of(model.predictions, model.labels), f"models.{name}")
        self.windows: set[Span] = set()  # the spans of this evaluation's windows, settled or not
        self._exact = True
        self._expected: dict[CountQuery, set[Span]] = {}
        self._answers: dict[tuple[CountQuery, Span], list[Frame]] = {}

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        self.version += 2  # nothing is carried forward
        self._forget()
        predictions = self._reflect("predictions")
        labels = predictions if self.model.labels.inline else self._reflect("labels")
        for statement in self._dialect.preamble:  # only now, since reflecting may begin the transaction again
            self._visit.rows(statement)
        self._survey = Survey(self._visit, predictions, labels, at, since)
        inventory = self._survey.take(pinned)
        self._exact = inventory.rows["predictions"] <= MOST_ROWS_EXACT
        return inventory

    def rest(self) -> None:
        """Give the connection back and forget the counts, until the next evaluation."""
        self._forget()
        self._visit.end()

    def history_held(self) -> int:
        return 0

    def unmatched_share(self, inventory: Inventory, at: int) -> float:
        return unmatched_share(self.model, inventory, self._survey.recently_unmatched)

    def expect(self, query: CountQuery, span: Span) -> None:
        """Have this counted along with whatever is counted next."""
        if span.start < span.end and (query, span) not in self._answers:
            self._expected.setdefault(query, set()).add(span)

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        """One whole span: see EngineTally."""
        [span] = spans
        return _together(list(self.parts(query, span)))

    def parts(self, query: CountQuery, span: Span) -> Iterator[Frame]:
        """The span's counts. Scores that are spread out take many times the room of their runs, so come by cell."""
        if span.start >= span.end:
            return
        for wanted in (span, *self._likely_next(query, span)):
            self.expect(query, wanted)
        while (query, span) not in self._answers:
            self._count_expected()
        frame = _together(self._answers[query, span])
        if not query.by_score:
            yield frame
        elif self._exact:  # row by row, as from a ledger, so that the same bins are fitted
            yield {"cell": np.repeat(frame["cell"], frame["n"]), "score": np.repeat(frame["low"], frame["n"])}
        else:
            yield from spread_out(frame)

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        yield self.count(query, [span])

    def _forget(self) -> None:
        self.windows, self._expected, self._answers = set(), {}, {}

    def _likely_next(self, query: CountQuery, span: Span) -> list[Span]:
        """What is asked of one window is soon asked of it at its other ends, and unless costly, of other windows."""
        if span not in self.windows or (query, span) in self._answers or query in self._expected:
            return []
        return [
            other
            for other in self.windows
            if other.end - other.start == span.end - span.start or (other.end == span.end and not query.by_score)
        ]

    def _reflect(self, side: Side) -> Relation:
        with self._visit.session() as session:
            return Relation.reflect(Projection(self.name, self.model, side), self._dialect, session)

    def _count_expected(self) -> None:
        queries = list(islice(self._expected, _MOST_QUERIES))
        batch = Batch({query: self._expected.pop(query) for query in queries}, self._dialect)
        query = batch.query(
            self._survey.joined(batch.span.start), MOST_ROWS_EXACT if self._exact else MOST_EXACT_SCORES
        )
        self._answers.update(batch.answers(self._visit.frame(query, INTEGERS)))


def _together(frames: Sequence[Frame]) -> Frame:
    return {name: np.concatenate([each[name] for each in frames]) for name in (frames[0] if frames else ())}
