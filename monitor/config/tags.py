"""What a multilabel model's settings say of each tag."""

from monitor.config.model import Model, Target, ThresholdBySegment
from monitor.core.tags import TAG_SEGMENT


def tag_thresholds(model: Model) -> ThresholdBySegment | None:
    """None for another task, and where the settings alone do not give each tag's threshold."""
    if not model.is_multilabel:
        return None
    cut = model.threshold
    if isinstance(cut, float):
        return ThresholdBySegment(by=TAG_SEGMENT, values={}, default=cut)
    return cut if isinstance(cut, ThresholdBySegment) and cut.by == TAG_SEGMENT else None


def counted_as(target: Target, by: str | None, is_multilabel: bool) -> str:
    """What a figure's counts are of. Where tags are pooled, a row counts once for each."""
    is_of_one_tag = by == TAG_SEGMENT or target.only_tag
    return "tag decisions" if is_multilabel and not is_of_one_tag else "rows"
