"""Mistakes that only show between settings. Places are relative to the model."""

from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from functools import reduce

from monitor.config.label_checks import check_labels
from monitor.config.locations import is_on_s3
from monitor.config.model import (
    Labels,
    Model,
    Predictions,
    Target,
    Threshold,
    ThresholdBySegment,
    ThresholdQuery,
)
from monitor.config.probabilities import LARGEST
from monitor.config.problems import Place, Problem
from monitor.config.tag_checks import check_tags, check_target_tags
from monitor.config.urls import backend
from monitor.core.metric_specs import METRICS
from monitor.core.names import exact, folded, suggest
from monitor.core.times import parse_duration

# Each segment column and each window multiplies the counts and the gauges.
MOST_SEGMENTS = 20
MOST_WINDOWS = 20
_ENGINES = ("postgresql", "clickhousedb", "trino")
_PERCENT = 100

_ONLY_FOR: dict[tuple[str, ...], tuple[str, ...]] = {
    ("threshold",): ("binary", "multiclass", "multilabel"),
    ("strict",): ("binary", "multiclass", "multilabel"),
    ("negative_below",): ("binary",),
    ("lower_is_positive",): ("binary",),
    ("costs",): ("binary", "multilabel"),
    ("predictions", "amount"): ("binary",),
    ("predictions", "probabilities"): ("multiclass", "multilabel"),
}


def check_model(
    model: Model, targets: Mapping[int, Target], sources: Mapping[str, object]
) -> Iterator[Problem]:
    """`targets` are by index, with gaps where one was unreadable. `sources` are as written."""
    yield from _within(("predictions",), _location(model.predictions, sources))
    for entry, labels in enumerate(model.label_sources):
        place: Place = ("labels", entry) if model.has_label_list else ("labels",)
        yield from _within(place, _location(labels, sources))
        yield from _within(place, check_labels(model, entry))
    yield from _task(model)
    if model.is_multilabel:
        yield from check_tags(model)
    yield from _costs(model)
    yield from _thresholds(model, sources)
    yield from _windows_and_segments(model)
    yield from _engine(model, sources)
    first_with_name: dict[str, int] = {}
    for index, target in targets.items():
        yield from _within(("targets", index), _target(target, model))
        first = first_with_name.setdefault(target.name, index)
        if first != index:
            clash = f"has the name {target.name!r}, like targets[{first}]"
            yield Problem(("targets", index), f"{clash}; give one of them a `name`")
    for metric, figure in model.reference.items():
        if problem := _unmeasured(metric, model) or _out_of_range(metric, figure):
            yield Problem(("reference", metric), problem)


def _within(place: Place, problems: Iterator[Problem]) -> Iterator[Problem]:
    return (Problem((*place, *problem.place), problem.message) for problem in problems)


def _location(rows: Predictions | Labels, sources: Collection[str]) -> Iterator[Problem]:
    given = [key for key in ("table", "query", "path") if getattr(rows, key) is not None]
    if given == ["query", "path"]:  # a query over the files
        given = ["path"]
    if len(given) > 1:
        yield Problem((given[1],), f"give only one of {' and '.join(given)}")
    elif not given and (rows.source or isinstance(rows, Predictions)):
        yield Problem((), "say where the rows are: `source` with `table` or `query`, or `path`")
    elif given == ["path"] and rows.source:
        yield Problem(("source",), "does not go with `path`; remove one of them")
    elif given and given != ["path"]:
        yield from _source(rows.source, sources)
        if rows.encoding:
            yield Problem(("encoding",), "applies only to files")
    if rows.endpoint and not is_on_s3(rows.path):
        yield Problem(("endpoint",), "applies only to a `path` that starts with s3://")
    if not rows.id:
        yield Problem(("id",), "name at least one column")


def _source(source: str | None, sources: Collection[str]) -> Iterator[Problem]:
    if source is None:
        yield Problem(("source",), "is required: the entry of `sources` to read from")
    elif source not in sources:
        name = source.partition(":")[0]  # the rest of a URL may hold a password
        yield Problem(("source",), f"`sources` has no {name!r}; {suggest(source, sources)}")


def _task(model: Model) -> Iterator[Problem]:
    for place, tasks in _ONLY_FOR.items():
        *sections, key = place
        section = reduce(getattr, sections, model)
        if model.given_task not in tasks and key in section.model_fields_set:
            message = (
                f"applies only to task {' or '.join(tasks)}, and this one is {model.given_task}"
            )
            yield Problem(place, message)
    rows = model.predictions
    if model.task != "multiclass" and rows.score.endswith(f"[{LARGEST}]"):
        remedy = "name each column that is needed, as in probs.fraud"
        yield Problem(
            ("predictions", "probabilities"),
            f"a map needs task multiclass or multilabel; or {remedy}",
        )
    names_a_value = rows.predicted is not None or "score" in rows.model_fields_set
    if model.task == "multiclass" and rows.probabilities is not None:
        if len(rows.probabilities) <= 1:
            yield Problem(
                ("predictions", "probabilities"), "needs a column for each of two or more classes"
            )
        for key in sorted(rows.model_fields_set & {"predicted", "score"}):
            yield Problem(("predictions", key), "does not go with `probabilities`, which gives it")
    elif model.task == "multiclass" and rows.predicted is None:
        yield Problem(("predictions",), "a multiclass model needs `predicted` or `probabilities`")
    elif model.task == "regression" and not names_a_value:
        yield Problem(("predictions", "predicted"), "is required: the column of predicted values")


def _costs(model: Model) -> Iterator[Problem]:
    if model.costs is None or model.predictions.amount:
        return
    for outcome, price in model.costs.prices.items():
        if price.per_amount:
            message = "needs predictions.amount, the column of what each row is worth"
            yield Problem(("costs", outcome, "per_amount"), message)


