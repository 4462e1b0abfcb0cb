"""Opens the state database and brings its tables up to date."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError

from monitor.config.urls import database_file
from monitor.core.errors import UserError
from monitor.state.tables import REVISION, VERSION_TABLE

_MIGRATION_LOCK = int.from_bytes(b"ontarget")
# A replica that freezes in a transaction must lose its lock on the lease before the lease ends.
_LIMITS = text(
    "SELECT set_config('idle_in_transaction_session_timeout', '10s', true),"
    " set_config('statement_timeout', '30s', true)"
)
# So that a host that has vanished is noticed within seconds.
_CONNECT = {
    "connect_timeout": "5",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}


class NewerState(UserError):
    """The state was written by a later release, so this one can neither read nor change it."""

    def __init__(self, found: str, supported: str) -> None:
        super().__init__(
            f"the state was written by a newer ontarget: it has {found}, and this one reads up to "
            f"{supported}. It was left as it is. Upgrade ontarget, or restore a backup of the state"
        )


def locate(state: str | None, data_dir: Path) -> URL | Path:
    """The PostgreSQL database, or the SQLite file."""
    if state is None:
        return data_dir / "state.db"
    if file := database_file(state):
        return file
    try:
        url = make_url(state)
    except (ArgumentError, ValueError):
        raise UserError(
            "state: cannot read the URL; percent-encode any @, / or : in its password"
        ) from None
    # A driver's error would quote the rest of the password as the host's name.
    if "@" in f"{url.host}{url.database}":
        raise UserError("state: the URL has a second @; write one in the password as %40")
    query = {"application_name": "ontarget", **_CONNECT, **url.query}
    return url.set(drivername="postgresql+psycopg", query=query)


def open_engine(place: URL | Path) -> Engine:
    """Connects only when used. One connection saves the state; the others serve the status page."""
    pool = {"pool_size": 2, "max_overflow": 2, "pool_timeout": 2, "hide_parameters": True}
    if isinstance(place, Path):
        engine = create_engine(URL.create("sqlite", database=str(place)), **pool)
        event.listen(engine, "connect", _prepare_sqlite)
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        return engine
    # A prepared statement lives on one server connection, and a pooler swaps those.
    unprepared = {"prepare_threshold": None}
    try:
        engine = create_engine(place, pool_pre_ping=True, connect_args=unprepared, **pool)
    except ImportError:
        raise UserError(
            "state: PostgreSQL needs its driver; run pip install 'ontarget[postgresql]'"
        ) from None
    event.listen(engine, "begin", lambda connection: connection.execute(_LIMITS))
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # The driver's own transactions leave out DDL, so a kill could leave half a migration.
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA journal_size_limit = 4194304")


def is_current(connection: Connection) -> bool:
    """Whether the tables need no migration. Raises NewerState."""
    return inspect(connection).has_table(VERSION_TABLE) and check_revision(connection) == REVISION


def check_revision(connection: Connection) -> str | None:
    """The latest migration that was applied. Raises NewerState if it is later than ours."""
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision and revision > REVISION:  # they are numbered in order, with leading zeros
        raise NewerState(f"revision {revision}", f"revision {REVISION}")
    return revision


def migrate(connection: Connection) -> None:
    """Apply the missing migrations in the caller's transaction, one replica at a time."""
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":
        connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
    if is_current(connection):  # another replica had the lock first
        return
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations()).replace("%", "%%"))
    command.upgrade(config, "head")


def migrations() -> Path:
    """A wheel has them inside the package, and a checkout at its top."""
    package = Path(__file__).parents[1]
    if (package / "migrations").is_dir():
        return package / "migrations"
    return package.parent / "alembic"
