"""The stored silences. Commands write them without the lease, and daemons only read them."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, inspect, select
from sqlalchemy.exc import SQLAlchemyError

from monitor.alerts.records import Alert
from monitor.alerts.silences import Silence
from monitor.core.errors import UserError
from monitor.core.logs import cause
from monitor.core.times import micros
from monitor.state import database, mapping, tables


def load(connection: Connection) -> tuple[Silence, ...]:
    """Those that end soonest come first. Some may have ended."""
    query = select(tables.silences.c.silence).order_by("ends_at", "id")
    return tuple(map(mapping.load_silence, connection.scalars(query)))


class StoredSilences:
    """A command's way to the silences, whether or not a daemon is running."""

    def __init__(self, place: URL | Path) -> None:
        self._place = place

    def exists(self) -> bool:
        """Whether there is a state yet. Looking creates none."""
        if isinstance(self._place, Path) and not self._place.exists():
            return False
        with self._transaction() as connection:
            if not inspect(connection).has_table(tables.VERSION_TABLE):
                return False
            if not database.is_current(connection):
                # A migration would shut out a daemon of the earlier release that is still running.
                raise UserError(
                    "the state is that of an earlier release, which has no silences."
                    " Start this release's `ontarget run` first, which upgrades it"
                )
        return True

    def in_force(self, now: datetime) -> list[Silence]:
        if not self.exists():
            return []
        with self._transaction() as connection:
            return [silence for silence in load(connection) if silence.in_force(now)]

    def firing(self, model: str) -> list[Alert]:
        """The model's firing alerts, as the daemon last stored them."""
        if not self.exists():
            return []
        query = select(tables.models.c.state).where(tables.models.c.model == model)
        with self._transaction() as connection:
            stored = connection.scalar(query)
        if stored is None:
            return []
        return [alert for alert in mapping.load_state(stored).alerting.alerts if alert.fired_at]

    def add(self, silence: Silence) -> None:
        """It also clears away the silences that have ended."""
        if not self.exists():
            self._create()
        row = {
            "id": silence.id,
            "ends_at": micros(silence.ends_at),
            "silence": mapping.dump_silence(silence),
        }
        ended = tables.silences.c.ends_at <= micros(silence.starts_at)
        with self._transaction() as connection:
            connection.execute(tables.silences.delete().where(ended))
            connection.execute(tables.silences.insert(), row)

    def remove(self, ids: list[str]) -> None:
        with self._transaction() as connection:
            connection.execute(tables.silences.delete().where(tables.silences.c.id.in_(ids)))

    def _create(self) -> None:
        with self._engine() as engine:
            if isinstance(self._place, Path):
                self._place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with engine.begin() as connection:
                database.migrate(connection)

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._engine() as engine, engine.begin() as connection:
            yield connection

    @contextmanager
    def _engine(self) -> Iterator[Engine]:
        engine = database.open_engine(self._place)
        try:
            yield engine
        except (SQLAlchemyError, OSError) as error:
            raise UserError(
                f"the state cannot be used; check data_dir and state: {cause(error)}"
            ) from None
        finally:
            engine.dispose()
