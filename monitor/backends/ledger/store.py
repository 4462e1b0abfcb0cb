"""The embedded database with every model's ledger. It is a cache: deleting it loses nothing."""

import hashlib
import logging
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from monitor.backends.ledger import disk
from monitor.core.errors import UserError
from monitor.sql import quoting

log = logging.getLogger(__name__)

# A write that fails gives back the space that it took, so a full disk may show some bytes free.
_NEARLY_FULL = 32 * 2**20
# Shares of `memory`. What is left is for the interpreter and the counts.
_PAIRING_SHARE = 0.45
_DUCKDB_SHARE = 0.5
_PERSISTENT_DUCKDB_SHARE = 0.3  # less, because it fills its share with cached blocks
# In bytes, so that a tiny `memory` still leaves both enough to work with.
_LEAST_FOR_PAIRING = 10**7
_LEAST_FOR_DUCKDB = 2 * 10**8
_WRITES_PER_CHECKPOINT = 2000  # replaced rows and tables stay in memory until a checkpoint


def _schema(model: str) -> str:
    return "model_" + hashlib.sha256(model.encode()).hexdigest()[:16]


@contextmanager
def on_disk(db: duckdb.DuckDBPyConnection, table: str) -> Iterator[str]:
    """The name under which to fill a table that outgrows memory.

    Left to DuckDB to spill, it would be written again by every scan.
    """
    [(persistent, schema, scratch)] = db.execute(
        "SELECT getvariable('persistent'), current_schema(), current_setting('temp_directory')"
    ).fetchall()
    if persistent:
        yield table
        return
    db.execute(f"""
        ATTACH IF NOT EXISTS {quoting.text(f"{scratch}/{schema}")} AS disk_{schema}
            (RECOVERY_MODE no_wal_writes);
        DROP TABLE IF EXISTS {table}; SET search_path = '{schema},disk_{schema}.main';
        PRAGMA disable_checkpoint_on_shutdown;
        SET force_compression = 'uncompressed'; SET preserve_insertion_order = false
    """)
    try:
        yield f"disk_{schema}.{table}"
    finally:
        db.execute("RESET preserve_insertion_order")


