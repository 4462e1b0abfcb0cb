"""Series about a model: its figures, verdicts, labels and rows."""

from functools import cache
from itertools import product

from monitor.core.metric_specs import METRICS
from monitor.core.results import Evaluation, Measurement, Verdict
from monitor.views.figures import fold_confusion, headline_metrics, reference_gaps
from monitor.views.gauges.builder import Builder

_CLASSES_IN_CONFUSION = 10  # the series grow as the square of this
_UNIT_SUFFIX = {"ratio": "_ratio", "rows": "_rows", "number": ""}
_FORMS = {
    "{}": "in the latest window whose labels have settled",
    "{}_lower": "lower end of the 95% interval",
    "{}_upper": "upper end of the 95% interval",
    "provisional_{}": "on the rows labelled so far, in the window that ends now",
    "segment_{}": "in one segment",
    "class_{}": "for one class",
    "{}_reference": "as measured offline",
    "{}_reference_gap": "live less offline",
    "estimated_{}": "estimated from scores for the window that ends now",
    "estimated_{}_error": "mean absolute error of past estimates",
}


@cache
def _series(form: str, metric: str) -> tuple[str, str]:
    """The name and the help text."""
    spec = METRICS[metric]
    return form.format(metric) + _UNIT_SUFFIX[spec.unit], f"{spec.meaning}, {_FORMS[form]}."


def _figure(builder: Builder, form: str, metric: str, value: float | None) -> None:
    name, meaning = _series(form, metric)
    builder.gauge(name, value, meaning)


def add_evaluation(model: Builder, evaluation: Evaluation) -> None:
    _add_measurements(model, evaluation)
    _add_verdicts(model, evaluation.verdicts)
    _add_budgets(model, evaluation)
    _add_confusions(model, evaluation)
    _add_thresholds(model, evaluation)
    _add_references(model, evaluation)
    _add_estimates(model, evaluation)
    _add_labels(model, evaluation)
    _add_label_weights(model, evaluation)
    _add_version_segment(model, evaluation)
    _add_rows(model, evaluation)


def _add_measurements(model: Builder, evaluation: Evaluation) -> None:
    # Counts for every metric would treble the series of each segment.
    counted = set(headline_metrics(evaluation))
    where = cache(model.where)
    for each in evaluation.measurements:
        if each.segment is None and each.of_class is None:
            _add_overall(where(window=each.window), each)
            continue
        if each.of_class is None:
            prefix = "segment_"
            part = where(window=each.window, segment=each.segment, segment_value=each.segment_value)
        elif each.segment is None:
            prefix = "class_"
            part = where(window=each.window, **{"class": each.of_class})
        else:
            continue  # a class in a segment is measured for a target, and is in its target_value
        _figure(part, prefix + "{}", each.metric, each.value)
        if each.metric in counted:
            _add_counts(part.where(metric=each.metric), prefix, each)


def _add_overall(window: Builder, each: Measurement) -> None:
    _figure(window, "{}", each.metric, each.value)
    _figure(window, "{}_lower", each.metric, each.lower)
    _figure(window, "{}_upper", each.metric, each.upper)
    _figure(window, "provisional_{}", each.metric, each.provisional)
    metric = window.where(metric=each.metric)
    metric.time(
        "window_end", each.window_end, "The prediction time at which the figure's window ends."
    )
    _add_counts(metric, "", each)


def _add_counts(metric: Builder, prefix: str, each: Measurement) -> None:
    metric.gauge(
        f"{prefix}denominator_rows", each.n, "The rows that the figure rests on, unweighted."
    )
    metric.gauge(
        f"{prefix}numerator_rows", each.hits, "The rows in the figure's numerator, unweighted."
    )


def _add_verdicts(model: Builder, verdicts: tuple[Verdict, ...]) -> None:
    seen = set()
    for verdict in verdicts:
        name, segment, segment_value = verdict.subject
        target = model.where(
            target=name, metric=verdict.metric, window=verdict.window, severity=verdict.severity
        )
        if name not in seen:
            seen.add(name)
            target.gauge("target_limit", verdict.limit, "The target's min or max.")
        subject = target.where(segment=segment, segment_value=segment_value)
        subject.where(status=verdict.status).gauge(
            "target_status", 1, "1 for the target's current status."
        )
        subject.gauge(
            "target_value",
            verdict.measurement and verdict.measurement.value,
            "The figure under the target.",
        )
        if verdict.recovering:
            subject.gauge(
                "target_recovering",
                1,
                "1 while the target is breached but its latest rows meet it.",
            )
        if verdict.degrading:
            subject.gauge(
                "target_degrading",
                1,
                "1 while the latest rows are past the limit, before the target is breached.",
            )
        if not verdict.can_page:
            subject.gauge(
                "target_cannot_page",
                1,
                "1 while too few rows get labels for any drop to be significant.",
            )


