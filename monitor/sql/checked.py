"""Columns that allow only some values, in every engine: true or false, chances and amounts."""

from monitor.sql.canonical import Kind
from monitor.sql.dialect import Dialect

FALSE_AND_TRUE = (("0", "false", "no", "f", "n"), ("1", "true", "yes", "t", "y"))
# The numbers that a setting's column may hold, as SQL conditions.
RANGES = {
    "chance": "{0} > 0 AND {0} <= 1",
    "label chance": "{0} > 0 AND {0} <= 1",
    "amount": "{0} >= 0",
}
# An empty cell in these columns means 1. One that is unreadable must not, so it becomes 0.
ZERO_IF_UNREADABLE = ("chance", "label chance", "observable")


def within_range(setting: str, number: str) -> str:
    """SQL for the number, or NULL where the setting does not allow it."""
    if setting not in RANGES:
        return number
    return f"CASE WHEN {RANGES[setting].format(f'({number})')} THEN {number} END"


def one_or_zero(dialect: Dialect, value: str, kind: Kind, text: str) -> str:
    """SQL for 1 where the value is true, and 0 where it is false. `text` is its canonical text."""
    if kind == "boolean":
        return f"CASE WHEN {value} THEN 1 WHEN NOT {value} THEN 0 END"
    cases = [
        f"WHEN lower({text}) IN ({', '.join(map(dialect.text, spellings))}) THEN {code}"
        for code, spellings in enumerate(FALSE_AND_TRUE)
    ]
    return f"CASE {' '.join(cases)} END"
