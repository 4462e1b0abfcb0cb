"""How well a column fits a role, by its name and its values. Zero rules it out; a lead of one is clear."""

from functools import lru_cache

from monitor.cli.init.profile import MOST_CLASSES, Field, Table, words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PREDICTION_TABLE = _set(
    "prediction predictions preds pred scores score scored scoring inference inferences forecasts"
)
_LABEL_TABLE = _set(
    "label labels truth truths actual actuals outcome outcomes review reviews feedback annotations"
)
_POSITIVES_TABLE = _set(
    "chargebacks disputes defaults conversions clicks cancellations churned confirmed positives"
)
_TIME = _set("time timestamp ts at date datetime dt when on day epoch ms")
_SCORED = _set("scored predicted prediction inference served event request requested score")
_KNOWN = _set(
    "labelled labeled label reviewed decided resolved known confirmed reported closed outcome annotated"
)
_KNOWN |= _set("delivered completed finished arrived settled verified")
_NOT_AN_EVENT = _set("birth born dob signup expires expiry due loaded ingested exported")
_SCORE = _set("score prob proba probability p confidence conf risk likelihood propensity logit")
_SCORE |= _set("scores probs probas probabilities")
_PREDICTED = _set(
    "predicted prediction pred yhat hat guess decision forecast estimate estimated output flagged eta"
)
_LABEL = _set("label truth actual true gt observed obs outcome target")
_MAYBE_LABEL = _set(
    "result y class verdict is was fraud churn churned converted clicked defaulted spam answer status"
)
_MAYBE_LABEL |= _set("fraudulent toxic malicious abusive gold final corrected")
_CLASS = _set("class label category")
_ONLY_QUALIFIES = _set("is was status final gold corrected")  # is_mobile and is_gold are no labels
_BESIDE_A_LABEL = _set("has did ground human manual value id name flag as the")
_OFTEN_NO_LABEL = _set("target true obs")  # as in target_country and true_ip
_THRESHOLD = _set("threshold thresh thr cutoff cut cutpoint")
_ID = _set("id uuid guid key ref reference no number")
_PERSON = _set("user customer account client member device session merchant patient")
_SEGMENT = _set(
    "country region market segment channel platform device tier plan product language locale site"
)
_SEGMENT |= _set("currency")
_POSITIVE_CLASS = _set("1 pos positive true yes")

POSITIVE_WORDS = _set(
    "fraud fraudulent spam churn churned default defaulted bad malicious abuse toxic pos chargeback"
)
POSITIVE_WORDS |= _set("anomaly anomalous outlier")
NEGATIVE_WORDS = _set(
    "legit legitimate ham genuine good benign ok clean normal neg not non no retained stayed paid"
)
NEGATIVE_WORDS |= _set("inlier")
UNDERSTOOD_WORDS = _set("0 1 true false yes no t f y n positive negative")
UNDECIDED_WORDS = _set(
    "pending unknown unsure open unreviewed unlabelled unlabeled skipped inconclusive undecided tbd"
)

# How well a column fits as the label: one that merely could be is asked about.
_POSSIBLE_LABEL = 1
LIKELY_LABEL = 2
_CLEAR_LABEL = 3


def table_hints(name: str) -> frozenset[str]:
    return words(name) & (_PREDICTION_TABLE | _LABEL_TABLE | _POSITIVES_TABLE | POSITIVE_WORDS)


def is_named_for_labels(table: Table) -> bool:
    return bool(words(table.name) & _LABEL_TABLE)


def means_positive(text: str) -> bool:
    said = words(text)
    is_negated = text.startswith("-") or said & (NEGATIVE_WORDS | {"false"})
    return bool(said & (_POSITIVE_CLASS | POSITIVE_WORDS | {"t", "y"})) and not is_negated


def holds_predictions(table: Table) -> float:
    times, outputs = (max(map(fit, table.fields), default=0) for fit in (as_time, _as_output))
    named = words(table.name)
    return (
        times
        and outputs
        and outputs + 2 * bool(named & _PREDICTION_TABLE) - 0.9 * bool(named & _LABEL_TABLE)
    )


def holds_labels(table: Table, predictions: Table) -> float:
    """A table with no label in it may list only the positives."""
    best = max((as_label_for(field, predictions) for field in table.fields), default=0)
    if table is predictions:
        return best
    if lists_only_positives(table):
        return _CLEAR_LABEL
    return max(best + 2 * is_named_for_labels(table), 0.5)


def _as_output(field: Field) -> float:
    return max(as_score(field), as_predicted(field))


