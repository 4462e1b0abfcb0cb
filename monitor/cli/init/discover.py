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

from monitor.cli.init.clues import table_hints
from monitor.cli.init.profile import SAMPLED_ROWS, Table, profile
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.sources.base import gist
from monitor.sources.databases.connections import Connections
from monitor.sources.files.formats import open_file
from monitor.sources.files.listing import list_files, partition_values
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

    with closing(
        Connections(Config.model_construct(sources={source: SecretStr(url)}, models={}))
    ) as connections:
        with connections.session(source) as session:
            listed = session.tables()
        for name in sorted(
            listed, key=lambda name: (prefix + name not in named, -len(table_hints(name)))
        )[:MOST_TABLES]:
            try:
                with connections.session(source) as session:
                    relation = session.table(name)
                    columns = dict(list(session.columns(relation).items())[:MOST_COLUMNS])
                    selected = ", ".join(
                        f"{column} AS c{index}" for index, column in enumerate(columns.values())
                    )
                    schema, batches = session.stream(
                        session.limited(f"SELECT {selected} FROM {relation}", SAMPLED_ROWS)
                    )
                    db.register("fetched", pa.Table.from_batches(list(batches), schema))
            except Exception as error:  # each driver has its own classes
                if prefix + name in named:
                    raise UserError(f"cannot read table {name}: {gist(error)}") from None
                continue  # a broken view, or one that this user may not read
            rows = "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM fetched"
            yield profile(db, prefix + name, {"source": source, "table": name}, rows, list(columns))


def file_tables(
    db: duckdb.DuckDBPyConnection, patterns: Sequence[str], encoding: str | None
) -> Iterator[Table]:
    """Files that are alike are one table, as when the shell has expanded a glob."""
    with TemporaryDirectory(prefix="ontarget-") as scratch:

        def columns_of(path: Path) -> set[str]:
            found = _open(db, str(path), encoding, Path(scratch))
            return set(found[1] if found else ())

        for pattern in _tables_among(patterns, columns_of):
            paths = list(list_files(pattern))
            spread = paths[:: -max(1, len(paths) // _SAMPLED_FILES)]
            opened = [each for path in spread if (each := _open(db, path, encoding, Path(scratch)))]
            names = list(dict.fromkeys(name for _, columns in opened for name in columns))[
                :MOST_COLUMNS
            ]
            selects = [
                f"(SELECT {', '.join(f'{columns.get(name, _NULL)} AS c{i}' for i, name in enumerate(names))}"
                f" FROM {relation} LIMIT {SAMPLED_ROWS // len(opened)})"
                for relation, columns in opened
            ]
            if not names:
                raise UserError(f"{pattern} holds no rows yet")
            try:
                yield profile(
                    db,
                    os.path.relpath(pattern),
                    {"path": str(pattern)},
                    " UNION ALL ".join(selects),
                    names,
                )
            except duckdb.Error as error:
                raise UserError(f"cannot read {pattern}: {gist(error)}") from None


def _open(
    db: duckdb.DuckDBPyConnection, path: str, encoding: str | None, scratch: Path
) -> tuple[str, dict[str, str]] | None:
    """What to select from, and each column's text."""
    opened = open_file(db, Path(path), (), encoding, scratch)
    if opened is None:
        return None
    columns = {name: column.as_text for name, column in opened.layout.columns}
    partitions = {
        key: _NULL if value is None else quoting.text(value)
        for key, value in partition_values(path).items()
    }
    return opened.layout.relation([opened.path]), partitions | columns


def _tables_among(
    patterns: Sequence[str], columns_of: Callable[[Path], set[str]]
) -> Iterator[Path]:
    """A path or glob for each table. Files are one if their names differ only in numbers, or their columns match."""
    series: dict[str, list[Path]] = defaultdict(list)
    for pattern in map(Path, patterns):
        inside = (
            [path for path in sorted(pattern.iterdir()) if path.name[0] not in "._"]
            if pattern.is_dir()
            else []
        )
        mixed = (
            len(
                {
                    _numbers_as_glob(path)
                    for path in inside
                    if "=" not in path.name and "part-" not in path.name
                }
            )
            > 1
        )
        for path in (
            [path for path in inside if path.is_dir() or _DATA.search(path.name)]
            if mixed
            else [pattern]
        ):
            series[_numbers_as_glob(path)].append(path.absolute())
    folders: dict[Path, list[list[Path]]] = defaultdict(list)
    for paths in series.values():
        folders[paths[0].parent].append(paths)
    for groups in folders.values():
        if len(groups) > 1 and (
            whole := _one_glob([path for paths in groups for path in paths], columns_of)
        ):
            yield whole
            continue
        for paths in groups:
            if (
                len(paths) == 2
                and all(map(Path.is_file, paths))
                and _unrelated(*map(columns_of, paths))
            ):
                yield from paths
            else:
                shared = Path(os.path.commonpath(paths))
                yield shared / _numbers_as_glob(paths[0].relative_to(shared))


def _unrelated(ours: set[str], theirs: set[str]) -> bool:
    return 2 * len(ours & theirs) <= len(ours | theirs) and not (ours <= theirs or theirs <= ours)


def _one_glob(paths: list[Path], columns_of: Callable[[Path], set[str]]) -> Path | None:
    """For files of one folder that have the same columns, if a glob matches them and nothing else."""
    if not all(map(Path.is_file, paths)) or len({table_hints(path.name) for path in paths}) > 1:
        return None
    first, *others = map(columns_of, paths[:: max(1, len(paths) // _SAMPLED_FILES)])
    if any(columns != first for columns in others):
        return None
    names, folder = [path.name for path in paths], paths[0].parent
    start = glob.escape(os.path.commonprefix(names))  # noqa: RUF071 - of names, not paths
    end = paths[0].suffix if len({path.suffix for path in paths}) == 1 else ""
    globs = [folder / f"*{end}"] * bool(end) + [folder / f"{start.removesuffix(end)}*{end}"] * bool(
        start
    )
    return next((each for each in globs if list_files(each).keys() == set(map(str, paths))), None)


def _numbers_as_glob(path: Path) -> str:
    return re.sub(r"(?<==)[^/]+|\d[\d_.T-]*\d|\d", "*", glob.escape(str(path)))
