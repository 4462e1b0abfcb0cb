"""Proposes the task, the columns that hold the model's output, and its threshold."""

from monitor.init import clues
from monitor.init.picker import Picker, Settings
from monitor.init.profile import MOST_CLASSES, Field, words
from monitor.names import folded


def propose_outputs(scores: Picker, label: Field | None) -> tuple[str, Settings, Settings]:
    """The task, the settings for the predictions, and those for the model."""
    flags = scores.interview.flags
    predicted = scores.find("predicted", "holds the predicted class or value", clues.as_predicted)
    if label and not predicted and _scores_are_confidences(scores, label):
        predicted = scores.find("predicted", "holds the predicted class", lambda field: clues.as_class_of(field, label))
    classes = {folded(value): value for value in label.values} if label and label.distinct <= MOST_CLASSES else {}
    columns = {clues.class_words(field.name): field.name for field in scores.table.fields if field.is_probability}
    chances = {name: columns[key] for name in sorted(classes.values()) if (key := clues.class_words(name)) in columns}
    task = flags["task"] or _task(label, predicted, len(chances))
    complete = len(chances) > 1 and (len(chances) == len(classes) or not predicted)
    if task == "multiclass" and complete and not (flags["predicted"] or flags["score"]):
        scores.named("score", list(chances.values()))
        return task, {"probabilities": chances}, _threshold(scores, task, None, None)
    if task != "binary" and not predicted:
        predicted = scores.require("predicted", "holds the prediction", clues.as_score)
    score = None
    if not predicted:
        score = scores.require("score", "holds the score", clues.as_score)
    elif task == "binary" or (task == "multiclass" and (flags["score"] or not chances)):
        score = scores.find("score", "holds the score", clues.as_score, least=2 if task == "binary" else 3)
    has_cut = flags["score"] or flags["threshold"] is not None or any(scores.fits(clues.as_threshold).values())
    if task == "binary" and score and predicted and not has_cut and _served(scores, score, predicted) is None:
        is_a_class = flags["predicted"] or _is_confidence(score) or not _is_an_action(predicted, label)
        score = None if is_a_class else score  # a confidence in either class, or a score that did not decide alone
    named = {"predicted": None if task == "binary" and score else predicted, "score": score}
    return task, {key: field.name for key, field in named.items() if field}, _threshold(scores, task, score, predicted)


def _scores_are_confidences(scores: Picker, label: Field) -> bool:
    """Such a score does not say which class it is a confidence in, so another column must."""
    outputs = [field for field in scores.table.fields if clues.as_score(field) and field.is_probability]
    return len(_classes(label)) > 2 or (bool(outputs) and all(map(_is_confidence, outputs)))


def _is_confidence(score: Field) -> bool:
    return score.is_probability and (score.low or 0) >= 0.5


def _classes(label: Field | None) -> set[str]:
    return {folded(value) for value in (label.values if label else ()) if not words(value) & clues.UNDECIDED_WORDS}


def _is_an_action(predicted: Field, label: Field | None) -> bool:
    """Such as allow, review or block: what was done about the score, which no label spells."""
    said, known = set(map(folded, predicted.values)), _classes(label)
    return len(known) <= 2 and not predicted.is_number and not said & (known | clues.UNDERSTOOD_WORDS)


def _task(label: Field | None, predicted: Field | None, probabilities: int) -> str:
    if probabilities > 2:
        return "multiclass"
    if label is None or predicted is None:
        return (
            "regression"
            if label and label.is_number and label.distinct > (10 if label.is_continuous else 100)
            else "binary"
        )
    if predicted.is_continuous or (label.is_number and predicted.distinct > 100 and predicted.uniqueness > 0.05):
        return "regression"
    return (
        "multiclass"
        if len(set(map(folded, predicted.values))) > 2 and not _is_an_action(predicted, label)
        else "binary"
    )


def _threshold(scores: Picker, task: str, score: Field | None, decision: Field | None) -> Settings:
    interview = scores.interview
    if interview.flags["threshold"] is not None:
        return {"threshold": interview.flags["threshold"]}
    if score is None:
        return {}
    if column := scores.find("threshold", "holds the threshold", clues.as_threshold):
        return {"threshold": {"column": column.name}}
    if task != "binary":
        return {}
    if decision and (served := _served(scores, score, decision)) is not None:
        return {"threshold": served}
    question = f"From which {score.name} does the model decide positive?"
    if score.is_probability:
        return {"threshold": float(interview.assume("threshold", question, "0.5"))}
    return {"threshold": float(interview.answer("threshold", question))}


def _served(scores: Picker, score: Field, decision: Field) -> float | None:
    """The roundest number that parts the two logged decisions, if one does."""
    value = f"TRY_CAST(replace({score.sql}, ',', '.') AS DOUBLE)"
    by_decision = f"WHERE isfinite({value}) AND {decision.sql} IS NOT NULL GROUP BY {decision.sql} ORDER BY 1"
    ranges = scores.select(f"min({value}), max({value})", by_decision)
    if len(ranges) != 2:
        return None
    below, above = ranges[0][1], ranges[1][0]
    rounded = (round(near, digits) for digits in range(1, 17) for near in ((below + above) / 2, above))
    return next((float(cut) for cut in rounded if below < cut <= above), None)
