"""JSON that is not one record to a line: objects that run together, and tables in one value."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TextIO

from monitor.core.errors import UserError
from monitor.core.names import folded

# A record on a line of its own, maybe below a banner or half a record.
JSON_LINE = re.compile(r'(?:.*\n){0,3}? ?\{ *".*\}[ \t]*\r?$', re.MULTILINE)
# No string matches: there the quote would be escaped, or would end it and precede punctuation.
JOINED_OBJECTS = re.compile(rb'\}[ \t]*(?=\{ *"[^\s,:}\]])')
LONGEST_JOIN = 64  # bytes of such a join that may lie before the end of a chunk
ONE_OBJECT_PER_ROW = (
    "write one object for each row, as pandas does with to_json(orient='records', lines=True)"
)

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_ARRAY_OF_ARRAYS = re.compile(r"\s*\[\s*\[")


def is_json(head: str) -> bool:
    return any(pattern.match(head) for pattern in (_JSON_START, _ARRAY_OF_ARRAYS, JSON_LINE))


def on_separate_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """With a line break between objects that have none, as Firehose delivers them."""
    rest = b""
    for chunk in chunks:
        separated = JOINED_OBJECTS.sub(b"}\n", rest + chunk)
        yield separated[:-LONGEST_JOIN]
        rest = separated[-LONGEST_JOIN:]
    yield rest


def refuse_whole_table(file: TextIO, wanted: Collection[str], longest_record: int) -> None:
    text = file.read(longest_record)
    has_more = len(text) == longest_record
    text = text.strip()
    if _ARRAY_OF_ARRAYS.match(text):
        raise UserError(
            f"its rows are JSON arrays, which do not name their values; {ONE_OBJECT_PER_ROW}"
        )
    if not text.startswith("{"):
        return
    try:
        first, end = json.JSONDecoder().raw_decode(text)
    except ValueError:
        is_table = has_more and not JSON_LINE.match(text)
    else:
        is_table = end == len(text) and _is_table(first, wanted)
    if is_table:
        raise UserError(f"it holds a whole table in one JSON object; {ONE_OBJECT_PER_ROW}")


def _is_table(record: dict[str, Any], wanted: Collection[str]) -> bool:
    parts = list(record.values())
    if len(parts) > 1 and all(isinstance(part, dict) for part in parts):  # by column, or by row
        return all(part.keys() == parts[0].keys() for part in parts)
    lists = [part for part in parts if isinstance(part, list)]
    if not lists:
        return False
    if len(lists) == len(parts) or record.keys() == {"schema", "data"}:
        return True
    outermost = {folded(name.split(".")[0]) for name in wanted} | set(map(folded, wanted))
    return bool(wanted) and outermost.isdisjoint(map(folded, record))
