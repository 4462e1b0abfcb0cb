"""Probabilities in one column, restated as names that reach inside it (see sources/nested.py)."""

from copy import copy
from typing import Any

from monitor.config.base import as_text

LARGEST = "max"
LARGEST_KEY = "argmax"
EVERY_ENTRY = "all"


def restated(given: Any) -> Any:
    """The settings of `predictions`, with an array or a map spelt out."""
    if not isinstance(given, dict) or not isinstance(form := given.get("probabilities"), dict):
        return given
    column = form.get("column")
    classes = form.get("classes")
    settings = copy(given)
    if form.keys() == {"column"}:
        if given.keys() & {"score", "predicted"}:
            raise ValueError("`probabilities` gives `score` and `predicted`; remove them")
        del settings["probabilities"]
        settings["score"] = f"{column}[{LARGEST}]"
        settings["predicted"] = f"{column}[{LARGEST_KEY}]"
    elif form.keys() == {"column", "classes"}:
        if not isinstance(classes, list | tuple) or len(set(map(str, classes))) < len(classes):
            raise ValueError(
                "probabilities.classes must list each class once, in the array's order"
            )
        names = [f"{column}[{index}]" for index in range(len(classes))]
        names[:1] = [f"{column}[0 of {len(classes)}]"]  # which also checks the array's length
        settings["probabilities"] = dict(zip(map(as_text, classes), names, strict=False))
    return settings
