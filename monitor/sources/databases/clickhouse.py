"""ClickHouse, through clickhouse-connect."""

import math
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa

from monitor.core.errors import UserError
from monitor.sources.databases.generic import GenericSession
from monitor.sources.databases.session import CONNECT_TIMEOUT, Row, as_text

# A profile may tell the server to stop at one of these limits and answer with what it has.
_LIMITS = ("timeout", "read", "result", "group_by", "sort", "join", "set", "distinct")


class ClickHouseSession(GenericSession):
    """A session that tags its queries, so that another connection can kill them."""

    def __init__(self, url: str, timeout: timedelta) -> None:
        seconds = math.ceil(timeout.total_seconds())
        super().__init__(url)
        self._url = url
        self._tag = f"/* ontarget {uuid.uuid4()} */"
        settings: dict[str, str | int] = {f"{limit}_overflow_mode": "throw" for limit in _LIMITS}
        settings |= {
            "max_execution_time": seconds + CONNECT_TIMEOUT,
            "precise_float_parsing": 1,
            "readonly": 2,
        }
        client = self._driver.client
        for name, value in settings.items():
            known = client.server_settings.get(name)
            if not known:
                continue
            if not known.readonly:  # an account that is already read-only keeps its own
                client.set_client_setting(name, value)
            elif value == "throw" and known.value != "throw":
                self.close()
                raise UserError(
                    f"the account's profile fixes {name} at {known.value!r}, so an answer could"
                    " lack rows with no error. Set it to 'throw', or give the account readonly=2"
                )

    def fetch(self, query: str) -> tuple[list[str], Iterator[Sequence[Row]]]:
        return super().fetch(f"{self._tag} {query}")

    def stream(self, query: str) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        """A block at a time. The driver's cursor would first take in the whole answer."""
        blocks = self._driver.client.query_row_block_stream(f"{self._tag} {query}")
        names = blocks.source.column_names
        if names:
            return as_text(names, _read_and_close(blocks))
        list(_read_and_close(blocks))  # an answer without rows names no columns
        return as_text([name for name, *_ in self.rows(f"DESCRIBE TABLE ({query})")], [])

    def quote(self, name: str) -> str:
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def timestamp(self, time: datetime) -> str:
        return f"toDateTime64('{time:%Y-%m-%d %H:%M:%S}', 0, 'UTC')"

    def columns(self, relation: str) -> dict[str, str]:
        """DESCRIBE also lists the materialised and alias columns, which `SELECT *` leaves out."""
        described = f"(SELECT * FROM {relation})" if relation.startswith("(") else relation
        return {name: self.quote(name) for name, *_ in self.rows(f"DESCRIBE TABLE {described}")}

    def float_type(self, relation: str, column: str) -> str | None:
        [(_, type_name, *_)] = self.rows(f"DESCRIBE TABLE (SELECT {column} FROM {relation})")
        found = re.search(r"Float(32|64)\)*$", type_name)
        if not found:
            return None
        return {"32": "FLOAT", "64": "DOUBLE"}[found[1]]

    def cancel(self) -> None:
        with closing(GenericSession(self._url)) as other:
            other.rows(f"KILL QUERY WHERE startsWith(query, '{self._tag}') ASYNC")


def _read_and_close(blocks: Any) -> Iterator[Sequence[Row]]:
    with blocks:
        yield from blocks
