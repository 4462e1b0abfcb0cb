"""Logs go to standard error, as text or as JSON, with no secret."""

import json
import logging
import sys
from datetime import UTC, datetime

from monitor.core.errors import UserError
from monitor.core.printable import printable
from monitor.core.secrets import redact

_LONGEST_CAUSE = 2000  # characters; a driver may quote a whole statement


def start(log_format: str, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    ours = logging.getLevelNamesMapping()[level.upper()]
    # Libraries are held to warnings: below that, httpx logs every receiver's URL.
    logging.basicConfig(handlers=[handler], level=max(ours, logging.WARNING), force=True)
    logging.captureWarnings(True)
    logging.getLogger("monitor").setLevel(ours)


def cause(error: BaseException) -> str:
    """An error in words that are fit for a log, a page and the state database."""
    # SQLAlchemy wraps the driver's error in the statement and a link.
    error = getattr(error, "orig", None) or error
    text = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return " ".join(redact(text).split())[:_LONGEST_CAUSE].encode(errors="replace").decode()


class _Formatter(logging.Formatter):
    """Masks secrets in the message and the traceback."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        created = datetime.fromtimestamp(record.created, UTC)
        time = created.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = redact(record.getMessage())
        trace = redact(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            line = {
                "time": time,
                "level": record.levelname.lower(),
                "message": message,
                **getattr(record, "fields", {}),
            }
            if trace:
                line["traceback"] = trace
            return json.dumps(line)
        # A segment's value must not be able to forge a line or steer the terminal.
        message = printable(message).replace("\n", "\n    ")
        return f"{time} {record.levelname:<7} {message}\n{trace}".rstrip()
