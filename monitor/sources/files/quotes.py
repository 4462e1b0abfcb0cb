"""Quotes in a delimited file: whether they follow RFC 4180, and how to read the rows if not."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from monitor.core.errors import UserError
from monitor.sources.files.text import Text, line_break_of

Rows = Iterator[tuple[int, list[str]]]  # the number of each row's last line, and its values
Reader = Callable[[Iterable[str]], Rows]

_SEPARATORS_WITHOUT_QUOTING = "\t|"  # text seldom holds these, so their writers often quote nothing
_SAMPLED_BREAKS = 100  # of each block: enough to tell swallowed rows from prose
_BYTE_VALUES = 256
_ESCAPED = re.compile(r'\\([\\"])')
_DIGIT = re.compile(r"\d")


class QuoteError(UserError):
    """The file cannot be read with one convention for quotes."""

    def __init__(self, line: int) -> None:
        super().__init__(
            f"a quote that opens a value on line {line} is not closed where the value ends;"
            ' put quotes around the value, and write each quote inside it as ""'
        )


def has_standard_quotes(text: Text, separator: str, width: int) -> bool:
    """Whether each quote is at a value's edge or doubled, and no value seems to hold rows."""
    is_edge = np.zeros(_BYTE_VALUES, bool)
    is_edge[list(f'{separator}"\r\n'.encode())] = True
    open_quotes = 0  # 1 if the block starts inside a quoted value
    for block in text.blocks():
        padded = b"\n" + block + b"\n"
        data = np.frombuffer(padded, np.uint8)
        quotes = np.flatnonzero(data == ord('"'))
        opening = quotes[open_quotes::2]
        closing = quotes[1 - open_quotes :: 2]
        if not (is_edge[data[opening - 1]].all() and is_edge[data[closing + 1]].all()):
            return False
        line_break = line_break_of(block)
        breaks = np.flatnonzero(data[:-2] == ord(line_break))
        inside = breaks[(np.searchsorted(quotes, breaks) + open_quotes) % 2 == 1]
        pairs = [_lines_around(padded, at, line_break) for at in inside[:_SAMPLED_BREAKS]]
        if _mostly([_look_like_rows(pair, separator, width) for pair in pairs]):
            return False
        open_quotes = (open_quotes + len(quotes)) % 2
    return not open_quotes


def readers(text: Text, separator: str, width: int) -> list[Reader]:
    """The ways to read the file, the likeliest first. One that does not fit raises QuoteError."""
    ways = [_with_doubled_quotes, _line_by_line]
    if any(b'\\"' in block for block in text.blocks()):
        ways.insert(0, _with_escaped_quotes)
    return [partial(way, separator=separator, width=width) for way in ways]


def _lines_around(block: bytes, at: int, line_break: bytes) -> list[str]:
    before = block[block.rfind(line_break, 0, at) + 1 : at]
    after = block[at + 1 : block.find(line_break, at + 1)]
    return [line.decode(errors="ignore") for line in (before, after)]


def _look_like_rows(lines: Iterable[str], separator: str, width: int) -> bool:
    """A line of prose may have the right number of commas, but seldom a digit as well."""
    return all(line.count(separator) == width - 1 and _DIGIT.search(line) for line in lines)


def _mostly(answers: Sequence[bool]) -> bool:
    return 2 * sum(answers) > len(answers)


def _with_doubled_quotes(lines: Iterable[str], separator: str, width: int) -> Rows:
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(take(), delimiter=separator, skipinitialspace=True, strict=True)
    like_rows: list[bool] = []  # for each line break inside a value
    first_multiline_row = 0
    try:
        for row in reader:
            if len(taken) > 1:
                like_rows += [_look_like_rows(pair, separator, width) for pair in pairwise(taken)]
                first_multiline_row = first_multiline_row or reader.line_num - len(taken) + 1
            taken.clear()
            yield reader.line_num, row
    except csv.Error:
        raise QuoteError(reader.line_num - len(taken) + 1) from None
    if _mostly(like_rows):
        raise QuoteError(first_multiline_row)


def _with_escaped_quotes(lines: Iterable[str], separator: str, width: int) -> Rows:
    """As Spark and MySQL write them. csv's `escapechar` would turn their null, \\N, into N."""
    doubled = (_ESCAPED.sub(lambda found: found[1].replace('"', '""'), line) for line in lines)
    return _with_doubled_quotes(doubled, separator, width)


def _line_by_line(lines: Iterable[str], separator: str, width: int) -> Rows:
    """For a writer that puts text in as it is, so that a quote may be just a character."""
    for number, line in enumerate(lines, 1):
        cells = line.rstrip("\r\n").split(separator)
        if '"' not in line:
            yield number, cells
            continue
        try:
            [row] = csv.reader(
                [line.rstrip("\r\n ")], delimiter=separator, skipinitialspace=True, strict=True
            )
        except csv.Error:
            row = []
        if row and (len(row) == width or len(cells) != width):
            yield number, row
            continue
        left_open = any(cell.lstrip().startswith('"') and cell.count('"') % 2 for cell in cells)
        may_be_unquoted = len(cells) == width and separator in _SEPARATORS_WITHOUT_QUOTING
        if len(cells) > width or (left_open and not may_be_unquoted):
            raise QuoteError(number)
        yield number, [_unquoted(cell) for cell in cells]


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'\s*"((?:[^"]|"")*)"\s*', cell)
    return quoted[1].replace('""', '"') if quoted else cell
