"""SQL as ClickHouse spells it."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from monitor.backends.engine.dialects.base import EngineDialect
from monitor.sources.databases.session import Session
from monitor.sql.canonical import Kind


class ClickHouse(EngineDialect):
    """Every value is Nullable, so a missing label is NULL whatever join_use_nulls says."""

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
        wrappers = r"^((LowCardinality|Nullable)\(|SimpleAggregateFunction\(\w+, )+"
        return super().kind(re.sub(wrappers, "", type_name))

    def text(self, value: str) -> str:
        """All in escapes, because the driver looks for comments and keywords in a query."""
        escaped = re.sub(rb"\W", lambda byte: b"\\x%02x" % byte[0][0], value.encode())
        return f"'{escaped.decode()}'"

    def number(self, value: float) -> str:
        return f"({float(value):.17e})"

    def integer(self, expression: str) -> str:
        return f"CAST({expression} AS Nullable(Int64))"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"intDiv({dividend}, {divisor})"

    def as_float32(self, expression: str) -> str:
        return f"toFloat64(toFloat32({expression}))"

    def next_value(self, expression: str, window: str, otherwise: int) -> str:
        frame = "ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING"
        following = f"leadInFrame({self.integer(expression)}) OVER ({window} {frame})"
        return f"coalesce({following}, toInt64({otherwise}))"

    def whole(self, number: str) -> str:
        return self.string(f"accurateCastOrNull({number}, 'Int128')")

    def types(self, session: Session, relation: str, columns: Sequence[str]) -> list[str]:
        listed = ", ".join(f"{column} AS probe_{index}" for index, column in enumerate(columns))
        return [row[1] for row in session.rows(f"DESCRIBE TABLE (SELECT {listed} FROM {relation})")]

    def json_text(self, column: str, type_name: str) -> str:
        if re.search("Array|Map|Tuple|JSON", type_name):
            return f"toJSONString({column})"
        return column

    def json_child(self, text: str, step: str | int) -> str:
        operand = self.text(step) if isinstance(step, str) else step + 1
        return f"JSONExtract(coalesce({text}, ''), {operand}, 'Nullable(String)')"

    def code(self, expression: str, codes: Mapping[str, int]) -> str:
        texts = ", ".join(map(self.text, codes))
        return f"nullIf(transform({expression}, [{texts}], {list(codes.values())}, -1), -1)"

    def string(self, expression: str) -> str:
        text = f"CAST({expression} AS Nullable(String))"
        return f"if(isValidUTF8({text}), {text}, hex({text}))"

    def is_plain(self, text: str) -> str:
        return f"length({text}) = lengthUTF8({text}) AND {text} >= '!' AND right({text}, 1) >= '!'"

    def normalised(self, text: str) -> str:
        return f"normalizeUTF8NFC({text})"

    def matches(self, text: str, pattern: str) -> str:
        return f"match({text}, {self.text(pattern)})"

    def before_point(self, text: str) -> str:
        return f"substring({text}, 1, position({text}, '.') - 1)"

    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str:
        replacement = self.text(r"\1" * keep_group)
        return f"replaceRegexpAll({text}, {self.text(pattern)}, {replacement})"

    def microseconds(self, time: str, kind: Kind, zone: str) -> str:
        """A DateTime is an instant already, unless a `timezone` says that it is a local clock."""
        if kind == "date" or (kind == "clock" and zone != "UTC"):
            placed = f"toDateTime64(toString({time}), 6, {self.text(zone)})"
        else:
            placed = f"toDateTime64({time}, 6)"
        return self.integer(f"toUnixTimestamp64Micro({placed})")

    def draw(self, text: str) -> str:
        return f"reinterpretAsUInt32(reverse(unhex(left(hex(MD5({text})), 8))))"

    def hashed(self, text: str) -> str:
        return f"sipHash64({text})"

    def copies(self, query: str, count: int) -> str:
        return f"SELECT j.*, copy FROM ({query}) j ARRAY JOIN range({count}) AS copy"
