"""Which targets judge the whole model. One with `by` leaves that to an overall target that would say the same."""

from monitor.config.model import Model, Target


def judges_overall(target: Target, model: Model) -> bool:
    if target.by is None:
        return True
    return not any(other.by is None and _pages_as_readily(other, target) for other in model.targets)


def _pages_as_readily(other: Target, target: Target) -> bool:
    """Whether `other` pages whenever `target` would for the whole model."""

    def gist(target: Target) -> tuple[object, ...]:
        return (
            target.metric,
            target.window,
            target.of_class,
            target.bound,
            target.severity,
            target.rule,
        )

    as_strict = (
        other.limit >= target.limit if target.bound == "min" else other.limit <= target.limit
    )
    return gist(other) == gist(target) and as_strict and other.pending_for <= target.pending_for
