"""numpy works on one core, but lets other threads run while it sorts and searches."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ROWS_TO_SHARE = 200_000  # with fewer, starting threads costs about what they save
_MOST_THREADS = 8  # each holds working arrays, so this bounds memory on a large host


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """`rows` is how many the items hold together."""
    if rows < _FEWEST_ROWS_TO_SHARE:
        return list(map(work, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, items))
