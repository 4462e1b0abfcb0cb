"""numpy works on one core, but lets other threads run while it sorts and searches."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ROWS_TO_SHARE = 200_000


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """`rows` is how many the items hold together."""
    if rows < _FEWEST_ROWS_TO_SHARE:
        return list(map(work, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(work, items))
