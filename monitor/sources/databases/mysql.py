"""MySQL and MariaDB."""

import ssl
from collections.abc import Iterable
from datetime import timedelta
from typing import ClassVar

import pyarrow as pa
import sqlalchemy as sa
from pymysql.constants import FIELD_TYPE

from monitor.core.errors import UserError
from monitor.sources.databases.generic import GenericSession
from monitor.sources.databases.session import CONNECT_TIMEOUT


class MysqlSession(GenericSession):
    """A session through PyMySQL, whichever driver the URL names."""

    has_zero_dates = True
    float_types: ClassVar = {FIELD_TYPE.FLOAT: "FLOAT", FIELD_TYPE.DOUBLE: "DOUBLE"}

    def __init__(self, url: str, timeout: timedelta) -> None:
        seconds = timeout.total_seconds()
        given = sa.make_url(url)
        address = given.set(drivername="mysql+pymysql").difference_update_query(["ssl"])
        limits = {"connect_timeout": CONNECT_TIMEOUT, "read_timeout": seconds + CONNECT_TIMEOUT}
        try:
            super().__init__(address, **limits, **_tls_options(given))
        except TypeError as error:
            if unknown := [name for name in address.query if repr(name) in str(error)]:
                raise UserError(
                    f"PyMySQL has no parameter {unknown[0]!r}; remove it from the URL. For TLS, write ssl_ca=FILE"
                ) from None
            raise
        if "MariaDB" in self._driver.get_server_info():
            limit = f"max_statement_time = {seconds}"
        else:
            limit = f"max_execution_time = {round(timeout / timedelta(milliseconds=1))}"
        self._db.exec_driver_sql(f"SET SESSION {limit}")
        self._db.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        self._db.rollback()

    def stream(self, query: str) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        """The server sends text, and DuckDB parses it many times faster than the driver would."""
        decoders = self._driver.decoders
        self._driver.decoders = {}
        try:
            return super().stream(query)
        finally:
            self._driver.decoders = decoders

    def limited(self, query: str, rows: int) -> str:
        return f"{query} LIMIT {rows}"

    def cancel(self) -> None:
        with self._db.engine.connect() as other:
            other.exec_driver_sql(f"KILL QUERY {self._driver.thread_id():d}")


def _tls_options(url: sa.URL) -> dict[str, object]:
    """For `ssl=true` and `ssl=false`, which other clients take and PyMySQL does not."""
    if "ssl" not in url.query:
        return {}
    wanted = str(url.query["ssl"]).lower()
    if wanted in ("false", "0"):
        return {"ssl_disabled": True}
    if wanted not in ("true", "1"):
        raise UserError(
            "`ssl` in the URL must be true or false. To check the server's certificate, write ssl_ca=FILE"
        )
    if "ssl_ca" in url.query or "ssl_cert" in url.query:
        return {}
    # As MySQL's own REQUIRED mode: by default a server signs its certificate itself.
    context = ssl.create_default_context()
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return {"ssl": context}
