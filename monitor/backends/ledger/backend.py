"""One model's ledger: a row per prediction with its current label, kept in step with the sources."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import duckdb

from monitor.backends.folding import admit_grown_values
from monitor.backends.interface import Backend
from monitor.backends.inventory import Inventory, unmatched_share
from monitor.backends.join import Join, label_columns, labels_since, prediction_columns
from monitor.backends.ledger.accounting import NAMED, Builder
from monitor.backends.ledger.amend import amend, note_passing_time
from monitor.backends.ledger.cells import EdgeRows, fetch, stretches
from monitor.backends.ledger.source_table import SourceTable
from monitor.config.model import Model
from monitor.core.times import DAY, HOUR, MINUTE, WEEK
from monitor.counts.query import CountQuery, Frame, Span, counting_query
from monitor.counts.vocabulary import Vocabulary
from monitor.sources.source import Bookmark, Source
from monitor.sql.dialect import Dialect

FEWEST_ROWS_TO_AMEND = 20_000  # below this, building afresh is as quick
_REBUILD_AFTER = HOUR  # keeps the rows in time order, and the account of what is left out current
_LONGEST_STEP = 15 * MINUTE  # for which the rows at every edge are few enough to fetch one by one
_LAYOUT = 2


@dataclass
class _Checkpoint:
    """What the ledger knows of itself. It is stored in the same transaction as the rows."""

    fingerprint: str
    since: int = 0
    history: int = 0
    at: int = 0
    bookmarks: dict[str, Bookmark] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)
    inventory: Inventory | None = None


class Ledger(Backend):
    """One model's joined rows in the embedded DuckDB."""

    dialect = Dialect()
    holds_rows = True

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        model: Model,
        sources: tuple[Source, Source | None],
        origin: str,
        persistent: bool,
    ) -> None:
        """`origin` tells apart the databases that the model's sources may point to."""
        self.db, self.model, self.version = db, model, 0
        self._persistent = persistent
        described = prediction_columns(model) | (label_columns(model) if sources[1] is None else {})
        self.predictions = SourceTable("predictions", described, sources[0], persistent)
        self.labels = (
            SourceTable("labels", label_columns(model), sources[1], persistent)
            if sources[1]
            else self.predictions
        )
        self._tables = list(
            {table.name: table for table in (self.predictions, self.labels)}.values()
        )
        meaning = [
            _LAYOUT,
            duckdb.__version__,
            origin,
            model.task,
            model.predictions,
            model.labels,
            model.segments,
        ]
        meaning += [
            described,
            *(getattr(cut, "column", None) for cut in (model.threshold, model.negative_below)),
        ]
        meaning += [model.lower_is_positive, sorted(model.judged_segments)]
        self._fingerprint = hashlib.sha256(repr(meaning).encode()).hexdigest()
        self._memo: _Checkpoint | None = None
        self._changed, self._carried, self._built = False, False, 0
        # What was last counted, which the next cycle will want again a little further on.
        self._queries: dict[CountQuery, None] = {}
        self._edges: set[int] = set()
        self._edge_rows: EdgeRows | None = None

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        """Bring the rows to how they stand at `at`. All or nothing."""
        memo, self._memo = self._memo or self._recall(), None
        self._edge_rows = None
        self._carried = False
        self.version += (
            2  # counts made earlier cannot be carried forward unless the rows are amended
        )
        if self._persistent:
            self.db.begin()
        try:
            inventory = self._update(memo, at, since, pinned)
            if self._persistent and not self._changed and self._carried:
                self.db.commit()  # the stored memo is older, but still true of the rows
            elif self._persistent:
                stored = json.dumps(memo, default=vars)
                self.db.execute(
                    f"DELETE FROM memo; INSERT INTO memo VALUES ({self.dialect.text(stored)}); COMMIT"
                )
        except BaseException:
            with suppress(duckdb.Error):
                self.db.rollback()
            raise
        self._memo = memo
        checks = [table.bookmark.get("checked", at) for table in self._tables]
        return replace(inventory, checked=min(checks))

    def history_held(self) -> int:
        """How far back the stored rows were last read."""
        self._memo = self._memo or self._recall()
        return self._memo.history

    def unmatched_share(self, inventory: Inventory, at: int) -> float:
        query = (
            "SELECT coalesce(avg(CAST(ident NOT IN (SELECT ident FROM joined) AS INTEGER)), 0) FROM labels"
            f" WHERE {NAMED} AND known > {at - WEEK} AND known <= {at}"
        )
        return unmatched_share(
            self.model, inventory, lambda: self.db.execute(query).fetchall()[0][0]
        )

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        if changed:
            self._queries[query] = None
            self._edges.update(span.end for span in spans)
        if (
            self._edge_rows
            and (changed or not query.by_score)
            and self._edge_rows.covers(query, spans)
        ):
            return self._edge_rows.count(query, spans, changed)
        relations = [("joined", span, str(span.sign)) for span in spans]
        if changed and self._changed:
            relations.append(("changes", changed, "sign"))
        return fetch(self.db, counting_query(query, relations, self.dialect)) if relations else {}

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        def among(condition: str) -> Frame:
            return self.count(query._replace(where=f"({query.where}) AND {condition}"), [span])

        if one_in == 1:
            yield self.count(query, [span])
            return
        yield among(f"ident % {one_in} = 0")
        for rows in stretches(self.db, "joined"):
            yield among(f"ident % {one_in} <> 0 AND {rows}")

    def joining(self, vocabulary: Vocabulary) -> Join:
        return Join(self.model, vocabulary, NAMED, self.dialect)

    def _recall(self) -> _Checkpoint:
        self.db.execute("CREATE TABLE IF NOT EXISTS memo (content VARCHAR)")
        for (content,) in self.db.execute("FROM memo").fetchall():
            stored = json.loads(content)
            if stored["fingerprint"] == self._fingerprint:
                vocabulary = Vocabulary(**stored["inventory"].pop("vocabulary"))
                return _Checkpoint(
                    **stored | {"inventory": Inventory(vocabulary, **stored["inventory"])}
                )
        return _Checkpoint(self._fingerprint)

    def _update(
        self, memo: _Checkpoint, at: int, since: int, pinned: Collection[tuple[str, str]]
    ) -> Inventory:
        # Old rows are shed a day's worth at a time, by reading afresh.
        if not since - DAY <= memo.since <= since or not self._persistent:
            memo.since, memo.bookmarks = since, {}
        self.db.execute("CREATE OR REPLACE TEMP TABLE touched (ident UBIGINT)")
        replaced = False
        for table in self._tables:
            table.bookmark = memo.bookmarks.setdefault(table.name, {})
            oldest = (
                memo.since if table is self.predictions else labels_since(self.model, memo.since)
            )
            replaced |= table.pull(self.db, oldest, at)
        inventory = None if replaced else self._amend(memo, at)
        self._queries, self._edges = {}, set()
        if inventory is None:
            builder = Builder(self.db, self.model, self.predictions, self.labels, at)
            inventory = builder.build(pinned)
            memo.texts, self._built = builder.texts, at
        memo.inventory, memo.at, memo.history = inventory, at, at - since
        return inventory

    def _amend(self, memo: _Checkpoint, at: int) -> Inventory | None:
        inventory, self._built = memo.inventory, self._built or at
        held = inventory.rows["predictions"] if inventory else 0
        if inventory is None or abs(at - self._built) >= _REBUILD_AFTER * max(1, held / 5e6):
            return None
        touched = note_passing_time(self.db, self._tables, memo.at, at)
        if touched > held / 4 or (
            touched and (held < FEWEST_ROWS_TO_AMEND or not inventory.rows["labelled"])
        ):
            return None
        if touched:
            inventory = replace(
                inventory,
                vocabulary=admit_grown_values(self.db, inventory.vocabulary, self.model, at),
            )
            inventory = amend(
                self.db,
                self._tables,
                self.joining(inventory.vocabulary),
                inventory,
                memo.texts,
                at,
            )
        if inventory:
            self.version, self._changed, self._carried = self.version - 1, touched > 0, True
            if self._queries and 0 < at - memo.at <= _LONGEST_STEP:
                self._edge_rows = EdgeRows(
                    self.db, self._queries, self._edges, at - memo.at, self._changed
                )
        return inventory
