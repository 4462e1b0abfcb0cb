"""DuckDB files."""

from collections.abc import Iterable, Iterator, Sequence

import duckdb
import pyarrow as pa

from monitor.sources.databases.session import Row, Session
from monitor.sources.databases.sqlite import existing_file
from monitor.sources.filters import TimeKind

_TABLES = """
    SELECT CASE WHEN table_schema = 'main' THEN table_name
        ELSE table_schema || '.' || table_name END
    FROM information_schema.tables"""


class DuckSession(Session):
    """A file that is open only while it is read."""

    keeps_open = False  # a reader locks writers out

    def __init__(self, url: str) -> None:
        self._db = duckdb.connect(
            existing_file(url), read_only=True, config={"autoinstall_known_extensions": False}
        )

    def begin(self) -> None:
        self._db.execute("SET TimeZone = 'UTC'")

    def fetch(self, query: str) -> tuple[list[str], Iterator[Sequence[Row]]]:
        result = self._db.execute(query)
        return [column[0] for column in result.description], iter([result.fetchall()])

    def stream(self, query: str) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        reader: pa.RecordBatchReader = self._db.sql(query).to_arrow_reader()
        return reader.schema, reader

    def tables(self) -> list[str]:
        return [name for (name,) in self.rows(_TABLES)]

    def time_kind(self, relation: str, column: str) -> TimeKind:
        [kind] = self._db.sql(f"SELECT {column} FROM {relation}").types
        return "timestamp" if kind.id.startswith(("timestamp", "date")) else "other"

    def cancel(self) -> None:
        self._db.interrupt()

    def close(self) -> None:
        self._db.close()
