"""Proposes the task, the columns that hold the model's output, and its threshold."""

from monitor.cli.init import clues
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import MOST_CLASSES, Field, words
from monitor.cli.init.threshold import ThresholdClues, find_column, gap_between
from monitor.core.errors import UserError
from monitor.core.names import folded


def propose_outputs(scores: Picker, label: Field | None) -> tuple[str, Settings, ThresholdClues]:
    """The task, the settings for the predictions, and what is known of the threshold."""
    flags = scores.interview.flags
    predicted = scores.find("predicted", "holds the predicted class or value", clues.as_predicted)
    logged = clues.logged_class(scores.table)
    if not predicted and logged and logged is not label:
        [predicted] = scores.named("predicted", [logged.name])
    if label and not predicted and _scores_are_confidences(scores, label):
        predicted = scores.find(
            "predicted", "holds the predicted class", lambda field: clues.as_class_of(field, label)
        )
    classes = (
        {folded(value): value for value in label.values}
        if label and label.distinct <= MOST_CLASSES
        else {}
    )
    columns = {
        clues.class_words(field.name): field.name
        for field in scores.table.fields
        if field.is_probability
    }
    chances = {
        name: columns[key]
        for name in sorted(classes.values())
        if (key := clues.class_words(name)) in columns
    }
    task = flags["task"] or _task(label, predicted, len(chances))
    complete = len(chances) > 1 and (len(chances) == len(classes) or not predicted)
    if task == "multiclass" and complete and not (flags["predicted"] or flags["score"]):
        scores.named("score", list(chances.values()))
        return (
            task,
            {"probabilities": chances},
            ThresholdClues(scores, column=find_column(scores, None)),
        )
    if task != "binary" and not predicted:
        predicted = scores.require("predicted", "holds the prediction", clues.as_score)
    score = None
    if not predicted:
        score = scores.require("score", "holds the score", clues.as_score)
    elif task == "binary" or (task == "multiclass" and (flags["score"] or not chances)):
        score = scores.find(
            "score", "holds the score", clues.as_score, least=2 if task == "binary" else 3
        )
    column = find_column(scores, score) if score else None
    if task != "binary":
        return task, _names(predicted=predicted, score=score), ThresholdClues(scores, column=column)
    if score is None or (predicted and not _score_decides(scores, score, predicted, column, label)):
        return (
            task,
            _names(predicted=predicted),
            ThresholdClues(scores, is_needless=score is not None),
        )
    gap = gap_between(scores, score, predicted) if predicted else None
    return task, _names(score=score), ThresholdClues(scores, score, column, gap)


def _names(**fields: Field | None) -> Settings:
    return {key: field.name for key, field in fields.items() if field}


def _score_decides(
    scores: Picker, score: Field, predicted: Field, cut: Field | None, label: Field | None
) -> bool:
    """Not so a confidence in either class, nor a score that did not decide alone."""
    flags = scores.interview.flags
    gap = gap_between(scores, score, predicted) or (
        cut and gap_between(scores, score, predicted, cut)
    )
    is_confidence = clues.may_be_confidence(score) and predicted.distinct == 2
    if is_confidence and (
        not gap or gap.is_positive_below
    ):  # a rare class may have all the lowest confidences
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
            f"--threshold: {finding} Leave the flag out or, if the model abstains below it, add --task multiclass"
        )
    scores.interview.assumptions.append(finding)


def _scores_are_confidences(scores: Picker, label: Field) -> bool:
    """Such a score does not say which class it is a confidence in, so another column must."""
    outputs = [
        field for field in scores.table.fields if clues.as_score(field) and field.is_probability
    ]
    return len(_classes(label)) > 2 or (
        bool(outputs) and all(map(clues.may_be_confidence, outputs))
    )


def _classes(label: Field | None) -> set[str]:
    return {
        folded(value)
        for value in (label.values if label else ())
        if not words(value) & clues.UNDECIDED_WORDS
    }


def _is_an_action(predicted: Field, label: Field | None) -> bool:
    """Such as allow, review or block: what was done about the score, which no label spells."""
    said, known = set(map(folded, predicted.values)), _classes(label)
    return (
        len(known) <= 2 and not predicted.is_number and not said & (known | clues.UNDERSTOOD_WORDS)
    )


def _task(label: Field | None, predicted: Field | None, probabilities: int) -> str:
    if probabilities > 2:
        return "multiclass"
    if label is None or predicted is None:
        return (
            "regression"
            if label and label.is_number and label.distinct > (10 if label.is_continuous else 100)
            else "binary"
        )
    if predicted.is_continuous or (
        label.is_number and predicted.distinct > 100 and predicted.uniqueness > 0.05
    ):
        return "regression"
    return (
        "multiclass"
        if len(set(map(folded, predicted.values))) > 2 and not _is_an_action(predicted, label)
        else "binary"
    )
