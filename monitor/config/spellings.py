"""The settings that say how a source spells its times and its text."""

import re
import zoneinfo
from typing import Annotated

from pydantic import AfterValidator

from monitor.core.names import folded, nearest

_TIME_CODES = "aAbBdfgHIjmMnpSyYzZ%"


def _zone(name: str) -> str:
    if folded(name) in ("utc", "z", "gmt", "etc/utc"):
        return "UTC"
    if _is_zone(name):
        return name
    raise ValueError(f"{name!r} is not a time zone; write a name such as {_suggest_zone(name)}")


def _is_zone(name: str) -> bool:
    """Some files of the host's zone database are not zones that other programs know."""
    if name in ("localtime", "Factory", "posixrules") or name.startswith(("posix/", "right/")):
        return False
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _suggest_zone(name: str) -> str:
    zones = [zone for zone in sorted(zoneinfo.available_timezones()) if zone.count("/") == 1]
    by_city = {zone.rpartition("/")[-1]: zone for zone in zones}
    is_offset_or_abbreviation = re.search(r"\d|^[A-Z]{1,4}$", name)
    city = nearest(name.rpartition("/")[-1], by_city)
    if city and not is_offset_or_abbreviation:
        return by_city[city]
    return "Europe/Berlin"


def _time_format(text: str) -> str:
    codes = re.findall(r"%-?(.?)", text)
    if not {"y", "Y"} & set(codes) or any(not code or code not in _TIME_CODES for code in codes):
        raise ValueError(
            'must be written in strptime codes and have a year, such as "%d/%m/%Y %H:%M:%S"'
        )
    return text


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(
            f"{name!r} is not an encoding; write a name such as utf-8, utf-16 or cp1252"
        ) from None
    return name


Zone = Annotated[str, AfterValidator(_zone)]
TimeFormat = Annotated[str, AfterValidator(_time_format)]
Encoding = Annotated[str, AfterValidator(_encoding)]
