"""From a source's own columns to the columns that the ledger takes (see feed.py)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from monitor.config.model import Labels, Model, Predictions, ThresholdColumn
from monitor.core.errors import UserError
from monitor.core.names import folded, suggest
from monitor.sources import values
from monitor.sources.instants import instant, is_quickly_read, is_typed_time
from monitor.sources.values import Column
from monitor.sql import quoting

Side = Literal["predictions", "labels"]

_ID_SEPARATOR = "chr(31)"
_NO_CLASS = (
    "NULL",
    "NaN",
    "nan",
    "\\N",
    "#N/A",
    "<NA>",
)  # not NA or None, which are classes somewhere


class Want(NamedTuple):
    """A column that the configuration asks for."""

    output: str
    setting: str
    column: str
    kind: Literal["id", "text", "label", "number", "time"]
    need: Literal["every file", "some file", "none"] = "every file"


@dataclass(frozen=True)
class Projection:
    name: str
    model: Model
    side: Side

    @property
    def rows(self) -> Predictions | Labels:
        return self.model.predictions if self.side == "predictions" else self.model.labels

    @property
    def place(self) -> str:
        return f"models.{self.name}.{self.side}"

    @property
    def origin(self) -> str:
        rows = self.rows
        return str(
            rows.path or f"{f'table {rows.table}' if rows.table else 'the query'} in {rows.source}"
        )

    def place_of(self, setting: str) -> str:
        if setting in ("threshold", "negative_below"):
            return f"models.{self.name}.{setting}"
        if setting in ("label", "label time"):
            return f"models.{self.name}.labels.{setting.removeprefix('label ')}"
        return f"{self.place}.{setting}"

    @property
    def dated_by(self) -> str | None:
        """The output that `since` and `Batch.after` apply to."""
        return "t" if self.side == "predictions" else "known" if self.model.labels.time else None

    @cached_property
    def wants(self) -> tuple[Want, ...]:
        labels, rows = self.model.labels, self.rows
        optional_id = labels.inline and "id" not in rows.model_fields_set
        wants = [
            Want(f"id{i}", "id", column, "id", "none" if optional_id else "every file")
            for i, column in enumerate(rows.id)
        ]
        if self.side == "predictions":
            wants += self._prediction_wants()
        if self.side == "labels" or labels.inline:
            wants += self._label_wants()
        return tuple(wants)

    def _prediction_wants(self) -> Iterable[Want]:
        model, rows = self.model, self.model.predictions
        yield Want("t", "time", rows.time, "time")
        for i, column in enumerate((rows.probabilities or {}).values()):
            yield Want(f"p{i}", "probabilities", column, "number")
        if model.scored and not rows.probabilities:
            yield Want("score", "score", rows.score, "number")
        if model.task == "regression":
            yield Want("predicted", "predicted", rows.predicted or rows.score, "number")
        elif rows.predicted:
            yield Want("predicted", "predicted", rows.predicted, "label")
        for output, setting in (("cut", "threshold"), ("low_cut", "negative_below")):
            if isinstance(cut := getattr(model, setting), ThresholdColumn):
                yield Want(output, setting, cut.column, "number")
        for i, column in enumerate(model.segments):
            yield Want(
                f"s{i}",
                "version" if column == rows.version else "segments",
                column,
                "text",
                "some file",
            )

    def _label_wants(self) -> Iterable[Want]:
        labels = self.model.labels
        need: Literal["every file", "some file"] = "some file" if labels.inline else "every file"
        if labels.constant is None:
            yield Want(
                "label",
                "label",
                labels.label,
                "number" if self.model.task == "regression" else "label",
                need,
            )
        if labels.time:
            yield Want("known", "label time", labels.time, "time", need)

    def match(self, names: Iterable[str], origin: str) -> dict[str, str]:
        """The source's own name for each wanted column that it has, by output."""
        listed = list(names)
        found = {}
        for want in self.wants:
            exact = [name for name in listed if name == want.column]
            matches = exact or [name for name in listed if folded(name) == folded(want.column)]
            if len(matches) > 1:
                place = self.place_of(want.setting)
                raise UserError(
                    f"{place}: {origin} has {len(matches)} columns named {want.column!r}; rename one"
                )
            if matches:
                found[want.output] = matches[0]
        return found

    def require(
        self, found: Iterable[str], names: Iterable[str], origin: str, *, partial: bool = False
    ) -> None:
        """Raise an error for the outputs that were not found. One file among others may be `partial`."""
        excused, have, listed = (
            ("none", "some file") if partial else ("none",),
            set(found),
            list(names),
        )
        if missing := [
            want for want in self.wants if want.output not in have and want.need not in excused
        ]:
            raise UserError(
                "\n".join(
                    f"{self.place_of(want.setting)}: {origin} has no column {want.column!r}; "
                    + suggest(want.column, listed)
                    for want in missing
                )
            )

    def select(
        self,
        relation: str,
        columns: Mapping[str, Column],
        after: int | None,
        part: str = "0",
        damage: str | None = None,
    ) -> str:
        """The ledger's SELECT. `columns` are by output, and `damage` describes a row that is broken as a whole."""
        wants = [want for want in self.wants if want.output in columns or want.need != "none"]
        given = {
            want.output: columns.get(want.output, Column("CAST(NULL AS VARCHAR)")) for want in wants
        }
        raw = {
            output: Column(f"raw_{output}", column.type, column.origin)
            for output, column in given.items()
        }
        taken = [f"{column.sql} AS raw_{output}" for output, column in given.items()]
        faults = [fault for want in wants if (fault := _fault(want, raw[want.output]))]
        if damage:
            taken = [
                f"CASE WHEN damage IS NULL THEN {c.sql} END AS raw_{output}"
                for output, c in given.items()
            ]
            taken.insert(0, f"{damage} AS damage")
            faults.insert(0, "WHEN damage IS NOT NULL THEN 'row: ' || damage")
        read = [f"{self._read(want, raw[want.output])} AS read_{want.output}" for want in wants]
        outputs = [
            "part",
            *self._outputs(wants),
            *([f"CASE {' '.join(faults)} END AS fault"] if faults else []),
        ]
        rows = f"SELECT {', '.join(taken)}, CAST({part} AS BIGINT) AS part FROM {relation}"
        select = f"SELECT {', '.join(outputs)} FROM (SELECT *, {', '.join(read)} FROM ({rows}))"
        if after is None or self.dated_by is None:
            return select
        return f"{select} WHERE coalesce(read_{self.dated_by} > {after}, true)"

    def _read(self, want: Want, column: Column) -> str:
        if want.kind == "number":
            return values.number(column)
        if want.kind == "time":
            time = instant(column, *self.clock_of(want))
            # Or DuckDB would work it out again for each filter that it pushes past.
            return time if is_quickly_read(column, self.clock_of(want)[0]) else f"unnest([{time}])"
        text = values.canonical(column)
        if want.kind == "id" and (rounded := values.is_rounded_id(column)):
            return f"CASE WHEN {rounded} THEN NULL ELSE {text} END"
        if want.kind == "label" and column.type == "VARCHAR":
            blanks = ", ".join(map(quoting.text, self.words_for_no_label()))
            return f"CASE WHEN {column.sql} IN ({blanks}) THEN NULL ELSE {text} END"
        return text

    def reads_quickly(self, columns: Mapping[str, Column]) -> bool:
        """Not so times that need parsing or a calendar, nor probabilities, of which every one must be read."""
        times = (want for want in self.wants if want.kind == "time" and want.output in columns)
        quick = all(is_quickly_read(columns[want.output], self.clock_of(want)[0]) for want in times)
        return quick and "p0" not in columns

    def clock_of(self, want: Want) -> tuple[str, str | None]:
        """Zone and format. Labels that sit on the prediction rows are written like them, unless they say otherwise."""
        rows = self.model.labels if want.output == "known" else self.rows
        zone = rows.timezone if "timezone" in rows.model_fields_set else self.rows.timezone
        return zone, rows.time_format or self.rows.time_format

    def words_for_no_label(self) -> list[str]:
        labels = self.model.labels
        words = _NO_CLASS + (
            ("NA", "N/A", "n/a", "null", "None") if self.model.task == "binary" else ()
        )
        meant = {
            word.lower()
            for word in (
                *labels.positive,
                *labels.negative,
                *(self.model.predictions.probabilities or ()),
            )
        }
        return ["", *(word for word in words if word.lower() not in meant)]

    def _outputs(self, wants: list[Want]) -> Iterable[str]:
        if ids := [f"read_{want.output}" for want in wants if want.kind == "id"]:
            yield f" || {_ID_SEPARATOR} || ".join(ids) + " AS id"
        for want in wants:
            if want.kind != "id" and want.setting != "probabilities":
                value = f"read_{want.output}"
                yield f"{_finite(value) if want.kind == 'number' else value} AS {want.output}"
        if self.side == "predictions" and (classes := self.model.predictions.probabilities):
            chances = [_finite(f"read_p{i}") for i in range(len(classes))]
            names = ", ".join(values.canonical(Column(quoting.text(name))) for name in classes)
            yield f"greatest({', '.join(chances)}) AS score"
            likeliest = f"list_position([{', '.join(chances)}], score)"
            yield f"CASE WHEN score IS NOT NULL THEN [{names}][{likeliest}] END AS predicted"
        if self.side == "labels" and self.model.labels.constant is not None:
            yield f"{values.canonical(Column(quoting.text(self.model.labels.constant)))} AS label"


def _finite(value: str) -> str:
    return f"CASE WHEN isfinite({value}) THEN {value} END"


def _fault(want: Want, column: Column) -> str | None:
    """A WHEN clause for a value that is there and cannot be read, if the column's type allows such a thing."""
    can_fail = {
        "number": not column.is_number and column.type != "BOOLEAN",
        "time": not is_typed_time(column),
        "id": values.is_rounded_id(column) is not None,
    }
    if not can_fail.get(want.kind):
        return None
    unread = f"CASE WHEN read_{want.output} IS NULL THEN NOT {values.is_missing(column)} END"
    return f"WHEN {unread} THEN '{want.setting}: ' || left({column.as_text}, 80)"
