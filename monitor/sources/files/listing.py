"""Which files a `path` stands for, and whether they have changed."""

import glob
import os
import re
import stat
import time
from pathlib import Path
from urllib.parse import unquote

from monitor.core.errors import UserError
from monitor.core.names import suggest

Stamp = list[int]

_NOT_DATA = re.compile(r"^[._]|^~\$|\.(tmp|temp|part|partial|inprogress|crc|swp|lock)$|~$")
_TABLE_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie"}
_ICEBERG_LOG = "metadata/*.metadata.json*"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CLOCK_TICK = (
    20_000_000  # nanoseconds within which a second write may leave the file's time as it was
)


def stamp(status: os.stat_result) -> Stamp:
    """Differs from the last one if the file may have changed."""
    now = time.time_ns()
    just_written = abs(now - status.st_ctime_ns) < _CLOCK_TICK
    return [
        status.st_size,
        status.st_mtime_ns,
        now if just_written else status.st_ctime_ns,
        status.st_ino,
    ]


def list_files(pattern: Path) -> dict[str, Stamp]:
    """A file, every file under a folder, or the same for each match of a glob."""
    literal = [path for path in (pattern, *pattern.parents) if path.exists()]
    base = literal[0] if literal else Path()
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
    waiting_for_first = glob.has_magic(rest.parts[0] if rest.parts else "") and not any(
        base.iterdir()
    )
    if not matches and not waiting_for_first:
        hint = suggest(rest.parts[0], sorted(path.name for path in base.iterdir()))
        raise UserError(f"no file matches {pattern}; in {base}, {hint}")
    return dict(sorted(found.items()))


def _refuse_tables_with_logs(folders: set[Path]) -> None:
    """Only such a table's log says which of its files are current."""
    around = {outer for folder in folders for outer in (folder, *folder.parents)}
    for folder in sorted(around):
        kinds = [kind for kind, log in _TABLE_LOGS.items() if os.path.isdir(folder / log)]  # noqa: PTH112 - never raises
        reaches_data = folder in folders or not around.isdisjoint(
            {folder / "data", folder / "metadata"}
        )
        if reaches_data and any(folder.glob(_ICEBERG_LOG)):
            kinds.append("Iceberg")
        if kinds:
            raise UserError(
                f"{folder} is a table of {kinds[0]}, whose files also hold rows that were replaced or deleted;"
                " export it, or query it through Trino"
            )


def _collect(base: Path, match: Path, found: dict[str, Stamp]) -> None:
    if any(_NOT_DATA.search(part) and "=" not in part for part in match.parts):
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
