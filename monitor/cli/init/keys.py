"""Proposes the columns that identify a prediction and join it to its label."""

from collections.abc import Sequence

from monitor.cli.init import clues
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import Field, Table
from monitor.core.names import folded

_UNIQUE = 0.95
_LONGEST_KEY = 4


def joins(scores: Table, truth: Table) -> dict[tuple[Field, Field], float]:
    pairs = ((ours, theirs) for ours in scores.fields for theirs in truth.fields)
    return {pair: fit for pair in pairs if (fit := clues.as_join(*pair, scores))}


def propose_ids(scores: Picker, truth: Picker, version: Field | None) -> tuple[Settings, Settings]:
    """The settings for the predictions, and for the labels."""
    interview = scores.interview
    ours, theirs = scores.named("id", interview.flags["id"]), list[Field]()
    if truth is not scores:
        ours, theirs = _join(scores, truth, ours, version)
    elif not ours:
        own = [
            field
            for field in scores.table.fields
            if folded(field.name) == "id" or clues.as_own_id(field)
        ]
        ours = scores.named("id", [field.name for field in own[:1]])
    settings = _id(ours)
    if ours and (interview.flags["repeats"] or scores.uniqueness([*ours, version]) < 0.8):
        question = f"{ours[0].name} recurs in {scores.table.name}. Does its latest row count, or each row separately?"
        settings["repeats"] = interview.choose("repeats", question, {"latest": 0, "separate": 0})
    return settings, _id(theirs)


def _id(fields: Sequence[Field]) -> Settings:
    names = [field.name for field in fields]
    return {"id": names[0] if len(names) == 1 else names} if names else {}


def _join(
    scores: Picker, truth: Picker, ours: list[Field], version: Field | None
) -> tuple[list[Field], list[Field]]:
    given, pairs = scores.interview.flags["label_id"], joins(scores.table, truth.table)
    best = dict.fromkeys(scores.table.fields, 0.0)
    for (field, _), fit in pairs.items():
        best[field] = max(best[field], fit)
    if not ours and not given and (key := _composite(scores, truth.table, best, version)):
        return scores.named("id", key), truth.named("label_id", key)
    if len(ours) > 1 or len(given) > 1:
        return ours or scores.named("id", given), truth.named(
            "label_id", given or [field.name for field in ours]
        )
    ours = ours or [scores.require("id", f"joins it to {truth.table.name}", best.__getitem__)]
    if given:
        return ours, truth.named("label_id", given)
    return ours, [
        truth.require(
            "label_id", f"matches {ours[0].name}", lambda field: pairs.get((ours[0], field), 0)
        )
    ]


def _composite(
    scores: Picker, truth: Table, fits: dict[Field, float], version: Field | None
) -> list[str]:
    """Columns that both tables have and that are unique together, if no single one that joins them is."""
    if any(
        fit >= 4 and scores.uniqueness([field, version]) > _UNIQUE for field, fit in fits.items()
    ):
        return []
    theirs = {folded(field.name) for field in truth.fields if clues.may_be_part_of_key(field)}
    shared = [field for field in fits if folded(field.name) in theirs and field is not version]
    shared.sort(key=lambda field: (-fits[field], field.is_time))
    for length in range(2, min(len(shared), _LONGEST_KEY) + 1):
        if scores.uniqueness([*shared[:length], version]) > _UNIQUE:
            return [field.name for field in shared[:length]]
    return []
