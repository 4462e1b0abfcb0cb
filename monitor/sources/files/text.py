"""Text files: one pass over the bytes, and a UTF-8 copy of those that DuckDB cannot read as they are."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from monitor.decoding import code_page
from monitor.errors import UserError

LONGEST_LINE = 2 * 2**20
_HEAD = 2**18


@dataclass(frozen=True)
class Text:
    """A file in UTF-8."""

    path: Path
    gzipped: bool
    head: str
    last_line: str  # what follows the last line break
    has_quotes: bool

    def with_last_line(self, line: str, scratch: Path) -> Path:
        with NamedTemporaryFile(dir=scratch, delete=False) as copy:
            copy.writelines(_chunks(self.path))
            copy.seek(-len(self.last_line.encode()), io.SEEK_END)
            copy.truncate()
            copy.write(line.encode())
        return Path(copy.name)


def read_text(path: Path, encoding: str | None, scratch: Path) -> Text:
    encoding = encoding or json.detect_encoding(next(_chunks(path, 4), b""))
    try:
        return _inspect(path if codecs.lookup(encoding).name == "utf-8" else _as_utf8(path, encoding, scratch))
    except UnicodeError as error:
        if encoding != "utf-8" or not isinstance(error, UnicodeDecodeError):
            raise UserError(f"it is not {encoding} text; set encoding to the one it was saved in") from None
        return read_text(path, code_page(error.object), scratch)


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _chunks(path: Path, size: int = LONGEST_LINE // 2) -> Iterator[bytes]:
    with gzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
        while chunk := file.read(size):
            yield chunk


def _inspect(path: Path) -> Text:
    decoder = codecs.getincrementaldecoder("utf-8")()
    head, last_line, has_quotes = "", "", False
    for chunk in _chunks(path):
        if b"\0" in chunk:
            raise UserError("it is not CSV, JSON Lines or Parquet, plain or gzipped; export it as one of those")
        text = decoder.decode(chunk)
        head = head or text[:_HEAD]
        has_quotes = has_quotes or b'"' in chunk
        end = max(text.rfind("\n"), text.rfind("\r"))
        last_line = last_line + text if end < 0 else text[end + 1 :]
        if len(last_line) > LONGEST_LINE and not head.startswith("["):
            raise UserError(f"a line is longer than the limit of {LONGEST_LINE // 2**20} MiB")
    if cut_character := decoder.getstate()[0]:
        raise UnicodeDecodeError("utf-8", cut_character, 0, 1, "unexpected end of data")
    return Text(path, _is_gzipped(path), head, last_line, has_quotes)


def _as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    decoder = codecs.getincrementaldecoder(encoding)()
    with NamedTemporaryFile(dir=scratch, delete=False) as copy:
        copy.writelines(decoder.decode(chunk).encode() for chunk in _chunks(path))
    return Path(copy.name)
