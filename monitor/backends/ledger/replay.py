"""A ledger's past: its rows as they stood at any time, using only what was known by then."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from monitor.backends.interface import INCREMENTAL_STEP, Backend
from monitor.backends.inventory import Inventory
from monitor.backends.ledger.backend import Ledger
from monitor.backends.ledger.cells import cell_columns, fetch, picked
from monitor.backends.ledger.facts import facts_query
from monitor.backends.listing import ListedRow, Listing
from monitor.counts.entities import EntityRequest
from monitor.counts.query import Array, CountQuery, Frame, Span
from monitor.counts.vocabulary import Vocabulary

_MOST_QUERIES_HELD = 24  # each holds arrays as long as the facts


class _Events:
    """One time for each fact, sorted for searching."""

    def __init__(self, times: Array) -> None:
        self._facts = np.argsort(times)
        self._times = times[self._facts]

    def between(self, start: int, end: int) -> Array:
        """The facts with start < time <= end."""
        first, last = np.searchsorted(self._times, (start, end), "right")
        return self._facts[first:last]


class Replay(Backend):
    """A fact is a prediction with one state of its label, true from `since` until `upto`.

    Each query's cells are computed once, for all facts. A step then picks the facts that it needs.
    """

    holds_rows = True

    def __init__(
        self, ledger: Ledger, vocabulary: Vocabulary, until: int, undated_wait: int
    ) -> None:
        """Labels without a time are taken to have come `undated_wait` after their prediction."""
        self.dialect = ledger.dialect
        self.version = 0
        self._db = ledger.db
        self._vocabulary = vocabulary
        query = facts_query(ledger.joining(vocabulary), until, undated_wait)
        self._db.execute(f"CREATE OR REPLACE TEMP TABLE facts AS {query}")
        facts = self._of_each_fact("t, since, upto, ident")
        self._t = facts["t"]
        self._since = facts["since"]
        self._upto = facts["upto"]
        self._ident = facts["ident"]
        self._beginnings = _Events(self._since)
        self._endings = _Events(self._upto)
        self._at: int | None = None
        self._changed = self._changed_at = self._signs = np.empty(0, np.int64)
        self._columns = lru_cache(_MOST_QUERIES_HELD)(self._fetch_cells)
        self._held: dict[Span, Array] = {}

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        before = at if self._at is None else self._at
        self._at = at
        began = self._beginnings.between(before, at)
        began = began[self._upto[began] > at]
        ended = self._endings.between(before, at)
        ended = ended[self._since[ended] <= before]
        self._changed = np.concatenate([began, ended])
        self._changed_at = self._t[self._changed]
        self._signs = np.repeat([1, -1], [len(began), len(ended)])
        self._held = {}
        self.version += INCREMENTAL_STEP
        first, last = np.searchsorted(self._t, (since, at), "right").tolist()
        if first == last:
            return Inventory(self._vocabulary, newest=int(self._t[last - 1]) if last else None)
        return Inventory(self._vocabulary, int(self._t[first]), int(self._t[last - 1]))

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        chosen = [self._true_in(span._replace(sign=1)) for span in spans]
        signs = [np.full(len(facts), span.sign) for facts, span in zip(chosen, spans, strict=True)]
        if changed:
            inside = (self._changed_at > changed.start) & (self._changed_at <= changed.end)
            chosen.append(self._changed[inside])
            signs.append(self._signs[inside])
        return picked(query, self._columns(query), np.concatenate(chosen), np.concatenate(signs))

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        facts = self._true_in(span)
        if one_in > 1:
            sampled = self._ident[facts] % one_in == 0
            yield picked(query, self._columns(query), facts[sampled], None)
            facts = facts[~sampled]
        yield picked(query, self._columns(query), facts, None)

    def count_by_entity(self, request: EntityRequest) -> Frame:
        true_now = f"(FROM facts WHERE since <= {self._at} AND upto > {self._at})"
        return fetch(self._db, request.sql(true_now, self.dialect))

    def list_rows(self, listing: Listing) -> list[ListedRow]:
        raise NotImplementedError("rows of the past are listed by a ledger synced to that time")

    def _true_in(self, span: Span) -> Array:
        if span not in self._held:
            first, last = np.searchsorted(self._t, span[:2], "right").tolist()
            true = (self._since[first:last] <= self._at) & (self._upto[first:last] > self._at)
            self._held[span] = np.flatnonzero(true) + first
        return self._held[span]

    def _fetch_cells(self, query: CountQuery) -> Frame:
        columns = ", ".join(
            f"{sql} AS {name}" for name, sql in cell_columns(query, self.dialect).items()
        )
        return self._of_each_fact(columns)

    def _of_each_fact(self, columns: str) -> Frame:
        """In the table's order, which DuckDB gives up when it turns a long IN list into a join."""
        frame = fetch(self._db, f"SELECT rowid AS place, {columns} FROM facts")
        places = frame.pop("place")
        if (places[1:] > places[:-1]).all():
            return frame
        order = np.argsort(places, kind="stable")
        return {name: column[order] for name, column in frame.items()}
