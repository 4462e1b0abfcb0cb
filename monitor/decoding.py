"""The encoding of text that is not Unicode."""

import re

_WINDOWS_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949"]


def code_page(sample: bytes) -> str:
    """Western European, unless the words make no sense in it."""
    from charset_normalizer import from_bytes

    words = dict.fromkeys(word for word in re.findall(rb"[A-Za-z\x80-\xff]+", sample) if not word.isascii())
    matches = from_bytes(b" ".join(words), cp_isolation=_WINDOWS_CODE_PAGES)
    fitting = [page for match in matches for page in match.could_be_from_charset]
    return fitting[0] if fitting and "cp1252" not in fitting else "cp1252"
