"""How well a column fits a role, in points for its name and its values.

Zero rules a column out, and a lead of one point is clear (see `Interview.prefer`). The points only
rank the columns: they are set by judgement, and tests/cli/init has the tables that they must fit.
"""

from functools import lru_cache

from monitor.cli.init import vocabulary as vocab
from monitor.cli.init.profile import MOST_CLASSES, Field, Table, words

WEAK_FIT = 0.5  # taken only if nothing fits better
# How well a column fits as the label: one that merely could be is asked about.
_POSSIBLE_LABEL = 1
LIKELY_LABEL = 2
_CLEAR_LABEL = 3

_CATEGORY_UNIQUENESS = 0.2  # below this share of distinct values, a column holds categories
_ID_UNIQUENESS = 0.9  # an id may repeat now and then
_MOST_VERDICTS = 3  # positive, negative and undecided
_MOST_SEGMENT_VALUES = 20
_MOST_NAMED_SEGMENT_VALUES = 200  # as many as get figures of their own
_TIMES_INSPECTED = 9  # a column's times are spelt alike, so a few will do
_UNNAMED_KEY_SHARE = 0.3  # of distinct and of shared values, to join columns not named as keys
_SAGEMAKER_ID = "eventMetadata.inferenceId"  # if a capture has it, ground truth gives it as eventId
_CHANCE_OVERLAP = 0.05  # unrelated columns may share this many of their values


def table_hints(name: str) -> frozenset[str]:
    return words(name) & (
        vocab.PREDICTION_TABLE | vocab.LABEL_TABLE | vocab.POSITIVES_TABLE | vocab.POSITIVE
    )


def is_named_for_labels(table: Table) -> bool:
    return bool(words(table.name) & vocab.LABEL_TABLE)


def means_positive(text: str) -> bool:
    said = words(text)
    is_negated = text.startswith("-") or said & (vocab.NEGATIVE | {"false"})
    return bool(said & (vocab.POSITIVE_CLASS | vocab.POSITIVE | {"t", "y"})) and not is_negated


def holds_predictions(table: Table) -> float:
    """Predictions need a time and an output."""
    output = max(map(_as_output, table.fields), default=0)
    if not output or not any(map(as_time, table.fields)):
        return 0
    points = output
    if words(table.name) & vocab.PREDICTION_TABLE:
        points += 2
    if is_named_for_labels(table):
        points -= 0.9  # not enough to settle the choice alone
    return points


def holds_labels(table: Table, predictions: Table) -> float:
    """A table with no label in it may list only the positives."""
    best = max((as_label_for(field, predictions) for field in table.fields), default=0)
    if table is predictions:
        return best
    if lists_only_positives(table):
        return _CLEAR_LABEL
    if is_named_for_labels(table):
        return best + 2
    return max(best, WEAK_FIT)


def _as_output(field: Field) -> float:
    return max(as_score(field), as_predicted(field))


def _is_dated(field: Field) -> bool:
    """Many a number could be an epoch, so a number needs the name too."""
    return field.is_time and (not field.is_number or bool(field.words & (vocab.TIME | {"created"})))


def as_time(field: Field) -> float:
    if not field.filled and field.words & vocab.TIME:
        return WEAK_FIT
    if not _is_dated(field):
        return 0
    if field.words & (vocab.LABEL_TIME | vocab.OTHER_TIME | {"updated", "modified"}):
        return 1
    points = 2
    if field.words & vocab.PREDICTION_TIME:
        points += 2
    if field.words & {"created", "time", "timestamp", "ts"}:
        points += 1
    has_time_of_day = any(":" in value for value in list(field.values)[:_TIMES_INSPECTED])
    if has_time_of_day or field.is_number:
        points += 1
    return points


def as_label_time(field: Field) -> float:
    if not _is_dated(field) or field.words & vocab.OTHER_TIME:
        return 0
    if field.words & vocab.LABEL_TIME:
        return 4
    if field.words & vocab.PREDICTION_TIME:
        return 0
    if "updated" in field.words:
        return 2.5
    if "created" in field.words:  # a row may be created before its label is known
        return 1.5
    return WEAK_FIT


def as_score(field: Field) -> float:
    is_named = bool(field.words & vocab.SCORE)
    if not field.filled:  # before launch there is only the name
        return (
            WEAK_FIT
            if is_named and not field.words & (vocab.THRESHOLD | vocab.ID | vocab.TIME)
            else 0
        )
    if (
        not field.is_number
        or field.words & (vocab.THRESHOLD | vocab.ID | vocab.LABEL)
        or _is_dated(field)
    ):
        return 0
    if field.is_probability and field.words & vocab.PREDICTED:
        is_named = True
    if field.is_probability and field.distinct > _MOST_VERDICTS:
        points = 2
        if is_named:
            points += 2
        if (
            field.words & (vocab.POSITIVE_CLASS | vocab.POSITIVE)
            and not field.words & vocab.NEGATIVE
        ):
            points += 1
        return points
    if not is_named:
        return 0
    points = 1
    if field.is_continuous:
        points += 1
    if field.words <= vocab.SCORE:
        points += 1
    return points