def _is_dated(field: Field) -> bool:
    """Many a number could be an epoch, so a number needs the name too."""
    return field.is_time and (not field.is_number or bool(field.words & (_TIME | {"created"})))


def as_time(field: Field) -> float:
    if not _is_dated(field):
        return 0.5 if not field.filled and field.words & _TIME else 0
    doubtful = field.words & (_KNOWN | _NOT_AN_EVENT | {"updated", "modified"})
    precise = any(":" in value for value in list(field.values)[:9]) or field.is_number
    return (
        1
        if doubtful
        else 2
        + 2 * bool(field.words & _SCORED)
        + bool(field.words & {"created", "time", "timestamp", "ts"})
        + precise
    )


def as_label_time(field: Field) -> float:
    if not _is_dated(field) or field.words & _NOT_AN_EVENT:
        return 0
    if field.words & (_KNOWN | _SCORED):
        return 4 * bool(field.words & _KNOWN)
    return (
        2.5 if "updated" in field.words else 1.5 if "created" in field.words else 0.5
    )  # a row may precede its label


def as_score(field: Field) -> float:
    if not field.filled:  # before launch there is only the name
        return 0.5 * bool(field.words & _SCORE and not field.words & (_THRESHOLD | _ID | _TIME))
    if not field.is_number or field.words & (_THRESHOLD | _ID | _LABEL) or _is_dated(field):
        return 0
    named = bool(field.words & _SCORE) or (field.is_probability and bool(field.words & _PREDICTED))
    if field.is_probability and field.distinct > 3:
        of_positives = (
            field.words & (_POSITIVE_CLASS | POSITIVE_WORDS) and not field.words & NEGATIVE_WORDS
        )
        return 2 + 2 * named + bool(of_positives)
    return named * (1 + field.is_continuous + (field.words <= _SCORE))


def _is_key(field: Field) -> bool:
    """`class_id` holds a class, unless each row has its own."""
    return bool(field.words & _ID) and not (field.words & _CLASS and 0 < field.uniqueness < 0.2)


def as_predicted(field: Field) -> float:
    if (
        not field.words & _PREDICTED
        or field.words & _THRESHOLD
        or _is_key(field)
        or _is_dated(field)
    ):
        return 0
    is_nested = any(value.startswith(("{", "[")) for value in field.values)
    return (
        0
        if is_nested or (field.is_probability and field.distinct > 2)
        else 3 + bool(field.words & {"predicted", "prediction", "pred"})
    )


def as_label(field: Field) -> float:
    if field.words & (_PREDICTED | _SCORE | _THRESHOLD) or _is_key(field) or _is_dated(field):
        return 0
    if "correct" in field.words and field.distinct == 2:
        return 0  # whether the model was right is not the true class
    few = field.distinct <= MOST_CLASSES and not field.is_continuous
    if field.words & _LABEL:
        return (
            5
            + few
            + (field.words <= _LABEL)
            - 2 * bool(field.words & {"by", "source", "name", "reason"})
        )
    two_or_three = field.distinct in (2, 3) and not field.words & _SEGMENT
    return few * (2 * min(2, len(field.words & _MAYBE_LABEL)) + two_or_three)


def as_label_for(field: Field, predictions: Table) -> float:
    """Whatever its name, a label resembles what is predicted."""
    guesses = [other for other in predictions.fields if as_predicted(other)]
    resembles = any(_resembles(field, guess) for guess in guesses if field not in guesses)
    fit = as_label(field) + 2 * resembles
    if field is logged_class(predictions):
        return LIKELY_LABEL  # any clear label comes first
    if fit and (resembles or _is_named_as_label(field) or _holds_verdicts(field)):
        return max(fit, _CLEAR_LABEL)
    return min(fit, _POSSIBLE_LABEL)


def _is_named_as_label(field: Field) -> bool:
    named = {word for word in field.words if not word.isdigit()}
    if named & (_LABEL - _OFTEN_NO_LABEL):
        return True
    telling = (_LABEL | _MAYBE_LABEL | POSITIVE_WORDS) - _ONLY_QUALIFIES
    return (
        bool(named & telling)
        and named - telling <= _ONLY_QUALIFIES | _BESIDE_A_LABEL | _KNOWN | _LABEL_TABLE
    )


def _holds_verdicts(field: Field) -> bool:
    """Such as fraud and legit."""
    if field.distinct > 3:
        return False
    said = frozenset(word for value in field.values for word in words(value))
    return bool(said & POSITIVE_WORDS and said & NEGATIVE_WORDS)


