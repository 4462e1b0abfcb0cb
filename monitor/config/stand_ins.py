"""What takes the place of a secret that is not there, so that the rest can still be validated."""

import re

from monitor.config.problems import Place
from monitor.config.urls import FILE_BACKENDS

_DATABASE_SETTINGS = ("sources", "state")
_WEB_SETTINGS = ("url", "urls", "heartbeat", "external_url", "runbook_url")
_HOST = "unset.invalid"  # RFC 2606 reserves the name, so it is nobody's


def stand_in(place: Place, written: str) -> str:
    """A URL keeps its scheme, which can be checked. Other text stays as it is written."""
    keys = [step for step in place if isinstance(step, str)]
    if keys and keys[0] in _DATABASE_SETTINGS:
        scheme = "postgresql"
    elif keys and keys[-1] in _WEB_SETTINGS:
        scheme = "https"
    else:
        return written
    if given := re.match(r"\s*([\w+]+)://", written):
        scheme = given[1]
    if scheme.startswith(FILE_BACKENDS):
        return written
    return f"{scheme}://{_HOST}"