def _is_key(field: Field) -> bool:
    """`class_id` holds a class, unless each row has its own."""
    is_class = field.words & vocab.CLASS and 0 < field.uniqueness < _CATEGORY_UNIQUENESS
    return bool(field.words & vocab.ID) and not is_class


def as_predicted(field: Field) -> float:
    if not field.words & vocab.PREDICTED:
        return 0
    if field.words & vocab.THRESHOLD or _is_key(field) or _is_dated(field):
        return 0
    is_nested = any(value.startswith(("{", "[")) for value in field.values)
    if is_nested or (field.is_probability and field.distinct > 2):
        return 0
    if field.words & {"predicted", "prediction", "pred"}:
        return 4
    return 3


def as_label(field: Field) -> float:
    if (
        field.words & (vocab.PREDICTED | vocab.SCORE | vocab.THRESHOLD)
        or _is_key(field)
        or _is_dated(field)
    ):
        return 0
    if "correct" in field.words and field.distinct == 2:
        return 0  # whether the model was right is not the true class
    holds_classes = field.distinct <= MOST_CLASSES and not field.is_continuous
    if field.words & vocab.LABEL:
        points = 5
        if holds_classes:
            points += 1
        if field.words <= vocab.LABEL:
            points += 1
        if field.words & {"by", "source", "name", "reason"}:
            points -= 2
        return points
    if not holds_classes:
        return 0
    points = 2 * min(2, len(field.words & vocab.MAYBE_LABEL))
    if 2 <= field.distinct <= _MOST_VERDICTS and not field.words & vocab.SEGMENT:
        points += 1
    return points


def as_label_for(field: Field, predictions: Table) -> float:
    """Whatever its name, a label resembles what is predicted."""
    guesses = [other for other in predictions.fields if as_predicted(other)]
    resembles = any(_resembles(field, guess) for guess in guesses if field not in guesses)
    fit = as_label(field)
    if resembles:
        fit += 2
    if field is logged_class(predictions):
        return LIKELY_LABEL  # any clear label comes first
    if fit and (resembles or _is_named_as_label(field) or _holds_verdicts(field)):
        return max(fit, _CLEAR_LABEL)
    return min(fit, _POSSIBLE_LABEL)


def _is_named_as_label(field: Field) -> bool:
    named = {word for word in field.words if not word.isdigit()}
    if named & (vocab.LABEL - vocab.OFTEN_NO_LABEL):
        return True
    telling = (vocab.LABEL | vocab.MAYBE_LABEL | vocab.POSITIVE) - vocab.QUALIFIER
    neutral = vocab.QUALIFIER | vocab.BESIDE_A_LABEL | vocab.LABEL_TIME | vocab.LABEL_TABLE
    return bool(named & telling) and named - telling <= neutral


def _holds_verdicts(field: Field) -> bool:
    """Such as fraud and legit."""
    if field.distinct > _MOST_VERDICTS:
        return False
    said = frozenset(word for value in field.values for word in words(value))
    return bool(said & vocab.POSITIVE and said & vocab.NEGATIVE)


def _is_yes_or_no(field: Field) -> bool:
    if field.distinct <= 1:
        return False
    return {value.lower() for value in field.values} <= vocab.YES_OR_NO or _holds_verdicts(field)


def may_be_confidence(score: Field) -> bool:
    """A confidence in the likelier of two classes is never below a half, or 50%."""
    if not score.is_number:
        return False
    low = score.low or 0
    return (score.is_probability and low >= 0.5) or (low >= 50 and (score.high or 0) <= 100)


@lru_cache(maxsize=1)  # asked once for each column
def logged_class(table: Table) -> Field | None:
    """A model's output is often logged as `label`, beside the confidence in it."""
    scores = [field for field in table.fields if as_score(field)]
    if not scores or not all(map(may_be_confidence, scores)):
        return None
    if any(map(as_predicted, table.fields)):
        return None
    classes = [field for field in table.fields if field.words and field.words <= vocab.CLASS]
    return classes[0] if len(classes) == 1 else None


def as_threshold(field: Field) -> float:
    if field.is_number and field.words & vocab.THRESHOLD:
        return 3
    return 0


def as_version(field: Field) -> float:
    if field.words in ({"model"}, {"model", "name"}):
        return 4
    if "version" not in field.words or field.words & {"app", "os", "schema", "api", "client"}:
        return 0
    if "model" in field.words:
        return 5
    return 4


