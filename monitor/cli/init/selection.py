"""Proposes `chance`, `observable` and `entity`. A wrong one skews figures, so names must be clear."""

from monitor.cli.init import heuristics, vocabulary
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import Field
from monitor.sql.checked import FALSE_AND_TRUE

_PROBABILITY = {"chance", "p", "prob", "probability", "propensity", "rate"}
_CHOOSING = {
    "audit",
    "holdout",
    "inclusion",
    "review",
    "sample",
    "sampling",
    "selection",
    "through",
}
_OBSERVABLE = {"allowed", "approved", "observable", "through", "unblocked"}
_FEWEST_ENTITIES = 100  # a column with fewer values is better used as a segment
_TRUTH_VALUES = {text for spellings in FALSE_AND_TRUE for text in spellings}


def propose_chance(picker: Picker, *, holds_scores: bool) -> Settings:
    """Call it before the score and the label are chosen, which a chance could pass for."""
    chances = [field for field in picker.unused if _is_chance(field)]
    if len(chances) != 1:
        return {}
    others = [field for field in picker.unused if field is not chances[0]]
    has_output = any(heuristics.as_score(each) or heuristics.as_predicted(each) for each in others)
    if holds_scores and not has_output:
        return {}
    return {"chance": picker.named("chance", [chances[0].name])[0].name}


def propose_observable(predictions: Picker) -> Settings:
    """For a model with a default label."""
    names = [field.name for field in predictions.unused if _is_observable(field)]
    if len(names) != 1:
        return {}
    return {"observable": predictions.named("observable", names)[0].name}


def propose_entity(predictions: Picker) -> Settings:
    """Of several, the one with the fewest values, as a customer's rows include its sessions'."""
    entities = [field for field in predictions.unused if _is_entity(field)]
    if not entities:
        return {}
    coarsest = min(entities, key=lambda field: field.distinct)
    return {"entity": predictions.named("entity", [coarsest.name])[0].name}


def _is_entity(field: Field) -> bool:
    name = field.words - vocabulary.ID
    is_named = bool(name) and name <= vocabulary.PERSON
    return is_named and _FEWEST_ENTITIES <= field.distinct < field.filled


def _is_chance(field: Field) -> bool:
    is_named = field.words == {"chance"} or (field.words & _PROBABILITY and field.words & _CHOOSING)
    return bool(is_named and field.is_probability and field.low)


def _is_observable(field: Field) -> bool:
    is_true_or_false = {value.lower() for value in field.values} <= _TRUTH_VALUES
    return bool(field.words & _OBSERVABLE and field.filled and is_true_or_false)
