"""The SQL that gives each prediction its label, for the ledger and for users' engines alike.

It starts from relations with a source's columns (see sources/source.py), where `ident` is the hash
of the id, and ends with the rows that count queries read.
"""

from dataclasses import dataclass

from monitor.backends.correctness import implied_class
from monitor.backends.label_rows import (
    NEVER,
    agreed_label,
    flaw_of_labels,
    label_columns,
    label_source_columns,
)
from monitor.backends.pooling import Pool
from monitor.config.model import Model, ThresholdBySegment, ThresholdColumn
from monitor.config.tags import tag_thresholds
from monitor.core.times import DAY, SECOND
from monitor.counts.decision_rule import CUT_COLUMNS, segment_threshold_sql
from monitor.counts.unusable import RETRACTED, UNQUOTED, UNREADABLE, USABLE, quoted_codes
from monitor.counts.versions import DECIDING_COLUMNS, Pairing, of_version, pairings
from monitor.counts.vocabulary import Vocabulary
from monitor.sql.dialect import Dialect

# How much older than its prediction a label may seem, by clock skew or by having only a date.
LABEL_LEAD = DAY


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
        "row_chance": bool(rows.chance),
        "amount": bool(rows.amount),
    }
    columns = {"t": "BIGINT"} | {column: "DOUBLE" for column, present in wanted.items() if present}
    if rows.observable:
        columns["observable"] = "SMALLINT"
    if tag_thresholds(model):
        columns["any_flag"] = "SMALLINT"
    if model.has_entities:
        columns["entity"] = "UBIGINT"
    if (
        rows.predicted
        or (rows.probabilities and not model.is_multilabel)
        or model.task == "regression"
    ):
        columns["predicted"] = label_columns(model)["label"]
    return columns | {f"s{index}": "VARCHAR" for index in range(len(model.segments))}


