"""How far back a model's rows are read: far enough for its windows and its labels' delay."""

from collections.abc import Collection

from monitor.backends.interface import Backend
from monitor.backends.inventory import Inventory
from monitor.config.model import Model
from monitor.core.times import DAY, WEEK, length_of, micros

LONGEST_HISTORY = 36_500 * DAY  # in effect, every row
_SHORTEST_DAYS = 30  # shows a weekly rhythm four times over
_LEARNING_PERIOD = 2 * WEEK  # of settled rows before the longest window, for waits and strata
_SHRINK_BELOW = 0.8  # of the present length; with less slack, it would be read afresh too often
_TOLERATED_UNMATCHED = 0.005  # of the last week's labels; a few strays are normal
_FURTHEST_SEARCH = 1000 * DAY  # labels that match nothing must not have every row read
_SEARCH_GROWTH = 4  # reaches that limit in three reads
_WORTH_WIDENING = 0.9  # a longer history must match at least a tenth of the unmatched labels


def history_needed(model: Model, wait: int) -> int:
    """How far back rows are read, when labels take `wait`."""
    if model.history:
        return micros(model.history)
    if model.labels.maturity is not None:
        wait = micros(model.labels.maturity)
    longest_window = max(map(length_of, model.all_windows), default=0)
    days = -(-(longest_window + 2 * wait + _LEARNING_PERIOD) // DAY)
    return max(_SHORTEST_DAYS, days) * DAY


class History:
    """A length of history that stays as it is."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.earlier = 0  # read on top of `length`, for a replay that starts so much sooner
        self.newest: int | None = None  # the time of the newest prediction ever seen

    def since(self, at: int) -> int:
        return at - self.length - self.earlier

    def sync(self, backend: Backend, at: int, pinned: Collection[tuple[str, str]]) -> Inventory:
        inventory = backend.sync(at, self.since(at), pinned)
        self.newest = inventory.newest or self.newest
        return inventory

    def widen_for(self, wait: int) -> bool:
        """Return whether labels take so long that rows must be read from further back."""
        return False


class LearnedHistory(History):
    """A length of history that follows the delay of the labels."""

    def __init__(self, model: Model) -> None:
        super().__init__(history_needed(model, 0))
        self._model = model
        self._searched_back_at: int | None = None

    def sync(self, backend: Backend, at: int, pinned: Collection[tuple[str, str]]) -> Inventory:
        if self._searched_back_at is None and not self._model.history:
            self.length = max(self.length, backend.history_held())
        inventory = super().sync(backend, at, pinned)
        if self._searched_back_at is None or abs(at - self._searched_back_at) > DAY:
            version = backend.version
            self._search_back(backend, inventory, at)
            if backend.version != version:
                inventory = super().sync(backend, at, pinned)
            self._searched_back_at = at
        return inventory

    def widen_for(self, wait: int) -> bool:
        needed = min(history_needed(self._model, wait), LONGEST_HISTORY)
        too_short = needed > self.length
        if too_short or needed < _SHRINK_BELOW * self.length:
            self.length = needed
        return too_short

    def _search_back(self, backend: Backend, inventory: Inventory, at: int) -> None:
        """Look for the predictions that recent labels belong to, or for any at all."""
        reach = self.length
        unmatched = 0.0
        if self._model.history is None and self._model.labels.maturity is None:
            unmatched = backend.unmatched_share(inventory, at)
        while unmatched > _TOLERATED_UNMATCHED and reach < _FURTHEST_SEARCH:
            reach *= _SEARCH_GROWTH
            before = unmatched
            wider = backend.sync(at, at - reach)
            unmatched = backend.unmatched_share(wider, at)
            if unmatched < _WORTH_WIDENING * before:
                self.length = reach
            elif wider.rows["labelled"]:
                break
        if self.newest is None:
            self.newest = backend.sync(at, at - LONGEST_HISTORY).newest