def is_amount(field: Field) -> bool:
    return bool(field.words & vocab.AMOUNT) and field.is_number and (field.low or 0) >= 0


def as_segment(field: Field) -> float:
    if (
        field.words & (vocab.LABEL | vocab.PREDICTED | vocab.LABEL_TIME)
        or _is_dated(field)
        or field.is_continuous
    ):
        return 0
    if field.distinct < 2:
        return 0
    points = 0 if field.is_number else 1
    if field.words & vocab.SEGMENT and field.distinct <= _MOST_NAMED_SEGMENT_VALUES:
        return points + 2
    if field.distinct <= _MOST_SEGMENT_VALUES and field.uniqueness < _CATEGORY_UNIQUENESS:
        return points
    return 0


def is_own_id(field: Field) -> bool:
    """A prediction's id, not a customer's."""
    is_named = bool(field.words & vocab.ID) and not field.words & vocab.PERSON
    return is_named and field.uniqueness > _ID_UNIQUENESS


def as_join(ours: Field, theirs: Field, predictions: Table) -> float:
    """How well a column of the predictions and one of the labels fit as their common id."""
    if ours.is_continuous or _is_dated(ours) or _is_dated(theirs):
        return 0
    overlap = len(ours.values & theirs.values) / max(1, min(ours.distinct, theirs.distinct))
    is_named = (ours.words | theirs.words) & vocab.ID
    if not is_named and min(ours.uniqueness, overlap) < _UNNAMED_KEY_SHARE:
        return 0
    points = _join_by_name(ours, theirs, predictions)
    if points < 2 and not overlap:
        return 0
    if overlap > _CHANCE_OVERLAP:
        points += 2
    return points + 2 * ours.uniqueness


def _join_by_name(ours: Field, theirs: Field, predictions: Table) -> float:
    """Two tables' own counters also match, so any other shared name comes before `id`."""
    if ours.name == _SAGEMAKER_ID and theirs.name.startswith("eventMetadata."):
        return 5
    is_bare_id = ours.words <= vocab.ID
    table = {word.removesuffix("s") for word in words(predictions.name)} | {"prediction"}
    if is_bare_id and theirs.words & vocab.ID and theirs.words & table:  # scores.id and score_id
        return 4
    if ours.words != theirs.words:
        return sum(0.4 for field in (ours, theirs) if field.words & vocab.ID)
    if is_bare_id:
        return 2
    return 3.5


def may_be_part_of_key(field: Field) -> bool:
    return not (field.is_continuous or as_label(field) > LIKELY_LABEL or field.words <= vocab.ID)


def class_words(name: str) -> frozenset[str]:
    """The same for the class `cat` and its column, be that cat, p_cat or prob_class_cat."""
    return words(name) - vocab.SCORE - vocab.PREDICTED - {"class"} or words(name)


def lists_only_positives(table: Table) -> bool:
    """A name such as fraud_reports is not enough while some column could be a label."""
    named = words(table.name)
    hinted = named & vocab.POSITIVE or {f"{word}s" for word in named} & vocab.POSITIVES_TABLE
    if named & vocab.POSITIVES_TABLE:  # a chargeback's outcome, won or lost, is not the label
        return not any(_is_named_as_label(field) and _is_yes_or_no(field) for field in table.fields)
    may_hold_label = any(
        as_label(field) > _POSSIBLE_LABEL or _is_yes_or_no(field) for field in table.fields
    )
    return bool(hinted) and not may_hold_label and not is_named_for_labels(table)


def label_repeats(predictions: Table, other: Table) -> bool:
    """A model's output is often logged as `label`, and then the other table has the true one."""
    best = max(predictions.fields, key=lambda field: as_label_for(field, predictions))
    if other is predictions or not best.words <= vocab.CLASS:
        return False
    return any(as_class_of(best, each) for each in other.fields)


def as_class_of(field: Field, label: Field) -> float:
    """A column that holds the label's classes."""
    if field is label or field.distinct < 2:
        return 0
    if len(label.values & field.values) <= label.distinct / 2:
        return 0
    # Any two flags share 0 and 1, so numbers need the names too.
    are_named = all(each.words & (vocab.CLASS | vocab.LABEL) for each in (field, label))
    return float(are_named or not field.is_number)


def _resembles(label: Field, predicted: Field) -> bool:
    if predicted.is_continuous:
        in_range = (predicted.high or 0) / 2 <= (label.high or 0) <= (predicted.high or 0) * 2
        return label.is_number and in_range and not label.words & vocab.ID
    return not label.is_number and len(label.values & predicted.values) > label.distinct / 2
