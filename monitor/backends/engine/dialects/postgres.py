"""SQL as PostgreSQL spells it."""

import json
from collections.abc import Mapping, Sequence
from typing import ClassVar

from monitor.backends.engine.dialects.base import EngineDialect
from monitor.sources.databases.session import Session
from monitor.sql.canonical import Kind

_LARGEST_EXPONENT = 280  # of ten; a double holds 308, which leaves room to add up many powers


class Postgres(EngineDialect):
    """Overflow and underflow are errors here, so casts and powers are guarded."""

    double_type = "DOUBLE PRECISION"
    kinds: ClassVar = {
        "integer": "(smallint|integer|bigint)$",
        "double": "double precision$",
        "float": "real$",
        "decimal": "numeric$",
        "boolean": "boolean$",
        "instant": "timestamp with time zone$",
        "clock": "timestamp without time zone$",
        "date": "date$",
    }
    # The planner expects only a handful of latest rows, and would join them pair by pair.
    preamble = (
        "SELECT set_config('enable_nestloop', 'off', true),"
        " set_config('extra_float_digits', '1', true)",
    )

    def text(self, value: str) -> str:
        return "E'" + value.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'"

    def as_float32(self, expression: str) -> str:
        fits = f"abs({expression}) BETWEEN 1e-44 AND 3.4e38 OR {expression} = 0"
        return f"CASE WHEN {fits} THEN {self.double(f'CAST({expression} AS REAL)')} END"

    def power(self, expression: str, exponent: int) -> str:
        limit = _LARGEST_EXPONENT // exponent
        power = f"power(least(abs({expression}), 1e{limit}), {exponent})"
        return f"CASE WHEN abs({expression}) > 1e-{limit} THEN {power} ELSE 0 END"

    def whole(self, number: str) -> str:
        """A cast to numeric keeps only 15 digits."""
        exact = self.string(self.integer(number))
        return f"CASE WHEN abs({number}) < 9e18 THEN {exact} ELSE {super().whole(number)} END"

    def types(self, session: Session, relation: str, columns: Sequence[str]) -> list[str]:
        # coalesce turns a domain into its base type.
        probes = (
            f"pg_typeof(coalesce((SELECT {column} FROM {relation} LIMIT 0), NULL))"
            for column in columns
        )
        return list(session.rows(f"SELECT {', '.join(map(self.string, probes))}")[0])

    def json_text(self, column: str, type_name: str) -> str:
        return f"(to_jsonb({column}) #>> '{{}}')"

    def json_child(self, text: str, step: str | int) -> str:
        operand = self.text(step) if isinstance(step, str) else step
        is_nested = self.matches(text, r"^\s*[\[{]")
        return f"(CAST(CASE WHEN {is_nested} THEN {text} END AS jsonb) ->> {operand})"

    def code(self, expression: str, codes: Mapping[str, int]) -> str:
        return f"CAST({self.text(json.dumps(codes))} AS jsonb) -> ({expression})"

    def string(self, expression: str) -> str:
        return f'(CAST({expression} AS text) COLLATE "C")'

    def is_plain(self, text: str) -> str:
        return (
            f"octet_length({text}) = length({text})"
            f" AND ascii({text}) > 32 AND ascii(right({text}, 1)) > 32"
        )

    def normalised(self, text: str) -> str:
        return f"normalize({text})"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.text(pattern)}"

    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str:
        replacement = self.text(r"\1" * keep_group)
        return f"regexp_replace({text}, {self.text(pattern)}, {replacement}, 'g')"

    def microseconds(self, time: str, kind: Kind, zone: str) -> str:
        placed = time
        if kind != "instant" and zone != "UTC":
            placed = f"timezone({self.text(zone)}, {time}::timestamp)"
        microseconds = f"CAST(date_part('epoch', {placed}) * 1000000 AS BIGINT)"
        return f"CASE WHEN isfinite({time}) THEN {microseconds} END"

    def draw(self, text: str) -> str:
        return f"CAST(CAST('x' || left(md5({text}), 8) AS bit(32)) AS BIGINT)"

    def hashed(self, text: str) -> str:
        return f"hashtextextended({text}, 0)"

    def median(self, number: str) -> str:
        return f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {number})"

    def copies(self, query: str, count: int) -> str:
        return f"SELECT j.*, generate_series(0, {count - 1}) AS copy FROM ({query}) j"
