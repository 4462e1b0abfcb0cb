"""Reads a user's table or query, in their engine, into the columns of sources/source.py."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from monitor.backends.engine.dialects.base import EngineDialect
from monitor.backends.engine.tags import pairs
from monitor.backends.label_rows import label_source_columns
from monitor.backends.listing import ID_SEPARATOR
from monitor.core.errors import UserError
from monitor.sources.databases.reading import locate
from monitor.sources.databases.session import Session
from monitor.sources.filters import TimeKind, later_than
from monitor.sources.instants import EPOCH_BANDS
from monitor.sources.nested import Step
from monitor.sources.projection import HASHED_SETTINGS, Projection, WantedColumn
from monitor.sources.values import MISSING_WORDS
from monitor.sql import checked
from monitor.sql.canonical import Kind, canonical, is_rounded_id

_NUMBERS = ("integer", "double", "float", "decimal")
_TIMES = ("instant", "clock", "date")
_READABLE = {"number": (*_NUMBERS, "boolean"), "time": (*_TIMES, *_NUMBERS)}
_BELOW_ANY_SCORE = -1e308
_DECIMAL = r"^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$"
_MOST_ARGUMENTS = 100  # Trino takes at most 127


class Column(NamedTuple):
    """A wanted column as the engine has it."""

    want: WantedColumn
    sql: str
    kind: Kind


@dataclass(frozen=True)
class Relation:
    """One side's table or query, with the names and types that the engine reports."""

    projection: Projection
    dialect: EngineDialect
    session: Session
    sql: str
    columns: dict[str, Column]  # by output

    @classmethod
    def reflect(
        cls, projection: Projection, dialect: EngineDialect, session: Session
    ) -> "Relation":
        relation, _ = locate(session, projection)  # whose expressions cast some types for transfer
        found = projection.match(session.columns(relation), projection.origin)
        wants = [want for want in projection.wants if want.output in found]
        names = [session.quote(found[want.output]) for want in wants]
        types = dialect.types(session, relation, names)
        steps = projection.steps(found)
        columns = {}
        for want, name, type_name in zip(wants, names, types, strict=True):
            kind = dialect.kind(type_name)
            if want.output in steps:
                columns[want.output] = _inside(
                    projection, dialect, Column(want, name, kind), type_name, steps[want.output]
                )
                continue
            if want.kind == "tags":
                columns[want.output] = _as_text(projection, dialect, want, name, type_name)
                continue
            if kind not in _READABLE.get(want.kind, (kind,)):
                raise UserError(
                    f"{projection.place_of(want.setting)}: {want.column!r} has the type"
                    f" {type_name}, and `compute: source` needs a column of {want.kind}s."
                    " Cast it in a `query`, or leave `compute` out."
                )
            columns[want.output] = Column(want, name, kind)
        return cls(projection, dialect, session, relation, columns)

    @property
    def has_ids(self) -> bool:
        return "id0" in self.columns

    def select(self, after: int) -> str:
        """The rows dated later than `after`, or not dated.

        Each step has names of its own, because ClickHouse lets an alias hide a column.
        """
        dated_by = self.projection.dated_by
        taken = ", ".join(
            f"{column.sql} AS raw_{output}" for output, column in self.columns.items()
        )
        rows = f"SELECT {taken} FROM {self.sql} WHERE {self._pruning(after)}"
        read = [
            f"{self._read(column._replace(sql=f'raw_{name}'))} AS read_{name}"
            for name, column in self.columns.items()
        ]
        kept = [f"raw_{output}" for output in self.fallible]
        values = dict(self._outputs())
        outputs = ", ".join(f"{value} AS {name}" for name, value in values.items())
        later = f" WHERE coalesce(read_{dated_by} > {after}, true)" if dated_by else ""
        if self.projection.picks_labels:
            ids = [name for name, column in self.columns.items() if column.want.kind == "id"]
            later += "".join(f" AND read_{name} IS NOT NULL" for name in (*ids, "t", "label"))
        select = f"SELECT {outputs} FROM (SELECT {', '.join(read + kept)} FROM ({rows}) a) b{later}"
        if self.projection.model.is_multilabel:
            return pairs(select, values, self.projection.model, self.dialect)
        return select

    @property
    def fallible(self) -> list[str]:
        """The outputs whose values may be there and yet be unreadable."""
        return [
            output for output, column in self.columns.items() if self._is_unread(output, column)
        ]

    def _is_unread(self, output: str, column: Column) -> str | None:
        if column.want.kind == "time":
            return f"read_{output} IS NULL"
        if column.want.setting in checked.RANGES or column.want.kind == "true or false":
            text = self.dialect.trimmed(self.dialect.string(f"raw_{output}"), " ")
            blanks = ", ".join(map(self.dialect.text, MISSING_WORDS))
            is_given = f"raw_{output} IS NOT NULL AND lower({text}) NOT IN ({blanks})"
            return f"read_{output} IS NULL AND {is_given}"
        return self._is_rounded_id(column._replace(sql=f"raw_{output}"))

    def _is_rounded_id(self, column: Column) -> str | None:
        if column.want.kind != "id":
            return None
        return is_rounded_id(self.dialect, column.sql, column.kind)

    def _pruning(self, after: int) -> str:
        """On the column as it is stored, so that the engine can use its partitions and indexes."""
        if not self.projection.dated_by:
            return "1 = 1"
        column = self.columns[self.projection.dated_by]
        kind: TimeKind = "epoch"
        if column.kind == "instant":
            kind = "zoned"
        elif column.kind in _TIMES:
            kind = "timestamp"
        local = column.kind == "date" or self.projection.rows.timezone != "UTC"
        return later_than(self.session.time_literal, column.sql, kind, after, local=local)

    def _outputs(self) -> Iterator[tuple[str, str]]:
        """With `id` for samples, its hash `ident`, and `unread_<output>` for each `fallible`."""
        dialect = self.dialect
        model = self.projection.model
        ids = [
            f"read_{output}" for output, column in self.columns.items() if column.want.kind == "id"
        ]
        identity = f" || {dialect.text(ID_SEPARATOR)} || ".join(ids) or dialect.string("NULL")
        yield "id", identity
        yield "ident", dialect.hashed(identity)
        for output, column in self.columns.items():
            is_merged = column.want.setting == "probabilities" and not model.is_multilabel
            if column.want.kind != "id" and not is_merged:
                yield output, self._output(output, column)
        for output, column in self.columns.items():
            if is_unread := self._is_unread(output, column):
                text = dialect.string(f"raw_{output}")
                yield f"unread_{output}", f"CASE WHEN {is_unread} THEN {text} END"
        classes = model.predictions.probabilities
        if self.projection.side == "predictions" and classes and not model.is_multilabel:
            yield from self._likeliest(list(classes))
        if self.projection.side == "labels":
            yield from self._label_constants()

    def _label_constants(self) -> Iterator[tuple[str, str]]:
        """The columns of a label source that come from no column of its table."""
        dialect = self.dialect
        projection = self.projection
        constants = {
            "known": dialect.integer("NULL"),
            "label_chance": dialect.double("NULL"),
            "reviewer": dialect.hashed(dialect.string("NULL")),
            "entry": dialect.integer(str(projection.entry)),
        }
        if projection.labels.constant is not None:
            constants["label"] = canonical(
                dialect, dialect.text(projection.labels.constant), "text"
            )
        for output in label_source_columns(projection.model):
            if output not in self.columns:
                yield output, constants[output]

    def _output(self, output: str, column: Column) -> str:
        value = f"read_{output}"
        if column.want.setting in HASHED_SETTINGS:
            return self.dialect.hashed(value)
        if column.want.setting in checked.ZERO_IF_UNREADABLE:
            return f"CASE WHEN {self._is_unread(output, column)} THEN 0 ELSE {value} END"
        return value

    def _likeliest(self, classes: list[str]) -> Iterator[tuple[str, str]]:
        """Engines disagree on the greatest of a number and NULL. In a tie the first class wins."""
        lowest = self.dialect.number(_BELOW_ANY_SCORE)
        chances = [f"coalesce(read_p{index}, {lowest})" for index in range(len(classes))]
        while len(chances) > 1:
            greatest = f"greatest({', '.join(chances[:_MOST_ARGUMENTS])})"
            chances = [greatest, *chances[_MOST_ARGUMENTS:]]
        score = f"nullif({chances[0]}, {lowest})"
        cases = " ".join(
            f"WHEN read_p{index} THEN {self.dialect.text(name)}"
            for index, name in enumerate(classes)
        )
        yield "score", score
        yield "predicted", self.dialect.string(f"CASE {chances[0]} {cases} END")

    def _read(self, column: Column) -> str:
        if column.want.kind == "number":
            return checked.within_range(column.want.setting, self._number(column.sql, column.kind))
        if column.want.kind == "time":
            return self._time(column)
        text = canonical(self.dialect, column.sql, column.kind)
        if column.want.kind == "true or false":
            return checked.one_or_zero(self.dialect, column.sql, column.kind, text)
        if rounded := self._is_rounded_id(column):
            return f"CASE WHEN {rounded} THEN NULL ELSE {text} END"
        if column.want.kind not in ("label", "tags") or column.kind != "text":
            return text
        blanks = ", ".join(map(self.dialect.text, self.projection.words_for_no_label(column.want)))
        return f"CASE WHEN {self.dialect.string(column.sql)} NOT IN ({blanks}) THEN {text} END"

    def _number(self, value: str, kind: Kind) -> str:
        dialect = self.dialect
        if kind == "boolean":
            return dialect.double(f"CASE WHEN {value} THEN 1 WHEN NOT {value} THEN 0 END")
        if kind == "integer":
            return dialect.double(value)
        exact = value if kind == "double" else dialect.digits(value)
        return f"CASE WHEN {dialect.is_finite(value)} THEN {dialect.double(exact)} END"

    def _time(self, column: Column) -> str:
        if column.kind in _TIMES:
            zone, _ = self.projection.clock_of(column.want)
            return self.dialect.microseconds(column.sql, column.kind, zone)
        cases = " ".join(
            f"WHEN {column.sql} >= {low} AND {column.sql} < {high} THEN {self._epoch(column, unit)}"
            for low, high, unit in EPOCH_BANDS
        )
        return f"CASE {cases} END"

    def _epoch(self, column: Column, unit: float) -> str:
        """Microseconds, from a number of steps of `unit` microseconds since 1970."""
        dialect = self.dialect
        if unit < 1:
            return dialect.integer(dialect.divide(dialect.integer(column.sql), round(1 / unit)))
        if column.kind == "integer":
            return dialect.integer(f"{dialect.integer(column.sql)} * {unit}")
        return dialect.integer(f"round({dialect.double(column.sql)} * {unit})")


