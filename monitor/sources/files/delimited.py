"""CSV and its relatives: finds the header, and copies a file that DuckDB would misread."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile

from monitor.core.errors import UserError
from monitor.core.names import folded
from monitor.sources.files.quotes import QuoteError, Reader, Rows, has_standard_quotes, readers
from monitor.sources.files.text import LONGEST_LINE, Text, line_break_of

CUT_SHORT = "(the last line is cut short)"

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50  # room for the titles and notes of an exported report
_ROWS_COMPARED = 10  # to tell whether the first is a header
_LONGEST_NAME = 200  # characters; folding all of a long value would only take time
_NAME = re.compile(r"\W*[^\W\d]")
_SOUGHT_NAMES = 2  # a later header is found even if it has renamed one
# What precedes the word is checked last, because a search that starts with a literal is quick.
_WHOLE_VALUE = rb'%(word)s(?=[ "]*[,;\t|\r\n])(?<!\w%(word)s)(?<!\w %(word)s)'
_AROUND_A_NAME = ' "\ufeff\u00a0'

csv.field_size_limit(LONGEST_LINE)


@dataclass(frozen=True)
class Header:
    """The row that names the columns."""

    separator: str
    above: int  # rows of titles, or -1 in a file that has no header
    names: list[str]

    @cached_property
    def _lowered(self) -> set[str]:
        return {_plain(name) for name in self.names} - {""}

    def resembles(self, row: Sequence[str]) -> bool:
        """Whether the row is a header too. One shared name is not enough: it may be a class."""
        shared = len(self._lowered.intersection(map(_plain, row)))
        return shared > 1 and 2 * shared > min(len(self._lowered), len(row))


def _plain(name: str) -> str:
    return name.strip(_AROUND_A_NAME).lower()


def in_standard_form(text: Text, wanted: Sequence[str], scratch: Path) -> tuple[Text, Header]:
    """The file or its copy, with quotes as in RFC 4180 and every row in the order of one header."""
    sought = [folded(name) for name in wanted]
    header = _find_header(text.head, set(sought))
    width = len(header.names)
    if text.last_line.strip() and _is_cut_short(text.last_line, header):
        text = text.with_last_line(header.separator * width + CUT_SHORT, scratch)
    odd_quotes = text.has_quotes and not has_standard_quotes(text, header.separator, width)
    if not odd_quotes and not _header_changes(text, header, sought):
        return text, header
    failures = []
    for reader in readers(text, header.separator, width):
        try:
            return _copy(text, reader, header, sought, scratch)
        except QuoteError as error:
            failures.append(error)
    raise failures[0]


def _find_header(head: str, wanted: set[str]) -> Header:
    """The first row with the most wanted names, or an earlier version of that header."""

    def fitness(candidate: Header) -> tuple[int, int]:
        names = {folded(cell[:_LONGEST_NAME]) for cell in candidate.names}
        return len(names & wanted), sum(1 for name in names if _NAME.match(name))

    def candidates(rows: int) -> Iterator[Header]:
        for separator in _SEPARATORS:
            for above, row in enumerate(islice(_rows(head, separator), rows)):
                yield Header(separator, above, row)

    first = max(candidates(1), key=fitness)
    if wanted and fitness(first)[0] == len(wanted):
        return first
    if not fitness(first)[0] and (numbered := _numbered_header(head, wanted)):
        return numbered
    best = max(candidates(_LINES_ABOVE_HEADER), key=fitness)
    versions = [each for each in candidates(best.above) if best.resembles(each.names)]
    return min(versions, key=lambda each: each.above, default=best)


def _numbered_header(head: str, wanted: set[str]) -> Header | None:
    """The names column1, column2 and so on, if they are asked for or the first row holds values."""
    separator = max(_SEPARATORS, key=lambda each: len(next(_rows(head, each), [])))
    first, *others = islice(_rows(head, separator), _ROWS_COMPARED)
    names = [f"column{number}" for number in range(1, len(first) + 1)]
    is_headless = bool(wanted.intersection(names)) if wanted else _holds_values(first, others)
    return Header(separator, -1, names) if is_headless else None


def _holds_values(first: list[str], others: list[list[str]]) -> bool:
    """Whether it has digits where the rows below do, spelt alike, and no word above a number."""
    alike = False
    for cell, *below in zip(first, *filter(None, others), strict=False):
        shapes = {_shape(value) for value in below if value}
        if _shape(cell) in shapes:
            alike = alike or "0" in _shape(cell)
        elif _NAME.match(cell) and shapes and all(shape.startswith("0") for shape in shapes):
            return False
    return alike


def _shape(value: str) -> str:
    """With 0 for each number, hash or UUID."""
    return re.sub(r"[\da-fA-F-]{16,}|\d+", "0", value)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _is_cut_short(last_line: str, header: Header) -> bool:
    quotes = last_line.count('"')
    unescaped_quotes = last_line.replace('\\"', "").count('"')
    if quotes % 2 and unescaped_quotes % 2:
        # Either a value that was never closed, or the end of one that began on an earlier line.
        return re.search(rf'(^|{re.escape(header.separator)})"[^"]*$', last_line) is not None
    return len(next(_rows(last_line, header.separator))) < len(header.names)


def _header_changes(text: Text, header: Header, wanted: Sequence[str]) -> bool:
    """As when exports were joined. Only the lines that hold a column's name are parsed."""
    spelt = {folded(name): name.strip(_AROUND_A_NAME) for name in header.names if _NAME.match(name)}
    names = [spelt[name] for name in wanted or spelt if name in spelt]
    for line in _lines_naming(text, names[:_SOUGHT_NAMES]):
        for separator in _SEPARATORS:
            if separator not in line or not header.resembles(line.split(separator)):
                continue
            if separator != header.separator:
                raise UserError(
                    f"a later header is separated by {separator!r} and the first by {header.separator!r};"
                    " give each header its own file"
                )
            if next(_rows(line, separator)) != header.names:
                return True
    return False


