"""Says why a figure is undefined, and what would give it a value."""

from monitor.core.cells import ABSTAINED, FLAGGED, FN, FP, NO, PASSED, PENDING, TP, cells_where
from monitor.core.formulas import ProbabilityLoss
from monitor.core.metric_specs import METRICS
from monitor.core.times import moment, spoken_duration, spoken_time
from monitor.metrics.backlog import backlog
from monitor.metrics.figures import Figures
from monitor.metrics.outcomes import Outcomes
from monitor.metrics.windowed import WindowedMetrics

NO_ROWS = "There are no predictions in this window."

_CENSORED = (
    "Positive labels vanish exactly at the threshold, so flagged rows seem unable to show their"
    " outcome, as when a blocked payment gets no chargeback. Set predictions.observable to a"
    " column that says which rows could, and predictions.chance if some are let through at random."
)
_NO_TRUE_CLASS = (
    "labels.correct does not say which class a wrong prediction should have been. Give the true"
    " class in labels.label."
)
_DECISION_NAMES = {PASSED: "unflagged", FLAGGED: "flagged", ABSTAINED: "abstained"}
# The ratios that are highest if every flagged row without a label is positive, and their errors.
_KNOWN_ERRORS = {"precision": FP, "recall": FN}
_POSSIBLE_HITS = TP | cells_where([FLAGGED], [PENDING])
# The label profile accepts a wait only once it is under this much of the history.
_SETTLED_WITHIN_PERCENT = 70


def why_undefined(
    windowed: WindowedMetrics,
    figures: Figures,
    window: str,
    metric: str,
    group: int,
    of_class: str | None,
) -> str:
    """`figures` are those of the metric's settled window."""
    if figures.lacks_true_class(metric):
        return _NO_TRUE_CLASS
    spec = METRICS[metric]
    outcomes = figures.outcomes
    has_rows = outcomes.rows[group].any(axis=-1).tolist()  # by decision
    if not any(has_rows):
        if windowed.end(window, metric) < windowed.oldest and windowed.timeline.rows.any():
            return _not_settled(windowed, metric)
        return NO_ROWS
    for decision in spec.label_decisions:
        if outcomes.unrepresented[group, decision]:
            return _not_given_by_labels(windowed, outcomes, window, metric, group, decision)
    in_money = windowed.model.counts_money(metric)
    if in_money and figures.amounts.mostly_lacking(spec.label_decisions)[group]:
        return "Most of these rows have nothing in the column that predictions.amount names."
    scored_abstentions = spec.needs_scores and has_rows[ABSTAINED]
    if not (has_rows[PASSED] or has_rows[FLAGGED] or scored_abstentions):
        return "The model answered no row in this window."
    flagged_only = spec.label_decisions == (FLAGGED,)
    if of_class is not None:
        return (
            f"No labelled row was {'predicted' if flagged_only else 'found'} to be of this class."
        )
    if flagged_only and spec.unit == "ratio" and not has_rows[FLAGGED]:
        return "The model flagged no row in this window."
    if isinstance(spec.formula, ProbabilityLoss) and not figures.probabilities.are_valid[group]:
        return "The scores are not probabilities: some lie outside 0 to 1."
    return spec.if_undefined


def too_few_labels(metric: str, lower: float, upper: float, more_labels: float) -> str:
    """For a figure that its unlabelled rows leave open, between those limits."""
    spec = METRICS[metric]
    doubt = f"it could be anywhere from {spec.spell(lower)} to {spec.spell(upper)}"
    if spec.is_area:
        doubt = "they say too little of how many positives are missed"
    return (
        f"Too few rows have a label to give this figure: {doubt}. It needs about"
        f" {more_labels:,.0f} more labels in this window, or a longer window. `ontarget audit`"
        " chooses the rows to label."
    )


def _not_settled(windowed: WindowedMetrics, metric: str) -> str:
    wait = windowed.wait(metric)
    if "still growing" in windowed.label_profile.bases.values():
        history_needed = wait * 100 // _SETTLED_WITHIN_PERCENT
        earliest = spoken_time(moment(windowed.at + history_needed - wait))
        return (
            "No row has settled yet: labels are still arriving for the oldest predictions, made"
            f" {spoken_duration(wait)} ago. Expect a figure after {earliest} at the earliest, or"
            " declare how long labels take in labels.maturity."
        )
    expected = spoken_time(moment(windowed.oldest + wait))
    return (
        f"No row has settled yet: labels take {spoken_duration(wait)}."
        f" Expect a figure from {expected}."
    )


