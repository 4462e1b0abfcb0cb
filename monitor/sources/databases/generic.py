"""Any database that SQLAlchemy has a dialect for. Nothing is ever committed."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, ClassVar

import sqlalchemy as sa

from monitor.sources.databases.session import ROWS_PER_FETCH, Row, Session
from monitor.sources.filters import TimeKind

_CATALOGUES = ("information_schema", "performance_schema", "mysql", "sys", "system")
# By the name of the dialect, or of one that it derives from. None if no statement is needed.
_SET_UTC = {
    "bigquery": None,
    "clickhousedb": None,  # its literals name their zone
    "databricks": "SET TIME ZONE 'UTC'",
    "mssql": None,
    "mysql": "SET time_zone = '+00:00'",
    "oracle": "ALTER SESSION SET TIME_ZONE = '+00:00'",
    "postgresql": "SET TIME ZONE 'UTC'",
    "snowflake": "ALTER SESSION SET TIMEZONE = 'UTC'",
    "trino": None,  # told on connecting
}


class GenericSession(Session):
    """A session through SQLAlchemy, with the quirks of the warehouses that have no class here."""

    float_types: ClassVar[dict[object, str]] = {}  # by the driver's code for the type

    def __init__(self, url: str | sa.URL, **connect_args: Any) -> None:
        try:
            engine = sa.create_engine(
                url, poolclass=sa.NullPool, pool_reset_on_return=None, connect_args=connect_args
            )
        except sa.exc.NoSuchModuleError as error:
            raise ImportError(str(error)) from None
        self._db = engine.connect().execution_options(stream_results=True, no_parameters=True)
        self._driver: Any = self._db.connection.dbapi_connection
        self._cursor: Any = None
        sa.event.listen(self._db, "before_cursor_execute", self._keep_cursor)
        lineage = [getattr(dialect, "name", None) for dialect in type(self._db.dialect).__mro__]
        self._family = next((name for name in lineage if name in _SET_UTC), "")
        self.in_utc = bool(self._family)

    def _keep_cursor(self, _connection: sa.Connection, cursor: Any, *_: Any) -> None:
        self._cursor = cursor  # for `cancel`

    def begin(self) -> None:
        self._db.dialect.do_ping(self._driver)
        if statement := _SET_UTC.get(self._family):  # each time, since a rollback may undo it
            self._db.exec_driver_sql(statement, execution_options={"stream_results": False})

    def end(self) -> None:
        self._db.rollback()

    def fetch(self, query: str) -> tuple[list[str], Iterator[Sequence[Row]]]:
        result = self._db.exec_driver_sql(query)
        return list(result.keys()), result.partitions(ROWS_PER_FETCH)

    def type_codes(self, selected: str, relation: str) -> list[Any]:
        """The driver's code for the type of each selected column."""
        result = self._db.exec_driver_sql(f"SELECT {selected} FROM {relation} WHERE 1 = 0")
        codes = [column[1] for column in result.cursor.description]
        result.all()
        return codes

    def columns(self, relation: str) -> dict[str, str]:
        columns = super().columns(relation)
        if self._family == "oracle":  # whose driver drops the zone and keeps the clock
            for name, code in zip(columns, self.type_codes("*", relation), strict=True):
                if code.name == "DB_TYPE_TIMESTAMP_TZ":
                    columns[name] = f"SYS_EXTRACT_UTC({columns[name]})"
        return columns

    def describe_error(self, error: BaseException) -> str:
        message = super().describe_error(error)
        is_about_subquery = "keyword 'WITH'" in message or "ORDER BY clause is invalid" in message
        if self._family == "mssql" and is_about_subquery:
            hint = "A `query` is read as a subquery: leave out ORDER BY, and put a WITH into a view"
            return f"{message} {hint}"
        return message

    def float_type(self, relation: str, column: str) -> str | None:
        if not self.float_types:
            return None
        [code] = self.type_codes(column, relation)
        return self.float_types.get(code)

    def tables(self) -> list[str]:
        inspector = sa.inspect(self._db)
        if inspector.default_schema_name:
            return [*inspector.get_table_names(), *inspector.get_view_names()]
        return [
            f"{schema}.{name}"
            for schema in inspector.get_schema_names()
            if schema not in _CATALOGUES
            for name in (*inspector.get_table_names(schema), *inspector.get_view_names(schema))
        ]

    def quote(self, name: str) -> str:
        # SQLAlchemy doubles % for drivers that take parameters, and none are given here.
        quoted = self._db.dialect.identifier_preparer.quote(name)
        if quoted.count("%") > name.count("%"):
            return quoted.replace("%%", "%")
        return quoted

    def limited(self, query: str, rows: int) -> str:
        """Not every dialect says LIMIT."""
        outline = sa.select(sa.text("*")).select_from(sa.text("(QUERY) limited")).limit(rows)
        compiled = outline.compile(self._db, compile_kwargs={"literal_binds": True})
        return str(compiled).replace("QUERY", query, 1)

    def time_literal(self, time: datetime, kind: TimeKind) -> str:
        if self._family == "mssql":
            return f"'{time:%Y-%m-%dT%H:%M:%S}'"
        if self._family == "bigquery" and kind != "zoned":
            # It compares no DATE or DATETIME with a TIMESTAMP.
            return f"DATETIME '{time:%Y-%m-%d %H:%M:%S}'"
        return self.timestamp(time)

    def cancel(self) -> None:
        if hasattr(self._cursor, "cancel"):
            self._cursor.cancel()
        else:
            self._driver.cancel()

    def close(self) -> None:
        self._db.invalidate()  # closing would first read the rest of an unfinished result
        self._db.close()
