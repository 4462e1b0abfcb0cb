"""The SQL that gives each prediction its label, for the ledger and for users' own engines alike.

It starts from relations with a feed's columns, the id being `ident`, and ends with the rows that the tally counts.
"""

from dataclasses import dataclass

from monitor.config.model import Model, ThresholdColumn
from monitor.core.times import DAY, SECOND
from monitor.counts.unusable import DISPUTED, RETRACTED, UNQUOTED, UNREADABLE, USABLE, quoted_codes
from monitor.counts.vocabulary import Vocabulary
from monitor.sql.dialect import Dialect

NEVER = 2**62
LABEL_LEAD = DAY  # how much older than its prediction a label may seem, by clock skew or by carrying only a date


def labels_since(model: Model, since: int) -> int:
    """How far back labels are read, for the predictions after `since`."""
    oldest = since - LABEL_LEAD
    return min(oldest, 0) if model.labels.known_in_advance else oldest


def prediction_columns(model: Model) -> dict[str, str]:
    """The type of each column that describes one of this model's predictions."""
    rows = model.predictions
    wanted = {
        "score": model.scored,
        "cut": isinstance(model.threshold, ThresholdColumn),
        "low_cut": isinstance(model.negative_below, ThresholdColumn),
    }
    columns = {"t": "BIGINT"} | {column: "DOUBLE" for column, present in wanted.items() if present}
    if rows.predicted or rows.probabilities or model.task == "regression":
        columns["predicted"] = label_columns(model)["label"]
    return columns | {f"s{index}": "VARCHAR" for index in range(len(model.segments))}


def label_columns(model: Model) -> dict[str, str]:
    label = {"label": "DOUBLE" if model.task == "regression" else "VARCHAR"}
    return label | ({"known": "BIGINT"} if model.labels.time else {})


