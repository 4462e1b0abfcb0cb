"""What reading, joining and counting rows need an engine to spell."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from monitor.sources.databases.session import Session
from monitor.sql.canonical import Kind
from monitor.sql.dialect import Dialect

_LARGEST_DOUBLE = 1.7e308


class EngineDialect(Dialect, ABC):
    """The SQL that differs between the engines that `compute: source` supports."""

    double_type = "DOUBLE"
    kinds: ClassVar[dict[Kind, str]]  # patterns for the names of types; the rest are read as text
    preamble: tuple[str, ...] = ()  # run before the first query of an evaluation

    def kind(self, type_name: str) -> Kind:
        for kind, pattern in self.kinds.items():
            if re.match(pattern, type_name):
                return kind
        return "text"

    def double(self, expression: str) -> str:
        return f"CAST({expression} AS {self.double_type})"

    def number(self, value: float) -> str:
        return self.double(f"'{float(value)!r}'")

    def divide(self, dividend: str, divisor: int) -> str:
        return f"(({dividend}) / {divisor})"

    def lookup(self, expression: str, codes: Mapping[str, int]) -> str:
        return self.integer(self.code(expression, codes) if codes else "NULL")

    def is_finite(self, number: str) -> str:
        """NaN is above every number in PostgreSQL, and fails every comparison elsewhere."""
        return f"abs({self.double(number)}) <= {self.number(_LARGEST_DOUBLE)}"

    def trimmed(self, text: str, characters: str) -> str:
        return self.replaced(text, f"^[{characters}]+|[{characters}]+$")

    def lower_if_like(self, text: str, shape: str) -> str:
        return f"CASE WHEN {text} LIKE '{shape}' THEN lower({text}) ELSE {text} END"

    def whole(self, number: str) -> str:
        return self.string(f"CAST({self.double(number)} AS DECIMAL(38, 0))")

    def json_text(self, column: str, type_name: str) -> str | None:
        """An array, a map or JSON as JSON text. None if the engine is not asked to look inside."""
        return None

    def json_child(self, text: str, step: str | int) -> str:
        """As text: a field of what `json_text` gives, or an element counted from 0."""
        raise NotImplementedError

    @abstractmethod
    def types(self, session: Session, relation: str, columns: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def code(self, expression: str, codes: Mapping[str, int]) -> str: ...

    @abstractmethod
    def string(self, expression: str) -> str: ...

    @abstractmethod
    def is_plain(self, text: str) -> str: ...

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def normalised(self, text: str) -> str: ...

    @abstractmethod
    def replaced(self, text: str, pattern: str, *, keep_group: bool = False) -> str: ...

    @abstractmethod
    def microseconds(self, time: str, kind: Kind, zone: str) -> str: ...

    @abstractmethod
    def hashed(self, text: str) -> str:
        """64 bits, which sort and join quicker than the text."""

    @abstractmethod
    def copies(self, query: str, count: int) -> str:
        """Each row `count` times, numbered from 0 in the column `copy`. The query runs once."""
