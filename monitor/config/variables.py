"""${VAR} and ${file:PATH} inside the configuration's strings."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from monitor.core.names import nearest
from monitor.core.secrets import hide_in_query

_LARGEST_FILE = 2**20  # ample for a secret or a query
_MOST_LENGTH_DIFFERENCE = 2  # between a variable's name and a misspelling of it
_REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_IN_CREDENTIALS = re.compile(r"[\w+]+://[^/@]*")
_IN_PARAMETER = re.compile(r"[\w+]+://.*[?&]\w+=")
_SQL_STRING = re.compile(r"'([^']*)'")


class UnsetError(ValueError):
    """A variable or a file that is not there."""


def expand(text: str, folder: Path, *, is_query: bool = False) -> str:
    """Raises ValueError. A value is never expanded again, and $${ stands for a plain ${."""

    def value(reference: re.Match[str]) -> str:
        escaped, name = reference.groups()
        if escaped:
            return reference[0][1:]
        if name.startswith("file:"):
            found = _file(folder, name.removeprefix("file:").strip())
        else:
            found = _variable(name.strip())
        if is_query and reference[0] == text.strip():
            # Of a whole query only the strings, or no error could name a table or a column.
            hide_in_query(" ".join(_SQL_STRING.findall(found)))
        elif is_query:
            hide_in_query(found)
        if _is_part_of_url(reference):
            return quote(found, safe=":")
        return found

    return _REFERENCE.sub(value, text)


def _is_part_of_url(reference: re.Match[str]) -> bool:
    """Whether it stands in a URL's credentials, or for the value of one of its parameters."""
    before = _REFERENCE.sub("x", reference.string[: reference.start()])
    after = reference.string[reference.end() :]
    in_credentials = _IN_CREDENTIALS.fullmatch(before) and "@" in after
    return bool(in_credentials or _IN_PARAMETER.fullmatch(before))


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("write a reference as ${NAME} or ${file:PATH}, or a plain ${ as $${")
    if name in os.environ:
        return os.environ[name]
    message = f"the environment variable {name} is not set"
    alike = [each for each in os.environ if abs(len(each) - len(name)) <= _MOST_LENGTH_DIFFERENCE]
    if meant := nearest(name, alike):
        message += f"; did you mean {meant}?"
    raise UnsetError(message)


def _file(folder: Path, name: str) -> str:
    path = folder / name
    try:
        with path.open(encoding="utf-8-sig") as file:
            content = file.read(_LARGEST_FILE + 1)
    except (OSError, UnicodeError) as error:
        raise UnsetError(
            f"cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8 text')}"
        ) from None
    if len(content) > _LARGEST_FILE:
        raise ValueError(f"{path} is larger than the limit of 1 MiB")
    return content.rstrip("\r\n")
