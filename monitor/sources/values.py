"""DuckDB expressions that read a column, whatever its type, as canonical text or as a number.

Each tries a cheap test first, so that clean values never meet a regular expression.
"""

from dataclasses import dataclass
from typing import Literal

from monitor.sql import quoting

Origin = Literal["typed", "comma-separated", "otherwise separated"]

MISSING_WORDS = ("", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")
_ZERO_DATES = (
    "0000-00-00",
    *(f"0000-00-00 00:00:00{fraction}" for fraction in ("", ".000", ".000000")),
)  # MySQL's
SPACES = " \t\r\n\u00a0\u202f\u200b\ufeff"
_UUID = "'________-____-____-____-____________'"
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")

# From these sizes on, a floating-point number stands for more than one whole number.
FIRST_INEXACT = {"FLOAT": 2**24, "DOUBLE": 2**53}
# A 64-bit number of that size, as programs print it: 1.79e+18, 9.1e15 or 9007199254740992.0.
INEXACT_TEXT = r"^-?(\d\.\d+[eE]\+?(1[6-9]|[2-9]\d)|9\.\d+[eE]\+?15|(9\d{15}|\d{17,})\.0)$"
_SPREADSHEET_ROUNDED = r"^\d[.,]\d+E\+\d+$"  # 1.23457E+15


@dataclass(frozen=True)
class Column:
    sql: str
    type: str = "VARCHAR"
    origin: Origin = "typed"

    @property
    def is_integer(self) -> bool:
        return self.type.removeprefix("U") in _INTEGERS

    @property
    def is_number(self) -> bool:
        return (
            self.is_integer or self.type in ("FLOAT", "DOUBLE") or self.type.startswith("DECIMAL")
        )

    @property
    def as_text(self) -> str:
        return self.sql if self.type == "VARCHAR" else f"CAST({self.sql} AS VARCHAR)"


def trimmed(text: str) -> str:
    return f"trim({text}, {quoting.text(SPACES)})"


def is_missing(column: Column, words: tuple[str, ...] = MISSING_WORDS + _ZERO_DATES) -> str:
    """Whether the value is one of the ways in which programs write "nothing here"."""
    return f"({column.sql} IS NULL OR lower({trimmed(column.as_text)}) IN ({', '.join(map(quoting.text, words))}))"


def canonical(column: Column) -> str:
    value, text = column.sql, column.as_text
    if column.is_integer or column.type in ("BOOLEAN", "UUID", "DATE"):
        return text
    if column.type in ("FLOAT", "DOUBLE"):
        whole = f"CAST(TRY_CAST({value} AS HUGEINT) AS VARCHAR)"
        return f"CASE WHEN isnan({value}) THEN NULL WHEN {value} = trunc({value}) THEN {whole} ELSE {text} END"
    marks, zeros = (".", r"\.0+") if column.origin == "typed" else (".,", r"\.0+|,00?")
    marked = " OR ".join(f"contains({text}, '{mark}')" for mark in marks)
    whole = rf"'^(0|-?[1-9]\d*)(?:{zeros})$'"
    is_whole = (
        f"{text} < ':' AND suffix({text}, '0') AND ({marked}) AND regexp_matches({text}, {whole})"
    )
    wide = [
        f"{end}({text}, '{space}')"
        for space in SPACES
        if not space.isascii()
        for end in ("prefix", "suffix")
    ]
    padded = f"{text} < '!' OR ({text})[-1] < '!' OR (strlen({text}) > length({text}) AND ({' OR '.join(wide)}))"
    return rf"""CASE WHEN {padded} THEN CASE
            WHEN strlen({text}) > 36 AND {trimmed(text)} LIKE {_UUID} THEN lower({trimmed(text)})
            ELSE nullif(regexp_replace(nfc_normalize({trimmed(text)}), {whole}, '\1'), '') END
        WHEN strlen({text}) = 36 AND {text} <> lower({text}) AND {text} LIKE {_UUID} THEN lower({text})
        WHEN {is_whole} THEN split_part(replace({text}, ',', '.'), '.', 1) ELSE nfc_normalize({text}) END"""


def number(column: Column) -> str:
    """A DOUBLE that may not be finite."""
    if column.is_integer or column.type in ("DOUBLE", "BOOLEAN"):
        return f"CAST({column.sql} AS DOUBLE)"
    # By way of text, a 32-bit or decimal 0.7 becomes the 0.7 that a threshold is.
    parsed = f"TRY_CAST({column.as_text} AS DOUBLE)"
    if column.type == "FLOAT":
        rounded = [f"round(CAST({column.sql} AS DOUBLE), {digits})" for digits in (7, 8, 9)]
        shortcuts = " ".join(
            f"WHEN CAST({short} AS FLOAT) = {column.sql} THEN {short}" for short in rounded
        )
        return f"CASE WHEN abs({column.sql}) > 1 THEN {parsed} {shortcuts} ELSE {parsed} END"
    if column.is_number:
        return parsed
    return f"CASE WHEN {parsed} IS NULL THEN {_formatted_number(column)} ELSE {parsed} END"


def _formatted_number(column: Column) -> str:
    """A number with a decimal comma, grouped thousands or a percent sign."""
    gap = quoting.text("[ \u00a0\u202f'\u2019]([0-9]{3}|%)")
    closed_up = rf"regexp_replace({trimmed(column.as_text)}, {gap}, '\1', 'g')"
    text = f"replace(replace({closed_up}, '\u2212', '-'), '%', 'e-2')"
    with_point = f"TRY_CAST(replace({column.as_text}, ',', '.') AS DOUBLE)"
    is_plain = f"{with_point} IS NOT NULL" if column.origin == "otherwise separated" else "false"
    # 1,234 is a thousand or nearly one. Only a file that avoids the comma as its separator says which.
    ambiguous = rf"regexp_full_match({text}, '[-+]?[1-9]\d{{0,2}},\d{{3}}')"
    grouped = rf"""TRY_CAST(CASE
        WHEN {"false" if column.origin == "otherwise separated" else ambiguous} THEN NULL
        WHEN regexp_full_match({text}, '[-+]?(\d*|\d{{1,3}}(\.\d{{3}})+),\d+([eE][-+]?\d+)?')
            THEN replace(replace({text}, '.', ''), ',', '.')
        WHEN regexp_full_match({text}, '[-+]?\d{{1,3}}(,\d{{3}})+(\.\d+)?') THEN replace({text}, ',', '')
        ELSE {text} END AS DOUBLE)"""
    return f"CASE WHEN {is_plain} THEN {with_point} ELSE {grouped} END"


def is_rounded_id(column: Column) -> str | None:
    """Whether the value has lost digits, which would make different ids one. None if its type loses none."""
    value = column.sql
    if column.type in FIRST_INEXACT:
        return f"abs({value}) >= {FIRST_INEXACT[column.type]}"
    if column.type != "VARCHAR":
        return None
    rounded = f"regexp_matches({value}, '{INEXACT_TEXT}|{_SPREADSHEET_ROUNDED}')"
    return f"CASE WHEN contains({value}, '.') OR contains({value}, 'E+') THEN {rounded} END"
