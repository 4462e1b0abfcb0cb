"""Matching the names that people type against the names that exist."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 30


def folded(name: str) -> str:
    """A name without the differences that people do not see: letter case, stray spaces and Unicode forms."""
    visible = "".join(char for char in name if unicodedata.category(char) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def nearest(name: str, known: Iterable[str]) -> str | None:
    choices = {folded(choice): choice for choice in known}
    return next(
        (choices[match] for match in get_close_matches(folded(name[:200]), choices, n=1)), None
    )


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist: the nearest one, or else the choices."""
    choices = list(dict.fromkeys(known))
    if meant := nearest(name, choices):
        return f"did you mean {meant!r}?"
    listed = ", ".join(repr(choice[:60]) for choice in choices[:_LISTED])
    return (
        f"the choices are {listed}{', ...' * (len(choices) > _LISTED)}"
        if choices
        else "there are none"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
