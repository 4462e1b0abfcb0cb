"""Mistakes between the settings of a multilabel model. Places are relative to the model."""

from collections.abc import Iterable, Iterator

from monitor.config.model import Model, Target
from monitor.config.problems import Place, Problem
from monitor.core.names import suggest
from monitor.core.tags import MOST_TAGS, TAG_SEGMENT

_PROBABILITIES = ("predictions", "probabilities")


def check_tags(model: Model) -> Iterator[Problem]:
    rows = model.predictions
    if model.has_score_map:
        if model.compute == "source":
            message = "needs each tag by name with `compute: source`, as in {spam: probs.spam}"
            yield Problem(_PROBABILITIES, message)
        return
    for key in sorted(rows.model_fields_set & {"predicted", "score"}):
        yield Problem(("predictions", key), "does not go with task multilabel; use `probabilities`")
    if not model.tags:
        forms = "{TAG: COLUMN, …}, {column: NAME, classes: [TAG, …]}, or {column: NAME} for a map"
        yield Problem(_PROBABILITIES, f"is required: the score of each tag, as {forms}")
    if len(model.tags) > MOST_TAGS:
        yield Problem(_PROBABILITIES, f"has more than the limit of {MOST_TAGS} tags")
    if len({tag.lower() for tag in model.tags}) < len(model.tags):
        yield Problem(_PROBABILITIES, "has two tags that differ only in letter case; rename one")
    cut = model.segment_thresholds.get("threshold")
    if cut and cut.by == TAG_SEGMENT:
        unknown = [tag for tag in cut.values if tag not in model.tags]
        yield from _no_such_tags(("threshold", "values"), unknown, model)


def check_target_tags(target: Target, model: Model) -> Iterator[Problem]:
    """Relative to the target, whose `class` is by now part of its `where`."""
    known = {tag.lower() for tag in model.tags}
    unknown = [tag for tag in target.where.get(TAG_SEGMENT, ()) if tag.lower() not in known]
    yield from _no_such_tags(("class",), unknown, model)


def _no_such_tags(place: Place, unknown: Iterable[str], model: Model) -> Iterator[Problem]:
    if not model.tags:
        return
    for tag in unknown:
        yield Problem(place, f"`probabilities` has no tag {tag!r}; {suggest(tag, model.tags)}")
