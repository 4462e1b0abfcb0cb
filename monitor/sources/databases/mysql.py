"""MySQL and MariaDB."""

from collections.abc import Iterable
from datetime import timedelta
from typing import ClassVar

import pyarrow as pa
import sqlalchemy as sa
from pymysql.constants import FIELD_TYPE

from monitor.errors import UserError
from monitor.sources.databases.generic import GenericSession
from monitor.sources.databases.session import CONNECT_TIMEOUT


class MysqlSession(GenericSession):
    has_zero_dates = True
    float_types: ClassVar = {FIELD_TYPE.FLOAT: "FLOAT", FIELD_TYPE.DOUBLE: "DOUBLE"}

    def __init__(self, url: str, timeout: timedelta) -> None:
        seconds = timeout.total_seconds()
        address = sa.make_url(url).set(drivername="mysql+pymysql")
        try:
            super().__init__(address, connect_timeout=CONNECT_TIMEOUT, read_timeout=seconds + CONNECT_TIMEOUT)
        except TypeError as error:
            if unknown := [name for name in address.query if repr(name) in str(error)]:
                raise UserError(
                    f"PyMySQL has no parameter {unknown[0]!r}; remove it from the URL. For TLS, write ssl_ca=FILE"
                ) from None
            raise
        mariadb = "MariaDB" in self._driver.get_server_info()
        limit = f"max_statement_time = {seconds}" if mariadb else f"max_execution_time = {round(1000 * seconds)}"
        self._db.exec_driver_sql(f"SET SESSION time_zone = '+00:00', {limit}")
        self._db.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        self._db.rollback()

    def stream(self, query: str) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        """The server sends text, and DuckDB parses it many times faster than the driver would."""
        decoders, self._driver.decoders = self._driver.decoders, {}
        try:
            return super().stream(query)
        finally:
            self._driver.decoders = decoders

    def limited(self, query: str, rows: int) -> str:
        return f"{query} LIMIT {rows}"

    def cancel(self) -> None:
        with self._db.engine.connect() as other:
            other.exec_driver_sql(f"KILL QUERY {self._driver.thread_id():d}")