def _is_yes_or_no(field: Field) -> bool:
    return field.distinct > 1 and (
        {value.lower() for value in field.values} <= UNDERSTOOD_WORDS or _holds_verdicts(field)
    )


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
    if (
        not scores
        or not all(map(may_be_confidence, scores))
        or any(map(as_predicted, table.fields))
    ):
        return None
    classes = [field for field in table.fields if field.words and field.words <= _CLASS]
    return classes[0] if len(classes) == 1 else None


def as_threshold(field: Field) -> float:
    return 3 * bool(field.is_number and field.words & _THRESHOLD)


def as_version(field: Field) -> float:
    fits = "version" in field.words and not field.words & {"app", "os", "schema", "api", "client"}
    return (
        3 + ("model" in field.words) + fits
        if fits or field.words in ({"model"}, {"model", "name"})
        else 0
    )


def as_segment(field: Field) -> float:
    named = bool(field.words & _SEGMENT)
    fits = 2 <= field.distinct <= (200 if named else 20) and (named or field.uniqueness < 0.2)
    is_an_outcome = field.words & (_LABEL | _PREDICTED | _KNOWN)
    return (
        0
        if not fits or is_an_outcome or _is_dated(field) or field.is_continuous
        else 2 * named + (not field.is_number)
    )


def as_own_id(field: Field) -> float:
    return 3 * bool(field.words & _ID and not field.words & _PERSON and field.uniqueness > 0.9)


def as_join(ours: Field, theirs: Field, predictions: Table) -> float:
    """Two tables' own counters also match, so a column that both name in the same way comes before `id`."""
    if ours.is_continuous or _is_dated(ours) or _is_dated(theirs):
        return 0
    overlap = len(ours.values & theirs.values) / max(1, min(ours.distinct, theirs.distinct))
    keys = bool(ours.words & _ID) + bool(theirs.words & _ID)
    if not keys and (ours.uniqueness < 0.3 or overlap < 0.3):
        return 0
    table = {word.removesuffix("s") for word in words(predictions.name)}
    refers_to_it = (
        ours.words <= _ID
        and bool(theirs.words & _ID)
        and bool(theirs.words & (table | {"prediction"}))
    )
    same = ours.words == theirs.words
    by_name = 4 if refers_to_it else (2 if ours.words <= _ID else 3.5) if same else 0.4 * keys
    return (by_name >= 2 or overlap > 0) and by_name + 2 * (overlap > 0.05) + 2 * ours.uniqueness


def may_be_part_of_key(field: Field) -> bool:
    return not (field.is_continuous or as_label(field) > 2 or field.words <= _ID)


def class_words(name: str) -> frozenset[str]:
    """The same for the class `cat` and its column, be that cat, p_cat or prob_class_cat."""
    return words(name) - _SCORE - _PREDICTED - {"class"} or words(name)


def lists_only_positives(table: Table) -> bool:
    """A name such as fraud_reports is not enough while some column could be a label."""
    named = words(table.name)
    hinted = named & POSITIVE_WORDS or {f"{word}s" for word in named} & _POSITIVES_TABLE
    if named & _POSITIVES_TABLE:  # a chargeback's outcome, won or lost, is not the label
        return not any(_is_named_as_label(field) and _is_yes_or_no(field) for field in table.fields)
    may_hold_label = any(
        as_label(field) > _POSSIBLE_LABEL or _is_yes_or_no(field) for field in table.fields
    )
    return bool(hinted) and not may_hold_label and not is_named_for_labels(table)


def label_repeats(predictions: Table, other: Table) -> bool:
    """A model's output is often logged as `label`, and then the truth is the other table's."""
    best = max(predictions.fields, key=lambda field: as_label_for(field, predictions))
    return (
        other is not predictions
        and best.words <= _CLASS
        and any(as_class_of(best, each) for each in other.fields)
    )


def as_class_of(field: Field, label: Field) -> float:
    """A column that holds the label's classes."""
    if (
        field is label
        or field.distinct < 2
        or len(label.values & field.values) <= label.distinct / 2
    ):
        return 0
    # Any two flags share 0 and 1, so numbers need the names too.
    return float(
        not field.is_number or all(each.words & (_CLASS | _LABEL) for each in (field, label))
    )


def _resembles(label: Field, predicted: Field) -> bool:
    if predicted.is_continuous:
        in_range = (predicted.high or 0) / 2 <= (label.high or 0) <= (predicted.high or 0) * 2
        return label.is_number and in_range and not label.words & _ID
    return not label.is_number and len(label.values & predicted.values) > label.distinct / 2
