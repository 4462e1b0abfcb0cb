"""Which files a `path` stands for, and whether they have changed."""

import glob
import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote

from monitor.core.errors import UserError
from monitor.core.names import suggest

# Size, time modified, and whatever else shows a change. A list, as JSON gives it back.
Stamp = list[int]

DELTA_LOG = "_delta_log"
ICEBERG_METADATA = "metadata"
TABLE_LOGS = {"Delta Lake": DELTA_LOG, "Hudi": ".hoodie"}

_NOT_DATA = re.compile(r"^[._]|^~\$|\.(tmp|temp|part|partial|inprogress|crc|swp|lock)$|~$")
_ICEBERG_LOG = f"{ICEBERG_METADATA}/*.metadata.json*"
_DIGEST_BYTES = 8
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Nanoseconds within which a second write may leave the file's time as it was.
_CLOCK_TICK = 20_000_000


def stamp(status: os.stat_result) -> Stamp:
    """Differs from the last one if the file may have changed."""
    now = time.time_ns()
    changed = status.st_ctime_ns
    if abs(now - changed) < _CLOCK_TICK:
        changed = now
    return [status.st_size, status.st_mtime_ns, changed, status.st_ino]


def digest(value: object) -> int:
    """For a stamp: a number that changes when the value does."""
    return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=_DIGEST_BYTES).digest())


def is_data(names: Iterable[str]) -> bool:
    """False if the file or one of its folders is named as hidden, or as not yet finished."""
    return not any(_NOT_DATA.search(name) and "=" not in name for name in names)


def is_iceberg_metadata(path: str) -> bool:
    return path.endswith((".metadata.json", ".metadata.json.gz"))


def list_files(pattern: Path) -> dict[str, Stamp]:
    """A file, every file under a folder, or the same for each match of a glob."""
    base = next((path for path in (pattern, *pattern.parents) if path.exists()), Path())
    if base == pattern and not base.is_dir():
        if not base.is_file():
            raise UserError(f"{pattern} is not a regular file")
        return {str(pattern): stamp(pattern.stat())}
    rest = pattern.relative_to(base)
    matches = glob.glob(str(rest), root_dir=base, recursive=True)  # noqa: PTH207 - Path.glob drops files for **
    found: dict[str, Stamp] = {}
    for match in matches:
        _collect(base, Path(match), found)
    _refuse_tables_with_logs({base, *map(Path, set(map(os.path.dirname, found)))})
    if not matches and not _awaits_first_file(base, rest):
        hint = suggest(rest.parts[0], sorted(path.name for path in base.iterdir()))
        raise UserError(f"no file matches {pattern}; in {base}, {hint}")
    return dict(sorted(found.items()))


def _awaits_first_file(base: Path, rest: Path) -> bool:
    """Whether the glob starts in a folder that is still empty."""
    return bool(rest.parts) and glob.has_magic(rest.parts[0]) and not any(base.iterdir())


def _refuse_tables_with_logs(folders: set[Path]) -> None:
    """Only such a table's log says which of its files are current."""
    around = {outer for folder in folders for outer in (folder, *folder.parents)}
    for folder in sorted(around):
        kinds = [kind for kind, log in TABLE_LOGS.items() if os.path.isdir(folder / log)]  # noqa: PTH112 - never raises
        iceberg_folders = {folder / "data", folder / ICEBERG_METADATA}
        reaches_data = folder in folders or not around.isdisjoint(iceberg_folders)
        if reaches_data and any(folder.glob(_ICEBERG_LOG)):
            kinds.append("Iceberg")
        if kinds:
            refuse_files_of_table(str(folder), kinds[0])


def refuse_files_of_table(folder: str, kind: str) -> NoReturn:
    remedy = "set the path to exactly that folder"
    if kind == "Hudi":
        remedy = "export it, or query it through Trino"
    raise UserError(
        f"{folder} is a table of {kind}, whose files also hold rows that were replaced or deleted;"
        f" {remedy}"
    )


def _collect(base: Path, match: Path, found: dict[str, Stamp]) -> None:
    if not is_data(match.parts):
        return
    try:
        status = (base / match).stat()
        if stat.S_ISDIR(status.st_mode):
            for child in (base / match).iterdir():
                _collect(base, match / child.name, found)
        elif stat.S_ISREG(status.st_mode):
            found[str(base / match)] = stamp(status)
    except FileNotFoundError:
        pass  # rotated away since it was listed


def partition_values(path: str) -> dict[str, str | None]:
    """The columns that folders such as country=NZ give to the files inside them."""
    pairs = (part.split("=", 1) for part in Path(path).parent.parts if "=" in part)
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs
    }
