"""What a backend reports of its rows after a sync."""

from collections.abc import Callable
from dataclasses import dataclass, field

from monitor.config.model import Model
from monitor.counts.vocabulary import Vocabulary


@dataclass(frozen=True)
class Inventory:
    """Which texts the rows hold, how many rows count, and why the others do not."""

    vocabulary: Vocabulary
    oldest: int | None = None  # prediction times
    newest: int | None = None
    rows: dict[str, int] = field(default_factory=dict)  # by stage, such as `labels_read`
    left_out: dict[str, int] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)
    checked: int | None = None  # when every row was last compared with its source


def unmatched_share(model: Model, inventory: Inventory, recent_share: Callable[[], float]) -> float:
    """`Backend.unmatched_share`. It calls `recent_share`, a query, only if it has to."""
    any_unmatched = "label_without_prediction" in inventory.left_out
    if not inventory.rows["labelled"]:
        return float(any_unmatched or model.labels.inline)
    if any_unmatched and model.has_label_times:
        return recent_share()
    return 0.0
