"""The one spelling of ids, classes and segment values, in every engine.

Canonical text is trimmed, in Unicode form NFC, and NULL when empty. A UUID is in lower case, and a
whole number has no fraction: 7.0 is "7", whereas "007" and "1.10" stay as they are.
"""

from typing import Literal

from monitor.sql.dialect import SPACES, Dialect

# A column's type, as far as reading it depends on that. An "instant" has a zone, a "clock" has
# none. A "decimal" is read by way of its digits, so that its 0.7 is the 0.7 that a threshold is.
Kind = Literal[
    "integer", "double", "float", "decimal", "boolean", "instant", "clock", "date", "text"
]

# From these sizes on, a floating-point number stands for more than one whole number.
FIRST_INEXACT = {"float": 2**24, "double": 2**53}
# A 64-bit number of that size, as programs print it: 1.79e+18, 9.1e15 or 9007199254740992.0.
_INEXACT_TEXT = r"^-?(\d\.\d+[eE]\+?(1[6-9]|[2-9]\d)|9\.\d+[eE]\+?15|(9\d{15}|\d{17,})\.0)$"
_SPREADSHEET_ROUNDED = r"^\d[.,]\d+E\+\d+$"  # 1.23457E+15

_UUID_SHAPE = "________-____-____-____-____________"
_WHOLE = r"^(0|-?[1-9][0-9]*)\.0+$"
_WHOLE_WITH_POINT_OR_COMMA = r"^(0|-?[1-9][0-9]*)(?:\.0+|,00?)$"  # 7,000 may be seven thousand


def canonical(dialect: Dialect, value: str, kind: Kind, *, decimal_comma: bool = False) -> str:
    """SQL for the value's canonical text. With `decimal_comma`, 7,0 is a whole number too."""
    if kind in FIRST_INEXACT:
        return _from_floating_point(dialect, value)
    text = dialect.string(value)
    if kind in ("text", "decimal"):
        return _from_text(dialect, text, decimal_comma)
    return text


def is_rounded_id(dialect: Dialect, value: str, kind: Kind) -> str | None:
    """SQL for whether an id has lost digits, so that ids would merge. None if it cannot have."""
    if kind in FIRST_INEXACT:
        return f"{dialect.is_finite(value)} AND abs({value}) >= {FIRST_INEXACT[kind]}"
    if kind != "text":
        return None
    text = dialect.string(value)
    rounded = dialect.matches(text, f"{_INEXACT_TEXT}|{_SPREADSHEET_ROUNDED}")
    # The first two tests spare most ids the pattern. Digits and the minus sort before the colon.
    return f"{text} < ':' AND ({text} LIKE '%.%' OR {text} LIKE '%E+%') AND {rounded}"


def _from_floating_point(dialect: Dialect, value: str) -> str:
    is_whole = f"{value} = floor({value})"
    text = f"CASE WHEN {is_whole} THEN {dialect.whole(value)} ELSE {dialect.digits(value)} END"
    return f"CASE WHEN {dialect.is_finite(value)} THEN {text} END"


def _from_text(dialect: Dialect, text: str, decimal_comma: bool) -> str:
    """The last two cases are the rule. The first two spare common values its cost."""
    whole = _WHOLE
    with_point = text
    has_mark = f"{text} LIKE '%.%'"
    if decimal_comma:
        whole = _WHOLE_WITH_POINT_OR_COMMA
        with_point = f"replace({text}, ',', '.')"
        has_mark = f"({has_mark} OR {text} LIKE '%,%')"
    # Digits and the minus sign sort before the colon.
    is_whole = f"{text} < ':' AND {text} LIKE '%0' AND {has_mark}"
    is_whole += f" AND {dialect.matches(text, whole)}"
    trimmed = dialect.normalised(dialect.trimmed(text, SPACES))
    is_uuid = f"length({text}) >= {len(_UUID_SHAPE)} AND {trimmed} LIKE '{_UUID_SHAPE}'"
    return f"""CASE
        WHEN {is_whole} THEN {dialect.before_point(with_point)}
        WHEN {dialect.is_plain(text)} THEN {dialect.lower_if_like(text, _UUID_SHAPE)}
        WHEN {is_uuid} THEN lower({trimmed})
        ELSE nullif({dialect.replaced(trimmed, whole, keep_group=True)}, '') END"""
