"""Database URLs, as far as they can be understood without importing SQLAlchemy."""

import re
from pathlib import Path
from urllib.parse import unquote

FILE_BACKENDS = ("sqlite", "duckdb")
_SCHEME = re.compile(r"([A-Za-z][\w]*)(?:\+(\w+))?://")


def backend(url: str) -> str:
    scheme = _SCHEME.match(url)
    if not scheme:
        raise ValueError(
            "is not a database URL; write it like postgresql://user:${PASSWORD}@host/db or sqlite:///app.db"
        )
    name = scheme[1].lower()
    return "postgresql" if name == "postgres" else name


def driver(url: str) -> str | None:
    scheme = _SCHEME.match(url)
    return scheme[2] if scheme else None


def database_file(url: str) -> Path | None:
    """The file behind a SQLite or DuckDB URL."""
    if backend(url) not in FILE_BACKENDS:
        return None
    host, _, path = url.split("://", 1)[1].partition("/")
    path = unquote(path.partition("?")[0].removeprefix("file:"))
    if host or path in ("", ":memory:"):
        raise ValueError(f"names no file; write {backend(url)}:///relative/path or {backend(url)}:////absolute/path")
    return Path(path)


def file_url(kind: str, path: Path) -> str:
    return f"{kind}:///" + str(path).replace("%", "%25").replace("?", "%3F")


def anchored(url: str, folder: Path) -> str:
    path = database_file(url)
    return url if path is None else file_url(backend(url), folder / path.expanduser())
