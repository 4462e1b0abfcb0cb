"""Conditions that spare a database from sending old rows, and a file from being read whole.

They may let too many through, never too few.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from monitor.core.times import HOUR, SECOND, moment
from monitor.sources.instants import EPOCH_BANDS

TimeKind = Literal["zoned", "timestamp", "epoch", "sqlite", "other"]

_FURTHEST_ZONE = 15 * HOUR  # zones lie within 14 hours of UTC
_YEAR_1900 = -2_208_988_800 * SECOND  # not every database can compare with an earlier time


def later_than(
    literal: Callable[[datetime, TimeKind], str],
    column: str,
    kind: TimeKind,
    time: int,
    *,
    local: bool,
) -> str:
    """Passes the rows dated after `time`, or not dated. A `local` column is not in UTC."""
    if time < _YEAR_1900:
        return "1 = 1"
    match kind:
        case "zoned" | "timestamp":
            if local and kind == "timestamp":
                time -= _FURTHEST_ZONE
            later = f"{column} > {literal(_clock(time), kind)}"
        case "epoch":
            later = _not_an_old_epoch(column, time)
        case "sqlite":
            # One column can mix types, offsets and spellings. Numbers sort before any text, and
            # the only text that sorts between these two is a date that begins with an earlier day.
            number = f"(typeof({column}) = 'text' OR {_not_an_old_epoch(column, time)})"
            day = f"{_clock(time - _FURTHEST_ZONE):%Y-%m-%d}"
            later = f"{column} >= '{day}' OR ({column} < '2000-' AND {number})"
        case "other":
            return "1 = 1"
    return f"({later} OR {column} IS NULL)"


def _clock(time: int) -> datetime:
    return moment(time).replace(tzinfo=None)


def _not_an_old_epoch(column: str, time: int) -> str:
    starts = [low for low, _, _ in EPOCH_BANDS]
    cutoffs = [int((time - SECOND) / unit) for _, _, unit in EPOCH_BANDS]
    between = [
        f"({column} > {cutoff} AND {column} < {start})"
        for cutoff, start in zip(cutoffs, starts[1:], strict=False)
    ]
    return " OR ".join([f"{column} < {starts[0]}", *between, f"{column} > {cutoffs[-1]}"])
