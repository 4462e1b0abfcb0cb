"""What to install for a kind of database."""

import shlex
import sys
from importlib import metadata

from monitor.config.urls import FILE_BACKENDS, backend
from monitor.core.names import suggest

_PACKAGES = {
    "postgresql": "adbc-driver-postgresql",
    "mysql": "pymysql[rsa]",
    "mariadb": "pymysql[rsa]",
    "trino": "trino[sqlalchemy]",
    "clickhousedb": "clickhouse-connect[sqlalchemy]",
    "snowflake": "snowflake-sqlalchemy",
    "bigquery": "sqlalchemy-bigquery",
    "databricks": "databricks-sqlalchemy",
    "redshift": "sqlalchemy-redshift",
    "mssql": "pyodbc",
    "oracle": "oracledb",
}


def missing_driver(url: str, error: ImportError) -> str:
    kind = backend(url)
    package = _PACKAGES.get(kind)
    if package and not _is_installed(package):
        command = shlex.join([sys.executable, "-m", "pip", "install", package])
        lacking = f" ({error})" if error.name else ""
        return f"the driver for {kind} is not installed{lacking}. Run: {command}"
    if package or error.name:
        return f"the dialect for {kind} cannot be loaded: {error}. Install what it names, or check the URL's driver"
    hint = suggest(kind, [*_PACKAGES, *FILE_BACKENDS])
    return f"no SQLAlchemy dialect named {kind!r} is installed; {hint}"


def why_unreadable(url: str) -> str | None:
    """For a URL of no known database. A known one's driver may be installed only where it runs."""
    kind = backend(url)
    known = [*_PACKAGES, *FILE_BACKENDS]
    if kind in known:
        return None
    dialects = metadata.entry_points(group="sqlalchemy.dialects").names
    if kind in {name.partition(".")[0] for name in dialects}:
        return None
    return (
        f"nothing can read {kind}://, which is not a database with an installed SQLAlchemy dialect;"
        f" {suggest(kind, known)}. A stream must first be written to a table or to files"
    )


def _is_installed(package: str) -> bool:
    return any(metadata.distributions(name=package.partition("[")[0]))
