"""A result that is dear to make and slow to change."""

from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Expiring(Generic[Result]):
    def __init__(self) -> None:
        self._kept: tuple[int, object, Result] | None = None

    def get(
        self, at: int, lifetime: int, circumstances: object, make: Callable[[], Result]
    ) -> Result:
        """What was made before, unless that is older than `lifetime` or the circumstances have changed."""
        if (
            self._kept is None
            or not 0 <= at - self._kept[0] < lifetime
            or circumstances != self._kept[1]
        ):
            self._kept = at, circumstances, make()
        return self._kept[2]
