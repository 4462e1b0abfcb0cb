"""DuckDB expressions that read a column, whatever its type, as canonical text or as a number.

Each tries a cheap test first, so that clean values never meet a regular expression.
"""

from dataclasses import dataclass
from typing import Literal

from monitor.sql import canonical as spelling
from monitor.sql import checked, quoting
from monitor.sql.dialect import SPACES, Dialect

Origin = Literal["typed", "comma-separated", "otherwise separated"]

MISSING_WORDS = ("", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")
# A spreadsheet runs a cell that starts like this. A negative number is harmless.
FORMULA_START = r"([=+@\t\r]|-.*[^0-9.]|-$)"
_MYSQL_ZERO_DATES = (
    "0000-00-00",
    "0000-00-00 00:00:00",
    "0000-00-00 00:00:00.000",
    "0000-00-00 00:00:00.000000",
)
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
_KINDS: dict[str, spelling.Kind] = {
    "FLOAT": "float",
    "DOUBLE": "double",
    "BOOLEAN": "boolean",
    "DATE": "date",
}
_DUCKDB = Dialect()
# Most 32-bit scores are told apart by this many decimals, and rounding is quicker than printing.
_FLOAT_DECIMALS = (7, 8, 9)


@dataclass(frozen=True)
class Column:
    """An expression, its DuckDB type, and whether it comes from a delimited file."""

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
    def kind(self) -> spelling.Kind:
        if self.is_integer:
            return "integer"
        return _KINDS.get(self.type, "text")

    @property
    def as_text(self) -> str:
        return _DUCKDB.string(self.sql)


def trimmed(text: str) -> str:
    return _DUCKDB.trimmed(text, SPACES)


def is_missing(column: Column, words: tuple[str, ...] = MISSING_WORDS + _MYSQL_ZERO_DATES) -> str:
    """Whether the value is one of the ways in which programs write "nothing here"."""
    listed = ", ".join(map(quoting.text, words))
    return f"({column.sql} IS NULL OR lower({trimmed(column.as_text)}) IN ({listed}))"


def canonical(column: Column) -> str:
    if column.type == "UUID":  # which DuckDB prints in lower case
        return column.as_text
    from_csv = column.origin != "typed"
    return spelling.canonical(_DUCKDB, column.sql, column.kind, decimal_comma=from_csv)


def hashed(text: str) -> str:
    """64 bits.

    DuckDB's text hash alone collides on texts that differ only in every eighth character. The
    shifted copy prevents that.
    """
    return f"hash({text}, '....' || {text})"


def one_or_zero(column: Column) -> str:
    return checked.one_or_zero(_DUCKDB, column.sql, column.kind, canonical(column))


def identifier(column: Column) -> str:
    """Canonical text, without the apostrophe that keeps a CSV cell from being a formula."""
    if column.origin == "typed" or column.type != "VARCHAR":
        return canonical(column)
    guarded = quoting.text(f"(?s)^'+{FORMULA_START}")
    is_guarded = f"starts_with({column.sql}, '''') AND regexp_matches({column.sql}, {guarded})"
    unguarded = canonical(Column(f"substr({column.sql}, 2)"))
    return f"CASE WHEN {is_guarded} THEN {unguarded} ELSE {canonical(column)} END"


def number(column: Column) -> str:
    """A DOUBLE that may not be finite."""
    if column.is_integer or column.type in ("DOUBLE", "BOOLEAN"):
        return f"CAST({column.sql} AS DOUBLE)"
    # By way of text, a 32-bit or decimal 0.7 becomes the 0.7 that a threshold is.
    parsed = f"TRY_CAST({column.as_text} AS DOUBLE)"
    if column.type == "FLOAT":
        rounded = [f"round(CAST({column.sql} AS DOUBLE), {digits})" for digits in _FLOAT_DECIMALS]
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
    comma_decimal = r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?"  # 1.234,5
    comma_grouped = r"[-+]?\d{1,3}(,\d{3})+(\.\d+)?"  # 1,234.5
    ungrouped = f"""TRY_CAST(CASE
        WHEN regexp_full_match({text}, '{comma_decimal}')
            THEN replace(replace({text}, '.', ''), ',', '.')
        WHEN regexp_full_match({text}, '{comma_grouped}') THEN replace({text}, ',', '')
        ELSE {text} END AS DOUBLE)"""
    # 1,234 is a thousand or nearly one. Only a file whose separator is not the comma says which.
    if column.origin == "otherwise separated":
        with_point = f"TRY_CAST(replace({column.as_text}, ',', '.') AS DOUBLE)"
        return f"CASE WHEN {with_point} IS NOT NULL THEN {with_point} ELSE {ungrouped} END"
    is_ambiguous = rf"regexp_full_match({text}, '[-+]?[1-9]\d{{0,2}},\d{{3}}')"
    return f"CASE WHEN {is_ambiguous} THEN NULL ELSE {ungrouped} END"


def is_rounded_id(column: Column) -> str | None:
    if column.type not in ("FLOAT", "DOUBLE", "VARCHAR"):
        return None
    return spelling.is_rounded_id(_DUCKDB, column.sql, column.kind)
