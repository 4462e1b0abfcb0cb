"""Proposes the task, the columns that hold the model's output, and its threshold."""

import re

from monitor.cli.init import heuristics
from monitor.cli.init import vocabulary as vocab
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import MOST_CLASSES, Field, words
from monitor.cli.init.tags import lists_tags, propose_tag_outputs
from monitor.cli.init.threshold import ThresholdFindings, find_column, gap_between
from monitor.core.errors import UserError
from monitor.core.names import folded

# The points that a score needs when another column already holds the decision.
_BINARY_SCORE_FIT = 2
_CONFIDENCE_FIT = 3
# With more distinct values than these, a number is taken for a quantity rather than a class.
_MOST_FRACTIONAL_CLASSES = 10
_MOST_NUMBERED_CLASSES = 100
_QUANTITY_UNIQUENESS = 0.05


def propose_outputs(
    scores: Picker, label: Field | None, *, says_correct: bool
) -> tuple[str, Settings, ThresholdFindings]:
    """The task, the settings for the predictions, and what is known of the threshold.

    `says_correct` is for labels that only say right or wrong, and so name no class.
    """
    flags = scores.interview.flags
    if flags["task"] == "multilabel" or (not flags["task"] and lists_tags(label)):
        return "multilabel", *propose_tag_outputs(scores, label)
    predicted = _predicted(scores, label)
    classes = _spellings(label)
    probabilities = _probability_columns(scores, classes)
    task = flags["task"] or _task(label, predicted, len(probabilities))
    if says_correct and predicted and not flags["task"] and not _spells_yes_or_no(predicted):
        task = "multiclass"
    complete = len(probabilities) > 1 and (len(probabilities) == len(classes) or not predicted)
    if task == "multiclass" and complete and not (flags["predicted"] or flags["score"]):
        scores.named("score", list(probabilities.values()))
        threshold = ThresholdFindings(scores, column=find_column(scores, None))
        return task, {"probabilities": probabilities}, threshold
    if task == "binary":
        return task, *_binary_outputs(scores, predicted, label)
    if not predicted:
        predicted = scores.require("predicted", "holds the prediction", heuristics.as_score)
    score = None
    if task == "multiclass" and (flags["score"] or not probabilities):
        score = scores.find("score", "holds the score", heuristics.as_score, _CONFIDENCE_FIT)
    column = find_column(scores, score) if score else None
    return task, _names(predicted=predicted, score=score), ThresholdFindings(scores, column=column)


def _predicted(scores: Picker, label: Field | None) -> Field | None:
    role = "holds the predicted class"
    if predicted := scores.find("predicted", f"{role} or value", heuristics.as_predicted):
        return predicted
    logged = heuristics.logged_class(scores.table)
    if logged and logged is not label:
        return scores.named("predicted", [logged.name])[0]
    if label and _scores_are_confidences(scores, label):
        return scores.find("predicted", role, lambda field: heuristics.as_class_of(field, label))
    return None


def _spells_yes_or_no(field: Field) -> bool:
    return set(map(folded, field.values)) <= vocab.YES_OR_NO


def _spellings(label: Field | None) -> list[str]:
    """One spelling of each class."""
    if label is None or label.distinct > MOST_CLASSES:
        return []
    return sorted({folded(value): value for value in label.values}.values())


def _probability_columns(scores: Picker, classes: list[str]) -> dict[str, str]:
    """By class, for the classes that have one."""
    columns = {}
    for field in scores.table.fields:
        if field.is_probability:
            columns[heuristics.class_words(field.name)] = field.name
            if index := re.search(r"\[(\d+)\]$", field.name):  # for classes numbered from 0
                columns[words(index[1])] = field.name
    return {
        name: columns[key] for name in classes if (key := heuristics.class_words(name)) in columns
    }


def _binary_outputs(
    scores: Picker, predicted: Field | None, label: Field | None
) -> tuple[Settings, ThresholdFindings]:
    if not predicted:
        only = scores.require("score", "holds the score", heuristics.as_score)
        return _names(score=only), ThresholdFindings(scores, only, find_column(scores, only))
    score = scores.find("score", "holds the score", heuristics.as_score, _BINARY_SCORE_FIT)
    if score is None:
        return _names(predicted=predicted), ThresholdFindings(scores)
    column = find_column(scores, score)
    if not _score_decides(scores, score, predicted, column, label):
        return _names(predicted=predicted), ThresholdFindings(scores, is_needless=True)
    gap = gap_between(scores, score, predicted)
    return _names(score=score), ThresholdFindings(scores, score, column, gap)


def _names(**fields: Field | None) -> Settings:
    return {key: field.name for key, field in fields.items() if field}


def _score_decides(
    scores: Picker, score: Field, predicted: Field, cut: Field | None, label: Field | None
) -> bool:
    """Not so a confidence in either class, nor a score that did not decide alone."""
    flags = scores.interview.flags
    gap = gap_between(scores, score, predicted)
    if cut and not gap:
        gap = gap_between(scores, score, predicted, cut)
    is_confidence = heuristics.may_be_confidence(score) and predicted.distinct == 2
    # A rare class may have all the lowest confidences.
    if is_confidence and (not gap or gap.is_positive_below):
        _set_confidence_aside(scores, score, predicted)
        return False
    if gap or cut or flags["score"] or flags["threshold"] is not None:
        return True
    return not flags["predicted"] and _is_an_action(predicted, label)


def _set_confidence_aside(scores: Picker, score: Field, predicted: Field) -> None:
    finding = (
        f"{score.name} is the confidence in either class, so {predicted.name} gives the decision."
    )
    if (scores.interview.flags["threshold"] or 0) > (score.low or 0):
        raise UserError(
            f"--threshold: {finding} Leave the flag out or, if the model abstains below it,"
            " add --task multiclass"
        )
    scores.interview.assumptions.append(finding)


def _scores_are_confidences(scores: Picker, label: Field) -> bool:
    """Such a score does not say which class it is a confidence in, so another column must."""
    outputs = [
        field
        for field in scores.table.fields
        if heuristics.as_score(field) and field.is_probability
    ]
    if len(_classes(label)) > 2:
        return True
    return bool(outputs) and all(map(heuristics.may_be_confidence, outputs))


def _classes(label: Field | None) -> set[str]:
    if label is None:
        return set()
    return {folded(value) for value in label.values if not words(value) & vocab.UNDECIDED}


def _is_an_action(predicted: Field, label: Field | None) -> bool:
    """Such as allow, review or block: what was done about the score, which no label spells."""
    classes = _classes(label)
    if len(classes) > 2 or predicted.is_number:
        return False
    return set(map(folded, predicted.values)).isdisjoint(classes | vocab.YES_OR_NO)


def _task(label: Field | None, predicted: Field | None, probabilities: int) -> str:
    if probabilities > 2:
        return "multiclass"
    if label is None:
        return "binary"
    if predicted is None:
        most = _MOST_FRACTIONAL_CLASSES if label.is_continuous else _MOST_NUMBERED_CLASSES
        if label.is_number and label.distinct > most:
            return "regression"
        return "binary"
    is_varied = (
        predicted.distinct > _MOST_NUMBERED_CLASSES and predicted.uniqueness > _QUANTITY_UNIQUENESS
    )
    if predicted.is_continuous or (label.is_number and is_varied):
        return "regression"
    if len(set(map(folded, predicted.values))) > 2 and not _is_an_action(predicted, label):
        return "multiclass"
    return "binary"
