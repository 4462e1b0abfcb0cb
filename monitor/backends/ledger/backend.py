"""One model's ledger: a row per prediction with its current label, kept up with the sources."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import duckdb

from monitor.backends.accounting import Accounting
from monitor.backends.interface import INCREMENTAL_STEP, REBUILD_STEP, Backend
from monitor.backends.inventory import Inventory, unmatched_share
from monitor.backends.join import Join, labels_since
from monitor.backends.ledger.amend import admit_grown_values, amend, touch_rows_dated_between
from monitor.backends.ledger.cells import EdgeRows, fetch, rowid_ranges
from monitor.backends.ledger.rows import LedgerRows
from monitor.backends.ledger.source_table import HAS_ID
from monitor.backends.ledger.tables import all_labels, source_tables
from monitor.backends.ledger.tags import pull_with_maps
from monitor.backends.listing import ListedRow, Listing
from monitor.config.model import Model
from monitor.core.times import DAY, HOUR, MINUTE, WEEK
from monitor.counts.entities import EntityRequest
from monitor.counts.query import CountQuery, Frame, Span, counting_query
from monitor.counts.vocabulary import Vocabulary
from monitor.sources.source import Bookmark, Source
from monitor.sql.dialect import Dialect

FEWEST_ROWS_TO_AMEND = 20_000  # below this, building afresh is as quick
_LARGEST_SHARE_TO_AMEND = 0.25  # amending joins in SQL, which costs more for each row than a build
_REBUILD_AFTER = HOUR  # keeps the rows in time order, and the account of what is left out current
_MOST_ROWS_REBUILT_HOURLY = 5_000_000  # a larger ledger waits longer, in proportion
_LONGEST_STEP = 15 * MINUTE  # for which the rows at every edge are few enough to fetch one by one
_LAYOUT = 2  # raise it when the tables change, so that stored ledgers are rebuilt


@dataclass
class _Checkpoint:
    """How far the ledger has got. It is stored in `memo`, in the same transaction as the rows."""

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
        sources: Sequence[Source],
        origin: str,
        persistent: bool,
    ) -> None:
        """`origin` tells apart the databases that the model's sources may point to."""
        self.db = db
        self.model = model
        self.version = 0
        self._persistent = persistent
        self.sources = sources
        self._tables = source_tables(model, sources, persistent)
        self.predictions = self._tables[0]
        self._fingerprint = _fingerprint(model, origin, self.predictions.columns)
        self._checkpoint: _Checkpoint | None = None
        self._built_at = 0
        self._amended = False  # by the last sync, and not built afresh
        self._has_changes = False  # the table `changes` holds what that amendment did
        # What was last counted, which the next cycle will want again a little further on.
        self._queries: dict[CountQuery, None] = {}
        self._edges: set[int] = set()
        self._edge_rows: EdgeRows | None = None

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        """Bring the rows to how they stand at `at`. All or nothing."""
        checkpoint = self._checkpoint or self._load_checkpoint()
        self._checkpoint = None  # after a failure, the stored one is read again
        self._edge_rows = None
        self._amended = False
        last_version = self.version
        self.version = last_version + REBUILD_STEP
        if self._persistent:
            self.db.begin()
        try:
            inventory = self._update(checkpoint, at, since, pinned)
            if self._persistent:
                self._commit(checkpoint)
        except BaseException:
            with suppress(duckdb.Error):
                self.db.rollback()
            raise
        self._checkpoint = checkpoint
        if self._amended:
            self.version = last_version + INCREMENTAL_STEP
        checked = min(table.bookmark.get("checked", at) for table in self._tables)
        return replace(inventory, checked=checked)

    def history_held(self) -> int:
        self._checkpoint = self._checkpoint or self._load_checkpoint()
        return self._checkpoint.history

    def unmatched_share(self, inventory: Inventory, at: int) -> float:
        def recent_share() -> float:
            [(share,)] = self.db.execute(
                "SELECT coalesce(avg(CAST(ident NOT IN (SELECT ident FROM joined) AS INTEGER)), 0)"
                f" FROM {all_labels(self.model)}"
                f" WHERE {HAS_ID} AND known > {at - WEEK} AND known <= {at}"
            ).fetchall()
            return float(share)

        return unmatched_share(self.model, inventory, recent_share)

    def count(self, query: CountQuery, spans: Sequence[Span], changed: Span | None = None) -> Frame:
        if changed:
            self._queries[query] = None
            self._edges.update(span.end for span in spans)
        edge_rows = self._edge_rows
        if edge_rows and (changed or not query.by_score) and edge_rows.covers(query, spans):
            return edge_rows.count(query, spans, changed)
        relations = [("joined", span, str(span.sign)) for span in spans]
        if changed and self._has_changes:
            relations.append(("changes", changed, "sign"))
        if not relations:
            return {}
        return fetch(self.db, counting_query(query, relations, self.dialect))

    def pieces(self, query: CountQuery, span: Span, one_in: int) -> Iterator[Frame]:
        def among(condition: str) -> Frame:
            return self.count(query._replace(where=f"({query.where}) AND {condition}"), [span])

        if one_in == 1:
            yield self.count(query, [span])
            return
        yield among(f"ident % {one_in} = 0")
        for rows in rowid_ranges(self.db, "joined"):
            yield among(f"ident % {one_in} <> 0 AND {rows}")

    def list_rows(self, listing: Listing) -> list[ListedRow]:
        self.predictions.read_ids(self.db, "listed_ids", listing.span)
        found = self.db.execute(listing.query("FROM joined", "SELECT DISTINCT * FROM listed_ids"))
        rows = listing.named(found.fetchall())
        self.db.execute("DROP TABLE listed_ids")
        return rows

    def count_by_entity(self, request: EntityRequest) -> Frame:
        return fetch(self.db, request.sql("joined", self.dialect))

    def joining(self, vocabulary: Vocabulary) -> Join:
        return Join(self.model, vocabulary, HAS_ID, self.dialect)

    def _load_checkpoint(self) -> _Checkpoint:
        self.db.execute("CREATE TABLE IF NOT EXISTS memo (content VARCHAR)")
        for (content,) in self.db.execute("FROM memo").fetchall():
            stored = json.loads(content)
            if stored["fingerprint"] == self._fingerprint:
                vocabulary = Vocabulary(**stored["inventory"].pop("vocabulary"))
                stored["inventory"] = Inventory(vocabulary, **stored["inventory"])
                return _Checkpoint(**stored)
        return _Checkpoint(self._fingerprint)

    def _commit(self, checkpoint: _Checkpoint) -> None:
        # If no row changed, the stored checkpoint is older but still true.
        if self._has_changes or not self._amended:
            stored = self.dialect.text(json.dumps(checkpoint, default=vars))
            self.db.execute(f"DELETE FROM memo; INSERT INTO memo VALUES ({stored})")
        self.db.commit()

    def _update(
        self, checkpoint: _Checkpoint, at: int, since: int, pinned: Collection[tuple[str, str]]
    ) -> Inventory:
        inventory = None
        replaced = self._pull(checkpoint, at, since)
        if not replaced:
            inventory = self._amend(checkpoint, at)
        if inventory is None:
            inventory = self._build(checkpoint, at, pinned)
        elif self._queries and 0 < at - checkpoint.at <= _LONGEST_STEP:
            step = at - checkpoint.at
            self._edge_rows = EdgeRows(self.db, self._queries, self._edges, step, self._has_changes)
        self._queries = {}
        self._edges = set()
        checkpoint.inventory = inventory
        checkpoint.at = at
        checkpoint.history = at - since
        return inventory

    def _pull(self, checkpoint: _Checkpoint, at: int, since: int) -> bool:
        """Read the sources. Return whether any table was replaced as a whole."""
        # Old rows are dropped a day's worth at a time, by reading afresh.
        if not self._persistent or not since - DAY <= checkpoint.since <= since:
            checkpoint.since = since
            checkpoint.bookmarks = {}
        self.db.execute("CREATE OR REPLACE TEMP TABLE touched (ident UBIGINT)")
        replaced = False
        for table in self._tables:
            oldest = checkpoint.since
            if table.dated_by != "t":
                oldest = labels_since(self.model, checkpoint.since)
            table.bookmark = checkpoint.bookmarks.setdefault(table.name, {})
            if self.model.has_score_map and table is self.predictions:
                replaced |= pull_with_maps(self.db, table, checkpoint.bookmarks, oldest, at)
            else:
                replaced |= table.pull(self.db, oldest, at)
        return replaced

    def _build(
        self, checkpoint: _Checkpoint, at: int, pinned: Collection[tuple[str, str]]
    ) -> Inventory:
        accounting = Accounting(self.model, LedgerRows(self.db, self.model, self._tables, at))
        with self.predictions.source_errors():
            inventory = accounting.take_inventory(pinned)
        checkpoint.texts = accounting.texts
        self._built_at = at
        return inventory

    def _amend(self, checkpoint: _Checkpoint, at: int) -> Inventory | None:
        """Join again only the ids that changed. None if a fresh build is due, or quicker."""
        self._built_at = self._built_at or at
        inventory = checkpoint.inventory
        if inventory is None:
            return None
        held = inventory.rows["predictions"]
        if abs(at - self._built_at) >= _REBUILD_AFTER * max(1, held / _MOST_ROWS_REBUILT_HOURLY):
            return None
        tables = self._tables
        touched = touch_rows_dated_between(self.db, tables, checkpoint.at, at)
        if touched:
            is_small = held < FEWEST_ROWS_TO_AMEND or not inventory.rows["labelled"]
            if is_small or touched > _LARGEST_SHARE_TO_AMEND * held:
                return None
            vocabulary = admit_grown_values(self.db, inventory.vocabulary, self.model, at)
            grown = replace(inventory, vocabulary=vocabulary)
            inventory = amend(
                self.db, tables, self.joining(vocabulary), grown, checkpoint.texts, at
            )
        self._amended = inventory is not None
        self._has_changes = self._amended and touched > 0
        return inventory


def _fingerprint(model: Model, origin: str, columns: dict[str, str]) -> str:
    """A hash of all that the stored rows depend on."""
    settings = [
        _LAYOUT,
        duckdb.__version__,
        origin,
        model.given_task,
        model.predictions,
        model.label_sources,
        model.labels.correct and (model.threshold, model.negative_below, model.strict),
        model.is_multilabel and (model.threshold, model.strict),
        model.segment_thresholds,
        model.segments,
        columns,
        getattr(model.threshold, "column", None),
        getattr(model.negative_below, "column", None),
        model.lower_is_positive,
        sorted(model.judged_segments),
    ]
    return hashlib.sha256(repr(settings).encode()).hexdigest()
