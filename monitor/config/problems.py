"""Mistakes in a configuration, and where they are."""

from typing import Any, NamedTuple

Place = tuple[str | int, ...]


class Problem(NamedTuple):
    place: Place
    message: str


class Located(dict[str, Any]):
    """A mapping that knows its place in the document."""

    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place


def spelled(place: Place) -> str:
    return "".join(
        f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in place
    ).removeprefix(".")