@dataclass(frozen=True)
class Join:
    """Writes one model's queries. The methods that take and give a string wrap one in another."""

    model: Model
    vocabulary: Vocabulary
    has_id: str  # the SQL condition for a row with an id; one without always counts
    dialect: Dialect

    @property
    def separate(self) -> bool:
        return self.model.predictions.repeats == "separate"

    @property
    def bars_early_labels(self) -> bool:
        """Whether a label dated long before its id was scored belongs to an earlier use of it."""
        labels = self.model.labels
        is_exempt = labels.inline or labels.known_in_advance or self.separate
        return self.model.has_label_times and not is_exempt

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
        return ["ident", *self._own_columns, *self._paired_columns]

    @property
    def _own_columns(self) -> list[str]:
        return [*prediction_columns(self.model), *self._segment_cuts]

    @property
    def _segment_cuts(self) -> dict[str, ThresholdBySegment]:
        """By column: the thresholds that are looked up from a row's segment value."""
        return {CUT_COLUMNS[key]: cut for key, cut in self.model.segment_thresholds.items()}

    @property
    def _paired_columns(self) -> dict[str, tuple[Pairing, str]]:
        """By name: the prediction that each is of, and its column."""
        deciding = [each for each in self._own_columns if each in DECIDING_COLUMNS]
        return {
            of_version(column, index): (pairing, column)
            for index, pairing in enumerate(pairings(self.model, self.vocabulary.paired_versions))
            for column in deciding
        }

    @property
    def reads_earlier_predictions(self) -> bool:
        """Whether a joined row depends on predictions of its id that are older than itself."""
        return self.needs_first_scoring or bool(self.vocabulary.paired_versions)

    @property
    def labelling(self) -> list[str]:
        """The columns of a joined row that come from its labels.

        `mistaken_for` is the seconds from a first label of another class to this one. `unusable`
        says why a label that was given is NULL.
        """
        columns = [*label_columns(self.model), "unusable"]
        if self.model.tracks_corrections:
            columns.append("mistaken_for")
        return columns

    def predictions(self, relation: str, at: int) -> str:
        """Those that exist at `at`, with codes for texts, and scores that rise towards positive."""
        coded = {column: self._coded(column) for column in self.described}
        for index, values in enumerate(self.vocabulary.segment_values):
            kept = self.dialect.lookup(f"p.s{index}", self.vocabulary.segment_codes(index))
            rest = f"CASE WHEN p.s{index} IS NULL THEN {len(values)} ELSE {len(values) + 1} END"
            coded[f"s{index}"] = f"CAST(coalesce({kept}, {rest}) AS SMALLINT)"
        if version := self.model.predictions.version:
            coded["build"] = f"p.s{self.model.segments.index(version)}"  # the text, never folded
        if self.model.labels.inline:
            coded |= self._label("p")
        if self.model.labels.inline and self.model.labels.time:
            is_known = f"coalesce(p.known, {at}) <= {at}"
            for column in ("label", "unusable"):
                coded[column] = f"CASE WHEN {is_known} THEN {coded[column]} END"
        relations = f"{relation} p"
        if self._paired_columns:
            coded |= {name: f"v.of_{name}" for name in self._paired_columns}
            relations += f" LEFT JOIN ({self._by_version(relation, at)}) v ON v.paired = p.ident"
        return f"SELECT {_listed(coded)} FROM {relations} WHERE p.t <= {at}"

    def _coded(self, column: str) -> str:
        """A column of the prediction `p`, as a joined row holds it."""
        if column == "score" and self.model.lower_is_positive:
            return "0 - p.score"  # unlike -p.score, never a negative zero
        if column == "predicted" and self.model.task != "regression":
            return self.dialect.lookup("p.predicted", self.vocabulary.predicted_codes)
        if cut := self._segment_cuts.get(column):
            value = f"p.s{self.model.segments.index(cut.by)}"
            return segment_threshold_sql(self._in_any_case(cut), value, self.dialect)
        return f"p.{column}"

    def _in_any_case(self, cut: ThresholdBySegment) -> ThresholdBySegment:
        """With the rows' own spellings of the values, as a target's `where` matches them."""
        index = self.model.segments.index(cut.by)
        names = self.vocabulary.segment_names(index, unfolded=True)
        as_spelt = {
            names[code]: threshold
            for value, threshold in cut.values.items()
            for code in self.vocabulary.codes_spelt_like(index, [value])
        }
        return cut.model_copy(update={"values": as_spelt | cut.values})

    def _by_version(self, relation: str, at: int) -> str:
        """One row for each id."""
        build = f"p.s{self.model.segments.index(self.model.predictions.version or '')}"
        columns = {"paired": "p.ident"}
        for name, (pairing, column) in self._paired_columns.items():
            is_its = f"{build} = {self.dialect.text(pairing.version)}"
            if pairing.latest:
                is_its += " AND p.t = p.last_t"
            columns[f"of_{name}"] = f"max(CASE WHEN {is_its} THEN {self._coded(column)} END)"
        rows = f"{relation} p WHERE p.t <= {at} AND {self.has_id}"
        if self.model.predictions.repeats:
            last = f"max(p.t) OVER (PARTITION BY p.ident, {build})"
            rows = f"(SELECT p.*, {last} AS last_t FROM {rows}) p"
        return f"SELECT {_listed(columns)} FROM {rows} GROUP BY p.ident"

    def labels(self, relation: str, at: int) -> str:
        existing = (
            f" WHERE l.known IS NULL OR l.known <= {at}" if self.model.has_label_times else ""
        )
        return f"SELECT l.ident AS ident, {_listed(self._label('l'))} FROM {relation} l{existing}"

    def successions(self, predictions: str) -> str:
        """Each prediction with `next_t`, when its id and version were next scored."""
        # Equal times are ordered by content, so that the order of reading makes no difference.
        order = self.described[1:]
        if self.model.labels.inline:
            order += self.labelling
        key = "ident, build" if self.model.predictions.version else "ident"
        window = f"PARTITION BY {key} ORDER BY "
        window += ", ".join(f"{column} NULLS FIRST" for column in order)
        following = self.dialect.next_value("t", window, NEVER)
        next_t = f"CASE WHEN {self.has_id} THEN {following} ELSE {NEVER} END"
        return f"SELECT p.*, {next_t} AS next_t FROM ({predictions}) p"

    def first_scorings(self, predictions: str) -> str:
        """Each prediction with `first_t`, when the thing that its id names was first scored."""
        first = "min(t) OVER (PARTITION BY ident)" if self.needs_first_scoring else "t"
        if self.needs_first_scoring and not self.model.predictions.repeats:
            # Without `repeats`, an id that one version meets again names something else.
            reused = f"min(t) OVER (PARTITION BY ident, build) < t - {LABEL_LEAD}"
            first = f"CASE WHEN {reused} THEN t ELSE {first} END"
        return f"SELECT p.*, {first} AS first_t FROM ({predictions}) p"

    def taken_label(self) -> dict[str, str]:
        """The columns that a prediction `p`, which has `first_t`, takes from its label `l`."""
        columns = {column: f"l.{column}" for column in self.labelling}
        if not self.bars_early_labels:
            return columns
        for column in ("label", "unusable"):
            columns[column] = f"CASE WHEN {_too_early('l.known')} THEN NULL ELSE l.{column} END"
        if self.model.tracks_corrections:
            first_too_early = _too_early(self.first_known("l"))
            columns["mistaken_for"] = f"CASE WHEN NOT {first_too_early} THEN l.mistaken_for END"
        return columns

    def first_known(self, table: str) -> str:
        """When a label became known, or the one that it corrected."""
        if not self.model.tracks_corrections:
            return f"{table}.known"
        seconds = self.dialect.integer(f"coalesce({table}.mistaken_for, 0)")
        return f"{table}.known - {seconds} * {SECOND}"

    def revisions(self, labels: str) -> str:
        """Each id's successive labels, in force from `since` to `upto`.

        Those that disagree at one time, and votes that tie, are NULL.
        """
        window = "PARTITION BY ident ORDER BY since"
        renamed = {"label": "agreed", "label_chance": "likeliest"}
        columns = {name: renamed.get(name, name) for name in ("ident", *label_columns(self.model))}
        upto = str(NEVER)
        if self.model.has_label_times:
            upto = self.dialect.next_value("since", window, NEVER)
        agreed = self._agreements(labels)
        if self.model.pools_labels:
            agreed = Pool(self.model, self.dialect).outcomes(labels)
        columns["unusable"] = "CAST(flaw AS SMALLINT)"
        if self.model.tracks_corrections:
            first = f"first_value(coalesce(agreed, -1)) OVER ({window})"
            seconds = self.dialect.divide(f"known - min(known) OVER ({window})", SECOND)
            is_correction = f"{first} >= 0 AND {first} <> agreed"
            columns["mistaken_for"] = f"CASE WHEN {is_correction} THEN {seconds} END"
        return f"SELECT {_listed(columns)}, since, {upto} AS upto, disputed FROM ({agreed}) l"

    def _agreements(self, labels: str) -> str:
        """What each id's labels agree on at each of their times, in the columns of `Pool`."""
        undated = NEVER - 1 if self.labels_follow else -NEVER
        keys = {"ident": "l.ident"}
        columns = {
            "since": str(undated),
            "agreed": agreed_label("l.label"),
            "disputed": "CASE WHEN min(l.label) < max(l.label) THEN 1 ELSE 0 END",
            "flaw": flaw_of_labels("l.label", "l.unusable"),
        }
        if self.model.has_label_times:
            keys["known"] = "l.known"
            columns["since"] = f"coalesce(l.known, {undated})"
        if self.model.labels.chance:
            columns["likeliest"] = "max(l.label_chance)"
        return f"SELECT {_listed(keys | columns)} FROM ({labels}) l GROUP BY {', '.join(keys.values())}"

    def latest_predictions(
        self, predictions: str, *, labelled: bool, also: tuple[str, ...] = ()
    ) -> str:
        """`labelled` says that the rows have their labels. `also` are further columns to keep."""
        columns = self.described
        if labelled:
            columns += self.labelling
        listed = ", ".join([*columns, *also])
        return f"SELECT {listed} FROM ({self.successions(predictions)}) p WHERE next_t = {NEVER}"

    def latest_labels(self, labels: str) -> str:
        listed = ", ".join(self.labelling)
        return f"SELECT ident, {listed} FROM ({self.revisions(labels)}) l WHERE upto = {NEVER}"

    def rows(
        self, predictions: str, labels: str, *, distinct: bool = False, audited: bool = False
    ) -> str:
        """One row per prediction that counts, with its label.

        `distinct` says that repeats are already gone. `audited` adds `barred`, which is the id
        where its label was too early, and otherwise NULL.
        """
        inline = self.model.labels.inline
        match = "l.ident = p.ident"
        also: tuple[str, ...] = ()
        barred = "1 = 0"
        if self.bars_early_labels:
            predictions = self.first_scorings(predictions)
            also = ("first_t",)
            barred = f"l.label IS NOT NULL AND {_too_early('l.known')}"
        if self.separate and not inline:
            predictions = self.successions(predictions)
            labels = self.revisions(labels)
            if self.labels_follow:
                match += " AND l.since >= p.t"
            match += " AND l.since < p.next_t AND l.upto >= p.next_t"
        elif not distinct and not self.separate:
            predictions = self.latest_predictions(predictions, labelled=inline, also=also)
            labels = self.latest_labels(labels)
        columns = {column: f"p.{column}" for column in self.described}
        relations = f"({predictions}) p"
        if inline:
            columns |= {column: f"p.{column}" for column in self.labelling}
        else:
            columns |= self.taken_label()
            relations += f" LEFT JOIN ({labels}) l ON {match}"
        if audited:
            columns["barred"] = f"CASE WHEN {barred} THEN p.ident END"
        joined = f"SELECT {_listed(columns)} FROM {relations}"
        if not self.model.labels.correct:
            return joined
        classed = {column: f"j.{column}" for column in columns}
        classed["label"] = self.true_class("j.label")
        return f"SELECT {_listed(classed)} FROM ({joined}) j"

    def true_class(self, label: str) -> str:
        """SQL over a joined row, whose label may only say whether its prediction was right."""
        if not self.model.labels.correct:
            return label
        return implied_class(self.model, self.vocabulary, self.dialect, label)

    def count_unfollowed(self, predictions: str, labels: str) -> str:
        """Where labels follow predictions: how many come before every prediction of their id."""
        firsts = f"SELECT ident, min(t) AS first_t FROM ({predictions}) p GROUP BY ident"
        return (
            f"SELECT count(l.label) FROM ({labels}) l JOIN ({firsts}) p ON l.ident = p.ident"
            " WHERE l.known < first_t"
        )

    def _label(self, table: str) -> dict[str, str]:
        label = f"{table}.label"
        if self.model.task != "regression":
            label = self._label_code(table)
        columns = {column: f"{table}.{column}" for column in label_source_columns(self.model)}
        if self.model.labels.chance and not self.model.predictions.chance:
            columns["label_chance"] = f"coalesce({table}.label_chance, 1)"
        return columns | {"label": label, "unusable": self._why_unusable(table, label)}

    def _label_code(self, table: str) -> str:
        """Each label source has its own spellings."""
        codes = [
            self.dialect.lookup(f"{table}.label", each) for each in self.vocabulary.source_codes
        ]
        if not self.model.has_label_list:
            return codes[0]
        cases = [f"WHEN {table}.entry = {entry} THEN {code}" for entry, code in enumerate(codes)]
        return f"CASE {' '.join(cases)} END"

    def _why_unusable(self, table: str, label: str) -> str:
        cases = []
        if self.vocabulary.strange_labels:
            text = f"{table}.label"
            strange = f"{text} IS NOT NULL AND {label} IS NULL"
            if self.model.task == "regression":
                text = f"{table}.fault"
                strange = f"{text} LIKE '{UNREADABLE}%'"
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
