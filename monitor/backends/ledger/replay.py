"""A ledger's past: its rows as they stood at any time, using only what was known by then."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from monitor.backends.interface import Backend
from monitor.backends.inventory import Inventory
from monitor.backends.join import NEVER
from monitor.backends.ledger.backend import Ledger
from monitor.backends.ledger.cells import cell_columns, fetch, picked
from monitor.counts.query import Array, CountQuery, Frame, Span
from monitor.counts.unusable import RETRACTED
from monitor.counts.vocabulary import Vocabulary

_MOST_QUERIES_HELD = 24


class Replay(Backend):
    """A fact is a prediction with one state of its label, true from `since` until `upto`.

    The ledger works out each sheet's cells once, for all facts. A step then only picks out the facts that it needs.
    """

    holds_rows = True

    def __init__(
        self, ledger: Ledger, vocabulary: Vocabulary, until: int, undated_wait: int
    ) -> None:
        """Labels without a time are taken to have come `undated_wait` after their prediction."""
        self.dialect, self.version = ledger.dialect, 0
        self._db, self._vocabulary = ledger.db, vocabulary
        self._db.execute(
            f"CREATE OR REPLACE TEMP TABLE facts AS {_facts(ledger, vocabulary, until, undated_wait)}"
        )
        self._t, self._since, self._upto, self._ident = fetch(
            self._db, "SELECT t, since, upto, ident FROM facts"
        ).values()
        self._events = [
            (order := np.argsort(each), each[order]) for each in (self._since, self._upto)
        ]
        self._at: int | None = None
        self._changed = self._changed_at = self._signs = np.empty(0, np.int64)
        self._columns = lru_cache(_MOST_QUERIES_HELD)(self._work_out)
        self._held: dict[Span, Array] = {}

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        before, self._at = at if self._at is None else self._at, at
        came, went = (
            order[slice(*np.searchsorted(times, (before, at), "right"))]
            for order, times in self._events
        )
        came, went = came[self._upto[came] > at], went[self._since[went] <= before]
        self._changed = np.concatenate([came, went])
        self._changed_at, self._signs = (
            self._t[self._changed],
            np.repeat([1, -1], [len(came), len(went)]),
        )
        self._held = {}
        self.version += 1
        first, last = np.searchsorted(self._t, (since, at), "right").tolist()
        if first == last:
            return Inventory(self._vocabulary, newest=int(self._t[last - 1]) if last else None)
        return Inventory(self._vocabulary, int(self._t[first]), int(self._t[last - 1]))

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        chosen = [self._true_in(span._replace(sign=1)) for span in spans]
        signs = [np.full(len(facts), span.sign) for facts, span in zip(chosen, spans, strict=True)]
        if changed:
            inside = (self._changed_at > changed.start) & (self._changed_at <= changed.end)
            chosen, signs = [*chosen, self._changed[inside]], [*signs, self._signs[inside]]
        facts, n = np.concatenate(chosen), np.concatenate(signs)
        return picked(query, self._columns(query), facts, n)

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        facts = self._true_in(span)
        if one_in > 1:
            sampled = self._ident[facts] % one_in == 0
            yield picked(query, self._columns(query), facts[sampled], None)
            facts = facts[~sampled]
        yield picked(query, self._columns(query), facts, None)

    def _true_in(self, span: Span) -> Array:
        if span not in self._held:
            first, last = np.searchsorted(self._t, span[:2], "right").tolist()
            true = (self._since[first:last] <= self._at) & (self._upto[first:last] > self._at)
            self._held[span] = np.flatnonzero(true) + first
        return self._held[span]

    def _work_out(self, query: CountQuery) -> Frame:
        columns = ", ".join(
            f"{sql} AS {name}" for name, sql in cell_columns(query, self.dialect).items()
        )
        return fetch(self._db, f"SELECT {columns} FROM facts")


def _facts(ledger: Ledger, vocabulary: Vocabulary, until: int, undated_wait: int) -> str:
    join, labels = ledger.joining(vocabulary), ledger.model.labels
    described = ", ".join(f"p.{column}" for column in join.described)
    predictions = join.predictions("(FROM predictions SEMI JOIN eventful USING (ident))", until)
    predictions = join.successions(join.first_scorings(predictions))
    known = "known" if labels.time else "NULL"
    if labels.inline:
        labelled = f"SELECT *, {NEVER} AS ends, true AS earliest FROM ({predictions}) p"
    else:
        revisions = join.revisions(
            join.labels("(FROM labels SEMI JOIN eventful USING (ident))", until)
        )
        match = " AND l.since >= p.t" if join.labels_follow else ""
        match += " AND l.since < p.next_t" if join.separate else ""
        taken = ", ".join(f"{value} AS {column}" for column, value in join.taken_label().items())
        # A later label that belongs to a later prediction does not end this one.
        ends = (
            f"CASE WHEN l.upto < p.next_t THEN l.upto ELSE {NEVER} END"
            if join.separate
            else "l.upto"
        )
        labelled = f"""
            SELECT p.*, {taken}, coalesce({ends}, {NEVER}) AS ends,
                l.since IS NULL OR l.previous < {"p.t" if join.labels_follow else -NEVER} AS earliest
            FROM ({predictions}) p LEFT JOIN (
                SELECT *, lag(since, 1, {-NEVER - 1}) OVER (PARTITION BY ident ORDER BY since) AS previous
                FROM ({revisions})
            ) l ON l.ident = p.ident{match}"""
    blank = ", ".join(f"NULL AS {column}" for column in join.labelling)
    # An id with one prediction and at most one label has had no other life than the one that the ledger shows.
    tables = ["predictions"] if labels.inline else ["predictions", "labels"]
    eventful = " UNION ".join(
        f"SELECT ident FROM {table} GROUP BY ident HAVING count(*) > {int(not join.separate)}"
        for table in tables
    )
    plain = f"SELECT *, {NEVER} AS next_t, {NEVER} AS ends, true AS earliest FROM joined ANTI JOIN eventful USING (ident)"
    return f"""
        WITH eventful AS MATERIALIZED ({eventful}), lives AS MATERIALIZED (
            SELECT *, {NEVER if join.separate else "next_t"} AS replaced,
                CASE WHEN {known} IS NOT NULL THEN greatest(t, {known})
                    WHEN label IS NOT NULL OR unusable > {RETRACTED} THEN least(t + {undated_wait}, ends)
                    ELSE ends END AS arrives
            FROM ({plain} UNION ALL BY NAME {labelled})
        )
        SELECT * FROM (
            SELECT {described}, {", ".join(join.labelling)}, arrives AS since, least(ends, replaced) AS upto
            FROM lives p
            UNION ALL SELECT {described}, {blank}, t, least(arrives, replaced) FROM lives p WHERE earliest
        ) WHERE since < upto ORDER BY t"""