def _lines_naming(text: Text, names: Sequence[str]) -> Iterator[str]:
    """The lines in which one of the names is a whole value, in any letter case."""
    words = [name.encode().lower() for name in names]
    for block in text.blocks():
        lowered = block.lower()
        line_break = line_break_of(block)
        for word in words:
            # Far quicker than the search that it often saves.
            if not all(letter in lowered for letter in word):
                continue
            for found in re.finditer(_WHOLE_VALUE % {b"word": re.escape(word)}, lowered):
                start = block.rfind(line_break, 0, found.start()) + 1
                end = block.find(line_break, found.end())
                if end < 0:
                    end = len(block)
                yield block[start:end].decode(errors="ignore").rstrip("\r")


def _copy(
    text: Text, reader: Reader, header: Header, wanted: Collection[str], scratch: Path
) -> tuple[Text, Header]:
    with (
        text.lines() as lines,
        NamedTemporaryFile("w", encoding="utf-8", newline="", dir=scratch, delete=False) as copy,
    ):
        rows = reader(line.lstrip("\ufeff") for line in lines)
        writer = csv.writer(copy, delimiter=header.separator)
        writer.writerow(header.names)
        writer.writerows(_in_first_order(rows, header, wanted))
    copied = replace(text, path=Path(copy.name), last_line="", has_quotes=True)
    return copied, replace(header, above=0)


def _in_first_order(rows: Rows, header: Header, wanted: Collection[str]) -> Iterator[list[str]]:
    """The rows below the first header, with their values moved to its columns."""
    first = [folded(name) for name in header.names]
    current = first
    places: list[int | None] = []
    for line, row in islice(rows, header.above + 1, None):
        if header.resembles(row):
            _refuse_row_before_header(row, header, line)
            current = [folded(name) for name in row]
            _refuse_other_columns(first, current, wanted, line)
            places = [current.index(name) if name in current else None for name in first]
        elif current == first or row[-1:] == [CUT_SHORT]:
            yield row
        else:
            padded = row + [""] * (len(current) - len(row))
            yield ["" if place is None else padded[place] for place in places] + row[len(current) :]


def _refuse_row_before_header(row: list[str], header: Header, line: int) -> None:
    has_values = any(cell[:1].isdigit() and cell not in header.names for cell in row)
    if has_values and len(row) > len(header.names):
        raise UserError(
            f"line {line} holds a row and then a header; end each file with a line break before joining"
        )


def _refuse_other_columns(
    first: list[str], later: list[str], wanted: Collection[str], line: int
) -> None:
    for name in wanted:
        if first.count(name) != later.count(name):
            raise UserError(
                f"the header on line {line} and the first one do not both have one column {name!r};"
                " give each header its own file"
            )
