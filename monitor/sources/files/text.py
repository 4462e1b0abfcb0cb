"""Text files: one pass over the bytes, and a UTF-8 copy of those that DuckDB cannot read as they are."""

import codecs
import gzip
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TextIO

from monitor.errors import UserError

LONGEST_LINE = 2 * 2**20
_HEAD = 2**18
_SIGNATURE = 64  # bytes within which other formats, such as workbooks, have a NUL
# A word of another script, or UTF-8 in a file that also has other bytes: cp1252 would garble both.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|\xc3[\xa1-\xbf]")


@dataclass(frozen=True)
class Text:
    """A file in UTF-8."""

    path: Path
    head: str
    last_line: str  # what follows the last line break
    quotes: int

    @property
    def gzipped(self) -> bool:
        return _is_gzipped(self.path)

    def lines(self) -> TextIO:
        return io.TextIOWrapper(_open(self.path), "utf-8", newline="")

    def with_last_line(self, line: str, scratch: Path) -> "Text":
        with NamedTemporaryFile(dir=scratch, delete=False) as copy:
            copy.writelines(_chunks(self.path))
            copy.seek(-len(self.last_line.encode()), io.SEEK_END)
            copy.truncate()
            copy.write(line.encode())
        return Text(Path(copy.name), self.head, line, self.quotes - self.last_line.count('"'))


def read_text(path: Path, encoding: str | None, scratch: Path) -> Text:
    assumed = encoding or json.detect_encoding(next(_chunks(path, 4), b""))
    try:
        return _inspect(path if assumed == "utf-8" else _as_utf8(path, assumed, scratch), scratch)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError) and not encoding and not _NOT_WESTERN.search(error.object):
            return read_text(path, "cp1252", scratch)
        raise UserError(f"it is not all {assumed} text; set encoding, such as cp1251, or save it as UTF-8") from None


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.open(path) if _is_gzipped(path) else path.open("rb")


def _chunks(path: Path, size: int = LONGEST_LINE // 2) -> Iterator[bytes]:
    with _open(path) as file:
        while chunk := file.read(size):
            yield chunk


def _inspect(path: Path, scratch: Path) -> Text:
    decoder = codecs.getincrementaldecoder("utf-8")()
    head, last_line, quotes, is_ascii = "", "", 0, True
    for chunk in _chunks(path):
        if not head and b"\0" in chunk[:_SIGNATURE]:
            raise UserError("it is not CSV, JSON Lines or Parquet, plain or gzipped; export it as one of those")
        text = decoder.decode(chunk)
        head = head or text[:_HEAD]
        is_ascii = is_ascii and text.isascii()
        quotes += chunk.count(b'"') if b'"' in chunk and not head.startswith("{") else 0
        if not head.startswith("["):  # a JSON array may be one line
            last_line = _last_line(last_line, text)
    if decoder.getstate()[0]:  # half a character so far, or else the only one of a code page
        decoder.decode(b"", final=is_ascii)
        path = _as_utf8(path, "utf-8", scratch)
    return Text(path, head, last_line, quotes)


def _last_line(begun: str, text: str) -> str:
    breaks = [at for mark in "\n\r" for at in (text.find(mark), text.rfind(mark)) if at >= 0]
    if len(begun) + min(breaks, default=len(text)) > LONGEST_LINE:
        raise UserError(f"a line is longer than the limit of {LONGEST_LINE // 2**20} MiB")
    return text[max(breaks) + 1 :] if breaks else begun + text


def _as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    decoder = codecs.getincrementaldecoder(encoding)()
    with NamedTemporaryFile(dir=scratch, delete=False) as copy:
        copy.writelines(decoder.decode(chunk).encode() for chunk in _chunks(path))
    return Path(copy.name)
