"""From a source's own columns to the columns that the ledger takes (see source.py)."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from monitor.config.model import Labels, Model, Predictions, ThresholdColumn
from monitor.core.errors import UserError
from monitor.core.names import folded, suggest
from monitor.core.tags import TAG_SEGMENT
from monitor.sources import nested, tags, values
from monitor.sources.instants import instant, is_quickly_read, is_typed_time
from monitor.sources.values import Column
from monitor.sql import checked, quoting

Side = Literal["predictions", "labels"]
Need = Literal["every file", "some file", "none"]  # which files must have a column

HASHED_SETTINGS = ("entity", "reviewer")  # whose values are only ever compared
_ID_SEPARATOR = "chr(31)"
# Words for a missing label. NA and None are classes somewhere, so they count only in a binary task.
_NO_CLASS = ("NULL", "NaN", "nan", "\\N", "#N/A", "<NA>")
_NO_BINARY_CLASS = ("NA", "N/A", "n/a", "null", "None")
_ABSENT = Column("CAST(NULL AS VARCHAR)")


class WantedColumn(NamedTuple):
    """A column that the configuration asks for."""

    output: str  # its name in the ledger
    setting: str  # the setting that names it, for messages
    column: str  # its name in the source
    kind: Literal["id", "text", "label", "number", "time", "true or false", "tags", "map"]
    need: Need = "every file"


@dataclass(frozen=True)
class Projection:
    """The columns that one side of a model reads, and the SQL that converts them."""

    name: str
    model: Model
    side: Side
    entry: int = 0  # which of the model's label sources

    @property
    def labels(self) -> Labels:
        return self.model.label_sources[self.entry]

    @property
    def picks_labels(self) -> bool:
        """Whether it reads the prediction rows again, for the labels of one entry in a list."""
        return self.side == "labels" and self.labels.inline

    @property
    def rows(self) -> Predictions | Labels:
        if self.side == "predictions" or self.picks_labels:
            return self.model.predictions
        return self.labels

    @property
    def where(self) -> str | None:
        return self.rows.where if isinstance(self.rows, Predictions) else None

    @property
    def place(self) -> str:
        if self.side == "labels":
            return f"models.{self.name}.{self.model.label_place(self.entry)}"
        return f"models.{self.name}.{self.side}"

    @property
    def origin(self) -> str:
        """Where the rows are, for messages."""
        rows = self.rows
        if rows.path:
            return str(rows.path)
        if rows.table:
            return f"table {rows.table} in {rows.source}"
        return f"the query in {rows.source}"

    def place_of(self, setting: str) -> str:
        if setting in ("threshold", "negative_below"):
            return f"models.{self.name}.{setting}"
        labels = f"models.{self.name}.{self.model.label_place(self.entry)}"
        if setting == "label" and self.labels.correct:
            return f"{labels}.correct"
        if setting in ("label", "label time", "label chance"):
            return f"{labels}.{setting.removeprefix('label ')}"
        return f"{self.place}.{setting}"

    @property
    def dated_by(self) -> str | None:
        """The output that `since` and `Batch.after` apply to."""
        if self.side == "predictions" or self.picks_labels:
            return "t"
        return "known" if self.labels.time else None

    @cached_property
    def wants(self) -> tuple[WantedColumn, ...]:
        inline = self.model.labels.inline
        id_need: Need = "every file"
        if inline and "id" not in self.rows.model_fields_set:
            id_need = "none"
        wants = [
            WantedColumn(f"id{i}", "id", name, "id", id_need) for i, name in enumerate(self.rows.id)
        ]
        if self.side == "predictions":
            wants += self._prediction_wants()
        if self.picks_labels:
            wants.append(WantedColumn("t", "time", self.model.predictions.time, "time"))
        if self.side == "labels" or inline:
            wants += self._label_wants()
        return tuple(wants)

    def _prediction_wants(self) -> Iterable[WantedColumn]:
        model = self.model
        rows = model.predictions
        yield WantedColumn("t", "time", rows.time, "time")
        for i, column in enumerate((rows.probabilities or {}).values()):
            yield WantedColumn(f"p{i}", "probabilities", column, "number")
        if model.has_score_map:
            yield WantedColumn("scores", "probabilities", rows.score, "map")
        elif model.scored and not rows.probabilities:
            yield WantedColumn("score", "score", rows.score, "number")
        if model.task == "regression":
            yield WantedColumn("predicted", "predicted", rows.predicted or rows.score, "number")
        elif rows.predicted:
            yield WantedColumn("predicted", "predicted", rows.predicted, "label")
        if isinstance(model.threshold, ThresholdColumn):
            yield WantedColumn("cut", "threshold", model.threshold.column, "number")
        if isinstance(model.negative_below, ThresholdColumn):
            yield WantedColumn("low_cut", "negative_below", model.negative_below.column, "number")
        for i, column in enumerate(model.segments):
            if model.is_multilabel and column == TAG_SEGMENT:
                continue
            setting = "version" if column == rows.version else "segments"
            yield WantedColumn(f"s{i}", setting, column, "text", "some file")
        if rows.chance:
            yield WantedColumn("row_chance", "chance", rows.chance, "number", "some file")
        if rows.observable:
            yield WantedColumn(
                "observable", "observable", rows.observable, "true or false", "some file"
            )
        if rows.amount:
            yield WantedColumn("amount", "amount", rows.amount, "number", "some file")
        if rows.entity:
            yield WantedColumn("entity", "entity", rows.entity, "text", "some file")

    def _label_wants(self) -> Iterable[WantedColumn]:
        labels = self.labels
        need: Need = "some file" if labels.inline else "every file"
        if self.model.is_multilabel:
            yield WantedColumn("label", "label", labels.label, "tags", need)
        elif labels.constant is None and self.model.task == "regression":
            yield WantedColumn("label", "label", labels.label, "number", need)
        elif labels.constant is None:
            yield WantedColumn("label", "label", labels.correct or labels.label, "label", need)
        if labels.time:
            yield WantedColumn("known", "label time", labels.time, "time", need)
        if labels.chance:
            yield WantedColumn("label_chance", "label chance", labels.chance, "number", "some file")
        if labels.reviewer:
            yield WantedColumn("reviewer", "reviewer", labels.reviewer, "text", "some file")

    def match(self, names: Iterable[str], origin: str) -> dict[str, str]:
        """The source's own name for each wanted column that it has, by output."""
        listed = list(names)
        found = {}
        for want in self.wants:
            exact = [name for name in listed if name == want.column]
            matches = exact or [name for name in listed if folded(name) == folded(want.column)]
            if len(matches) > 1:
                raise UserError(
                    f"{self.place_of(want.setting)}: {origin} has {len(matches)} columns named"
                    f" {want.column!r}; rename one"
                )
            if matches:
                found[want.output] = matches[0]
            elif outer := nested.outer_column(want.column, listed):
                found[want.output] = outer
        return found

    def steps(self, found: Mapping[str, str]) -> dict[str, list[nested.Step]]:
        """For the outputs that lie inside the column that `match` has found."""
        steps = {
            want.output: nested.steps_within(want.column, found[want.output])
            for want in self.wants
            if want.output in found
        }
        return {output: each for output, each in steps.items() if each}

    def require(
        self, found: Collection[str], names: Collection[str], origin: str, *, partial: bool = False
    ) -> None:
        """Raise an error for the outputs not `found`. One file among others may be `partial`."""
        problems = []
        for want in self.wants:
            may_be_absent = want.need == "none" or (partial and want.need == "some file")
            if want.output not in found and not may_be_absent:
                place = self.place_of(want.setting)
                hint = suggest(want.column, list(names))
                problems.append(f"{place}: {origin} has no column {want.column!r}; {hint}")
        if problems:
            raise UserError("\n".join(problems))

    def select(
        self,
        relation: str,
        columns: Mapping[str, Column],
        after: int | None,
        part: str = "0",
        damage: str | None = None,
    ) -> str:
        """The ledger's SELECT, in three steps: raw_* as stored, read_* as converted, and outputs.

        `columns` are by output. `damage` is SQL that describes a row which is broken as a whole.
        """
        wants = [want for want in self.wants if want.output in columns or want.need != "none"]
        stored = []
        converted = []
        faults = []
        if damage:
            stored.append(f"{damage} AS damage")
            faults.append("WHEN damage IS NOT NULL THEN 'row: ' || damage")
        for want in wants:
            column = columns.get(want.output, _ABSENT)
            raw = replace(column, sql=f"raw_{want.output}")
            value = f"CASE WHEN damage IS NULL THEN {column.sql} END" if damage else column.sql
            stored.append(f"{value} AS {raw.sql}")
            converted.append(f"{self._read(want, raw)} AS read_{want.output}")
            if _can_be_unreadable(want, raw):
                faults.append(_fault(want, raw))
        outputs = ["part", *self._outputs(wants)]
        if faults:
            outputs.append(f"CASE {' '.join(faults)} END AS fault")
        rows = f"SELECT {', '.join(stored)}, CAST({part} AS BIGINT) AS part FROM {relation}"
        rows = f"SELECT *, {', '.join(converted)} FROM ({rows})"
        select = f"SELECT {', '.join(outputs)} FROM ({rows})"
        conditions = list(_labelled_rows(wants, columns)) if self.picks_labels else []
        if after is not None and self.dated_by is not None:
            conditions.append(f"coalesce(read_{self.dated_by} > {after}, true)")
        if conditions:
            select += f" WHERE {' AND '.join(conditions)}"
        if self.model.is_multilabel:
            return tags.pairs(select, self.model, [each.rpartition(" AS ")[2] for each in outputs])
        return select

    def _read(self, want: WantedColumn, column: Column) -> str:
        if want.kind == "number":
            return checked.within_range(want.setting, values.number(column))
        if want.kind == "tags":
            return tags.label_text(column)
        if want.kind == "map":
            return tags.score_map(column)
        if want.kind == "true or false":
            return values.one_or_zero(column)
        if want.kind == "time":
            zone, time_format = self.clock_of(want)
            time = instant(column, zone, time_format)
            if is_quickly_read(column, zone):
                return time
            # Or DuckDB would work it out again for each filter that it pushes past.
            return f"unnest([{time}])"
        text = values.identifier(column) if want.kind == "id" else values.canonical(column)
        if want.kind == "id" and (rounded := values.is_rounded_id(column)):
            return f"CASE WHEN {rounded} THEN NULL ELSE {text} END"
        if want.kind == "label" and column.type == "VARCHAR":
            blanks = ", ".join(map(quoting.text, self.words_for_no_label(want)))
            return f"CASE WHEN {column.sql} IN ({blanks}) THEN NULL ELSE {text} END"
        return text

    def reads_quickly(self, columns: Mapping[str, Column]) -> bool:
        """False if times need parsing or a calendar, or each class has a probability to read."""
        times = (want for want in self.wants if want.kind == "time" and want.output in columns)
        quick = all(is_quickly_read(columns[want.output], self.clock_of(want)[0]) for want in times)
        return quick and "p0" not in columns and not self.model.is_multilabel

    def clock_of(self, want: WantedColumn) -> tuple[str, str | None]:
        """A time column's zone and format. Inline labels default to those of the predictions."""
        rows = self.labels if want.output == "known" else self.rows
        zone = rows.timezone if "timezone" in rows.model_fields_set else self.rows.timezone
        return zone, rows.time_format or self.rows.time_format

    def words_for_no_label(self, want: WantedColumn) -> list[str]:
        """The texts that mean a missing label, but for any that the settings name as a class."""
        model = self.model
        words = list(_NO_CLASS)
        if model.task == "binary" or (want.output == "label" and self.labels.correct):
            words += _NO_BINARY_CLASS
        classes = [*self.labels.positive, *self.labels.negative]
        classes += model.predictions.probabilities or ()
        meant = {name.lower() for name in classes}
        return ["", *(word for word in words if word.lower() not in meant)]

    def _outputs(self, wants: list[WantedColumn]) -> Iterable[str]:
        if ids := [f"read_{want.output}" for want in wants if want.kind == "id"]:
            yield f" || {_ID_SEPARATOR} || ".join(ids) + " AS id"
        for want in wants:
            if want.kind == "id" or want.setting == "probabilities":
                continue
            value = f"read_{want.output}"
            if want.kind == "number":
                value = _finite(value)
            if want.setting in checked.ZERO_IF_UNREADABLE:
                is_unread = _is_unread(want, Column(f"raw_{want.output}"))
                value = f"CASE WHEN {is_unread} THEN 0 ELSE {value} END"
            if want.setting in HASHED_SETTINGS:
                value = f"CASE WHEN {value} IS NOT NULL THEN {values.hashed(value)} END"
            yield f"{value} AS {want.output}"
        if self.side == "predictions" and self.model.has_score_map:
            yield "read_scores AS scores"
        elif self.side == "predictions" and self.model.tags:
            yield f"[{', '.join(f'read_p{i}' for i in range(len(self.model.tags)))}] AS scores"
        elif self.side == "predictions" and (classes := self.model.predictions.probabilities):
            probabilities = ", ".join(_finite(f"read_p{i}") for i in range(len(classes)))
            names = ", ".join(map(_canonical_literal, classes))
            yield f"greatest({probabilities}) AS score"
            likeliest = f"list_position([{probabilities}], score)"
            yield f"CASE WHEN score IS NOT NULL THEN [{names}][{likeliest}] END AS predicted"
        if self.side == "labels" and self.labels.constant is not None:
            yield f"{_canonical_literal(self.labels.constant)} AS label"
        if self.side == "labels" and self.model.has_label_list:
            yield f"{self.entry} AS entry"


