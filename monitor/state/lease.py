"""The lease in PostgreSQL that makes one replica the leader. Only the database's clock counts.

The lease of a killed leader ends with its connection, and that of a frozen one with time.
"""

from typing import Any

from sqlalchemy import Connection, text

SECONDS = 15  # longer than the database lets a frozen replica keep a transaction open

# Behind a pooler `backend` is NULL, which matches nothing: only time ends that lease.
_CLAIM = text(f"""
    UPDATE ontarget_lease
    SET holder = :holder, backend = :backend, expires = now() + interval '{SECONDS} seconds'
    WHERE holder IS NULL OR holder = :holder OR expires < now() OR backend = :backend
       OR backend NOT IN (SELECT pid FROM pg_stat_activity)
""")
_RESIGN = text("UPDATE ontarget_lease SET holder = NULL, backend = NULL WHERE holder = :holder")


def claim(connection: Connection, holder: str) -> bool:
    """Take or renew the lease, unless another replica has it."""
    parameters = {"holder": holder, "backend": _own_backend(connection)}
    return connection.execute(_CLAIM, parameters).rowcount == 1


def resign(connection: Connection, holder: str) -> None:
    connection.execute(_RESIGN, {"holder": holder})


def _own_backend(connection: Connection) -> int | None:
    """The PostgreSQL process that lives as long as this connection, or None behind a pooler.

    A pooler lends its processes to any client, so the id that it announces is made up.
    """
    driver: Any = connection.connection.driver_connection
    announced: int = driver.info.backend_pid
    actual = connection.scalar(text("SELECT pg_backend_pid()"))
    return announced if announced == actual else None
