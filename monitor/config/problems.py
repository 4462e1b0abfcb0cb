"""Mistakes in a configuration, and where they are."""

from typing import Any, NamedTuple

Place = tuple[str | int, ...]  # the keys and indexes that lead to a setting

_LONGEST_KEY_SHOWN = 80


class Problem(NamedTuple):
    """One mistake."""

    place: Place
    message: str


class Located(dict[str, Any]):
    """A mapping that knows its place in the document."""

    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place


def spelled(place: Place) -> str:
    """As in models.fraud.targets[0]."""
    text = ""
    for step in place:
        if isinstance(step, int):
            text += f"[{step}]"
        else:
            text += f".{step[:_LONGEST_KEY_SHOWN]}"
    return text.removeprefix(".")
