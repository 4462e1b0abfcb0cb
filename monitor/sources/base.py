"""What feeds of files and of databases have in common."""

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

_TOLERATED_SHARE = 0.05
_TOLERATED_ROWS = 2  # a line of totals and a footer
DAY_AND_MONTH = r"\s*\d\d?([-/.])\d\d?[-/.](\d{4}|\d\d)\b"
_DRIVER_PREFIX = re.compile(
    r"^[A-Z_]+: (\[libpq\] )?Failed to (connect|prepare query): (ERROR: )?|^\(pymysql\S+\) "
)
_TIMES = ("time", "label time")


class BaseSource:
    def __init__(self, projection: Projection) -> None:
        self.projection = projection

    def describe_failure(self, error: Exception) -> str:
        if isinstance(error, UserError):
            return str(error)
        return f"{self.projection.place}: cannot read {self.projection.origin}: {gist(error)}"

    def refuse(self, faults: Sequence[Fault], rows: int) -> None:
        problems = []
        for fault in faults:
            many = (
                fault.rows > max(_TOLERATED_ROWS, _TOLERATED_SHARE * rows) or 2 * fault.rows >= rows
            )
            if many or (self._ambiguous(fault) and not self.projection.rows.time_format):
                samples = ", ".join(map(repr, fault.samples[:3]))
                place = (
                    self.projection.place
                    if fault.setting == "row"
                    else self.projection.place_of(fault.setting)
                )
                problems.append(
                    f"{place}: {fault.rows:,} of {rows:,} rows of {self.projection.origin} cannot be read, "
                    f"such as {samples}. {self._remedy(fault)}"
                )
        if problems:
            raise UserError("\n".join(problems))

    def _ambiguous(self, fault: Fault) -> bool:
        return fault.setting in _TIMES and any(map(is_day_and_month, fault.samples))

    def _remedy(self, fault: Fault) -> str:
        if self._ambiguous(fault):
            day_first, month_first = time_formats(next(filter(is_day_and_month, fault.samples)))
            return f'Day and month are never guessed: set time_format to "{day_first}" or "{month_first}".'
        if fault.setting in _TIMES:
            return 'Name a column of times, or set time_format to their spelling, such as "%d %b %y %H:%M".'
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
    mark, year, clock = date[1], "%Y" if len(date[2]) == 4 else "%y", sample[date.end() :].rstrip()
    hour = "%I" if re.search("[AP]M", clock, re.IGNORECASE) else "%H"
    steps = (
        (r"\d+:\d+", f"{hour}:%M"),
        (r"(?<=%M):\d+", ":%S"),
        (r"\.\d+", ".%f"),
        (r"[-+][\d:]+$", "%z"),
    )
    for pattern, code in (*steps, ("(?i)(?<!%)[AP]M", "%p")):
        clock = re.sub(pattern, code, clock, count=1)
    return f"%d{mark}%m{mark}{year}{clock}", f"%m{mark}%d{mark}{year}{clock}"


def gist(error: BaseException) -> str:
    """A driver's message on one line, without its echo of the query, its traceback or any secret."""
    message = re.split(
        r"\n\s*\n|\nLINE \d|\n\[SQL|\n\(Background|Query was:|Detail: Python", redact(str(error))
    )[0]
    return (
        redact_database_error(" ".join(_DRIVER_PREFIX.sub("", message).split())[:600])
        or type(error).__name__
    )


def records(db: DuckDBPyConnection, select: str, rows: int) -> list[dict[str, Any]]:
    result = db.execute(f"SELECT * FROM ({select}) LIMIT {rows}")
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
