"""Keeps passwords, keys and receiver URLs out of everything that is shown or stored."""

import re
from urllib.parse import quote, unquote

MASK = "***"
_LONG_ENOUGH_TO_FIND_INSIDE_WORDS = 10
_SECRET_PARAMETER = r"(?:password|passwd|pwd|secret|token|api_?key|private_key)"
_PASSWORD_IN_URL = re.compile(r"(?<=:/)(/*[^\s:/@]{0,200}:)(\S{1,2000})(?=@)")
PASSWORD_AS_PARAMETER = re.compile(rf"({_SECRET_PARAMETER}=)([^\s&;]+)", re.IGNORECASE)
_CREDENTIAL_HEADER = re.compile(
    rf"auth|cookie|credential|signature|access_?key|{_SECRET_PARAMETER}", re.IGNORECASE
)
_LIKE_A_KEY = re.compile(r"(?=.*\d)\S{12,}")
_WORD = re.compile(r"[^\W_]+")
_SHORTEST_FRAGMENT = 4  # shorter ones are in every message, and give nothing away

_hidden: frozenset[str] = frozenset()
_query_words: frozenset[str] = frozenset()


def hide(secret: str) -> None:
    """From now on, `redact` masks this text, percent-encoded or not."""
    global _hidden
    if secret.strip():
        _hidden |= {secret, quote(secret, safe=""), quote(secret, safe=":"), unquote(secret)}


def hide_passwords(url: str) -> None:
    """Hide the passwords in a database URL, however malformed. Its host and database stay."""
    for found in re.findall(r"^[^:]*:/*[^:/]*:(.+)@", url, re.DOTALL):
        hide(found)
    for spelling in (unquote(url), url):
        for _, found in PASSWORD_AS_PARAMETER.findall(spelling):
            hide(found)


def hide_header(name: str, value: str) -> None:
    """Only if it may be a credential: masking `X-Team: fraud` would blank a model's name."""
    if _CREDENTIAL_HEADER.search(name.replace("-", "_")) or _LIKE_A_KEY.search(value):
        hide(value)


def hide_in_query(value: str) -> None:
    """It may be a key or just a schema's name, so it is masked only in what a database says."""
    global _query_words
    _query_words |= set(_WORD.findall(value.casefold()))


def redact_database_error(text: str) -> str:
    """Word by word: a database may quote one token of a value, change its case, or cut it."""
    return _WORD.sub(
        lambda word: MASK if _is_from_query(word[0].casefold()) else word[0], redact(text)
    )


def _is_from_query(word: str) -> bool:
    if word in _query_words:
        return True
    if len(word) < _SHORTEST_FRAGMENT:
        return False
    hidden = (each for each in _query_words if len(each) >= _SHORTEST_FRAGMENT)
    return any(each in word or each.startswith(word) or each.endswith(word) for each in hidden)


def redact(text: str) -> str:
    for secret in sorted(_hidden, key=len, reverse=True):
        if len(secret) >= _LONG_ENOUGH_TO_FIND_INSIDE_WORDS:
            text = text.replace(secret, MASK)
        elif secret in text:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
    return PASSWORD_AS_PARAMETER.sub(rf"\1{MASK}", _PASSWORD_IN_URL.sub(rf"\1{MASK}", text))
