"""${VAR} and ${file:PATH} inside the configuration's strings."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from monitor.core.names import nearest
from monitor.core.secrets import hide_in_query

_LARGEST_FILE = 2**20
_REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_IN_CREDENTIALS = re.compile(r"[\w+]+://[^/@]*")
_IN_PARAMETER = re.compile(r"[\w+]+://.*[?&]\w+=")
_SQL_STRING = re.compile(r"'([^']*)'")


def expand(text: str, folder: Path, *, is_query: bool = False) -> str:
    """Raises ValueError. What is put in is never expanded again, and $${ stands for a plain ${."""

    def value(reference: re.Match[str]) -> str:
        escaped, name = reference.groups()
        if escaped:
            return reference[0][1:]
        found = (
            _file(folder, name[5:].strip()) if name.startswith("file:") else _variable(name.strip())
        )
        if is_query:
            # Of a whole query only the strings, or no error could name a table or a column.
            is_whole = reference[0] == text.strip()
            hide_in_query(" ".join(_SQL_STRING.findall(found)) if is_whole else found)
        before, after = _REFERENCE.sub("x", text[: reference.start()]), text[reference.end() :]
        is_part_of_url = (
            _IN_CREDENTIALS.fullmatch(before) and "@" in after
        ) or _IN_PARAMETER.fullmatch(before)
        return quote(found, safe=":") if is_part_of_url else found

    return _REFERENCE.sub(value, text)


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("write a reference as ${NAME} or ${file:PATH}, or a plain ${ as $${")
    if name not in os.environ:
        meant = nearest(name, [other for other in os.environ if abs(len(other) - len(name)) < 3])
        raise ValueError(
            f"the environment variable {name} is not set"
            + (f"; did you mean {meant}?" if meant else "")
        )
    return os.environ[name]


def _file(folder: Path, name: str) -> str:
    path = folder / name
    try:
        with path.open(encoding="utf-8-sig") as file:
            content = file.read(_LARGEST_FILE + 1)
    except (OSError, UnicodeError) as error:
        raise ValueError(
            f"cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8 text')}"
        ) from None
    if len(content) > _LARGEST_FILE:
        raise ValueError(f"{path} is larger than the limit of 1 MiB")
    return content.rstrip("\r\n")
