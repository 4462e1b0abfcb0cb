"""How PostgreSQL, ClickHouse and Trino spell what the projection, the join and the tally need."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from monitor.dialect import Dialect
from monitor.sources.databases.session import Session

# A decimal is any fraction that is read by way of its digits, so that a 32-bit 0.7 is the 0.7 that a threshold is.
Kind = Literal["integer", "double", "float", "decimal", "boolean", "instant", "clock", "date", "text"]


class EngineDialect(Dialect, ABC):
    double_type = "DOUBLE"
    kinds: ClassVar[dict[Kind, str]]  # patterns for the names of types; the rest are read as text
    preamble: tuple[str, ...] = ()  # run before the first query of a visit

    def kind(self, type_name: str) -> Kind:
        return next((kind for kind, pattern in self.kinds.items() if re.match(pattern, type_name)), "text")

    def double(self, expression: str) -> str:
        return f"CAST({expression} AS {self.double_type})"

    def number(self, value: float) -> str:
        return self.double(f"'{float(value)!r}'")

    def divide(self, dividend: str, divisor: int) -> str:
        return f"(({dividend}) / {divisor})"

    def lookup(self, expression: str, codes: Mapping[str, int]) -> str:
        return self.integer(self.code(expression, codes) if codes else "NULL")

    def digits(self, number: str) -> str:
        """The shortest text that reads back as the same floating-point number."""
        return self.string(number)

    def whole(self, number: str) -> str:
        """The text of a floating-point number that has no fraction."""
        return self.string(f"CAST({self.double(number)} AS DECIMAL(38, 0))")

    @abstractmethod
    def types(self, session: Session, relation: str, columns: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def code(self, expression: str, codes: Mapping[str, int]) -> str: ...

    @abstractmethod
    def string(self, expression: str) -> str: ...

    @abstractmethod
    def is_plain(self, text: str) -> str:
        """A quick test that passes only ASCII with no point in it and no space around it."""

    @abstractmethod
    def normalised(self, text: str) -> str: ...

    @abstractmethod
    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str:
        """Without the pattern's matches, or with its first group in their place."""

    @abstractmethod
    def microseconds(self, time: str, kind: Kind, zone: str) -> str: ...

    @abstractmethod
    def hashed(self, text: str) -> str:
        """64 bits, which sort and join quicker than the text."""

    @abstractmethod
    def median(self, number: str) -> str:
        """An aggregate. It may be rough."""

    @abstractmethod
    def copies(self, query: str, count: int) -> str:
        """Each of the query's rows so many times, numbered from 0 in the column `copy`. The query runs once."""


class Postgres(EngineDialect):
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
    preamble = ("SELECT set_config('enable_nestloop', 'off', true), set_config('extra_float_digits', '1', true)",)

    def text(self, value: str) -> str:
        return "E'" + value.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'"

    def as_float32(self, expression: str) -> str:
        fits = f"abs({expression}) BETWEEN 1e-44 AND 3.4e38 OR {expression} = 0"
        return f"CASE WHEN {fits} THEN {self.double(f'CAST({expression} AS REAL)')} END"

    def power(self, expression: str, exponent: int) -> str:
        """Here a result too small or too large for 64 bits is an error."""
        capped = f"least(abs({expression}), 1e{280 // exponent})"
        return f"CASE WHEN abs({expression}) > 1e-{280 // exponent} THEN power({capped}, {exponent}) ELSE 0 END"

    def whole(self, number: str) -> str:
        """A cast to numeric keeps only 15 digits."""
        exact = self.string(self.integer(number))
        return f"CASE WHEN abs({number}) < 9e18 THEN {exact} ELSE {super().whole(number)} END"

    def types(self, session: Session, relation: str, columns: Sequence[str]) -> list[str]:
        # coalesce turns a domain into its base type.
        probes = (f"pg_typeof(coalesce((SELECT {column} FROM {relation} LIMIT 0), NULL))" for column in columns)
        return list(session.rows(f"SELECT {', '.join(map(self.string, probes))}")[0])

    def code(self, expression: str, codes: Mapping[str, int]) -> str:
        return f"CAST({self.text(json.dumps(codes))} AS jsonb) -> ({expression})"

    def string(self, expression: str) -> str:
        return f'(CAST({expression} AS text) COLLATE "C")'

    def is_plain(self, text: str) -> str:
        return (
            f"octet_length({text}) = length({text}) AND strpos({text}, '.') = 0"
            f" AND ascii({text}) > 32 AND ascii(right({text}, 1)) > 32"
        )

    def normalised(self, text: str) -> str:
        return f"normalize({text})"

    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str:
        replacement = self.text(r"\1" * keep_group)
        return f"regexp_replace({text}, {self.text(pattern)}, {replacement}, 'g')"

    def microseconds(self, time: str, kind: Kind, zone: str) -> str:
        placed = time if kind == "instant" or zone == "UTC" else f"timezone({self.text(zone)}, {time}::timestamp)"
        return f"CASE WHEN isfinite({time}) THEN CAST(date_part('epoch', {placed}) * 1000000 AS BIGINT) END"

    def hashed(self, text: str) -> str:
        return f"hashtextextended({text}, 0)"

    def median(self, number: str) -> str:
        return f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {number})"

    def copies(self, query: str, count: int) -> str:
        return f"SELECT j.*, generate_series(0, {count - 1}) AS copy FROM ({query}) j"


