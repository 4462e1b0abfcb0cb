"""How figures are spelled for people, in the terminal and on the pages alike."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from monitor.core.metric_specs import METRICS
from monitor.core.names import counted as counted
from monitor.core.names import exact
from monitor.core.results import Estimate, Evaluation, LabelSummary, Measurement, Verdict
from monitor.core.times import spoken_age, spoken_duration
from monitor.views.figures import count_statuses, past_limit

_WAIT_BASIS = {
    "declared": "as declared",
    "label times": "by their label times",
    "labelled share": "by the labelled share",
    "still growing": "so far, and still growing",
}
_VISIBLE_GAP = 5e-4  # half of the last digit of a percentage
_MOST_NAMES = 4  # in a list within a sentence


def plain(name: str) -> str:
    spaced = name.replace("_", " ")
    return spaced.upper() if name in METRICS and METRICS[name].acronym else spaced


def figure(value: float | None, metric: str) -> str:
    return "-" if value is None else METRICS[metric].spell(value)


def interval(measurement: Measurement) -> str:
    if measurement.lower is None or measurement.upper is None:
        return ""
    return " to ".join(
        figure(edge, measurement.metric) for edge in (measurement.lower, measurement.upper)
    )


def counts(measurement: Measurement) -> str:
    if measurement.hits is None or not measurement.n:
        return counted(measurement.n, "row")
    unweighted = measurement.hits / measurement.n
    if measurement.value is not None and abs(unweighted - measurement.value) > _VISIBLE_GAP:
        # The plain counts would seem to contradict the figure.
        return f"{counted(measurement.n, 'row')}, weighted"
    return f"{measurement.hits:,} of {measurement.n:,}"


def difference(change: float, metric: str) -> str:
    """The size of a change, without its sign."""
    if METRICS[metric].is_percentage:
        return f"{abs(change) * 100:.1f} points"
    return figure(abs(change), metric)


def limit(verdict: Verdict) -> str:
    """Never rounded: it is the policy."""
    percentage = METRICS[verdict.metric].is_percentage
    spelled = f"{verdict.limit * 100:.10g}%" if percentage else f"{verdict.limit:,.10g}"
    return f"{'at least' if verdict.bound == 'min' else 'at most'} {spelled}"


def phase(verdict: Verdict) -> str:
    """What the status does not say. A breach often comes before the settled figure shows it."""
    if verdict.recovering:
        return "recovering"
    if verdict.status == "breached" and not past_limit(verdict):
        return "breached in recent rows"
    if verdict.degrading:
        return "degrading"
    return ""


def segment(verdict: Verdict) -> str:
    if verdict.subject.segment is None:
        return ""
    return f"{verdict.subject.segment} = {verdict.subject.segment_value}"


def statuses(verdicts: Iterable[Verdict]) -> str:
    return ", ".join(
        f"{count:,} {plain(status)}" for status, count in count_statuses(verdicts).items()
    )


def negative_side(evaluation: Evaluation, cut: float) -> str:
    return f"negative {'above' if evaluation.lower_is_positive else 'below'} {exact(cut)}"


def setting(evaluation: Evaluation) -> str:
    """The thresholds in force and the rows that they were applied to."""
    parts = []
    if evaluation.threshold is not None:
        parts.append(f"threshold {exact(evaluation.threshold)}")
    if evaluation.negative_below is not None:
        parts.append(negative_side(evaluation, evaluation.negative_below))
    if "predictions" in evaluation.rows:
        parts.append(counted(evaluation.rows["predictions"], "prediction"))
    if "labelled" in evaluation.rows:
        parts.append(f"{evaluation.rows['labelled']:,} labelled")
    return ", ".join(parts)


def label_summary(summary: LabelSummary) -> str:
    rows = f"{summary.decision.capitalize()} decisions"
    if summary.decision == "answered":
        rows = "Answered rows"
    wait = f"settle in {spoken_duration(summary.wait)}" if summary.wait else "need no wait"
    sentence = f"{rows} {wait} ({_WAIT_BASIS[summary.basis]})"
    if summary.share is not None:
        sentence += f"; {figure(summary.share, 'labelled_share')} get a label"
    return f"{sentence}."


def up_to(window_end: datetime | None, at: datetime) -> str:
    """Where a window ends. Nothing is said of one that ends at the evaluation time."""
    if window_end is None or window_end >= at:
        return ""
    return f"up to {spoken_age(window_end, at)}"


def value_up_to(measurement: Measurement | None, at: datetime) -> str:
    if measurement is None or measurement.value is None:
        return ""
    return up_to(measurement.window_end, at)


def settled_lags(evaluation: Evaluation, measurements: Iterable[Measurement]) -> str:
    """How far back the windows of these figures end, where that is not now."""
    metrics: dict[str, list[str]] = {}
    for each in measurements:
        if each.value is not None and each.window_end < evaluation.at:
            lag = spoken_duration(evaluation.at - each.window_end)
            metrics.setdefault(lag, []).append(each.metric)
    if not metrics:
        return ""
    lags = "; ".join(f"{lag} ago for {_some(names)}" for lag, names in metrics.items())
    return (
        f"Windows end where labels have settled: {lags}."
        " Provisional counts the labels in so far, up to now."
    )


def estimate(estimated: Estimate) -> str:
    record = "no record yet"
    if estimated.past_error is not None:
        record = f"past error {difference(estimated.past_error, estimated.metric)}"
    return f"{figure(estimated.value, estimated.metric)} ({record})"


def gap(value: float, reference: float, metric: str) -> str:
    side = "below" if value < reference else "above"
    size = difference(value - reference, metric)
    return f"{size} {side} the reference of {figure(reference, metric)}"


def left_out(evaluation: Evaluation) -> str:
    return ", ".join(
        f"{plain(reason)} ({rows:,})" for reason, rows in evaluation.left_out.items() if rows
    )


def cautions(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """What is wrong apart from the verdicts, each with a heading."""
    if evaluation.data_missing:
        yield "Data missing", evaluation.data_missing
    if evaluation.labels_stalled:
        yield "Labels stalled", evaluation.labels_stalled
    for warning in evaluation.estimation.warnings.values():
        yield "Early warning", warning


def undefined_reasons(measurements: Iterable[Measurement]) -> list[str]:
    """Each reason once, after the figures that it explains."""
    explained: dict[str, list[Measurement]] = {}
    for each in measurements:
        if each.value is None and each.reason:
            explained.setdefault(each.reason, []).append(each)
    reasons = []
    for reason, figures in explained.items():
        metrics = _some(each.metric for each in figures)
        windows = _some(each.window for each in figures)
        reasons.append(f"{metrics} ({windows}): {reason}")
    return reasons


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= _MOST_NAMES:
        return ", ".join(distinct)
    shown = distinct[: _MOST_NAMES - 1]
    return f"{', '.join(shown)} and {len(distinct) - len(shown)} more"
