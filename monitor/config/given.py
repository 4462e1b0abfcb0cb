"""Settings that a Python caller gives, checked as those in a file are."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from monitor.config.base import as_text
from monitor.config.document import Document
from monitor.config.load import validated
from monitor.config.problems import Located, Place
from monitor.config.root import Config


class _Given(Document):
    """It has no lines, so a message names the call in their place."""

    def position(self, place: Place) -> str:
        return self.path.name


def config_from(settings: Mapping[str, Any], caller: str) -> Config:
    """Relative paths start at the working directory. No variable is expanded."""
    return validated([_Given(Path(caller), _located(settings, ()))])


def _located(given: Any, place: Place) -> Any:
    if isinstance(given, Mapping):
        mapping = Located(place)
        for key, value in given.items():
            name = str(as_text(key))
            if value is not None:
                mapping[name] = _located(value, (*place, name))
        return mapping
    if isinstance(given, list | tuple | Set):
        return [_located(value, (*place, index)) for index, value in enumerate(given)]
    if hasattr(given, "tolist"):  # a numpy number or array
        return _located(given.tolist(), place)
    return given
