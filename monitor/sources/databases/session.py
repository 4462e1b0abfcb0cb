"""One connection to a user's database, as the feeds need it."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any

import pyarrow as pa

from monitor.sources.base import gist
from monitor.sources.filters import TimeKind
from monitor.sql import quoting
from monitor.sql.canonical import FIRST_INEXACT

Row = Sequence[Any]

ROWS_PER_FETCH = (
    2048  # few enough to stay in the processor's cache while they are turned into columns
)
CONNECT_TIMEOUT = 10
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
    keeps_open = True  # between cycles
    in_utc = True  # whether the session's time zone is known to be
    has_zero_dates = False  # 0000-00-00 in place of NULL
    interrupted: str | None = None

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
        """Make sure that this transaction sees the relation's rows, even if it has just been reloaded."""

    def interrupt(self, reason: str) -> None:
        self.interrupted = reason
        with suppress(Exception):  # the query may just have ended
            self.cancel()

    def word(self, error: BaseException) -> str:
        return self.interrupted or gist(error)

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

    def columns(self, relation: str) -> dict[str, str]:
        """The expression that selects each column, by name."""
        names, rows = self.fetch(f"SELECT * FROM {relation} WHERE 1 = 0")
        list(rows)
        return {name: self.quote(name) for name in names}

    def time_kind(self, relation: str, column: str) -> TimeKind:
        """Which comparison the database can make with the column, judging by the type that its driver gives."""
        match self.rows(
            self.limited(f"SELECT {column} FROM {relation} WHERE {column} IS NOT NULL", 1)
        ):
            case [(datetime(tzinfo=tzinfo()),)]:
                return "zoned"
            case [(date(),)]:
                return "timestamp"
            case [(int() | float() | Decimal(),)]:
                return "epoch"
        return "other"

    def float_type(self, relation: str, column: str) -> str | None:
        """FLOAT or DOUBLE, for such a column whose type would be lost because `stream` gives text."""
        return None

    def has_row_versions(self, table: str) -> bool:
        return False

    def stream(self, query: str) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        """As text, unless the driver knows the types in advance: a later row may hold another type than the first."""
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
            with suppress(
                pa.ArrowInvalid
            ):  # or a long whole number would be written with an exponent
                array = array.cast(pa.int64())
                if any(value and abs(value) >= FIRST_INEXACT["double"] for value in values):
                    return pa.array(
                        map(_text, values), pa.string()
                    )  # with a point, which shows that it is inexact
        if not pa.types.is_binary(array.type) and not isinstance(array.type, pa.BaseExtensionType):
            return array.cast(pa.string())
    return pa.array(map(_text, values), pa.string())


def _text(value: Any) -> str | None:
    if not isinstance(value, bytes):
        return None if value is None else str(value)
    unpadded = value.rstrip(b"\0")  # as a column of fixed width pads it
    if unpadded and unpadded.isascii() and unpadded.decode().isprintable():
        return unpadded.decode()
    if len(value) == 16:
        return str(uuid.UUID(bytes=value))
    return str(value[0]) if value in (b"\0", b"\1") else value.decode(errors="backslashreplace")
