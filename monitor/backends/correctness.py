"""`correct`: turns a label that says right or wrong into the class that it implies."""

from monitor.config.model import Model
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.model_queries import ModelQueries
from monitor.counts.vocabulary import RIGHT, WRONG, Vocabulary
from monitor.sql.dialect import Dialect


def implied_class(model: Model, vocabulary: Vocabulary, dialect: Dialect, label: str) -> str:
    """SQL over a joined row. A label that is a class already stays as it is.

    It is settled in the join, so that a sweep over other thresholds leaves the truth alone.
    """
    predicted = _prediction(model, vocabulary, dialect)
    other = f"1 - {predicted}"
    if model.hides_true_class:
        other = f"CASE WHEN {predicted} IS NOT NULL THEN {vocabulary.another_class} END"
    cases = f"WHEN {label} = {RIGHT} THEN {predicted} WHEN {label} = {WRONG} THEN {other}"
    return f"CASE {cases} ELSE {label} END"


def _prediction(model: Model, vocabulary: Vocabulary, dialect: Dialect) -> str:
    """The class that was logged, or else the decision. NULL where the model gave none."""
    if model.task == "multiclass" or model.predictions.predicted:
        return "predicted"
    queries = ModelQueries(model, vocabulary, dialect, DecisionRule.of(model, _no_query))
    return f"nullif(least({queries.predicted_class()}, {queries.abstained}), {queries.abstained})"


def _no_query(source: str, query: str) -> float:
    raise AssertionError("the configuration refuses `correct` with a queried threshold")
