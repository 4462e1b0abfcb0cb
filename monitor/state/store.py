"""The one transaction that a daemon runs against its state: claim the lease, then write or catch up."""

import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Engine, Table, bindparam, select, text
from sqlalchemy.exc import SQLAlchemyError

from monitor.alerts.groups import ModelState
from monitor.state import history, mapping, tables
from monitor.state.changes import Changes, Exchange, Handover, Stored
from monitor.state.database import migrate

_PRUNE_EVERY = timedelta(minutes=5)

# Only the database's clock counts. The lease of a killed leader ends with its connection, that of a frozen one in time.
# Behind a pooler `backend` is NULL, which matches nothing: only time ends that lease.
_CLAIM = text("""
    UPDATE ontarget_lease SET holder = :holder, backend = :backend, expires = now() + interval '15 seconds'
    WHERE holder IS NULL OR holder = :holder OR expires < now() OR backend = :backend
       OR backend NOT IN (SELECT pid FROM pg_stat_activity)
""")
_RESIGN = text("UPDATE ontarget_lease SET holder = NULL, backend = NULL WHERE holder = :holder")


class Store:
    """Used by one thread."""

    def __init__(self, engine: Engine, retention: timedelta) -> None:
        self.shared = (
            engine.dialect.name == "postgresql"
        )  # a lock file keeps an SQLite state to one daemon
        self.retention = retention
        self._engine = engine
        self._connection: Connection | None = None
        self._holder = uuid.uuid4().hex
        self._revision: int | None = None
        self._pruned = float("-inf")

    def exchange(self, changes: Changes, paging: Mapping[str, ModelState], alone: bool) -> Exchange:
        """`paging` has the models with open pages; `alone` says that this daemon has been paging from memory."""
        try:
            if self._connection is None:
                self._connection = self._engine.connect()
                migrate(self._connection)
            with self._connection.begin():
                exchange, revision = self._exchange(self._connection, changes, paging, alone)
        except Exception:
            self.close()
            raise
        self._revision = revision
        return exchange

    def resign(self) -> None:
        """End the lease now, and close. Behind a pooler, closing alone would leave it to run out."""
        if self.shared and self._connection is not None:
            with suppress(SQLAlchemyError), self._connection.begin():
                self._connection.execute(_RESIGN, {"holder": self._holder})
        self.close()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None

    def start_afresh(self) -> None:
        """Open the database anew, and expect it to be empty."""
        self.close()
        self._engine.dispose()
        self._revision = 0

    def _claim(self, connection: Connection) -> bool:
        claim = {"holder": self._holder, "backend": _own_backend(connection)}
        return connection.execute(_CLAIM, claim).rowcount == 1

    def _exchange(
        self,
        connection: Connection,
        changes: Changes,
        paging: Mapping[str, ModelState],
        alone: bool,
    ) -> tuple[Exchange, int]:
        leader = not self.shared or self._claim(connection)
        revision = connection.execute(select(tables.lease.c.revision)).scalar_one()
        if not leader or revision != self._revision:
            if alone or revision < (self._revision or 0):  # lower after a restore from a backup
                _insert(connection, tables.handovers, _state_rows(paging))
            # A deposed leader has changes to forget, even if its successor has written nothing yet.
            stale = revision != self._revision or changes.models or changes.finished
            return Exchange(leader, _load(connection) if stale else None, []), revision
        if changes.models or changes.messages or changes.finished:
            revision += 1
            _write(connection, changes, revision)
        history.append(connection, changes)
        if time.monotonic() - self._pruned > min(_PRUNE_EVERY, self.retention).total_seconds():
            self._pruned = time.monotonic()
            history.prune(connection, datetime.now(UTC) - self.retention)
        _delete(connection, tables.handovers, "position", list(changes.handovers_taken))
        rows = connection.execute(select(tables.handovers))
        handovers = [
            Handover(row.position, row.model, mapping.load_state(row.state)) for row in rows
        ]
        return Exchange(True, None, handovers), revision


def _own_backend(connection: Connection) -> int | None:
    """The PostgreSQL process that lives as long as this connection, or None behind a pooler.

    A pooler lends its processes to any client, so the id that it announces on connecting is made up.
    """
    driver: Any = connection.connection.driver_connection
    announced: int = driver.info.backend_pid
    actual = connection.scalar(text("SELECT pg_backend_pid()"))
    return announced if announced == actual else None


def _load(connection: Connection) -> Stored:
    models = {
        row.model: mapping.load_state(row.state)
        for row in connection.execute(select(tables.models))
    }
    rows = connection.execute(select(tables.outbox).order_by(tables.outbox.c.position))
    return Stored(models, {row.id: mapping.load_message(row.message) for row in rows})


def _write(connection: Connection, changes: Changes, revision: int) -> None:
    connection.execute(tables.lease.update().values(revision=revision))
    _delete(connection, tables.models, "model", list(changes.models))
    remembered = {model: state for model, state in changes.models.items() if state != ModelState()}
    _insert(connection, tables.models, _state_rows(remembered))
    _delete(connection, tables.outbox, "id", list(changes.finished))
    messages = [
        {"id": id, "message": mapping.dump_message(each)} for id, each in changes.messages.items()
    ]
    _insert(connection, tables.outbox, messages)


def _state_rows(states: Mapping[str, ModelState]) -> list[dict[str, Any]]:
    return [{"model": model, "state": mapping.dump_state(state)} for model, state in states.items()]


def _insert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def _delete(connection: Connection, table: Table, column: str, keys: list[Any]) -> None:
    if keys:
        connection.execute(
            table.delete().where(table.c[column] == bindparam("key")),
            [{"key": key} for key in keys],
        )
