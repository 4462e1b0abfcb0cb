"""Tells, without reading a file, that all of its rows are too old to be wanted."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

from monitor.core.names import folded
from monitor.core.times import DAY, micros
from monitor.sources.files.listing import partition_values
from monitor.sources.files.stores import Cutoff

# A folder's day lasts a day, may be in any zone, and may be that on which its batch began.
_MARGIN = 3 * DAY
# Other dates, such as signup_date, say nothing about when a row was written.
_DATE_KEYS = ("date", "dt", "ds", "day", "event_date")
_FIRST_YEAR = 2000  # smaller numbers are more likely shards or ids
_DATE = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:$|[-T ])")
_DATE_FOLDERS = re.compile(r"(?:^|/)(\d{4})/(\d\d)/(\d\d)/")  # as Firehose and SageMaker write


def is_old(latest: int | None, cutoff: Cutoff) -> bool:
    """`latest` is the day or the time of a file's last row, if that is known."""
    return latest is not None and latest + _MARGIN < cutoff.since


def day_of_path(path: str, time_column: str) -> int | None:
    """The day that a file's folders name."""
    if found := _DATE_FOLDERS.search(path):
        return _start_of(*found.groups())
    return day_of_partitions(partition_values(path), time_column)


def day_of_partitions(partitions: Mapping[str, str | None], time_column: str) -> int | None:
    values = {folded(key): value or "" for key, value in partitions.items()}
    for key in (time_column, *_DATE_KEYS):
        if found := _DATE.match(values.get(folded(key), "")):
            return _start_of(*found.groups())
    year = values.get("year", "")
    if len(year) != len("2026"):
        return None
    return _start_of(year, values.get("month", ""), values.get("day", ""))


def _start_of(year: str, month: str, day: str) -> int | None:
    try:
        start = datetime(int(year), int(month), int(day), tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    if start.year < _FIRST_YEAR:
        return None
    return micros(start)
