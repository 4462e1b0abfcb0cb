"""What a joined row holds of other versions' predictions for its id.

For each of `Vocabulary.paired_versions` it has that version's own `DECIDING_COLUMNS`, which are
NULL if the version did not score the id. Decisions are not stored, since the threshold may change.
"""

import re

DECIDING_COLUMNS = ("score", "cut", "low_cut", "predicted")
_DECIDING_COLUMN = re.compile(rf"\b({'|'.join(DECIDING_COLUMNS)})\b")


def of_version(sql: str, version: int) -> str:
    """The same SQL over a joined row, for the paired version with that index."""
    return _DECIDING_COLUMN.sub(rf"v{version}_\1", sql)
