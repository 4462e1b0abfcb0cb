"""One connection to a user's database, as the sources need it."""

import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any

import pyarrow as pa

from monitor.sources.base import error_summary
from monitor.sources.filters import TimeKind
from monitor.sql import quoting
from monitor.sql.canonical import FIRST_INEXACT

Row = Sequence[Any]

# Few enough to stay in the processor's cache while they are turned into columns.
ROWS_PER_FETCH = 2048
CONNECT_TIMEOUT = 10  # seconds
_UUID_BYTES = 16
_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|\[([^\]]+)\]|([^.]+)')


def subquery(query: str) -> str:
    """The line break ends a comment on the query's last line."""
    return "(" + re.sub(r";\s*((--|#)[^\n']*\s*)*$", "", query.strip()) + "\n) q"


def name_parts(table: str) -> list[str]:
    """The parts of schema.table, any of which may be quoted."""
    return [
        double.replace('""', '"') or "".join(others).strip()
        for double, *others in _NAME_PART.findall(table)
    ]


class Session(ABC):
    """A read-only connection. Each kind of database overrides what it does differently."""

    keeps_open = True  # between cycles
    in_utc = True  # whether the session's time zone is known to be
    has_zero_dates = False  # 0000-00-00 in place of NULL
    interrupted: str | None = None  # the reason

    @abstractmethod
    def fetch(self, query: str) -> tuple[list[str], Iterator[Sequence[Row]]]:
        """The names of the result's columns, and its rows a few at a time."""

    @abstractmethod
    def tables(self) -> list[str]:
        """The tables and views that could be named as `table`."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the running query. Called from another thread."""

    @abstractmethod
    def close(self) -> None: ...

    def begin(self) -> None:
        self.rows("SELECT 1")

    def end(self) -> None:
        self.rows("ROLLBACK")

    def hold(self, relation: str) -> None:  # noqa: B027 - most databases need nothing
        """Make sure that this transaction sees the relation's rows, even just after a reload."""

    def interrupt(self, reason: str) -> None:
        self.interrupted = reason
        with suppress(Exception):  # the query may just have ended
            self.cancel()

    def describe_error(self, error: BaseException) -> str:
        return self.interrupted or error_summary(error)

    def quote(self, name: str) -> str:
        return quoting.name(name)

    def table(self, name: str) -> str:
        return ".".join(map(self.quote, name_parts(name)))

    def limited(self, query: str, rows: int) -> str:
        return f"{query} LIMIT {rows}"

    def timestamp(self, time: datetime) -> str:
        return f"TIMESTAMP '{time:%Y-%m-%d %H:%M:%S}'"

    def time_literal(self, time: datetime, kind: TimeKind) -> str:
        """For comparing with a column of that kind."""
        return self.timestamp(time)

    def rows(self, query: str) -> list[Row]:
        return [row for rows in self.fetch(query)[1] for row in rows]

    def first_rows_as_text(self, query: str, count: int) -> list[Row]:
        """Of a user's query. By way of text, a 32-bit 0.7 stays 0.7."""
        relation = subquery(query)
        self.hold(relation)
        _, batches = self.stream(self.limited(f"SELECT * FROM {relation}", count))
        rows: list[Row] = []
        for batch in batches:
            columns = [column.cast("string").to_pylist() for column in batch.columns]
            rows += zip(*columns, strict=True)
        return rows

    def columns(self, relation: str) -> dict[str, str]:
        """The expression that selects each column, by name."""
        names, rows = self.fetch(f"SELECT * FROM {relation} WHERE 1 = 0")
        list(rows)
        return {name: self.quote(name) for name in names}

    def time_kind(self, relation: str, column: str) -> TimeKind:
        """How the column can be compared with a time, judging by the type of one value."""
        query = f"SELECT {column} FROM {relation} WHERE {column} IS NOT NULL"
        match self.rows(self.limited(query, 1)):
            case [(datetime(tzinfo=tzinfo()),)]:
                return "zoned"
            case [(date(),)]:
                return "timestamp"
            case [(int() | float() | Decimal(),)]:
                return "epoch"
        return "other"

    def float_type(self, relation: str, column: str) -> str | None:
        """FLOAT or DOUBLE, if the column has that type and `stream` gives it as text."""
        return None

    def has_row_versions(self, table: str) -> bool:
        return False

    def stream(self, query: str) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        """As text, unless the driver knows the types in advance: they may vary between rows."""
        return as_text(*self.fetch(query))


def as_text(
    names: Sequence[str], chunks: Iterable[Sequence[Row]]
) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    schema = pa.schema([(name, pa.string()) for name in names])
    columns = (list(map(_text_array, zip(*rows, strict=True))) for rows in chunks if rows)
    return schema, (pa.RecordBatch.from_arrays(arrays, schema=schema) for arrays in columns)


def _text_array(values: tuple[Any, ...]) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(values)
        if pa.types.is_floating(array.type):
            with suppress(pa.ArrowInvalid):
                array = array.cast(pa.int64())  # or a long whole number would get an exponent
                if any(value and abs(value) >= FIRST_INEXACT["double"] for value in values):
                    # Python writes these with a point, which shows that they are inexact.
                    return pa.array(map(_text, values), pa.string())
        if not pa.types.is_binary(array.type) and not isinstance(array.type, pa.BaseExtensionType):
            return array.cast(pa.string())
    return pa.array(map(_text, values), pa.string())


def _text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    if not isinstance(value, bytes):
        return str(value)
    unpadded = value.rstrip(b"\0")  # as a column of fixed width pads it
    if unpadded and unpadded.isascii() and unpadded.decode().isprintable():
        return unpadded.decode()
    if len(value) == _UUID_BYTES:
        return str(uuid.UUID(bytes=value))
    if value in (b"\0", b"\1"):  # a BIT(1)
        return str(value[0])
    return value.decode(errors="backslashreplace")
