"""Recognises a binary model's score that is the confidence in whichever class it predicted."""

from monitor.backends.folding import Ask
from monitor.backends.join import Join
from monitor.core.errors import UserError

_FEWEST_NEGATIVES = 5  # fewer could be decisions that a rule overrode
_NEARLY_ALL = 0.99  # leaves room for a stand-in score, such as 0 or -1, on rows that failed


def refuse_confidences(join: Join, predictions: str, ask: Ask) -> None:
    """`predictions` are coded, as by `Join.predictions`.

    Such a score is never below a half, or 50%, and no threshold on it tells the two predicted classes apart.
    """
    model = join.model
    if model.task != "binary" or not model.scored or not model.predictions.predicted:
        return
    given = f"score * {model.direction}"
    upper_half = f"CASE WHEN {given} BETWEEN 0.5 AND 1 OR {given} BETWEEN 50 AND 100 THEN score END"
    [(scored, in_upper_half, negatives, mean_negative, least_positive)] = ask(
        "SELECT count(score), count(high), count(CASE WHEN predicted = 0 THEN high END),"
        " avg(CASE WHEN predicted = 0 THEN high END), min(CASE WHEN predicted = 1 THEN high END)"
        f" FROM (SELECT predicted, score, {upper_half} AS high FROM ({predictions}) p WHERE predicted IS NOT NULL) p"
    )
    if negatives < _FEWEST_NEGATIVES or in_upper_half < _NEARLY_ALL * scored:
        return
    if (
        least_positive is None
    ):  # the model has flagged nothing, so it shows only against the threshold
        least_positive = model.direction * (
            model.threshold if isinstance(model.threshold, float) else 0.5
        )
    if mean_negative >= least_positive:
        rows = model.predictions
        raise UserError(
            f"predictions.score ({rows.score}) seems to be the confidence in whichever class predictions.predicted"
            f" ({rows.predicted}) names: rows that were predicted negative score"
            f" {model.direction * mean_negative:.3g} on average. To judge by `predicted`, remove `score` and"
            " `threshold`, or work out the positive class's score in a `query`. If the score is right as it is,"
            " remove `predicted`."
        )
