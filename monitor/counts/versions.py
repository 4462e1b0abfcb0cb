"""What a joined row holds of other versions' predictions for its id.

For each of its `pairings` it has that version's own `DECIDING_COLUMNS`, which are
NULL if the version did not score the id. Decisions are not stored, since the threshold may change.
"""

import re
from typing import NamedTuple

from monitor.config.model import Model

DECIDING_COLUMNS = ("score", "cut", "low_cut", "predicted")
_DECIDING_COLUMN = re.compile(rf"\b({'|'.join(DECIDING_COLUMNS)})\b")


class Pairing(NamedTuple):
    """A version's latest prediction for an id or, unless `latest`, its highest."""

    version: str
    latest: bool


def pairings(model: Model, versions: list[str]) -> list[Pairing]:
    """Where ids repeat, reviews may follow any flag or just the one that stands, so both are kept."""
    highest = [Pairing(version, latest=False) for version in versions]
    if not model.predictions.repeats:
        return highest
    return highest + [Pairing(version, latest=True) for version in versions]


def of_version(sql: str, version: int) -> str:
    """The same SQL over a joined row, for the pairing with that index."""
    return _DECIDING_COLUMN.sub(rf"v{version}_\1", sql)
