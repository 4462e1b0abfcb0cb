"""Recognises a binary model's score that is the confidence in whichever class it predicted."""

from monitor.backends.rows import Rows
from monitor.config.model import Model
from monitor.core.errors import UserError

_FEWEST_NEGATIVES = 5  # fewer could be decisions that a rule overrode
_NEARLY_ALL = 0.99  # leaves room for a stand-in score, such as 0 or -1, on rows that failed
_USUAL_THRESHOLD = 0.5


def refuse_confidences(model: Model, predictions: str, rows: Rows) -> None:
    """`predictions` is a query from `Join.predictions`.

    Such a score is never below a half, or 50%, and no threshold on it tells the two predicted
    classes apart.
    """
    columns = model.predictions
    if model.task != "binary" or not model.scored or not columns.predicted:
        return
    given = f"score * {model.direction}"
    upper_half = f"CASE WHEN {given} BETWEEN 0.5 AND 1 OR {given} BETWEEN 50 AND 100 THEN score END"
    [(scored, in_upper_half, negatives, mean_negative, least_positive)] = rows.query(
        "SELECT count(score), count(high), count(CASE WHEN predicted = 0 THEN high END),"
        " avg(CASE WHEN predicted = 0 THEN high END), min(CASE WHEN predicted = 1 THEN high END)"
        f" FROM (SELECT predicted, score, {upper_half} AS high FROM ({predictions}) p"
        " WHERE predicted IS NOT NULL) p"
    )
    if negatives < _FEWEST_NEGATIVES or in_upper_half < _NEARLY_ALL * scored:
        return
    if least_positive is None:  # nothing is flagged, so only the threshold can show it
        threshold = model.threshold if isinstance(model.threshold, float) else _USUAL_THRESHOLD
        least_positive = model.direction * threshold
    if mean_negative >= least_positive:
        raise UserError(
            f"predictions.score ({columns.score}) seems to be the confidence in whichever class"
            f" predictions.predicted ({columns.predicted}) names: rows that were predicted negative"
            f" score {model.direction * mean_negative:.3g} on average. To judge by `predicted`,"
            " remove `score` and `threshold`, or work out the positive class's score in a `query`."
            " If the score is right as it is, remove `predicted`."
        )
