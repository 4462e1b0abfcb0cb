"""Text files: one pass over the bytes, and a UTF-8 copy of those that DuckDB cannot read."""

import codecs
import gzip
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TextIO

from monitor.core.errors import UserError
from monitor.sources.files.json_text import (
    JOINED_OBJECTS,
    LONGEST_JOIN,
    ONE_OBJECT_PER_ROW,
    is_json,
    on_separate_lines,
)

_MIB = 2**20
LONGEST_LINE = 2 * _MIB
_HEAD = 2**18  # characters in which the format and the header are looked for
_CHUNK = LONGEST_LINE // 2  # so that a line past the limit always spans chunks
_GZIP_MAGIC = b"\x1f\x8b"
_LONGEST_BYTE_ORDER_MARK = 4
_SIGNATURE = 64  # bytes within which other formats, such as workbooks, have a NUL
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1a]")
# A word of another script, or UTF-8 in a file that also has other bytes: cp1252 would garble both.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|\xc3[\xa1-\xbf]")


@dataclass(frozen=True)
class Text:
    """A file in UTF-8."""

    path: Path
    head: str
    last_line: str  # what follows the last line break
    has_quotes: bool

    @property
    def gzipped(self) -> bool:
        return _is_gzipped(self.path)

    def lines(self) -> TextIO:
        return io.TextIOWrapper(_open(self.path), "utf-8", newline="")

    def blocks(self) -> Iterator[bytes]:
        """The bytes, in pieces that end with a line."""
        rest = b""
        for chunk in _chunks(self.path):
            end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r") + 1)
            if end:
                yield rest + chunk[:end]
                rest = b""
            rest += chunk[end:]
        yield rest

    def with_last_line(self, line: str, scratch: Path) -> "Text":
        with NamedTemporaryFile(dir=scratch, delete=False) as copy:
            copy.writelines(_chunks(self.path))
            copy.seek(-len(self.last_line.encode()), io.SEEK_END)
            copy.truncate()
            copy.write(line.encode())
        return Text(Path(copy.name), self.head, line, self.has_quotes)


def read_text(path: Path, encoding: str | None, scratch: Path) -> Text:
    """Raises UserError unless the file is in `encoding` or, without one, Unicode or cp1252."""
    assumed = encoding or _unicode_encoding(path)
    try:
        if assumed == "utf-8":
            return _inspect(path, scratch)
        return _inspect(_as_utf8(path, assumed, scratch), scratch)
    except UnicodeError as error:
        is_western = isinstance(error, UnicodeDecodeError) and not _NOT_WESTERN.search(error.object)
        if is_western and not encoding:
            return read_text(path, "cp1252", scratch)
        raise UserError(
            f"it is not all {assumed} text; set encoding, such as cp1251, or save it as UTF-8"
        ) from None


def line_break_of(block: bytes) -> bytes:
    return b"\n" if b"\n" in block else b"\r"


def _unicode_encoding(path: Path) -> str:
    start = next(_chunks(path, _LONGEST_BYTE_ORDER_MARK), b"")
    if not any(start):
        return "utf-8"
    return json.detect_encoding(start)


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC


def _open(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.open(path) if _is_gzipped(path) else path.open("rb")


def _chunks(path: Path, size: int = _CHUNK) -> Iterator[bytes]:
    with _open(path) as file:
        while chunk := file.read(size):
            yield chunk


def _inspect(path: Path, scratch: Path) -> Text:
    decoder = codecs.getincrementaldecoder("utf-8")()
    head = last_line = ""
    before = b""
    has_quotes = holds_json = False
    is_ascii = True
    for chunk in _chunks(path):
        if not head:
            _refuse_binary(chunk[:_SIGNATURE])
        if b"\0" in chunk:
            # The padding of a value, or the hole that a crash or a truncation left in a log.
            without_nuls = (each.replace(b"\0", b"") for each in _chunks(path))
            return _inspect(_copy(without_nuls, scratch), scratch)
        text = decoder.decode(chunk)
        if not head:
            head = text[:_HEAD]
            holds_json = is_json(head)
        if holds_json and JOINED_OBJECTS.search(before + chunk):
            return _inspect(_copy(on_separate_lines(_chunks(path)), scratch), scratch)
        before = chunk[-LONGEST_JOIN:]
        is_ascii = is_ascii and text.isascii()
        has_quotes = has_quotes or b'"' in chunk
        if not head.startswith("["):  # a JSON array may be one line
            last_line = _last_line(last_line, text, holds_json)
    if decoder.getstate()[0]:  # half a character so far, or else the only one of a code page
        decoder.decode(b"", final=is_ascii)
        path = _as_utf8(path, "utf-8", scratch)
    return Text(path, head, last_line, has_quotes)


def _refuse_binary(signature: bytes) -> None:
    first_line = signature.lstrip(b"\0").split(b"\n")[0]
    is_header_or_record = re.search(rb"[,;\t|{]", first_line)
    has_control_bytes = b"\0" in signature and _CONTROL.search(signature)
    if has_control_bytes or (b"\0" in first_line and not is_header_or_record):
        raise UserError(
            "it is not CSV, JSON Lines or Parquet, plain or gzipped; export it as one of those"
        )


def _last_line(begun: str, text: str, holds_json: bool) -> str:
    """What follows the last line break, given the line that was `begun` before `text`."""
    breaks = [at for mark in "\n\r" for at in (text.find(mark), text.rfind(mark)) if at >= 0]
    if len(begun) + min(breaks, default=len(text)) > LONGEST_LINE:
        remedy = f"; if it holds a whole table, {ONE_OBJECT_PER_ROW}" if holds_json else ""
        raise UserError(f"a line is longer than the limit of {LONGEST_LINE // _MIB} MiB{remedy}")
    if not breaks:
        return begun + text
    return text[max(breaks) + 1 :]


def _as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    decoder = codecs.getincrementaldecoder(encoding)()
    return _copy((decoder.decode(chunk).encode() for chunk in _chunks(path)), scratch)


def _copy(chunks: Iterable[bytes], scratch: Path) -> Path:
    with NamedTemporaryFile(dir=scratch, delete=False) as copy:
        copy.writelines(chunks)
    return Path(copy.name)
