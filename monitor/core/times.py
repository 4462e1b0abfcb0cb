"""Times and durations. In counts both are whole microseconds, and times start at 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_UNITS = {"y": 365 * DAY, "w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1000}
_MOST_YEARS = 100  # keeps a time less a duration within the calendar
_DURATION = re.compile("".join(rf"(?:(\d{{1,9}}){unit})?" for unit in _UNITS))


@lru_cache(256)
def length_of(window: str) -> int:
    return micros(parse_duration(window))


def micros(time: datetime | timedelta) -> int:
    if isinstance(time, datetime):
        return (time - _EPOCH) // _TICK
    return time // _TICK


def moment(time: int) -> datetime:
    return _EPOCH + int(time) * _TICK


def rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def spoken_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def spoken_age(time: datetime, now: datetime) -> str:
    return f"{spoken_duration(now - time)} ago" if time < now else "now"


def parse_duration(text: str) -> timedelta:
    """Read a duration as Prometheus writes it: 90s, 1h30m, 7d."""
    match = _DURATION.fullmatch("0s" if text == "0" else text)
    if not text or not match:
        raise ValueError(
            f"{text!r} is not a duration; write whole numbers with units, such as 90s, 1h30m or 7d"
        )
    length = sum(
        int(count) * unit
        for count, unit in zip(match.groups(), _UNITS.values(), strict=True)
        if count
    )
    if length > _MOST_YEARS * _UNITS["y"]:
        raise ValueError(f"{text} is longer than the limit of {_MOST_YEARS}y")
    return length * _TICK


def spoken_duration(length: timedelta | int) -> str:
    """A rounded duration for people: 45s, 22m, 3.5h, 12d."""
    ticks = micros(length) if isinstance(length, timedelta) else length
    unit = next((unit for unit in "dhm" if ticks >= 2 * _UNITS[unit]), "s")
    count = ticks / _UNITS[unit]
    return f"{round(count, 1 if count < 10 else 0):g}{unit}"
