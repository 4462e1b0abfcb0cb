"""Keeps passwords, keys and receiver URLs out of everything that is shown or stored."""

import re
from urllib.parse import quote, unquote

MASK = "***"
_LONG_ENOUGH_TO_FIND_INSIDE_WORDS = 10
_SECRET_PARAMETER = r"(?:password|passwd|pwd|secret|token|api_?key|private_key)"
_PASSWORD_IN_URL = re.compile(r"(?<=:/)(/*[^\s:/@]{0,200}:)(\S{1,2000})(?=@)")
PASSWORD_AS_PARAMETER = re.compile(rf"({_SECRET_PARAMETER}=)([^\s&;]+)", re.IGNORECASE)

_hidden: frozenset[str] = frozenset()


def hide(secret: str) -> None:
    """From now on, `redact` masks this text, percent-encoded or not."""
    global _hidden
    if secret.strip():
        _hidden |= {secret, quote(secret, safe=""), quote(secret, safe=":"), unquote(secret)}


def hide_passwords(url: str) -> None:
    """Hide the passwords in a database URL, however malformed. Its host and database help in messages, and stay."""
    for found in re.findall(r"^[^:]*:/*[^:/]*:(.+)@", url, re.DOTALL):
        hide(found)
    for _, found in PASSWORD_AS_PARAMETER.findall(unquote(url)) + PASSWORD_AS_PARAMETER.findall(url):
        hide(found)


def redact(text: str) -> str:
    for secret in sorted(_hidden, key=len, reverse=True):
        if len(secret) >= _LONG_ENOUGH_TO_FIND_INSIDE_WORDS:
            text = text.replace(secret, MASK)
        elif secret in text:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
    return PASSWORD_AS_PARAMETER.sub(rf"\1{MASK}", _PASSWORD_IN_URL.sub(rf"\1{MASK}", text))
