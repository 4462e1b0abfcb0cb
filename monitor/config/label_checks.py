"""Mistakes between the settings of one label source. Places are relative to that source."""

from collections.abc import Iterator

from monitor.config.model import Labels, Model, ThresholdQuery
from monitor.config.problems import Problem
from monitor.core.names import folded

_CLASSIFICATION = ("binary", "multiclass")
_NEEDS_ROWS = "needs a `table`, `query` or `path`"


def check_labels(model: Model, entry: int) -> Iterator[Problem]:
    """`entry` is the source's index in the model's list."""
    labels = model.label_sources[entry]
    yield from _task(model, labels)
    yield from _ids(model, labels)
    yield from _values(model, labels)
    yield from _conflicts(labels)
    yield from _repeats(model, labels, entry)
    if entry == len(model.label_sources) - 1:
        return
    for key in ("default", "maturity"):
        if getattr(labels, key) is not None:
            yield Problem((key,), "covers the rows that no source labels; put it on the last entry")


def _task(model: Model, labels: Labels) -> Iterator[Problem]:
    spelled_for = _CLASSIFICATION if labels.correct else ("binary",)
    only_for = {
        "positive": spelled_for,
        "negative": spelled_for,
        "constant": _CLASSIFICATION,
        "default": (*_CLASSIFICATION, "multilabel"),
        "correct": _CLASSIFICATION,
    }
    for key, tasks in only_for.items():
        if model.given_task not in tasks and key in labels.model_fields_set:
            message = (
                f"applies only to task {' or '.join(tasks)}, and this one is {model.given_task}"
            )
            yield Problem((key,), message)


def _ids(model: Model, labels: Labels) -> Iterator[Problem]:
    expected = len(model.predictions.id)
    if not labels.inline and len(labels.id) != expected:
        yield Problem(
            ("id",), f"names {len(labels.id)} columns, and predictions.id names {expected}"
        )
    if labels.inline and "id" in labels.model_fields_set and labels.id != model.predictions.id:
        yield Problem(
            ("id",),
            "needs `table`, `query` or `path`; without one, the labels sit on the prediction rows",
        )


def _values(model: Model, labels: Labels) -> Iterator[Problem]:
    if both := set(map(folded, labels.positive)) & set(map(folded, labels.negative)):
        yield Problem(("negative",), f"{min(both)!r} is also listed as positive")
    if labels.constant is not None and labels.inline:
        yield Problem(("constant",), f"{_NEEDS_ROWS} that lists the rows with this label")
    for key in ("constant", "correct"):
        if getattr(labels, key) is not None and "label" in labels.model_fields_set:
            yield Problem((key,), "does not go with `label`; remove one of them")
    if labels.constant is not None and labels.correct:
        yield Problem(("correct",), "does not go with `constant`; remove one of them")
    if labels.constant is not None and labels.chance:
        yield Problem(
            ("chance",),
            "does not go with `constant`, since the rows that are not listed need a chance too;"
            " set predictions.chance and predictions.observable",
        )
    if labels.default is not None and model.labels.constant == labels.default:
        yield Problem(("default",), "is the same as `constant`, so every row would have one label")
    if model.is_multilabel and labels.default not in (None, "negative"):
        yield Problem(("default",), "must be negative, which means no tags")
    for key in ("constant", "default"):
        if model.task == "binary" and getattr(labels, key) not in (None, "positive", "negative"):
            yield Problem((key,), "must be positive or negative")
    is_queried = any(
        isinstance(cut, ThresholdQuery) for cut in (model.threshold, model.negative_below)
    )
    if labels.correct and model.task == "binary" and is_queried and not model.predictions.predicted:
        yield Problem(
            ("correct",),
            "needs the decision as it was made, and a query gives only today's threshold;"
            " set predictions.predicted, or threshold: {column: NAME}",
        )


def _conflicts(labels: Labels) -> Iterator[Problem]:
    if labels.reviewer and labels.conflicts != "majority":
        yield Problem(("reviewer",), "applies only with `conflicts: majority`")
    if labels.conflicts == "majority" and labels.inline:
        yield Problem(
            ("conflicts",), f"{_NEEDS_ROWS} that lists the votes, even if the predictions' own does"
        )


def _repeats(model: Model, labels: Labels, entry: int) -> Iterator[Problem]:
    """Votes and sources are compared by id, so an id must have one outcome."""
    if model.predictions.repeats != "separate" or model.labels.known_in_advance:
        return
    remedy = "does not go with `repeats: separate`; add the column that tells repeats apart to `id`"
    if labels.conflicts == "majority":
        yield Problem(("conflicts",), f"`majority` {remedy}")
    elif entry == 1:
        yield Problem((), f"a second source {remedy}")
