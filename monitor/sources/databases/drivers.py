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


def _is_installed(package: str) -> bool:
    return any(metadata.distributions(name=package.partition("[")[0]))
