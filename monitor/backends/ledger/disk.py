"""Tests a ledger's file and disk. An error's text is no guide: it may quote a source's rows."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb

from monitor.sql import quoting

_NO_SIGN_OF_DAMAGE = (
    duckdb.ProgrammingError,
    duckdb.DataError,
    duckdb.OutOfMemoryException,
    duckdb.InterruptException,
)


def free_bytes(folder: Path) -> int:
    """Zero if nothing can be written there, as on a read-only disk or past a quota."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # the ledger holds the user's rows
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(b"\0")
        return shutil.disk_usage(folder).free
    except OSError:
        return 0


def check_access(file: Path) -> None:
    """Raises OSError if the file is another user's, or another program has it open."""
    with file.open("r+b") as opened:
        os.lockf(opened.fileno(), os.F_TLOCK, 0)


def may_be_damage(error: BaseException | None) -> bool:
    """A source's files can raise the same errors, so this is only a reason to look."""
    return isinstance(error, duckdb.Error) and not isinstance(error, _NO_SIGN_OF_DAMAGE)


def is_readable(database: duckdb.DuckDBPyConnection, schemas: str) -> bool:
    """Reads every value in the schemas LIKE this pattern, which verifies each block's checksum."""
    listing = "SELECT schema_name, table_name FROM duckdb_tables() WHERE schema_name LIKE ?"
    try:
        with closing(database.cursor()) as cursor:
            for schema, table in cursor.execute(listing, [schemas]).fetchall():
                name = f"{quoting.name(schema)}.{quoting.name(table)}"
                cursor.execute(f"SELECT max(hash(COLUMNS(*))) FROM {name}").fetchall()
    except duckdb.Error as error:
        return not may_be_damage(error)
    return True
