"""A cache for one result that is costly to compute and slow to change."""

from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Expiring(Generic[Result]):
    """Holds a result for a lifetime, measured in the times that are passed in."""

    def __init__(self) -> None:
        self._cached: tuple[int, object, Result] | None = None

    def get(self, at: int, lifetime: int, key: object, compute: Callable[[], Result]) -> Result:
        """The cached result, unless it is older than `lifetime` or was for another key."""
        if self._cached is not None:
            computed_at, cached_key, result = self._cached
            if 0 <= at - computed_at < lifetime and key == cached_key:
                return result
        result = compute()
        self._cached = at, key, result
        return result