def projections(name: str, model: Model) -> list[Projection]:
    """That of the predictions, then one for each label source, unless the only one is inline."""
    found = [Projection(name, model, "predictions")]
    if not model.labels.inline:
        found += [Projection(name, model, "labels", i) for i in range(len(model.label_sources))]
    return found


def _labelled_rows(wants: list[WantedColumn], columns: Mapping[str, Column]) -> Iterable[str]:
    """The conditions for a prediction row that has an id, a time and a label, readable or not."""
    for want in wants:
        is_read = f"read_{want.output} IS NOT NULL"
        raw = replace(columns.get(want.output, _ABSENT), sql=f"raw_{want.output}")
        if want.output == "label" and _can_be_unreadable(want, raw):
            yield f"({is_read} OR {_is_unread(want, raw)})"
        elif want.kind == "id" or want.output in ("t", "label"):
            yield is_read


def _canonical_literal(text: str) -> str:
    return values.canonical(Column(quoting.text(text)))


def _finite(value: str) -> str:
    return f"CASE WHEN isfinite({value}) THEN {value} END"


def _can_be_unreadable(want: WantedColumn, column: Column) -> bool:
    if want.setting in checked.RANGES or want.kind in ("true or false", "map"):
        return True
    if want.kind == "number":
        return not column.is_number and column.type != "BOOLEAN"
    if want.kind == "time":
        return not is_typed_time(column)
    return want.kind == "id" and values.is_rounded_id(column) is not None


def _is_unread(want: WantedColumn, column: Column) -> str:
    """SQL for whether a value is there and cannot be read."""
    return f"CASE WHEN read_{want.output} IS NULL THEN NOT {values.is_missing(column)} END"


def _fault(want: WantedColumn, column: Column) -> str:
    """A WHEN clause for a value that is there and cannot be read."""
    unread: str | None = _is_unread(want, column)
    if want.kind == "id" and column.type == "VARCHAR":
        unread = values.is_rounded_id(column)  # the same rows, without spelling every id again
    return f"WHEN {unread} THEN '{want.setting}: ' || left({column.as_text}, 80)"
