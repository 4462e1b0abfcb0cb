"""Rows that a Python caller holds in memory, in place of files."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


class Frame(str):
    """Stands for a `path`. Its text is what messages call it."""

    columns: Sequence[str]
    read: Callable[[int], "pa.ChunkedArray"]  # the column at that place

    @classmethod
    def of(
        cls, name: str, columns: Sequence[str], read: Callable[[int], "pa.ChunkedArray"]
    ) -> "Frame":
        frame = cls(name)
        frame.columns = columns
        frame.read = read
        return frame