class ClickHouse(EngineDialect):
    """Every value is made Nullable, so that a prediction without a label gets NULL whatever join_use_nulls says."""

    double_type = "Nullable(Float64)"
    kinds: ClassVar = {
        "integer": r"U?Int\d",
        "double": "Float64",
        "float": "B?Float",
        "decimal": "Decimal",
        "boolean": "Bool",
        "instant": "DateTime.*'(?!UTC')[A-Z]",
        "clock": "DateTime",
        "date": "Date",
    }

    def kind(self, type_name: str) -> Kind:
        return super().kind(re.sub(r"^((LowCardinality|Nullable)\(|SimpleAggregateFunction\(\w+, )+", "", type_name))

    def text(self, value: str) -> str:
        """All in escapes, because the driver looks for comments and keywords in a query."""
        return "'" + re.sub(rb"\W", lambda byte: b"\\x%02x" % byte[0][0], value.encode()).decode() + "'"

    def number(self, value: float) -> str:
        return f"({float(value):.17e})"

    def integer(self, expression: str) -> str:
        return f"CAST({expression} AS Nullable(Int64))"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"intDiv({dividend}, {divisor})"

    def as_float32(self, expression: str) -> str:
        return f"toFloat64(toFloat32({expression}))"

    def next_value(self, expression: str, window: str, otherwise: int) -> str:
        following = f"leadInFrame({self.integer(expression)}) OVER ({window} ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING)"
        return f"coalesce({following}, toInt64({otherwise}))"

    def whole(self, number: str) -> str:
        return self.string(f"accurateCastOrNull({number}, 'Int128')")

    def types(self, session: Session, relation: str, columns: Sequence[str]) -> list[str]:
        listed = ", ".join(f"{column} AS probe_{index}" for index, column in enumerate(columns))
        return [row[1] for row in session.rows(f"DESCRIBE TABLE (SELECT {listed} FROM {relation})")]

    def code(self, expression: str, codes: Mapping[str, int]) -> str:
        return f"nullIf(transform({expression}, [{', '.join(map(self.text, codes))}], {list(codes.values())}, -1), -1)"

    def string(self, expression: str) -> str:
        text = f"CAST({expression} AS Nullable(String))"
        return f"if(isValidUTF8({text}), {text}, hex({text}))"

    def is_plain(self, text: str) -> str:
        return (
            f"length({text}) = lengthUTF8({text}) AND position({text}, '.') = 0"
            f" AND {text} >= '!' AND right({text}, 1) >= '!'"
        )

    def normalised(self, text: str) -> str:
        return f"normalizeUTF8NFC({text})"

    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str:
        replacement = self.text(r"\1" * keep_group)
        return f"replaceRegexpAll({text}, {self.text(pattern)}, {replacement})"

    def microseconds(self, time: str, kind: Kind, zone: str) -> str:
        """A DateTime is an instant already. Only a `timezone` says that it holds another zone's clock."""
        shown = kind == "date" or (kind == "clock" and zone != "UTC")
        placed = f"toDateTime64(toString({time}), 6, {self.text(zone)})" if shown else f"toDateTime64({time}, 6)"
        return self.integer(f"toUnixTimestamp64Micro({placed})")

    def hashed(self, text: str) -> str:
        return f"sipHash64({text})"

    def median(self, number: str) -> str:
        return f"median({number})"

    def copies(self, query: str, count: int) -> str:
        return f"SELECT j.*, copy FROM ({query}) j ARRAY JOIN range({count}) AS copy"


class Trino(EngineDialect):
    kinds: ClassVar = {
        "integer": "(tinyint|smallint|integer|bigint)$",
        "double": "double",
        "float": "real",
        "decimal": "decimal",
        "boolean": "boolean",
        "instant": "timestamp.* with time zone",
        "clock": "timestamp",
        "date": "date",
    }

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def digits(self, number: str) -> str:
        """A cast would write 0.5 as 5.0E-1, and drop digits of a real."""
        return f"CASE WHEN {number} IS NOT NULL THEN format('%s', {number}) END"

    def whole(self, number: str) -> str:
        return f"try({super().whole(number)})"

    def types(self, session: Session, relation: str, columns: Sequence[str]) -> list[str]:
        probes = (f"typeof((SELECT {column} FROM {relation} WHERE false))" for column in columns)
        return list(session.rows(f"SELECT {', '.join(probes)}")[0])

    def code(self, expression: str, codes: Mapping[str, int]) -> str:
        return f"element_at(CAST(JSON {self.text(json.dumps(codes))} AS MAP(VARCHAR, BIGINT)), {expression})"

    def string(self, expression: str) -> str:
        return f"CAST({expression} AS VARCHAR)"

    def is_plain(self, text: str) -> str:
        return (
            f"length(to_utf8({text})) = length({text}) AND strpos({text}, '.') = 0"
            f" AND {text} >= '!' AND substr({text}, -1) >= '!'"
        )

    def normalised(self, text: str) -> str:
        return f"normalize({text})"

    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str:
        return f"regexp_replace({text}, {self.text(pattern)}, '{'$1' * keep_group}')"

    def microseconds(self, time: str, kind: Kind, zone: str) -> str:
        placed = time if kind == "instant" else f"with_timezone(CAST({time} AS TIMESTAMP(6)), {self.text(zone)})"
        return self.integer(f"to_unixtime({placed}) * 1e6")

    def hashed(self, text: str) -> str:
        return f"from_big_endian_64(xxhash64(to_utf8({text})))"

    def median(self, number: str) -> str:
        return f"approx_percentile({number}, 0.5)"

    def copies(self, query: str, count: int) -> str:
        return f"SELECT j.*, copy FROM ({query}) j CROSS JOIN UNNEST(sequence(0, {count - 1})) AS c (copy)"


DIALECTS: dict[str, EngineDialect] = {"postgresql": Postgres(), "clickhousedb": ClickHouse(), "trino": Trino()}
