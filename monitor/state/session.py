"""The one transaction that a daemon runs on its state: claim the lease, then write or catch up."""

import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Column, Connection, Engine, Table, bindparam, select
from sqlalchemy.exc import SQLAlchemyError

from monitor.alerts.groups import ModelState
from monitor.state import database, history, lease, mapping, silences, tables
from monitor.state.changes import Changes, Exchange, Handover, Stored

_PRUNE_EVERY = timedelta(minutes=5)


class DatabaseSession:
    """A daemon's connection to its state. One thread uses it."""

    def __init__(self, engine: Engine, retention: timedelta) -> None:
        self.shared = engine.dialect.name == "postgresql"  # a lock file keeps SQLite to one daemon
        self.retention = retention
        self.migrating = False
        self._engine = engine
        self._connection: Connection | None = None
        self._holder = uuid.uuid4().hex
        self._generation: int | None = None  # as of our latest transaction
        self._pruned_at = float("-inf")

    def exchange(self, changes: Changes, paging: Mapping[str, ModelState], alone: bool) -> Exchange:
        """Write the changes, or else fetch what another process has written. Raises NewerState.

        `paging` has the models with open pages. `alone` says that they were paged from memory.
        """
        try:
            connection = self._connection or self._connect()
            with connection.begin():
                exchange, generation = self._exchange(connection, changes, paging, alone)
                exchange = exchange._replace(silences=silences.load(connection))
        except Exception:
            self.close()
            raise
        self._generation = generation
        return exchange

    def resign(self) -> None:
        """End the lease now, and close. Behind a pooler, closing alone would let it run on."""
        if self.shared and self._connection is not None:
            with suppress(SQLAlchemyError), self._connection.begin():
                lease.resign(self._connection, self._holder)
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
        self._generation = 0

    def _connect(self) -> Connection:
        connection = self._connection = self._engine.connect()
        try:
            with connection.begin():
                if not database.is_current(connection):
                    self.migrating = True
                    database.migrate(connection)
                history.check_version(connection)
        finally:
            self.migrating = False
        return connection

    def _exchange(
        self,
        connection: Connection,
        changes: Changes,
        paging: Mapping[str, ModelState],
        alone: bool,
    ) -> tuple[Exchange, int]:
        leader = True
        if self.shared:
            database.check_revision(connection)  # another replica may have migrated it since
            leader = lease.claim(connection, self._holder)
        generation = connection.execute(select(tables.lease.c.generation)).scalar_one()
        up_to_date = generation == self._generation
        if leader and up_to_date:
            generation = _write(connection, changes, generation)
            self._prune(connection)
            return Exchange(True, None, _load_handovers(connection)), generation

        restored_from_backup = generation < (self._generation or 0)
        if alone or restored_from_backup:
            _insert(connection, tables.handovers, _state_rows(paging))
        # A deposed leader has changes to forget, even if its successor has written nothing yet.
        if not up_to_date or changes.models or changes.finished:
            return Exchange(leader, _load(connection), []), generation
        return Exchange(leader, None, []), generation

    def _prune(self, connection: Connection) -> None:
        if time.monotonic() - self._pruned_at > min(_PRUNE_EVERY, self.retention).total_seconds():
            self._pruned_at = time.monotonic()
            history.prune(connection, datetime.now(UTC) - self.retention)


def _load(connection: Connection) -> Stored:
    models = connection.execute(select(tables.models)).all()
    outbox = connection.execute(select(tables.outbox).order_by(tables.outbox.c.position)).all()
    return Stored(
        models={row.model: mapping.load_state(row.state) for row in models},
        outbox={row.id: mapping.load_message(row.message) for row in outbox},
    )


def _load_handovers(connection: Connection) -> list[Handover]:
    rows = connection.execute(select(tables.handovers))
    return [Handover(row.position, row.model, mapping.load_state(row.state)) for row in rows]


def _write(connection: Connection, changes: Changes, generation: int) -> int:
    """Returns the generation afterwards. History alone does not raise it."""
    history.append(connection, changes)
    _delete(connection, tables.handovers.c.position, changes.handovers_taken)
    if not (changes.models or changes.messages or changes.finished):
        return generation
    connection.execute(tables.lease.update().values(generation=generation + 1))

    _delete(connection, tables.models.c.model, changes.models)
    not_empty = {model: state for model, state in changes.models.items() if state != ModelState()}
    _insert(connection, tables.models, _state_rows(not_empty))

    _delete(connection, tables.outbox.c.id, changes.finished)
    messages = changes.messages.values()
    rows = [{"id": each.id, "message": mapping.dump_message(each)} for each in messages]
    _insert(connection, tables.outbox, rows)
    return generation + 1


def _state_rows(states: Mapping[str, ModelState]) -> list[dict[str, Any]]:
    return [{"model": model, "state": mapping.dump_state(state)} for model, state in states.items()]


def _insert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def _delete(connection: Connection, column: Column[Any], keys: Iterable[object]) -> None:
    if parameters := [{"key": key} for key in keys]:
        connection.execute(column.table.delete().where(column == bindparam("key")), parameters)
