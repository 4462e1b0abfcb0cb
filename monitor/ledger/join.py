"""The SQL that gives each prediction its label, for the ledger and for users' own engines alike.

It starts from relations with a feed's columns, the id being `ident`, and ends with the rows that the tally counts.
"""

from dataclasses import dataclass

from monitor.config.model import Model, ThresholdColumn
from monitor.dialect import Dialect
from monitor.ledger.vocabulary import Vocabulary
from monitor.times import SECOND

NEVER = 2**62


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
    named: str  # the condition under which `ident` names a prediction; a row without an id always counts
    dialect: Dialect

    @property
    def separate(self) -> bool:
        return self.model.predictions.repeats == "separate"

    @property
    def described(self) -> list[str]:
        """The columns of a joined row that come from its prediction."""
        return ["ident", *prediction_columns(self.model)]

    @property
    def labelling(self) -> list[str]:
        """The columns of a joined row that come from its labels.

        `mistaken_for` is the seconds from a first label of another class to this one.
        """
        return [*label_columns(self.model), *(["mistaken_for"] if self.model.tracks_corrections else [])]

    def predictions(self, relation: str, at: int) -> str:
        """The predictions that exist at `at`, with codes in place of texts, and scores that rise towards positive."""
        coded = {column: f"p.{column}" for column in self.described}
        if self.model.lower_is_positive:
            coded["score"] = "0 - p.score"  # unlike -p.score, never a negative zero
        if "predicted" in coded and self.model.task != "regression":
            coded["predicted"] = self.dialect.lookup("p.predicted", self.vocabulary.predicted_codes)
        for index, values in enumerate(self.vocabulary.segment_values):
            kept = self.dialect.lookup(f"p.s{index}", {value: code for code, value in enumerate(values)})
            rest = f"CASE WHEN p.s{index} IS NULL THEN {len(values)} ELSE {len(values) + 1} END"
            coded[f"s{index}"] = f"CAST(coalesce({kept}, {rest}) AS SMALLINT)"
        if self.model.predictions.version:
            coded["build"] = f"p.s{self.model.segments.index(self.model.predictions.version)}"  # never folded
        if self.model.labels.inline:
            coded |= self._label("p")
            if self.model.labels.time:
                coded["label"] = f"CASE WHEN coalesce(p.known, {at}) <= {at} THEN {coded['label']} END"
        return f"SELECT {_listed(coded)} FROM {relation} p WHERE p.t <= {at}"

    def labels(self, relation: str, at: int) -> str:
        existing = f" WHERE l.known IS NULL OR l.known <= {at}" if self.model.labels.time else ""
        return f"SELECT l.ident AS ident, {_listed(self._label('l'))} FROM {relation} l{existing}"

    def successions(self, predictions: str) -> str:
        """Each prediction with `next_t`, when its id and version were next scored."""
        # Equal times are ordered by content, so that the outcome does not depend on the order of reading.
        order = [*self.described[1:], *(self.labelling if self.model.labels.inline else ())]
        window = f"PARTITION BY ident{', build' if self.model.predictions.version else ''} ORDER BY "
        window += ", ".join(f"{column} NULLS FIRST" for column in order)
        next_t = f"CASE WHEN {self.named} THEN {self.dialect.next_value('t', window, NEVER)} ELSE {NEVER} END"
        return f"SELECT p.*, {next_t} AS next_t FROM ({predictions}) p"

    def revisions(self, labels: str) -> str:
        """Each id's successive labels, in force from `since` to `upto`. Those that disagree at one time are NULL."""
        undated = NEVER - 1 if self.separate else -NEVER
        dated = self.model.labels.time is not None
        since = f"coalesce(l.known, {undated})" if dated else undated
        agreed = (
            f"SELECT l.ident AS ident, {'l.known AS known, ' if dated else ''}{since} AS since,"
            " CASE WHEN min(l.label) = max(l.label) THEN min(l.label) END AS agreed,"
            " CASE WHEN min(l.label) < max(l.label) THEN 1 ELSE 0 END AS disputed"
            f" FROM ({labels}) l GROUP BY l.ident{', l.known' if dated else ''}"
        )
        window = "PARTITION BY ident ORDER BY since"
        columns = {"ident": "ident", "label": "agreed"} | ({"known": "known"} if dated else {})
        if self.model.tracks_corrections:
            first = f"first_value(coalesce(agreed, -1)) OVER ({window})"
            seconds = self.dialect.divide(f"known - min(known) OVER ({window})", SECOND)
            columns["mistaken_for"] = f"CASE WHEN {first} >= 0 AND {first} <> agreed THEN {seconds} END"
        upto = self.dialect.next_value("since", window, NEVER) if dated else NEVER
        return f"SELECT {_listed(columns)}, since, {upto} AS upto, disputed FROM ({agreed}) l"

    def latest_predictions(self, predictions: str, *, labelled: bool) -> str:
        """`labelled` says that the rows already have their labels."""
        columns = [*self.described, *(self.labelling if labelled else ())]
        return f"SELECT {', '.join(columns)} FROM ({self.successions(predictions)}) p WHERE next_t = {NEVER}"

    def latest_labels(self, labels: str) -> str:
        return f"SELECT ident, {', '.join(self.labelling)} FROM ({self.revisions(labels)}) l WHERE upto = {NEVER}"

    def rows(self, predictions: str, labels: str, *, distinct: bool = False) -> str:
        """One row per prediction that counts, with its label. `distinct` says that repeats are already gone."""
        inline = self.model.labels.inline
        match = "l.ident = p.ident"
        if self.separate and not inline:
            predictions, labels = self.successions(predictions), self.revisions(labels)
            match += " AND l.since >= p.t AND l.since < p.next_t AND l.upto >= p.next_t"
        elif not distinct and not self.separate:
            predictions, labels = self.latest_predictions(predictions, labelled=inline), self.latest_labels(labels)
        columns = {column: f"p.{column}" for column in self.described}
        columns |= {column: f"{'p' if inline else 'l'}.{column}" for column in self.labelling}
        joined = "" if inline else f" LEFT JOIN ({labels}) l ON {match}"
        return f"SELECT {_listed(columns)} FROM ({predictions}) p{joined}"

    def _label(self, table: str) -> dict[str, str]:
        label = f"{table}.label"
        if self.model.task != "regression":
            label = self.dialect.lookup(label, self.vocabulary.label_codes)
        return {"label": label} | ({"known": f"{table}.known"} if self.model.labels.time else {})


def _listed(columns: dict[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in columns.items())