def _not_given_by_labels(
    windowed: WindowedMetrics,
    outcomes: Outcomes,
    window: str,
    metric: str,
    group: int,
    decision: int,
) -> str:
    labels = windowed.model.labels
    binary = windowed.model.task == "binary"
    rows = f"{_DECISION_NAMES[decision]} rows" if binary else "answered rows"
    if labels.default is not None and windowed.queries.default is None:
        return (
            "The source has no labels at all, so labels.default is not applied."
            " If it has been emptied, restore it."
        )
    if decision == FLAGGED and windowed.queries.selection.censored:
        return _CENSORED
    if windowed.queries.has_unobservable_rows:
        return _unobserved(rows, labels.missing == "unknown")
    if outcomes.beyond_reach[group, decision] and outcomes.labelled_rows[group, decision].any():
        return (
            f"Some of the {rows} get no label: their predictions.chance is 0 or unreadable, or"
            " none of those with such a chance has one. Give every row some chance of a label."
        )
    if not windowed.timeline.labelled.any():
        return "No prediction has a label yet."
    if not outcomes.labelled_rows[group, decision].any() and not labels.constant:
        if windowed.timeline.labelled[decision].any():
            return f"None of the {rows} in this window has a label."
        cause = f"No {rows} ever get a label"
    elif labels.missing == "unknown" and not _is_declared_unknown(windowed):
        cause = f"Some {rows} have no label, and a source of one class makes the others no sample"
    elif labels.missing == "unknown":
        cause = (
            f"Some {rows} have no label, and labels.missing says that the others do not stand"
            " for them"
        )
    elif decision in windowed.unsampled:
        cause = f"The {rows} only ever get one kind of label"
    elif binary and decision == FLAGGED and (queue := backlog(windowed, outcomes, window, group)):
        return queue
    else:
        cause = f"Some of the {rows}, by {_dividers(windowed)}, never get a label"
    bound = _upper_bound(outcomes, metric, group) if binary else ""
    return (
        f"{cause}, so the labels cannot give this figure{bound}. Label a random sample of them, or"
        f" if silence has a meaning, set labels.default: {_likely_default(windowed, decision)} and"
        " labels.maturity."
    )


def _dividers(windowed: WindowedMetrics) -> str:
    """What the strata go by."""
    strata = windowed.strata
    names = []
    if strata.edges:
        names.append("score")
    if strata.families:
        names.append("class")
    names += map(windowed.queries.trait_name, strata.cohorts.traits)
    return " or ".join(dict.fromkeys(names))


def _unobserved(rows: str, unlike_the_rest: bool) -> str:
    if unlike_the_rest:
        return (
            f"predictions.observable is false for some of the {rows}, and labels.missing says that"
            " the others do not stand for them."
        )
    return (
        f"Some of the {rows} have no chance of a label: predictions.observable is false for all"
        " that are like them. Let a random few through, or audit them, and log their `chance`."
    )


def _is_declared_unknown(windowed: WindowedMetrics) -> bool:
    return any(source.missing == "unknown" for source in windowed.model.label_sources)


def _likely_default(windowed: WindowedMetrics, decision: int) -> str:
    """The label that is never written down."""
    if windowed.model.task != "binary":
        return "predicted"
    if windowed.model.labels.constant == "negative":
        return "positive"
    if decision == FLAGGED and windowed.label_profile.one_sided.get(decision) == NO:
        return "positive"
    return "negative"


def _upper_bound(outcomes: Outcomes, metric: str, group: int) -> str:
    """The most that the figure could be, were every missing label in the model's favour."""
    if metric not in _KNOWN_ERRORS:
        return ""
    right = outcomes.totals.rows_in(_POSSIBLE_HITS).rows[group]
    wrong = outcomes.totals.rows_in(_KNOWN_ERRORS[metric]).rows[group]
    if not wrong:
        return ""
    return f" ({metric} is at most {right / (right + wrong):.1%})"
