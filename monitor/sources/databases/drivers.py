"""What to install for a kind of database."""

import shlex
import sys

from monitor.config.urls import backend, driver
from monitor.names import suggest

_PACKAGES = {
    "postgresql": "adbc-driver-postgresql",
    "mysql": "pymysql",
    "mariadb": "pymysql",
    "trino": "trino[sqlalchemy]",
    "clickhousedb": "clickhouse-connect[sqlalchemy]",
    "snowflake": "snowflake-sqlalchemy",
    "bigquery": "sqlalchemy-bigquery",
    "databricks": "databricks-sqlalchemy",
    "redshift": "sqlalchemy-redshift",
    "mssql": "pyodbc",
    "oracle": "oracledb",
}


def missing_driver(url: str, module: str | None) -> str:
    kind = backend(url)
    if kind not in _PACKAGES:
        hint = suggest(kind, [*_PACKAGES, "sqlite", "duckdb"])
        return f"no SQLAlchemy dialect named {kind!r} is installed; {hint}"
    package = module if kind in ("mssql", "oracle") and driver(url) and module else _PACKAGES[kind]
    return (
        f"the driver for {kind} is not installed. Run: {shlex.join([sys.executable, '-m', 'pip', 'install', package])}"
    )