def _as_text(
    projection: Projection, dialect: EngineDialect, want: WantedColumn, name: str, type_name: str
) -> Column:
    """A list of tags, whether it is an array or text already."""
    text = dialect.json_text(name, type_name)
    if text is None and type_name.startswith("array"):
        raise UserError(
            f"{projection.place_of(want.setting)}: `compute: source` cannot read an array here."
            f" Make it text in a `query`, with json_format(CAST({want.column} AS JSON))."
        )
    return Column(want, text or name, "text")


def _inside(
    projection: Projection, dialect: EngineDialect, outer: Column, type_name: str, steps: list[Step]
) -> Column:
    """A field or an element of the column, as a number or as text."""
    want = outer.want
    text = dialect.json_text(outer.sql, type_name)
    if text is None or want.kind == "time" or any(step.largest for step in steps):
        raise UserError(
            f"{projection.place_of(want.setting)}: `compute: source` cannot read {want.column!r}"
            " here. Take it out of its column in a `query`, or leave `compute` out."
        )
    for step in steps:
        text = dialect.json_child(text, step.key or step.position or 0)
    if want.kind != "number":
        return Column(want, text, "text")
    number = f"CASE WHEN {dialect.matches(text, _DECIMAL)} THEN {text} END"
    return Column(want, dialect.double(number), "double")
