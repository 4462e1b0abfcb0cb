"""Samples the tables behind URLs and paths."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from pydantic import SecretStr

from monitor.cli.init.heuristics import table_hints
from monitor.cli.init.profile import SAMPLED_ROWS, Table, profile
from monitor.config.locations import is_on_s3, s3_url
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.sources.base import error_summary
from monitor.sources.databases.connections import Connections
from monitor.sources.files.listing import list_files
from monitor.sources.files.location import Location, is_table
from monitor.sources.files.stores import Listing
from monitor.sources.nested import json_text
from monitor.sql import quoting

MOST_TABLES = 30
MOST_COLUMNS = 1100
_SAMPLED_FILES = 8
_NULL = "CAST(NULL AS VARCHAR)"
_DATA = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet)(\.gz)?$", re.IGNORECASE)


def database_tables(
    db: duckdb.DuckDBPyConnection, source: str, url: str, named: Collection[str], prefix: str
) -> Iterator[Table]:
    """The `named` tables, and the others whose names promise most."""
    import pyarrow as pa

    def priority(name: str) -> tuple[bool, int]:
        return prefix + name not in named, -len(table_hints(name))

    config = Config.model_construct(sources={source: SecretStr(url)}, models={})
    with closing(Connections(config)) as connections:
        with connections.session(source) as session:
            listed = session.tables()
        for name in sorted(listed, key=priority)[:MOST_TABLES]:
            try:
                with connections.session(source) as session:
                    relation = session.table(name)
                    columns = dict(list(session.columns(relation).items())[:MOST_COLUMNS])
                    selected = ", ".join(
                        f"{column} AS c{index}" for index, column in enumerate(columns.values())
                    )
                    query = session.limited(f"SELECT {selected} FROM {relation}", SAMPLED_ROWS)
                    schema, batches = session.stream(query)
                    db.register("fetched", pa.Table.from_batches(list(batches), schema))
            except Exception as error:  # each driver has its own classes
                if prefix + name in named:
                    raise UserError(f"cannot read table {name}: {error_summary(error)}") from None
                continue  # a broken view, or one that this user may not read
            rows = "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM fetched"
            yield profile(db, prefix + name, {"source": source, "table": name}, rows, list(columns))


def file_tables(
    db: duckdb.DuckDBPyConnection,
    patterns: Sequence[str],
    encoding: str | None,
    endpoint: str | None,
) -> Iterator[Table]:
    """Files that are alike are one table, as when the shell has expanded a glob."""
    with TemporaryDirectory(prefix="ontarget-") as scratch:

        def columns_of(path: Path) -> set[str]:
            found = _open(db, Location(path).list(), encoding, Path(scratch))
            return {name for _, columns in found for name in columns}

        local = [pattern for pattern in patterns if not is_on_s3(pattern)]
        urls = [_checked(pattern) for pattern in patterns if is_on_s3(pattern)]
        places: list[Path | str] = [*_tables_among(local, columns_of), *urls]
        for pattern in places:
            listing = Location(pattern, endpoint).list()
            opened = list(_open(db, listing, encoding, Path(scratch)))
            names = list(dict.fromkeys(name for _, columns in opened for name in columns))
            names = names[:MOST_COLUMNS]
            if not names:
                raise UserError(f"{pattern} holds no rows yet")
            rows = _sample_query(opened, names)
            name = str(pattern)
            settings = {"path": name}
            if isinstance(pattern, Path):
                name = os.path.relpath(pattern)
            elif endpoint:
                settings["endpoint"] = endpoint
            try:
                yield profile(db, name, settings, rows, names)
            except duckdb.Error as error:
                raise UserError(f"cannot read {pattern}: {error_summary(error)}") from None


def _checked(url: str) -> str:
    try:
        return s3_url(url)
    except ValueError as error:
        raise UserError(f"a path on S3 {error}") from None


def _sample_query(files: list[tuple[str, dict[str, str]]], names: list[str]) -> str:
    """As many rows from each file, with NULL for the columns that it lacks."""
    selects = []
    for relation, columns in files:
        cells = ", ".join(f"{columns.get(name, _NULL)} AS c{i}" for i, name in enumerate(names))
        selects.append(f"(SELECT {cells} FROM {relation} LIMIT {SAMPLED_ROWS // len(files)})")
    return " UNION ALL ".join(selects)


def _open(
    db: duckdb.DuckDBPyConnection, listing: Listing, encoding: str | None, scratch: Path
) -> Iterator[tuple[str, dict[str, str]]]:
    """For some files from all over the listing: what to select from, and each column's text."""
    paths = list(listing.stamps)
    spread = paths[:: -max(1, len(paths) // _SAMPLED_FILES)]
    for path, fetched in listing.fetch(spread, (), scratch).items():
        opened = listing.open(db, path, fetched, (), encoding, scratch)
        if opened is None:
            continue
        columns = {name: json_text(column) for name, column in opened.layout.columns}
        partitions = {
            key: _NULL if value is None else quoting.text(value)
            for key, value in listing.partitions(path).items()
        }
        yield opened.layout.relation([opened.path]), partitions | columns


def _tables_among(
    patterns: Sequence[str], columns_of: Callable[[Path], set[str]]
) -> Iterator[Path]:
    """A path or glob for each table.

    Files are one table if their names differ only in numbers, or if their columns match.
    """
    series: dict[str, list[Path]] = defaultdict(list)
    for pattern in map(Path, patterns):
        for path in _split_folder(pattern):
            if is_table(path):
                yield path.absolute()
            else:
                series[_numbers_as_glob(path)].append(path.absolute())
    folders: dict[Path, list[list[Path]]] = defaultdict(list)
    for paths in series.values():
        folders[paths[0].parent].append(paths)
    for groups in folders.values():
        everything = [path for paths in groups for path in paths]
        if len(groups) > 1 and (whole := _one_glob(everything, columns_of)):
            yield whole
            continue
        for paths in groups:
            is_pair = len(paths) == 2 and all(map(Path.is_file, paths))
            if is_pair and _unrelated(*map(columns_of, paths)):
                yield from paths
            else:
                shared = Path(os.path.commonpath(paths))
                yield shared / _numbers_as_glob(paths[0].relative_to(shared))


def _split_folder(pattern: Path) -> list[Path]:
    """The entries of a folder that holds several tables, or else the pattern itself."""
    if not pattern.is_dir() or is_table(pattern):
        return [pattern]
    entries = [path for path in sorted(pattern.iterdir()) if path.name[0] not in "._"]
    unpartitioned = [path for path in entries if "=" not in path.name and "part-" not in path.name]
    if len(set(map(_numbers_as_glob, unpartitioned))) <= 1 and not any(
        map(is_table, unpartitioned)
    ):
        return [pattern]
    return [path for path in entries if path.is_dir() or _DATA.search(path.name)]


def _unrelated(ours: set[str], theirs: set[str]) -> bool:
    return 2 * len(ours & theirs) <= len(ours | theirs) and not (ours <= theirs or theirs <= ours)


def _one_glob(paths: list[Path], columns_of: Callable[[Path], set[str]]) -> Path | None:
    """A glob that matches just these files of one folder, if they have the same columns."""
    if not all(map(Path.is_file, paths)) or len({table_hints(path.name) for path in paths}) > 1:
        return None
    first, *others = map(columns_of, paths[:: max(1, len(paths) // _SAMPLED_FILES)])
    if any(columns != first for columns in others):
        return None
    names = [path.name for path in paths]
    folder = paths[0].parent
    start = glob.escape(os.path.commonprefix(names))  # noqa: RUF071 - of names, not paths
    end = paths[0].suffix if len({path.suffix for path in paths}) == 1 else ""
    globs = []
    if end:
        globs.append(folder / f"*{end}")
    if start:
        globs.append(folder / f"{start.removesuffix(end)}*{end}")
    return next((each for each in globs if list_files(each).keys() == set(map(str, paths))), None)


def _numbers_as_glob(path: Path) -> str:
    return re.sub(r"(?<==)[^/]+|\d[\d_.T-]*\d|\d", "*", glob.escape(str(path)))
