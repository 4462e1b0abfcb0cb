"""An engine's side of row accounting, and the query for its joined rows."""

from collections.abc import Iterator, Mapping, Sequence

from monitor.backends.engine.connection import EngineConnection
from monitor.backends.engine.relation import Relation
from monitor.backends.id_checks import FEWEST_RECURRING_IDS, RECURRENCE_GAP
from monitor.backends.join import Join, labels_since
from monitor.backends.label_rows import NEVER, label_source_columns, stacked
from monitor.backends.rows import (
    SAMPLED_ROWS,
    JoinCounts,
    Rows,
    Scan,
    faults_in_rows,
    scan_conditions,
    scanned_time,
)
from monitor.core.times import WEEK
from monitor.counts.vocabulary import Vocabulary
from monitor.sources.base import BaseSource
from monitor.sources.databases.session import Row
from monitor.sources.projection import Side
from monitor.sources.source import Fault

_HAS_ID = "ident IS NOT NULL"


class EngineRows(Rows):
    """The user's own tables. Nothing is stored, so each query runs the join again."""

    _join: Join  # set by `run_join`

    def __init__(
        self, connection: EngineConnection, relations: Sequence[Relation], at: int, since: int
    ) -> None:
        """`relations` are the predictions, then the labels unless those are inline."""
        self.at = at
        self.dialect = relations[0].dialect
        self._model = relations[0].projection.model
        self._connection = connection
        self._relations = relations
        self._since = since

    def query(self, sql: str) -> list[Row]:
        return self._connection.rows(sql)

    def relation(self, side: Side) -> str:
        predictions, *labels = self._relations
        if side == "predictions" or not labels:
            return self._rows_of(predictions)
        columns = ["ident", *label_source_columns(self._model)]
        return stacked(map(self._rows_of, labels), columns)

    def _rows_of(self, relation: Relation) -> str:
        if relation.projection.dated_by == "t":
            return f"({relation.select(self._since)})"
        return f"({relation.select(labels_since(self._model, self._since))})"

    def scans(self) -> Iterator[Scan]:
        for relation in self._relations:
            yield self._scan(relation.projection.side, relation)

    def unreadable_labels(self) -> dict[str, int]:
        return {}  # an engine's column of labels must have a numeric type

    def join_for(self, vocabulary: Vocabulary) -> Join:
        return Join(self._model, vocabulary, _HAS_ID, self.dialect)

    def run_join(self, join: Join, read: Mapping[str, int]) -> JoinCounts:
        self._join = join
        [(oldest, newest, predictions, labelled, early)] = self.query(
            "SELECT min(t), max(t), count(*), count(label), count(DISTINCT barred)"
            f" FROM ({self.joined(self._since, audited=True)}) j"
        )
        counts = JoinCounts(oldest, newest, predictions, labelled, early_labels=early)
        may_be_refused = read["predictions_read"] - predictions >= FEWEST_RECURRING_IDS
        if may_be_refused and self._model.predictions.repeats is None:
            counts.recurring_ids = self._count_recurring_ids()
        if not self._model.labels.inline:
            self._count_labels(counts)
        return counts

    def sample_ids(self, side: Side, entry: int = 0) -> list[str]:
        relation = self._relations[0 if side == "predictions" else 1 + entry]
        found = self.query(f"SELECT id FROM {self._rows_of(relation)} r LIMIT {SAMPLED_ROWS}")
        return [str(text) for (text,) in found if text is not None]

    def joined(self, after: int, *, audited: bool = False) -> str:
        """The query for the joined rows dated later than `after`.

        No earlier prediction can replace one of these, nor take its label. One can show that a
        label is not too early, though, or be another version's, and then all are read.
        """
        start = min(after, self._since) if self._join.reads_earlier_predictions else after
        distinct = not self._relations[0].has_ids
        predictions = self._predictions(start)
        rows = self._join.rows(predictions, self._labels(), distinct=distinct, audited=audited)
        if self._join.reads_earlier_predictions:
            return f"SELECT * FROM ({rows}) j WHERE t > {after}"
        return rows

    def ids(self, after: int) -> str:
        """The query for the ids of the predictions dated later than `after`, with their hashes."""
        predictions = self._relations[0].select(after)
        return f"SELECT ident, min(p.id) AS id FROM ({predictions}) p GROUP BY ident"

    def recently_unmatched(self) -> float:
        """The share of last week's labels that have no prediction."""
        unmatched, total = self._count_unmatched(
            f"SELECT ident FROM {self.relation('labels')} r"
            f" WHERE known > {self.at - WEEK} AND known <= {self.at}"
        )
        return unmatched / max(total, 1)

    def _predictions(self, after: int) -> str:
        return self._join.predictions(f"({self._relations[0].select(after)})", self.at)

    def _labels(self) -> str:
        return self._join.labels(self.relation("labels"), self.at)

    def _scan(self, side: Side, relation: Relation) -> Scan:
        time = scanned_time(self._model, side, self.dialect)
        columns = ["count(*)"]
        columns += [
            f"count(CASE WHEN {each} THEN 1 END)" for each in scan_conditions(time, self.at)
        ]
        for output in relation.fallible:
            columns += [f"count(unread_{output})", f"min(unread_{output})"]
        [(rows, future, far_future, undated, *unread)] = self.query(
            f"SELECT {', '.join(columns)} FROM {self._rows_of(relation)} r"
        )
        faults: dict[str, Fault] = {}
        for output, count, sample in zip(relation.fallible, unread[::2], unread[1::2], strict=True):
            setting = relation.columns[output].want.setting
            # An id may have several columns, and one row may be at fault in each.
            most = faults[setting].rows if setting in faults else 0
            if count > most:
                faults[setting] = Fault(setting, count, (sample,))
        in_source = faults_in_rows(list(faults.values()), rows, len(self._model.tags))
        BaseSource(relation.projection).refuse(*in_source)
        return Scan(side, rows, future, far_future, undated, list(faults.values()))

    def _count_recurring_ids(self) -> int:
        key = "ident, build" if self._model.predictions.version else "ident"
        [(recurring,)] = self.query(
            f"SELECT count(*) FROM (SELECT {key} FROM ({self._predictions(self._since)}) p"
            f" WHERE {_HAS_ID} GROUP BY {key} HAVING max(t) - min(t) > {RECURRENCE_GAP}) r"
        )
        return int(recurring)

    def _count_labels(self, counts: JoinCounts) -> None:
        """Fill in what became of the labels. Those without an id count as one."""
        join = self._join
        labels = self._labels()
        if join.separate:
            current = f"SELECT ident, label, 0 AS disputed FROM ({labels}) l"
        else:
            revisions = join.revisions(labels)
            current = f"SELECT ident, label, disputed FROM ({revisions}) l WHERE upto = {NEVER}"
        [(counts.current_labels, counts.usable_labels, counts.disputed_labels)] = self.query(
            f"SELECT count(*), count(label), count(nullif(disputed, 0)) FROM ({current}) l"
        )
        if join.labels_follow and self._model.labels.time:
            predictions = self._predictions(self._since)
            [(counts.early_labels,)] = self.query(join.count_unfollowed(predictions, labels))
        # A label may serve several rows or, if it is about a row that was not answered, none.
        if join.separate or self._model.predictions.version or self._model.labels.correct:
            usable = f"SELECT ident FROM ({current}) l WHERE label IS NOT NULL"
            counts.unmatched_labels, _ = self._count_unmatched(usable)
        else:
            counts.unmatched_labels = counts.usable_labels - counts.labelled - counts.early_labels

    def _count_unmatched(self, labels: str) -> tuple[int, int]:
        """Of the labels with an id, how many have no prediction, and how many there are."""
        scored = f"SELECT DISTINCT ident FROM ({self._predictions(self._since)}) p"
        [(total, matched)] = self.query(
            f"SELECT count(l.ident), count(p.ident) FROM ({labels}) l"
            f" LEFT JOIN ({scored}) p ON l.ident = p.ident"
        )
        return total - matched, total
