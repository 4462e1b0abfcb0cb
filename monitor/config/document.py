"""From a YAML file to plain data, with the line of every key.

Every value stays text until a setting gives it a type, so NO is Norway, 007 keeps its zeros and
1e-3 is a number.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from monitor.config.problems import Located, Place, Problem
from monitor.config.stand_ins import stand_in
from monitor.config.variables import UnsetError, expand
from monitor.core.errors import UserError

_MIB = 2**20
# Far above any real configuration. A few lines of YAML aliases can expand to fill all memory.
LARGEST_FILE = 2 * _MIB
DEEPEST_NESTING = 20
MOST_VALUES = 200_000
MOST_CHARACTERS = 10 * LARGEST_FILE

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_NO_VALUE = (
    "an entry inside { } has no value. Put a space after each colon, [ ] around a list,"
    " and quotes around text that has a comma; write 0.9, not 0,9"
)
_HINTS = {
    "\t": "indent with spaces, not tabs",
    "\u00a0": "there is a non-breaking space on or above this line",
    "```": "remove the ``` lines",
    "${": "inside [ ] or { }, put quotes around a value that has ${...}",
    "%": "put quotes around a value that starts with %",
    "*": "put quotes around a value that starts with *",
    "\\": "put a path with backslashes in single quotes",
}

_Entries = dict[str, tuple[yaml.Node, yaml.Node]]  # the nodes of each key and its value


@dataclass
class Document:
    """A file's data with variables expanded, and the mistakes found in it so far."""

    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unset: dict[Place, str] = field(default_factory=dict)  # why a value is only a stand-in
    _values: int = 0
    _characters: int = 0

    @classmethod
    def read(cls, path: Path) -> "Document":
        document = cls(path)
        text = _text(path)
        try:
            document._limit_nesting(text)
            root = yaml.compose(text, _LOADER)
        except yaml.YAMLError as error:
            raise UserError(_syntax_error(path, text, error)) from None
        document.data = root and document._convert(root, ())
        return document

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    def line_of(self, place: Place) -> int:
        """The line of the place or, if it is not in the file, of the nearest one around it."""
        while place:
            if place in self.lines:
                return self.lines[place]
            place = place[:-1]
        return 1

    def position(self, place: Place) -> str:
        return f"{self.path}:{self.line_of(place)}"

    def _limit_nesting(self, text: str) -> None:
        """Before composing, which recurses."""
        depth = 0
        for event in yaml.parse(text, _LOADER):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            self._limit(depth)

    def _limit(self, depth: int) -> None:
        if depth > DEEPEST_NESTING:
            raise UserError(
                f"{self.path}: nested deeper than the limit of {DEEPEST_NESTING} levels"
            )
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            limit = f"{MOST_VALUES:,} values or {MOST_CHARACTERS // _MIB} MiB"
            raise UserError(
                f"{self.path}: with its aliases and variables expanded, it passes the limit of {limit}"
            )

    def _convert(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        self._limit(len(place))
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        assert isinstance(node, yaml.ScalarNode)
        return self._scalar(node, place)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> Located:
        mapping = Located(place)
        for name, (key, item) in self._entries(node, place, len(place)).items():
            self.lines[*place, name] = key.start_mark.line + 1
            value = self._convert(item, (*place, name))
            if value is not None:  # a key left blank is not set
                mapping[name] = value
        return mapping

    def _scalar(self, node: yaml.ScalarNode, place: Place) -> str | None:
        is_in_list = bool(place) and isinstance(place[-1], int)
        if node.value in _NULLS and not node.style and not is_in_list:
            return None
        try:
            value = expand(node.value, self.folder, is_query=place[-1:] == ("query",))
        except UnsetError as error:
            self.unset[place] = str(error)
            value = stand_in(place, node.value)
        except ValueError as error:
            self.problems.append(Problem(place, str(error)))
            value = node.value
        self._characters += len(value)
        return value

    def _entries(self, node: yaml.Node, place: Place, depth: int) -> _Entries:
        """A mapping's own entries, over those that it merges in with <<."""
        if not isinstance(node, yaml.MappingNode):
            self.problems.append(Problem(place, "<< takes a mapping, or a list of them"))
            return {}
        self._values += len(node.value) + 1
        self._limit(depth)
        own: _Entries = {}
        merged: _Entries = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.problems.append(
                    Problem(place, "a key must be a name; put quotes around a value with braces")
                )
            elif key.value == "<<":
                others = value.value if isinstance(value, yaml.SequenceNode) else [value]
                for other in others:
                    merged = self._entries(other, place, depth + 1) | merged
            elif node.flow_style and _is_blank(value):
                # The key is not named, since it may be part of a password.
                self.problems.append(Problem(place, _NO_VALUE))
            else:
                if key.value in own:
                    first = own[key.value][0].start_mark.line + 1
                    self.problems.append(
                        Problem((*place, key.value), f"is set twice, first on line {first}")
                    )
                own[key.value] = key, value
        return merged | own


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and not node.value


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except FileNotFoundError:
        raise UserError(
            f"there is no {path}; write one with `ontarget init`, or name another with -c"
        ) from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise UserError(f"{path} is larger than the limit of {LARGEST_FILE // _MIB} MiB")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _syntax_error(path: Path, text: str, error: yaml.YAMLError) -> str:
    """Without the line's text, which may hold a password."""
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return f"{path}: is not YAML text: {getattr(error, 'reason', 'it cannot be parsed')}"
    mark = error.problem_mark
    if error.context and "single document" in error.context:
        return f"{path}:{mark.line + 1}: a second document starts here; remove the --- and merge the two"
    nearby = "".join(text.splitlines()[max(0, mark.line - 1) : mark.line + 1])
    hint = next((f"; {hint}" for sign, hint in _HINTS.items() if sign in nearby), "")
    context = ""
    if error.context_mark and error.context_mark.line != mark.line:
        context = f" ({error.context} from line {error.context_mark.line + 1})"
    position = f"{path}:{mark.line + 1}:{mark.column + 1}"
    return f"{position}: not valid YAML: {error.problem}{context}{hint}"
