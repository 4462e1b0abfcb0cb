"""The message for whatever goes wrong in a table's library."""

from collections.abc import Iterator
from contextlib import contextmanager

from monitor.core.errors import UserError
from monitor.sources.base import error_summary


@contextmanager
def reading_table(kind: str, root: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the libraries raise anything from KeyError to their own classes
        raise UserError(f"cannot read the {kind} table {root}: {error_summary(error)}") from None
