"""Which targets judge the whole model. One with `by` leaves it to an overall one as strict."""

from operator import attrgetter

from monitor.config.model import Model, Target

_all_but_limit = attrgetter("metric", "window", "of_class", "bound", "severity", "rule", "where")


def judges_overall(target: Target, model: Model) -> bool:
    if target.by is None:
        return True
    return not any(other.by is None and _pages_as_readily(other, target) for other in model.targets)


def breakdowns_judged(target: Target, model: Model) -> list[str | None]:
    """None for all rows together, and the column of which each value is judged."""
    breakdowns: list[str | None] = [None] if judges_overall(target, model) else []
    if target.by:
        breakdowns.append(target.by)
    return breakdowns


def _pages_as_readily(other: Target, target: Target) -> bool:
    """Whether `other` pages whenever `target` would for the whole model."""
    if _all_but_limit(other) != _all_but_limit(target) or other.pending_for > target.pending_for:
        return False
    if target.bound == "min":
        return other.limit >= target.limit
    return other.limit <= target.limit
