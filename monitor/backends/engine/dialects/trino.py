"""SQL as Trino spells it."""

import json
from collections.abc import Mapping, Sequence
from typing import ClassVar

from monitor.backends.engine.dialects.base import EngineDialect
from monitor.sources.databases.session import Session
from monitor.sql.canonical import Kind


class Trino(EngineDialect):
    """For any of its catalogues, such as Hive and Iceberg."""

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
        table = f"CAST(JSON {self.text(json.dumps(codes))} AS MAP(VARCHAR, BIGINT))"
        return f"element_at({table}, {expression})"

    def string(self, expression: str) -> str:
        return f"CAST({expression} AS VARCHAR)"

    def is_plain(self, text: str) -> str:
        return (
            f"length(to_utf8({text})) = length({text})"
            f" AND {text} >= '!' AND substr({text}, -1) >= '!'"
        )

    def normalised(self, text: str) -> str:
        return f"normalize({text})"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_like({text}, {self.text(pattern)})"

    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str:
        return f"regexp_replace({text}, {self.text(pattern)}, '{'$1' * keep_group}')"

    def microseconds(self, time: str, kind: Kind, zone: str) -> str:
        placed = time
        if kind != "instant":
            placed = f"with_timezone(CAST({time} AS TIMESTAMP(6)), {self.text(zone)})"
        return self.integer(f"to_unixtime({placed}) * 1e6")

    def draw(self, text: str) -> str:
        return f"from_base(substr(to_hex(md5(to_utf8({text}))), 1, 8), 16)"

    def hashed(self, text: str) -> str:
        return f"from_big_endian_64(xxhash64(to_utf8({text})))"

    def median(self, number: str) -> str:
        return f"approx_percentile({number}, 0.5)"

    def copies(self, query: str, count: int) -> str:
        numbers = f"UNNEST(sequence(0, {count - 1})) AS c (copy)"
        return f"SELECT j.*, copy FROM ({query}) j CROSS JOIN {numbers}"
