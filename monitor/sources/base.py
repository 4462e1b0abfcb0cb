"""What sources of files and of databases have in common: their messages about unreadable rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from monitor.core.errors import UserError
from monitor.core.secrets import redact, redact_database_error
from monitor.sources.projection import Projection
from monitor.sources.source import Fault

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_TOLERATED_SHARE = 0.05  # more unreadable rows suggest a wrong column or format, not stray lines
_TOLERATED_ROWS = 2  # a line of totals and a footer
DAY_AND_MONTH = r"\s*\d\d?([-/.])\d\d?[-/.](\d{4}|\d\d)\b"
_DRIVER_PREFIX = re.compile(
    r"^[A-Z_]+: (\[libpq\] )?Failed to (connect|prepare query): (ERROR: )?|^\(pymysql\S+\) "
)
_SAMPLES_SHOWN = 3
_LONGEST_MESSAGE = 600  # characters; some drivers append the whole query
_AFTER_THE_MESSAGE = r"\n\s*\n|\nLINE \d|\n\[SQL|\n\(Background|Query was:|Detail: Python"
_TIMES = ("time", "label time")
_CHANCES = (
    "A chance is a number above 0 and up to 1, such as 0.05 for one row in twenty. Empty means 1."
)
_ALLOWED_VALUES = {
    "chance": _CHANCES,
    "label chance": _CHANCES,
    "amount": "An amount is a number from 0 up, with no currency sign. Leave refunds out, or make them 0.",
    "observable": "Name a column of true and false, yes and no, or 1 and 0.",
}


class BaseSource:
    """The parts of a `Source` that do not depend on where its rows are."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection

    def describe_failure(self, error: Exception) -> str:
        if isinstance(error, UserError):
            return str(error)
        return (
            f"{self.projection.place}: cannot read {self.projection.origin}: {error_summary(error)}"
        )

    def refuse(self, faults: Sequence[Fault], rows: int) -> None:
        problems = [self._describe(fault, rows) for fault in faults if self._misleads(fault, rows)]
        if problems:
            raise UserError("\n".join(problems))

    def _misleads(self, fault: Fault, rows: int) -> bool:
        if self._ambiguous(fault) and not self.projection.rows.time_format:
            return True
        tolerated = max(_TOLERATED_ROWS, _TOLERATED_SHARE * rows)
        readable = rows - fault.rows
        return fault.rows > tolerated or fault.rows >= readable

    def _describe(self, fault: Fault, rows: int) -> str:
        place = self.projection.place
        if fault.setting != "row":
            place = self.projection.place_of(fault.setting)
        samples = ", ".join(map(repr, fault.samples[:_SAMPLES_SHOWN]))
        return (
            f"{place}: {fault.rows:,} of {rows:,} rows of {self.projection.origin} cannot be read, "
            f"such as {samples}. {self._remedy(fault)}"
        )

    def _ambiguous(self, fault: Fault) -> bool:
        return fault.setting in _TIMES and any(map(is_day_and_month, fault.samples))

    def _remedy(self, fault: Fault) -> str:
        if self._ambiguous(fault):
            day_first, month_first = time_formats(next(filter(is_day_and_month, fault.samples)))
            return f'Day and month are never guessed: set time_format to "{day_first}" or "{month_first}".'
        if fault.setting in _TIMES:
            return 'Name a column of times, or set time_format to their spelling, such as "%d %b %y %H:%M".'
        if fault.setting in _ALLOWED_VALUES:
            return _ALLOWED_VALUES[fault.setting]
        if fault.setting == "probabilities" and self.projection.model.has_score_map:
            return "Name a map of each tag's score. For an array, list its tags in `classes`."
        if fault.setting == "id":
            return "A spreadsheet or a floating-point column has rounded these ids. Store them as text or integers."
        if fault.setting == "row":
            return "Each line must be one whole record, with quotes around any value that holds the separator."
        if any(sample.startswith(("{", "[")) for sample in fault.samples):
            return "Each holds several values. Pick one with a `query` or, for a named field in a file, a dotted name."
        return "Name a column of numbers, written without separators between thousands."


def is_day_and_month(text: str) -> bool:
    return re.match(DAY_AND_MONTH, text) is not None


def time_formats(sample: str) -> tuple[str, str]:
    """The two readings of a time such as 10/03/2026 11:30: day first, and month first."""
    date = re.match(DAY_AND_MONTH, sample)
    assert date
    mark, year_digits = date.groups()
    year = "%Y" if len(year_digits) == len("2026") else "%y"
    clock = sample[date.end() :].rstrip()
    hour = "%I" if re.search("[AP]M", clock, re.IGNORECASE) else "%H"
    codes = {
        r"\d+:\d+": f"{hour}:%M",
        r"(?<=%M):\d+": ":%S",
        r"\.\d+": ".%f",
        r"[-+][\d:]+$": "%z",
        "(?i)(?<!%)[AP]M": "%p",
    }
    for pattern, code in codes.items():
        clock = re.sub(pattern, code, clock, count=1)
    return f"%d{mark}%m{mark}{year}{clock}", f"%m{mark}%d{mark}{year}{clock}"


def error_summary(error: BaseException) -> str:
    """A driver's message on one line, without the query, a traceback or any secret."""
    message = re.split(_AFTER_THE_MESSAGE, redact(str(error)))[0]
    line = " ".join(_DRIVER_PREFIX.sub("", message).split())
    return redact_database_error(line[:_LONGEST_MESSAGE]) or type(error).__name__


def records(db: DuckDBPyConnection, select: str, rows: int) -> list[dict[str, Any]]:
    result = db.execute(f"SELECT * FROM ({select}) LIMIT {rows}")
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