class Ledgers:
    """Given a folder, the ledgers persist in a file there, or in memory while it is full."""

    def __init__(self, folder: Path | None, memory: int) -> None:
        self.persistent = folder is not None
        self.generation = 0  # rises when every cursor is closed
        self._file = folder / "ledger.duckdb" if folder else None
        self._pairing_room = max(int(memory * _PAIRING_SHARE), _LEAST_FOR_PAIRING)
        share = _PERSISTENT_DUCKDB_SHARE if self.persistent else _DUCKDB_SHARE
        self._memory_share = f"{max(int(memory * share), _LEAST_FOR_DUCKDB)}B"
        self._lock = threading.RLock()
        self._database: duckdb.DuckDBPyConnection | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._cursors: set[duckdb.DuckDBPyConnection] = set()
        # Set while the ledgers are in memory for want of disk.
        self._free_when_full: int | None = None

    def open(self, model: str) -> duckdb.DuckDBPyConnection:
        """A connection of the model's own, in the model's own schema."""
        with self._lock:
            self._database = self._database or self._connect()
            cursor = self._database.cursor()
            self._cursors.add(cursor)
        cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {_schema(model)}; USE {_schema(model)}")
        cursor.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        cursor.execute(f"SET VARIABLE pairing_room = {self._pairing_room}")
        cursor.execute(f"SET VARIABLE persistent = {self.persistent}")
        # With the default buffer, DuckDB waits while its last batch is dealt with.
        cursor.execute("SET streaming_buffer_size = '64MB'")
        return cursor

    def release(self, cursor: duckdb.DuckDBPyConnection) -> None:
        with self._lock:
            self._cursors.discard(cursor)
        cursor.close()

    def holds(self, cursor: duckdb.DuckDBPyConnection) -> bool:
        return cursor in self._cursors

    def recover(self, model: str, generation: int, error: BaseException | None) -> bool:
        """After a failed cycle, deal with a full disk or damage. Return whether to try again."""
        database = self._database
        if generation != self.generation:
            return True
        if self._file is None or database is None:
            return False
        in_file = self._free_when_full is None
        full = in_file and disk.free_bytes(self._file.parent) < _NEARLY_FULL
        if not full and not disk.may_be_damage(error):
            return False
        if not full and disk.is_readable(database, _schema(model)):
            return False
        with self._lock:
            if generation != self.generation:  # another model's cycle met the same fault
                return True
            self._disconnect()
            if full:
                self._leave_disk(self._file)
            elif in_file:
                # A fatal error ends the connection, but does not always damage the file.
                self._database = self._connect()
                if not disk.is_readable(self._database, "%"):
                    self._disconnect()
                    self._remove_damaged(self._file)
        return True

    def check_disk(self) -> None:
        """Make the file again if it was deleted, and go back to it once space has been freed."""
        with self._lock:
            if self._file is None or self._database is None:
                return
            if self._free_when_full is None:
                if not self._file.exists():
                    log.warning(
                        "The ledger %s was deleted, and will be rebuilt from the sources",
                        self._file,
                    )
                    self._disconnect()
            elif disk.free_bytes(self._file.parent) >= self._free_when_full + _NEARLY_FULL:
                log.info("The ledger is back on disk")
                self._free_when_full = None
                self._disconnect()

    def retain(self, models: Iterable[str]) -> None:
        """Drop the ledgers of models that are no longer configured."""
        wanted = {_schema(model) for model in models}
        # Only space is at stake, and the next reload tries again.
        with self._lock, suppress(duckdb.Error, UserError):
            self._database = self._database or self._connect()
            schemas = self._database.execute("SELECT schema_name FROM duckdb_schemas()").fetchall()
            for (schema,) in schemas:
                if schema.startswith("model_") and schema not in wanted:
                    self._database.execute(f"DROP SCHEMA {schema} CASCADE")

    def interrupt(self) -> None:
        for cursor in list(self._cursors):
            with suppress(duckdb.Error):
                cursor.interrupt()

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        self.generation += 1
        for connection in filter(None, [*self._cursors, self._database]):
            with suppress(duckdb.Error):
                connection.interrupt()
                connection.close()
        self._cursors.clear()
        self._database = None
        if self._scratch:
            self._scratch.cleanup()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        if self._file is None or self._free_when_full is not None:
            return self._start(":memory:", temp_directory=self._make_scratch())
        try:
            return self._open_file(self._file)
        except (OSError, duckdb.Error) as error:
            if disk.free_bytes(self._file.parent) >= _NEARLY_FULL:
                raise UserError(
                    f"cannot open the ledger {self._file}; check data_dir: {error}"
                ) from None
        self._leave_disk(self._file)
        return self._connect()

    def _open_file(self, file: Path) -> duckdb.DuckDBPyConnection:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            return self._start(file)
        except duckdb.Error as error:
            short_of_room = disk.free_bytes(file.parent) < _NEARLY_FULL
            if short_of_room or not disk.may_be_damage(error):
                raise
        disk.check_access(file)
        self._remove_damaged(file)
        return self._start(file)

    def _start(self, database: Path | str, **more: str) -> duckdb.DuckDBPyConnection:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": self._memory_share,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # DuckDB underrates filtered predictions and would hash them, not the labels, which
            # loses their order in time.
            "disabled_optimizers": "build_side_probe_side",
            "wal_autocheckpoint_entries": _WRITES_PER_CHECKPOINT,
            "python_enable_replacements": False,
        }
        return duckdb.connect(database, config=settings | more)

    def _make_scratch(self) -> str:
        """The folder for what outgrows memory."""
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="ontarget-")
        except OSError as error:
            if self._file is None:
                raise UserError(
                    f"cannot make a temporary folder; free some space, or set TMPDIR: {error}"
                ) from None
            return f"{self._file}.tmp"  # as full, but rows that fit in memory never need it
        return self._scratch.name

    def _leave_disk(self, file: Path) -> None:
        log.error(
            "%s is full or cannot be written, so the ledger is kept in memory until it has room",
            file.parent,
        )
        self._free_when_full = disk.free_bytes(file.parent)

    def _remove_damaged(self, file: Path) -> None:
        log.warning("The ledger %s is damaged, and will be rebuilt from the sources", file)
        for path in file.parent.glob(file.name + "*"):
            if path.is_file():
                path.unlink(missing_ok=True)
