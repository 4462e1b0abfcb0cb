"""Users' text, made safe for a terminal: control characters are spelled out, not obeyed."""

import re

# Control characters but the newline, and those that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(words: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], words)
