"""Proposes the columns that identify a prediction and join it to its label."""

from collections.abc import Sequence

from monitor.cli.init import heuristics
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import Field, Table
from monitor.core.names import folded

_UNIQUE = 0.95  # a key's share of distinct values; a few rows may be logged twice
_RECURRING = 0.8  # below this share, repeats are too many to be accidents
_CLEAR_JOIN = 4  # the points of a column that needs no other to join
_LONGEST_KEY = 4


def joins(predictions: Table, labels: Table) -> dict[tuple[Field, Field], float]:
    pairs = ((ours, theirs) for ours in predictions.fields for theirs in labels.fields)
    return {pair: fit for pair in pairs if (fit := heuristics.as_join(*pair, predictions))}


def propose_ids(
    predictions: Picker, labels: Picker, version: Field | None
) -> tuple[Settings, Settings]:
    """The settings for the predictions, and for the labels."""
    interview = predictions.interview
    ours = predictions.named("id", interview.flags["id"])
    theirs: list[Field] = []
    if labels is not predictions:
        ours, theirs = _join(predictions, labels, ours, version)
    elif not ours:
        own = [
            field
            for field in predictions.table.fields
            if folded(field.name) == "id" or heuristics.is_own_id(field)
        ]
        ours = predictions.named("id", [field.name for field in own[:1]])
    settings = _id(ours)
    if ours and (
        interview.flags["repeats"] or predictions.uniqueness([*ours, version]) < _RECURRING
    ):
        question = f"{ours[0].name} recurs in {predictions.table.name}."
        question += " Does its latest row count, or each row separately?"
        settings["repeats"] = interview.choose("repeats", question, {"latest": 0, "separate": 0})
    return settings, _id(theirs)


def _id(fields: Sequence[Field]) -> Settings:
    names = [field.name for field in fields]
    if not names:
        return {}
    if len(names) == 1:
        return {"id": names[0]}
    return {"id": names}


def _join(
    predictions: Picker, labels: Picker, ours: list[Field], version: Field | None
) -> tuple[list[Field], list[Field]]:
    given = predictions.interview.flags["label_id"]
    pairs = joins(predictions.table, labels.table)
    best = dict.fromkeys(predictions.table.fields, 0.0)
    for (field, _), fit in pairs.items():
        best[field] = max(best[field], fit)
    if not ours and not given and (key := _composite(predictions, labels.table, best, version)):
        return predictions.named("id", key), labels.named("label_id", key)
    if len(ours) > 1 or len(given) > 1:
        their_names = given or [field.name for field in ours]
        return ours or predictions.named("id", given), labels.named("label_id", their_names)
    ours = ours or [predictions.require("id", f"joins it to {labels.table.name}", best.__getitem__)]
    if given:
        return ours, labels.named("label_id", given)
    role = f"matches {ours[0].name}"
    theirs = labels.require("label_id", role, lambda field: pairs.get((ours[0], field), 0))
    return ours, [theirs]


def _composite(
    predictions: Picker, labels: Table, fits: dict[Field, float], version: Field | None
) -> list[str]:
    """Shared columns that are unique together, unless a single column will do."""
    if any(
        fit >= _CLEAR_JOIN and predictions.uniqueness([field, version]) > _UNIQUE
        for field, fit in fits.items()
    ):
        return []
    theirs = {folded(field.name) for field in labels.fields if heuristics.may_be_part_of_key(field)}
    shared = [field for field in fits if folded(field.name) in theirs and field is not version]
    shared.sort(key=lambda field: (-fits[field], field.is_time))
    for length in range(2, min(len(shared), _LONGEST_KEY) + 1):
        if predictions.uniqueness([*shared[:length], version]) > _UNIQUE:
            return [field.name for field in shared[:length]]
    return []
