"""Database URLs, as far as they can be understood without importing SQLAlchemy."""

import re
from pathlib import Path
from urllib.parse import quote, unquote

FILE_BACKENDS = ("sqlite", "duckdb")
_SCHEME = re.compile(r"([A-Za-z]\w*)(?:\+\w+)?://")
# What precedes a password, and the password. The lookahead excludes host:port/db?user=a@b.
PASSWORD = re.compile(r"^([^:]+://[^:/]*:)(?!\d+/[^@]*\?[^@]*=)(.+)(?=@)", re.DOTALL)


def backend(url: str) -> str:
    """The kind of database, without its driver, as SQLAlchemy names it."""
    scheme = _SCHEME.match(url)
    if not scheme:
        raise ValueError(
            "is not a database URL; write it like postgresql://user@host/db or sqlite:///app.db"
        )
    name = scheme[1].lower()
    return "postgresql" if name == "postgres" else name


def database_file(url: str) -> Path | None:
    """The file behind a SQLite or DuckDB URL."""
    if backend(url) not in FILE_BACKENDS:
        return None
    host, _, path = url.split("://", 1)[1].partition("/")
    path = unquote(path.partition("?")[0].removeprefix("file:"))
    if host or path in ("", ":memory:"):
        raise ValueError(
            f"names no file; write {backend(url)}:///relative/path or {backend(url)}:////absolute/path"
        )
    return Path(path)


def file_url(kind: str, path: Path) -> str:
    return f"{kind}:///" + str(path).replace("%", "%25").replace("?", "%3F")


def normalised(url: str, folder: Path) -> str:
    """Starts a file's path at `folder`. Encodes a password, so none of it is taken for a host."""
    if path := database_file(url):
        return file_url(backend(url), folder / path.expanduser())
    return PASSWORD.sub(lambda found: found[1] + quote(unquote(found[2]), safe=""), url)
