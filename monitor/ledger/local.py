"""One model's ledger: a row per prediction with its current label, kept in step with the sources."""

import hashlib
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

import duckdb
import numpy as np

from monitor.config.model import Model
from monitor.dialect import Dialect
from monitor.ledger.build import NAMED, Builder
from monitor.ledger.intake import Intake
from monitor.ledger.join import Join, label_columns, prediction_columns
from monitor.ledger.survey import Inventory
from monitor.ledger.vocabulary import MOST_SEGMENT_VALUES, Vocabulary
from monitor.sources.feed import Bookmark, Feed
from monitor.tally.counter import Frame, Sheet, Span, counting_query
from monitor.times import DAY, HOUR, WEEK

FEWEST_ROWS_TO_AMEND = 20_000  # below this, building afresh is as quick
_REBUILD_AFTER = HOUR  # keeps the rows in time order, and the account of what is left out current
_LAYOUT = 1


@dataclass
class _Memo:
    """What the ledger knows of itself. It is stored in the same transaction as the rows."""

    fingerprint: str
    since: int = 0
    history: int = 0
    at: int = 0
    built: int = 0
    bookmarks: dict[str, Bookmark] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)
    inventory: Inventory | None = None


class Ledger:
    dialect = Dialect()

    def __init__(
        self, db: duckdb.DuckDBPyConnection, model: Model, feeds: tuple[Feed, Feed | None], origin: str, lasting: bool
    ) -> None:
        """`origin` tells apart the databases that the model's sources may point to."""
        self.db, self.model, self.version = db, model, 0
        self._lasting = lasting
        described = prediction_columns(model) | (label_columns(model) if feeds[1] is None else {})
        self.predictions = Intake("predictions", described, feeds[0], lasting)
        self.labels = Intake("labels", label_columns(model), feeds[1], lasting) if feeds[1] else self.predictions
        self._intakes = list({intake.table: intake for intake in (self.predictions, self.labels)}.values())
        meaning = [_LAYOUT, duckdb.__version__, origin, model.task, model.predictions, model.labels, model.segments]
        meaning += [described, *(getattr(cut, "column", None) for cut in (model.threshold, model.negative_below))]
        self._fingerprint = hashlib.sha256(repr(meaning).encode()).hexdigest()
        self._memo: _Memo | None = None
        self._changed = False

    def sync(self, at: int, since: int, pinned: Collection[tuple[str, str]] = ()) -> Inventory:
        """Bring the rows to how they stand at `at`. All or nothing."""
        memo, self._memo = self._memo or self._recall(), None
        self.version += 2  # counts made earlier cannot be carried forward unless the rows are amended
        if self._lasting:
            self.db.begin()
        try:
            inventory = self._update(memo, at, since, pinned)
            if self._lasting:
                stored = json.dumps(asdict(memo), default=str)
                self.db.execute(f"DELETE FROM memo; INSERT INTO memo VALUES ({self.dialect.text(stored)}); COMMIT")
        except BaseException:
            with suppress(duckdb.Error):
                self.db.rollback()
            raise
        self._memo = memo
        checks = [intake.bookmark.get("checked", at) for intake in self._intakes]
        return replace(inventory, checked=min(checks))

    def history_held(self) -> int:
        """How far back the stored rows were last read."""
        self._memo = self._memo or self._recall()
        return self._memo.history

    def unmatched_share(self, inventory: Inventory, at: int) -> float:
        """Of the last week's labels, those whose prediction may lie further back than was read."""
        unmatched = inventory.left_out.get("label_without_prediction", 0)
        if not inventory.rows["labelled"]:
            return float(unmatched > 0 or self.model.labels.inline)
        if not unmatched or not self.model.labels.time:
            return 0.0
        share: float = self.db.execute(
            "SELECT coalesce(avg(CAST(ident NOT IN (SELECT ident FROM joined) AS INTEGER)), 0) FROM labels"
            f" WHERE {NAMED} AND known > {at - WEEK} AND known <= {at}"
        ).fetchall()[0][0]
        return share

    def count(
        self, sheet: Sheet, spans: Sequence[Span], changed: Span | None = None, piece: tuple[int, int] = (0, 1)
    ) -> Frame:
        if piece[1] > 1:
            sheet = sheet._replace(where=f"({sheet.where}) AND ident % {piece[1]} = {piece[0]}")
        relations = [("joined", span, str(span.sign)) for span in spans]
        if changed and self._changed:
            relations.append(("changes", changed, "sign"))
        found = self.db.execute(counting_query(sheet, relations, self.dialect)).fetchnumpy() if relations else {}
        return {name: np.asarray(column) for name, column in found.items()}

    def pieces(self, rows: int, most: int) -> int:
        return rows // most + 1

    def joining(self, vocabulary: Vocabulary) -> Join:
        return Join(self.model, vocabulary, NAMED, self.dialect)

    def _recall(self) -> _Memo:
        self.db.execute("CREATE TABLE IF NOT EXISTS memo (content VARCHAR)")
        for (content,) in self.db.execute("FROM memo").fetchall():
            stored = json.loads(content)
            if stored["fingerprint"] == self._fingerprint:
                vocabulary = Vocabulary(**stored["inventory"].pop("vocabulary"))
                return _Memo(**stored | {"inventory": Inventory(vocabulary, **stored["inventory"])})
        return _Memo(self._fingerprint)

    def _update(self, memo: _Memo, at: int, since: int, pinned: Collection[tuple[str, str]]) -> Inventory:
        # Old rows are shed a day's worth at a time, by reading afresh.
        if not since - DAY <= memo.since <= since or not self._lasting:
            memo.since, memo.bookmarks = since, {}
        self.db.execute("CREATE OR REPLACE TEMP TABLE touched (ident UBIGINT)")
        replaced = False
        for intake in self._intakes:
            intake.bookmark = memo.bookmarks.setdefault(intake.table, {})
            # A label dated by its day may seem older than its prediction.
            replaced |= intake.pull(self.db, memo.since - (0 if intake is self.predictions else DAY), at)
        amendable = memo.inventory and not replaced and abs(at - memo.built) < _REBUILD_AFTER
        inventory = self._amend(memo, memo.inventory, at) if amendable and memo.inventory else None
        if inventory is None:
            builder = Builder(self.db, self.model, self.predictions, self.labels, at)
            inventory = builder.build(pinned)
            memo.texts, memo.built = builder.texts, at
        memo.inventory, memo.at, memo.history = inventory, at, at - since
        return inventory

    def _amend(self, memo: _Memo, inventory: Inventory, at: int) -> Inventory | None:
        """Join again just the ids that changed, leaving the difference in `changes`. None asks for a fresh build."""
        held = inventory.rows["predictions"]
        if held < FEWEST_ROWS_TO_AMEND or not inventory.rows["labelled"]:
            return None
        low, high = sorted((memo.at, at))
        for intake in self._intakes:
            for time in {"t", "known"} & set(intake.columns):
                self.db.execute(
                    f"INSERT INTO touched SELECT ident FROM {intake.table} WHERE {time} > {low} AND {time} <= {high}"
                )
        touched = self.db.execute("SELECT count(*) FROM touched").fetchall()[0][0]
        self._changed = touched > 0
        if touched > held / 4 or (touched and any(self._brings_news(memo, intake, at) for intake in self._intakes)):
            return None
        self.version -= 1
        if not touched:
            return inventory
        join = self.joining(inventory.vocabulary)
        rows = join.rows(join.predictions("touched_predictions", at), join.labels("touched_labels", at))
        self.db.execute(f"""
            CREATE OR REPLACE TEMP TABLE changes AS
                SELECT *, -1 AS sign FROM joined WHERE ident IN (FROM touched) UNION ALL SELECT *, 1 FROM ({rows});
            DELETE FROM joined WHERE ident IN (FROM touched) AND t >= (SELECT min(t) FROM changes);
            INSERT INTO joined SELECT * EXCLUDE sign FROM changes WHERE sign = 1 ORDER BY t
        """)
        read = "".join(f", (SELECT count(*) FROM {intake.table})" for intake in self._intakes)
        added, labelled, oldest, newest, *counts = self.db.execute(
            "SELECT coalesce(sum(sign), 0), coalesce(sum(sign) FILTER (label IS NOT NULL), 0),"
            f" min(t) FILTER (sign = 1), max(t) FILTER (sign = 1){read} FROM changes"
        ).fetchall()[0]
        totals = {f"{intake.table}_read": count for intake, count in zip(self._intakes, counts, strict=True)}
        totals |= {"predictions": held + added, "labelled": inventory.rows["labelled"] + labelled}
        times = [time for time in (inventory.oldest, inventory.newest, oldest, newest) if time is not None]
        return replace(inventory, rows=totals, oldest=min(times), newest=min(max(times), at))

    def _brings_news(self, memo: _Memo, intake: Intake, at: int) -> bool:
        """Set aside the touched rows, and say whether they hold faults or texts that only a fresh build can judge."""
        rows = f"touched_{intake.table}"
        self.db.execute(f"CREATE OR REPLACE TEMP TABLE {rows} AS FROM {intake.table} WHERE ident IN (FROM touched)")
        columns = [column for column, kind in intake.columns.items() if kind == "VARCHAR"]
        lists = "".join(f", list(DISTINCT {column})" for column in columns)
        faults, count, *texts = self.db.execute(
            f"SELECT count(fault), count(*){lists} FROM {rows} WHERE coalesce({intake.dated_by}, {at}) <= {at}"
        ).fetchall()[0]
        return faults > count / 20 or any(
            not {*memo.texts[column], None}.issuperset(found or ())
            for column, found in zip(columns, texts, strict=True)
            if not (column[0] == "s" and len(memo.texts[column]) >= MOST_SEGMENT_VALUES)
        )
