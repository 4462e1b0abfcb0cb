"""What a page says to try: the advised threshold, or else where to look."""

from monitor.config.model import Model, Target
from monitor.core.metric_specs import METRICS
from monitor.core.results import FOLDED_SEGMENT_VALUES, Evaluation, Verdict
from monitor.policy.by_figure import is_past_limit

_RECOVERING = "Change nothing yet: the latest labelled rows meet the target."
_NO_THRESHOLD = "No threshold is sure to help."  # the description says why
_ROLL_BACK = "If the model or its inputs changed when it began, roll that back."


def next_step(verdict: Verdict, target: Target, model: Model, evaluation: Evaluation) -> str:
    if verdict.recovering:
        return _RECOVERING
    advice = evaluation.advice
    if verdict.advice and advice and (advice.proposal or advice.recommended):
        return verdict.advice
    steps = [_where_to_look(verdict, target, model, evaluation), _ROLL_BACK]
    return " ".join([_NO_THRESHOLD, *steps] if verdict.advice else steps)


def _where_to_look(verdict: Verdict, target: Target, model: Model, evaluation: Evaluation) -> str:
    if verdict.metric == "labelled_share":
        return (
            "Check that the unlabelled rows reach those who label them, and that their ids match."
        )
    if not METRICS[verdict.metric].needs_labels:
        return "Compare the latest scores and inputs with those from before."
    if model.task == "regression":
        return (
            "Read the largest errors: if they all lean one way, look for a changed unit or scale."
        )
    if model.task == "multiclass":
        mistake = _commonest_mistake(verdict, target, evaluation)
        return mistake or "Read the most confident mistakes for a class that is taken for another."
    return "Read the most confident mistakes for what their inputs share."


def _commonest_mistake(verdict: Verdict, target: Target, evaluation: Evaluation) -> str | None:
    """Only from a matrix that shows the breach: it has all segments, and settled rows alone."""
    settled = verdict.measurement
    if settled is None or settled.value is None or not is_past_limit(target, settled.value):
        return None
    if verdict.subject.segment or target.where:
        return None
    mistakes = {
        (said, truly): rows
        for confusion in evaluation.confusions
        if confusion.window == verdict.window
        for (said, truly), rows in confusion.cells.items()
        if said != truly and rows
    }
    relevant = [
        pair for pair in mistakes if _counts_against(*pair, verdict.metric, settled.of_class)
    ]
    if not relevant:
        return None
    said, truly = max(relevant, key=mistakes.__getitem__)
    if FOLDED_SEGMENT_VALUES in (said, truly):
        return None
    share = mistakes[said, truly] / sum(mistakes[pair] for pair in relevant)
    return (
        f"Start with the rows of class {truly} that were taken for {said}:"
        f" {share:.0%} of the settled mistakes over {verdict.window}."
    )


def _counts_against(said: str, truly: str, metric: str, of_class: str | None) -> bool:
    if of_class is None:
        return True
    if metric == "precision":
        return said == of_class
    if metric == "recall":
        return truly == of_class
    return of_class in (said, truly)
