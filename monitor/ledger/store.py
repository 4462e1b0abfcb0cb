"""The embedded database that holds every model's ledger. It is a cache: deleting it loses nothing."""

import hashlib
import logging
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from monitor import sql
from monitor.errors import UserError

log = logging.getLogger(__name__)


def _schema(model: str) -> str:
    return "model_" + hashlib.sha256(model.encode()).hexdigest()[:16]


@contextmanager
def on_disk(db: duckdb.DuckDBPyConnection, table: str) -> Iterator[str]:
    """The name under which to fill a table that outgrows memory. Spilled, it would be written again by every scan."""
    [(lasting, schema, scratch)] = db.execute(
        "SELECT getvariable('lasting'), current_schema(), current_setting('temp_directory')"
    ).fetchall()
    if lasting:
        yield table
        return
    db.execute(f"""
        ATTACH IF NOT EXISTS {sql.text(f"{scratch}/{schema}")} AS disk_{schema} (RECOVERY_MODE no_wal_writes);
        DROP TABLE IF EXISTS {table}; SET search_path = '{schema},disk_{schema}.main';
        PRAGMA disable_checkpoint_on_shutdown;
        SET force_compression = 'uncompressed'; SET preserve_insertion_order = false
    """)
    try:
        yield f"disk_{schema}.{table}"
    finally:
        db.execute("RESET preserve_insertion_order")


class Ledgers:
    def __init__(self, folder: Path | None, memory: int) -> None:
        self.lasting = folder is not None
        self._file = folder / "ledger.duckdb" if folder else None
        # The rest is for pairing, the interpreter and the counts. A lasting ledger fills its share with cache.
        self._pairing_room = max(int(memory * 0.45), 10**7)
        self._memory_share = f"{max(int(memory * (0.3 if self.lasting else 0.5)), 2 * 10**8)}B"
        self._lock = threading.Lock()
        self._database: duckdb.DuckDBPyConnection | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._cursors: set[duckdb.DuckDBPyConnection] = set()

    def open(self, model: str) -> duckdb.DuckDBPyConnection:
        """A connection of the model's own, in the model's own schema."""
        with self._lock:
            self._database = self._database or self._connect()
            cursor = self._database.cursor()
            self._cursors.add(cursor)
        cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {_schema(model)}; USE {_schema(model)}")
        cursor.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        cursor.execute(f"SET VARIABLE pairing_room = {self._pairing_room}; SET VARIABLE lasting = {self.lasting}")
        cursor.execute("SET streaming_buffer_size = '64MB'")  # or DuckDB waits while its last batch is dealt with
        return cursor

    def release(self, cursor: duckdb.DuckDBPyConnection) -> None:
        with self._lock:
            self._cursors.discard(cursor)
        cursor.close()

    def holds(self, cursor: duckdb.DuckDBPyConnection) -> bool:
        return cursor in self._cursors

    def discard(self) -> None:
        """Start again from nothing, after damage that the database cannot work around."""
        self.close()
        self._remove_files()

    def retain(self, models: Iterable[str]) -> None:
        """Drop the ledgers of models that are no longer configured."""
        wanted = {_schema(model) for model in models}
        with self._lock, suppress(duckdb.Error, UserError):  # only space is at stake, and the next reload tries again
            self._database = self._database or self._connect()
            for (schema,) in self._database.execute("SELECT schema_name FROM duckdb_schemas()").fetchall():
                if schema.startswith("model_") and schema not in wanted:
                    self._database.execute(f"DROP SCHEMA {schema} CASCADE")

    def interrupt(self) -> None:
        for cursor in list(self._cursors):
            with suppress(duckdb.Error):
                cursor.interrupt()

    def close(self) -> None:
        with self._lock:
            for connection in filter(None, [*self._cursors, self._database]):
                with suppress(duckdb.Error):
                    connection.interrupt()
                    connection.close()
            self._cursors.clear()
            self._database = None
            if self._scratch:
                self._scratch.cleanup()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": self._memory_share,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # DuckDB underrates filtered predictions and would hash them, not the labels, losing their order in time.
            "disabled_optimizers": "build_side_probe_side",
            "wal_autocheckpoint_entries": 2000,  # replaced rows and tables stay in memory until a checkpoint
            "python_enable_replacements": False,
        }
        if self._file is None:
            self._scratch = tempfile.TemporaryDirectory(prefix="ontarget-")
            return duckdb.connect(config=settings | {"temp_directory": self._scratch.name})
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            try:
                return duckdb.connect(self._file, config=settings)
            except duckdb.Error as error:
                if "lock on file" in str(error):
                    raise
                log.warning("The ledger %s is damaged and will be rebuilt from the sources: %s", self._file, error)
                self._remove_files()
                return duckdb.connect(self._file, config=settings)
        except (OSError, duckdb.Error) as error:
            raise UserError(f"cannot open the ledger {self._file}; check data_dir: {error}") from error

    def _remove_files(self) -> None:
        if self._file:
            for path in self._file.parent.glob(self._file.name + "*"):
                if path.is_file():
                    path.unlink(missing_ok=True)