@dataclass(frozen=True)
class Join:
    model: Model
    vocabulary: Vocabulary
    has_id: str  # the SQL condition for a row with an id; one without always counts
    dialect: Dialect

    @property
    def separate(self) -> bool:
        return self.model.predictions.repeats == "separate"

    @property
    def bars_early_labels(self) -> bool:
        """Whether a label dated long before its id was scored is taken to be that of an earlier user of the id."""
        labels = self.model.labels
        return bool(labels.time) and not (labels.inline or labels.known_in_advance or self.separate)

    @property
    def needs_first_scoring(self) -> bool:
        """Whether a prediction's label depends on the earlier predictions of its id."""
        rows = self.model.predictions
        return self.bars_early_labels and bool(rows.repeats or rows.version)

    @property
    def labels_follow(self) -> bool:
        """Whether a label is only for the latest prediction before it."""
        return self.separate and not self.model.labels.known_in_advance

    @property
    def described(self) -> list[str]:
        """The columns of a joined row that come from its prediction."""
        return ["ident", *prediction_columns(self.model)]

    @property
    def labelling(self) -> list[str]:
        """The columns of a joined row that come from its labels.

        `mistaken_for` is the seconds from a first label of another class to this one. `unusable` says why a label
        that was given is NULL.
        """
        return [
            *label_columns(self.model),
            "unusable",
            *(["mistaken_for"] if self.model.tracks_corrections else []),
        ]

    def predictions(self, relation: str, at: int) -> str:
        """The predictions that exist at `at`, with codes in place of texts, and scores that rise towards positive."""
        coded = {column: f"p.{column}" for column in self.described}
        if self.model.lower_is_positive:
            coded["score"] = "0 - p.score"  # unlike -p.score, never a negative zero
        if "predicted" in coded and self.model.task != "regression":
            coded["predicted"] = self.dialect.lookup("p.predicted", self.vocabulary.predicted_codes)
        for index, values in enumerate(self.vocabulary.segment_values):
            kept = self.dialect.lookup(f"p.s{index}", self.vocabulary.segment_codes(index))
            rest = f"CASE WHEN p.s{index} IS NULL THEN {len(values)} ELSE {len(values) + 1} END"
            coded[f"s{index}"] = f"CAST(coalesce({kept}, {rest}) AS SMALLINT)"
        if self.model.predictions.version:
            coded["build"] = (
                f"p.s{self.model.segments.index(self.model.predictions.version)}"  # never folded
            )
        if self.model.labels.inline:
            coded |= self._label("p")
            if self.model.labels.time:
                for column in ("label", "unusable"):
                    coded[column] = (
                        f"CASE WHEN coalesce(p.known, {at}) <= {at} THEN {coded[column]} END"
                    )
        return f"SELECT {_listed(coded)} FROM {relation} p WHERE p.t <= {at}"

    def labels(self, relation: str, at: int) -> str:
        existing = f" WHERE l.known IS NULL OR l.known <= {at}" if self.model.labels.time else ""
        return f"SELECT l.ident AS ident, {_listed(self._label('l'))} FROM {relation} l{existing}"

    def successions(self, predictions: str) -> str:
        """Each prediction with `next_t`, when its id and version were next scored."""
        # Equal times are ordered by content, so that the outcome does not depend on the order of reading.
        order = [*self.described[1:], *(self.labelling if self.model.labels.inline else ())]
        window = (
            f"PARTITION BY ident{', build' if self.model.predictions.version else ''} ORDER BY "
        )
        window += ", ".join(f"{column} NULLS FIRST" for column in order)
        next_t = f"CASE WHEN {self.has_id} THEN {self.dialect.next_value('t', window, NEVER)} ELSE {NEVER} END"
        return f"SELECT p.*, {next_t} AS next_t FROM ({predictions}) p"

    def first_scorings(self, predictions: str) -> str:
        """Each prediction with `first_t`, when the thing that its id names was first scored."""
        first = "min(t) OVER (PARTITION BY ident)" if self.needs_first_scoring else "t"
        if self.needs_first_scoring and not self.model.predictions.repeats:
            # Without `repeats`, a version that meets an id again has been given it for something else.
            reused = f"min(t) OVER (PARTITION BY ident, build) < t - {LABEL_LEAD}"
            first = f"CASE WHEN {reused} THEN t ELSE {first} END"
        return f"SELECT p.*, {first} AS first_t FROM ({predictions}) p"

    def taken_label(self) -> dict[str, str]:
        """The columns that a prediction `p`, which has `first_t`, takes from its label `l`."""
        columns = {column: f"l.{column}" for column in self.labelling}
        if self.bars_early_labels:
            columns["label"] = f"CASE WHEN {_too_early('l.known')} THEN NULL ELSE l.label END"
            columns["unusable"] = f"CASE WHEN {_too_early('l.known')} THEN NULL ELSE l.unusable END"
        if self.bars_early_labels and self.model.tracks_corrections:
            columns["mistaken_for"] = (
                f"CASE WHEN NOT {_too_early(self.first_known('l'))} THEN l.mistaken_for END"
            )
        return columns

    def first_known(self, table: str) -> str:
        """When a label became known, or the one that it corrected."""
        if not self.model.tracks_corrections:
            return f"{table}.known"
        return f"{table}.known - {self.dialect.integer(f'coalesce({table}.mistaken_for, 0)')} * {SECOND}"

    def revisions(self, labels: str) -> str:
        """Each id's successive labels, in force from `since` to `upto`. Those that disagree at one time are NULL."""
        undated = NEVER - 1 if self.labels_follow else -NEVER
        dated = self.model.labels.time is not None
        since = f"coalesce(l.known, {undated})" if dated else undated
        agreed = (
            f"SELECT l.ident AS ident, {'l.known AS known, ' if dated else ''}{since} AS since,"
            " CASE WHEN min(l.label) = max(l.label) THEN min(l.label) END AS agreed,"
            " CASE WHEN min(l.label) < max(l.label) THEN 1 ELSE 0 END AS disputed,"
            f" CASE WHEN min(l.label) < max(l.label) THEN {DISPUTED} WHEN min(l.label) IS NULL THEN max(l.unusable)"
            f" ELSE {USABLE} END AS flaw"
            f" FROM ({labels}) l GROUP BY l.ident{', l.known' if dated else ''}"
        )
        window = "PARTITION BY ident ORDER BY since"
        columns = {"ident": "ident", "label": "agreed"} | ({"known": "known"} if dated else {})
        columns["unusable"] = "CAST(flaw AS SMALLINT)"
        if self.model.tracks_corrections:
            first = f"first_value(coalesce(agreed, -1)) OVER ({window})"
            seconds = self.dialect.divide(f"known - min(known) OVER ({window})", SECOND)
            columns["mistaken_for"] = (
                f"CASE WHEN {first} >= 0 AND {first} <> agreed THEN {seconds} END"
            )
        upto = self.dialect.next_value("since", window, NEVER) if dated else NEVER
        return f"SELECT {_listed(columns)}, since, {upto} AS upto, disputed FROM ({agreed}) l"

    def latest_predictions(
        self, predictions: str, *, labelled: bool, also: tuple[str, ...] = ()
    ) -> str:
        """`labelled` says that the rows already have their labels. `also` are further columns to keep."""
        columns = [*self.described, *(self.labelling if labelled else ()), *also]
        return f"SELECT {', '.join(columns)} FROM ({self.successions(predictions)}) p WHERE next_t = {NEVER}"

    def latest_labels(self, labels: str) -> str:
        return f"SELECT ident, {', '.join(self.labelling)} FROM ({self.revisions(labels)}) l WHERE upto = {NEVER}"

    def rows(
        self, predictions: str, labels: str, *, distinct: bool = False, audited: bool = False
    ) -> str:
        """One row per prediction that counts, with its label. `distinct` says that repeats are already gone.

        `audited` adds `barred`, which is the id where its label was too early, and otherwise NULL.
        """
        inline = self.model.labels.inline
        match, also = "l.ident = p.ident", ("first_t",) if self.bars_early_labels else ()
        if self.bars_early_labels:
            predictions = self.first_scorings(predictions)
        if self.separate and not inline:
            predictions, labels = self.successions(predictions), self.revisions(labels)
            match += " AND l.since >= p.t" if self.labels_follow else ""
            match += " AND l.since < p.next_t AND l.upto >= p.next_t"
        elif not distinct and not self.separate:
            predictions = self.latest_predictions(predictions, labelled=inline, also=also)
            labels = self.latest_labels(labels)
        columns = {column: f"p.{column}" for column in self.described}
        columns |= (
            {column: f"p.{column}" for column in self.labelling} if inline else self.taken_label()
        )
        if audited:
            barred = (
                f"l.label IS NOT NULL AND {_too_early('l.known')}"
                if self.bars_early_labels
                else "1 = 0"
            )
            columns["barred"] = f"CASE WHEN {barred} THEN p.ident END"
        joined = "" if inline else f" LEFT JOIN ({labels}) l ON {match}"
        return f"SELECT {_listed(columns)} FROM ({predictions}) p{joined}"

    def count_unfollowed(self, predictions: str, labels: str) -> str:
        """Where labels follow their predictions: how many come before every prediction of their id."""
        firsts = f"SELECT ident, min(t) AS first_t FROM ({predictions}) p GROUP BY ident"
        return f"SELECT count(l.label) FROM ({labels}) l JOIN ({firsts}) p ON l.ident = p.ident WHERE l.known < first_t"

    def _label(self, table: str) -> dict[str, str]:
        label = f"{table}.label"
        if self.model.task != "regression":
            label = self.dialect.lookup(label, self.vocabulary.label_codes)
        known = {"known": f"{table}.known"} if self.model.labels.time else {}
        return {"label": label, **known, "unusable": self._why_unusable(table, label)}

    def _why_unusable(self, table: str, label: str) -> str:
        cases = []
        if self.vocabulary.strange_labels:
            text, strange = f"{table}.label", f"{table}.label IS NOT NULL AND {label} IS NULL"
            if self.model.task == "regression":
                text, strange = f"{table}.fault", f"{table}.fault LIKE '{UNREADABLE}%'"
            code = self.dialect.lookup(text, quoted_codes(self.vocabulary))
            cases.append(f"WHEN {strange} THEN coalesce({code}, {UNQUOTED})")
        if not self.model.labels.inline:
            cases.append(f"WHEN {table}.label IS NULL THEN {RETRACTED}")
        reason = f"CASE {' '.join(cases)} ELSE {USABLE} END" if cases else USABLE
        return f"CAST({reason} AS SMALLINT)"


def _too_early(known: str) -> str:
    return f"({known} < p.first_t - {LABEL_LEAD})"


def _listed(columns: dict[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in columns.items())
