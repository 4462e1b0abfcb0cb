"""PostgreSQL, through ADBC: rows arrive as Arrow batches and never become Python objects."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

import adbc_driver_manager as adbc
import adbc_driver_postgresql
import pyarrow as pa

from monitor.sources.databases.session import CONNECT_TIMEOUT, Row, Session, name_parts
from monitor.sources.filters import TimeKind
from monitor.sql import quoting

# The keepalives end a wait for a server that has vanished.
_DEFAULTS = {
    "application_name": "ontarget",
    "client_encoding": "UTF8",
    "connect_timeout": CONNECT_TIMEOUT,
    "keepalives_idle": 20,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_BYTES_PER_BATCH = 2 * 2**20
_LONGEST_TIMEOUT = 2**31 - 1  # milliseconds; the most that statement_timeout takes
_TABLES = """
    SELECT CAST(CAST(c.oid AS regclass) AS text)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
        AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
        AND nspname !~ '^(pg_|information_schema$)'
    ORDER BY 1"""
# pg_class answers from the snapshot, whereas functions and casts answer from the present.
_REPLACED_SINCE_SNAPSHOT = """
    SELECT 1 FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND (
        c.oid IS NULL
        OR c.relfilenode NOT IN (0, pg_relation_filenode(c.oid))
        OR CAST(c.relname AS text) <> ALL (parse_ident(CAST(CAST(c.oid AS regclass) AS text))))"""


class PostgresSession(Session):
    """A session whose reads all see one snapshot."""

    def __init__(self, url: str, timeout: timedelta) -> None:
        self._milliseconds = min(timeout // timedelta(milliseconds=1), _LONGEST_TIMEOUT)
        self._held: list[str] = []
        self._database = adbc_driver_postgresql.connect(_with_defaults(url))
        self._db = adbc.AdbcConnection(self._database)
        self._statement = adbc.AdbcStatement(self._db)
        options = {"adbc.postgresql.batch_size_hint_bytes": str(_BYTES_PER_BATCH)}
        self._statement.set_options(**options)

    def begin(self) -> None:
        self._held = []
        self._begin_transaction()

    def hold(self, relation: str) -> None:
        """A snapshot from before a TRUNCATE, a rewrite or a rename swap sees an empty table.

        So lock the tables by planning a query, and take a new snapshot if any was replaced before
        that. LOCK TABLE would be shorter, but it takes neither a query nor a materialised view.
        """
        self._held.append(relation)
        self._schema(f"SELECT 1 FROM {relation}")
        while self.rows(_REPLACED_SINCE_SNAPSHOT):
            if self.interrupted:
                raise InterruptedError
            self.end()
            self._begin_transaction()
            for held in self._held:
                self._schema(f"SELECT 1 FROM {held}")

    def _begin_transaction(self) -> None:
        """The settings are the transaction's own, so that they also hold behind a pooler."""
        settings = {"statement_timeout": self._milliseconds, "TimeZone": "UTC", "jit": "off"}
        self._run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        calls = (f"set_config('{key}', '{value}', true)" for key, value in settings.items())
        self.rows(f"SELECT {', '.join(calls)}")

    def end(self) -> None:
        self._run("ROLLBACK")

    def _run(self, command: str) -> None:
        self._statement.set_sql_query(command)
        self._statement.execute_update()

    def stream(self, query: str) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        self._statement.set_sql_query(query)
        reader = pa.RecordBatchReader.from_stream(self._statement.execute_query()[0])
        return reader.schema, reader

    def fetch(self, query: str) -> tuple[list[str], Iterator[Sequence[Row]]]:
        schema, batches = self.stream(query)
        return schema.names, map(_rows_of, batches)

    def columns(self, relation: str) -> dict[str, str]:
        schema = self._schema(f"SELECT * FROM {relation}")
        columns = {}
        for field in schema:
            columns[field.name] = self.quote(field.name)
            if not _arrives_typed(field):
                columns[field.name] = f"CAST({self.quote(field.name)} AS text)"
        for name in self._money(relation, schema):
            columns[name] = f"CAST(CAST({self.quote(name)} AS numeric) AS text)"
        return columns

    def _money(self, relation: str, schema: pa.Schema) -> list[str]:
        """Such columns arrive as cents, and look like any bigint."""
        names = [
            field.name
            for field in schema
            if field.type == pa.int64() and schema.names.count(field.name) == 1
        ]
        if not names:
            return []
        tests = ", ".join(
            f"pg_typeof(r.{self.quote(name)}) = CAST('money' AS regtype)" for name in names
        )
        null_row = f"(SELECT 1) one LEFT JOIN (SELECT * FROM {relation} LIMIT 0) r ON true"
        [found] = self.rows(f"SELECT {tests} FROM {null_row}")
        return [name for name, is_money in zip(names, found, strict=True) if is_money]

    def time_literal(self, time: datetime, kind: TimeKind) -> str:
        """A literal of another type than the column's is converted again for every row."""
        if kind == "zoned":
            return f"TIMESTAMPTZ '{time:%Y-%m-%d %H:%M:%S}+00'"
        return self.timestamp(time)

    def time_kind(self, relation: str, column: str) -> TimeKind:
        [kind] = self._schema(f"SELECT {column} FROM {relation}").types
        if getattr(kind, "tz", None):
            return "zoned"
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return "timestamp"
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return "epoch"
        return "other"

    def _schema(self, query: str) -> pa.Schema:
        schema, batches = self.stream(f"{query} LIMIT 0")
        list(batches)
        return schema

    def table(self, name: str) -> str:
        """The name as written or else, as SQL would have it, in lower case."""
        exact = super().table(name)
        lower = ".".join(self.quote(part.lower()) for part in name_parts(name))
        if exact == lower or self.rows(f"SELECT 1 WHERE to_regclass({quoting.text(exact)}) > 0"):
            return exact
        return lower

    def has_row_versions(self, table: str) -> bool:
        """Whether each row has `xmin`, which those of a view or a foreign table do not."""
        if self._is_hypertable(table):
            return False
        return self.rows(f"""
            WITH RECURSIVE family (id) AS (
                SELECT CAST(to_regclass({quoting.text(table)}) AS oid)
                UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)
            SELECT bool_and(relkind IN ('r', 'p', 'm') AND relam IN (0, 2))
            FROM pg_class JOIN family ON oid = id
        """) == [(True,)]

    def _is_hypertable(self, table: str) -> bool:
        """TimescaleDB refuses `xmin` and `ctid` once any of a hypertable's chunks is compressed."""
        if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = 'timescaledb_information'"):
            return False
        found = self.rows(f"""
            SELECT 1 FROM timescaledb_information.hypertables,
                pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE c.oid = to_regclass({quoting.text(table)})
                AND hypertable_schema = nspname AND hypertable_name = relname
        """)
        return bool(found)

    def tables(self) -> list[str]:
        self.end()  # an error may have ended the transaction
        self.begin()
        return [name for (name,) in self.rows(_TABLES)]

    def cancel(self) -> None:
        self._db.cancel()

    def close(self) -> None:
        self._statement.close()
        self._db.close()
        self._database.close()


def _with_defaults(url: str) -> str:
    """The URL as libpq takes it, with each default that it does not set itself."""
    address = re.sub(r"^[^:]+", "postgresql", url)
    for key, value in _DEFAULTS.items():
        if f"{key}=" not in address:
            has_parameters = "?" in address.rpartition("@")[-1]
            separator = "&" if has_parameters else "?"
            address += f"{separator}{key}={value}"
    return address


def _rows_of(batch: pa.RecordBatch) -> list[Row]:
    columns = [column.to_pylist() for column in batch.columns]
    return list(zip(*columns, strict=True))


def _arrives_typed(field: pa.Field) -> bool:
    """False for UUIDs, enums and the like, which the driver gives as raw bytes."""
    kinds = ("integer", "floating", "boolean", "timestamp", "date", "string")
    return any(getattr(pa.types, f"is_{kind}")(field.type) for kind in kinds)
