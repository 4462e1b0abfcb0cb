"""Which files make up a configuration."""

from collections.abc import Iterable
from pathlib import Path

from monitor.core.errors import UserError

_SUFFIXES = (".yaml", ".yml")


class ConfigPaths(tuple[Path, ...]):
    """The files and folders that `-c` names."""

    __slots__ = ()

    def __str__(self) -> str:
        return ", ".join(map(str, self))


def config_files(paths: Path | Iterable[Path]) -> list[Path]:
    """Each file once, in the order given, with a folder's files in the order of their names."""
    if isinstance(paths, Path):
        paths = [paths]
    files: dict[Path, Path] = {}
    for path in paths:
        for file in _in_folder(path) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _in_folder(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise UserError(f"cannot read {folder}: {error.strerror}") from None
    # Editors keep their lock files under hidden names.
    visible = [entry for entry in entries if not entry.name.startswith(".")]
    files = [entry for entry in visible if entry.suffix.lower() in _SUFFIXES]
    if not files:
        raise UserError(f"the folder {folder} has no *.yaml file")
    return files
