"""Listed rows for programs and spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from monitor.backends.listing import ID_SEPARATOR
from monitor.sources.values import FORMULA_START

_FORMULA = re.compile(f"'*{FORMULA_START}", re.DOTALL)


def id_columns(identity: str, names: Sequence[str]) -> dict[str, str]:
    """`id`. If it is made of several columns, then each of those too, by the name in `names`."""
    if len(names) == 1:
        return {"id": identity}
    parts = identity.split(ID_SEPARATOR, len(names) - 1)
    return {"id": "/".join(parts)} | dict(zip(names, parts, strict=True))


def rows_csv(headings: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """Text that a spreadsheet would run gets a leading apostrophe, which reading an id removes."""
    written = io.StringIO()
    writer = csv.writer(written)
    writer.writerow(map(as_text, headings))
    writer.writerows([as_text(row[heading]) for heading in headings] for row in rows)
    return written.getvalue()


def as_text(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return cell