def _thresholds(model: Model, sources: Collection[str]) -> Iterator[Problem]:
    high = model.threshold
    low = model.negative_below
    if model.task == "binary" and high is None and (model.scored or low is not None):
        forms = "a number, {column: NAME}, {source: NAME, query: SQL} or {by, values, default}"
        yield Problem(
            ("threshold",),
            f"is required: the score from which the model decides positive, as {forms}",
        )
    if model.task == "binary" and model.lower_is_positive and not model.scored:
        yield Problem(("lower_is_positive",), "needs scores: set predictions.score and a threshold")
    for threshold, negative_below in _cut_pairs(high, low):
        if model.direction * (negative_below - threshold) > 0:
            side = "below" if model.lower_is_positive else "above"
            yield Problem(
                ("negative_below",), f"must not be {side} the threshold, {exact(threshold)}"
            )
            break
    for key, cut in (("threshold", high), ("negative_below", low)):
        if isinstance(cut, ThresholdQuery):
            yield from _within((key,), _source(cut.source, sources))


def _cut_pairs(high: Threshold | None, low: Threshold | None) -> Iterator[tuple[float, float]]:
    """The numbers of the two settings that can apply to one row, as far as they are written down."""
    by_segment = [cut for cut in (high, low) if isinstance(cut, ThresholdBySegment)]
    if len({cut.by for cut in by_segment}) > 1:
        return
    for value in ["", *(value for cut in by_segment for value in cut.values)]:
        threshold, negative_below = (_cut_for(cut, value) for cut in (high, low))
        if isinstance(threshold, float) and isinstance(negative_below, float):
            yield threshold, negative_below


def _cut_for(cut: Threshold | None, value: str) -> Threshold | None:
    return cut.values.get(value, cut.default) if isinstance(cut, ThresholdBySegment) else cut


def _windows_and_segments(model: Model) -> Iterator[Problem]:
    windows = model.all_windows
    if not 0 < len(windows) <= MOST_WINDOWS:
        yield Problem(
            ("windows",), f"give from 1 to {MOST_WINDOWS} windows, counting those of the targets"
        )
    elif model.history:
        yield from _within(("history",), _history(model.history, model))
    if len(model.segments) > MOST_SEGMENTS:
        yield Problem(
            ("predictions", "segments"), f"more than the limit of {MOST_SEGMENTS} columns"
        )


def _history(history: timedelta, model: Model) -> Iterator[Problem]:
    longest = max(model.all_windows, key=parse_duration)
    maturity = model.labels.maturity
    if history < parse_duration(longest):
        remedy = "lengthen it, or set shorter `windows`"
        yield Problem((), f"is shorter than the window {longest}; {remedy}")
    elif maturity and history <= maturity:
        yield Problem((), "must be longer than labels.maturity, or no row that is read has settled")


def _engine(model: Model, sources: Mapping[str, object]) -> Iterator[Problem]:
    source = model.predictions.source
    if model.compute == "local":
        return
    elsewhere = [each for each in model.label_sources if not each.inline and each.source != source]
    if source is None or elsewhere:
        yield Problem(("compute",), "`source` needs the predictions and the labels in one database")
        return
    try:
        kind = backend(str(sources[source]).strip())
    except (KeyError, ValueError):  # a missing source or a malformed URL is reported in its place
        return
    if kind not in _ENGINES:
        engines = ", ".join(_ENGINES)
        yield Problem(("compute",), f"`source` works with {engines}; for {kind}, use `local`")


def _target(target: Target, model: Model) -> Iterator[Problem]:
    if (target.min is None) == (target.max is None):
        yield Problem((), "give exactly one of `min` and `max`")
    if target.where and not target.given_name:
        yield Problem(("name",), "is required with `where`, to say which rows the target is about")
    if problem := _unmeasured(target.metric, model):
        yield Problem(("metric",), problem)
        return
    for key, limit in (("min", target.min), ("max", target.max)):
        if limit is not None and (problem := _out_of_range(target.metric, limit)):
            yield Problem((key,), problem)
    if model.is_multilabel:
        yield from check_target_tags(target.with_class_as_segment(), model)
        return
    if target.of_class is None:
        return
    classes = model.predictions.probabilities
    if model.task != "multiclass" or not METRICS[target.metric].per_class:
        per_class = ", ".join(metric.name for metric in METRICS.values() if metric.per_class)
        yield Problem(("class",), f"applies only to {per_class} of a multiclass model")
    elif classes and folded(target.of_class) not in map(folded, classes):
        yield Problem(
            ("class",), f"`probabilities` has no such class; {suggest(target.of_class, classes)}"
        )


def _unmeasured(name: str, model: Model) -> str | None:
    if name in model.metrics and model.hides_true_class and METRICS[name].needs_true_class:
        return f"{name} needs the true class of each mistake, which labels.correct does not give"
    if name in model.metrics:
        return None
    if name not in METRICS:
        return f"{name!r} is not a metric; {suggest(name, model.metrics)}"
    if model.task not in METRICS[name].tasks:
        return f"{name} is not measured for task {model.given_task}; the choices are {', '.join(model.metrics)}"
    if METRICS[name].needs_amounts:
        return f"{name} needs predictions.amount, the column of what each row is worth"
    return f"{name} needs {'predictions.score' if METRICS[name].needs_scores else '`costs`'}"


def _out_of_range(metric: str, figure: float) -> str | None:
    if METRICS[metric].unit != "ratio" or 0 <= figure <= 1:
        return None
    if 1 < figure <= _PERCENT:
        return f"{metric} runs from 0 to 1; for {figure:g}%, write {figure / _PERCENT:g}"
    return f"{metric} runs from 0 to 1"
