"""Matching the names that people type against the names that exist."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 30  # choices in a message
_LONGEST_LISTED = 60  # characters of each
_LONGEST_COMPARED = 200  # difflib's time grows with the square of the length


def folded(name: str) -> str:
    """A name without what people do not see: letter case, stray spaces and Unicode forms."""
    visible = "".join(char for char in name if unicodedata.category(char) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_folded = {folded(choice): choice for choice in known}
    matches = get_close_matches(folded(name[:_LONGEST_COMPARED]), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest one, or else the choices."""
    names = list(known)
    if meant := nearest(name, names):
        return f"did you mean {meant!r}?"
    return choices(name, names)


def choices(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the choices, with the nearest one first."""
    names = list(dict.fromkeys(known))
    if not names:
        return "there are none"
    meant = nearest(name, names)
    names.sort(key=lambda each: each != meant)
    listed = [repr(each[:_LONGEST_LISTED]) for each in names[:_LISTED]]
    if len(names) > _LISTED:
        listed.append("...")
    return f"the choices are {', '.join(listed)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def exact(threshold: float) -> str:
    """Never rounded: near 1, the seventh digit may decide thousands of rows."""
    return repr(float(threshold)).removesuffix(".0")