def _add_budgets(model: Builder, evaluation: Evaluation) -> None:
    for verdict in evaluation.verdicts:
        if budget := evaluation.budgets.get(verdict.subject):
            name, segment, segment_value = verdict.subject
            target = model.where(
                target=name, metric=verdict.metric, window=verdict.window, severity=verdict.severity
            )
            target.where(segment=segment, segment_value=segment_value).gauge(
                "error_budget_remaining_ratio",
                budget.left,
                "The share of the errors allowed in the latest month that is left.",
            )


def _add_confusions(model: Builder, evaluation: Evaluation) -> None:
    meaning = "Weighted rows of the settled window, by decision and label."
    for confusion in evaluation.confusions:
        if not any(confusion.cells.values()):
            continue
        folded = fold_confusion(confusion, _CLASSES_IN_CONFUSION)
        for decision, label in product(folded.classes, repeat=2):
            cell = model.where(window=confusion.window, decision=decision, label=label)
            cell.gauge("confusion_rows", folded.cells.get((decision, label), 0), meaning)


def _add_thresholds(model: Builder, evaluation: Evaluation) -> None:
    model.gauge("threshold", evaluation.threshold, "The live threshold.")
    model.gauge(
        "negative_below",
        evaluation.negative_below,
        "The live cut below which a score is a negative decision.",
    )
    if advised := evaluation.advice and evaluation.advice.recommended:
        model.gauge(
            "recommended_threshold", advised.threshold, "The threshold that would meet the targets."
        )
        model.gauge(
            "recommended_negative_below", advised.negative_below, "The lower cut that goes with it."
        )


def _add_references(model: Builder, evaluation: Evaluation) -> None:
    for metric, value in evaluation.reference.items():
        _figure(model, "{}_reference", metric, value)
    for each, gap in reference_gaps(evaluation):
        _figure(model.where(window=each.window), "{}_reference_gap", each.metric, gap)


def _add_estimates(model: Builder, evaluation: Evaluation) -> None:
    for estimate in evaluation.estimation.estimates:
        window = model.where(window=estimate.window)
        _figure(window, "estimated_{}", estimate.metric, estimate.value)
        _figure(window, "estimated_{}_error", estimate.metric, estimate.past_error)
    for name, drift in evaluation.estimation.score_drift.items():
        model.where(window=name).gauge(
            "score_drift_ratio", drift, "How far scores differ from the settled period's."
        )


def _add_labels(model: Builder, evaluation: Evaluation) -> None:
    model.gauge(
        "labels_stalled", evaluation.labels_stalled is not None, "1 while labels are overdue."
    )
    for summary in evaluation.label_profile:
        decision = model.where(decision=summary.decision)
        decision.gauge(
            "label_wait_seconds", summary.wait.total_seconds(), "How long labels take to settle."
        )
        decision.gauge(
            "label_expected_share_ratio",
            summary.share,
            "The share of settled rows that ever get a label.",
        )
        for label, wait in summary.wait_by_label.items():
            delays = decision.where(label=label)
            delays.gauge(
                "label_delay_seconds",
                wait.total_seconds(),
                "The 99th percentile of the delay of labels.",
            )


def _add_label_weights(model: Builder, evaluation: Evaluation) -> None:
    for each in evaluation.weighting.decisions if evaluation.weighting else ():
        if each.weights:
            model.where(decision=each.decision).gauge(
                "largest_label_weight",
                max(each.weights),
                "The most rows that one labelled row stands for.",
            )


def _add_version_segment(model: Builder, evaluation: Evaluation) -> None:
    if evaluation.version_column:
        model.where(segment=evaluation.version_column).gauge(
            "version_segment_info", 1, "1 for the segment whose values are the model's versions."
        )


def _add_rows(model: Builder, evaluation: Evaluation) -> None:
    model.gauge(
        "data_missing", evaluation.data_missing is not None, "1 while predictions are overdue."
    )
    model.time(
        "newest_prediction", evaluation.newest_prediction, "The time of the newest prediction."
    )
    model.time(
        "ledger_checked",
        evaluation.checked_at,
        "When the ledger was last compared in full with its sources.",
    )
    for stage, rows in evaluation.rows.items():
        model.where(stage=stage).gauge(
            "ledger_rows", rows, "Rows at each stage from reading to labelling."
        )
    for reason, rows in evaluation.left_out.items():
        model.where(reason=reason).gauge(
            "left_out_rows", rows, "Rows that the figures leave out, by reason."
        )
