"""Trino. Its SELECT cannot write, and its Python client offers no read-only transaction."""

import math
from datetime import timedelta
from typing import ClassVar

from monitor.sources.databases.generic import GenericSession
from monitor.sources.databases.session import CONNECT_TIMEOUT


class TrinoSession(GenericSession):
    """A session in UTC, whose queries the server ends if we cannot."""

    float_types: ClassVar = {"real": "FLOAT", "double": "DOUBLE"}

    def __init__(self, url: str, timeout: timedelta) -> None:
        # Without `timezone`, times that state no zone are read in this host's.
        super().__init__(url, timezone="UTC", source="ontarget")
        seconds = math.ceil(timeout.total_seconds()) + CONNECT_TIMEOUT
        self._driver.cursor().execute(f"SET SESSION query_max_run_time = '{seconds}s'").fetchall()
