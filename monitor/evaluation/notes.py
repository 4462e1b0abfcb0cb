"""Sentences that a person should read beside the figures."""

from collections.abc import Iterator

from monitor.backends.inventory import Inventory
from monitor.core.metric_specs import METRICS
from monitor.core.names import choices
from monitor.core.results import Measurement
from monitor.core.times import DAY, SECOND, length_of, moment, rfc3339, spoken_duration
from monitor.counts.vocabulary import MOST_SEGMENT_VALUES, samples
from monitor.metrics.backlog import unsettled_backlog
from monitor.metrics.dependence import at_length, measured_on
from monitor.metrics.windowed import WindowedMetrics


def notes(
    windowed: WindowedMetrics, inventory: Inventory, measured: tuple[Measurement, ...]
) -> tuple[str, ...]:
    return (
        *inventory.notes,
        *_staleness(windowed, inventory),
        *_segment_thresholds(windowed),
        *_cohorts(windowed),
        *_backlog(windowed, measured),
        *_selection(windowed),
        *_entities(windowed),
        *_accuracy_of_guessing(windowed, measured),
    )


def _staleness(windowed: WindowedMetrics, inventory: Inventory) -> Iterator[str]:
    if inventory.newest is None:
        return
    lengths = [windowed.lengths[target.window] for target in windowed.model.targets]
    shortest = min(lengths, default=windowed.longest)
    age = windowed.at - inventory.newest
    if age < max(shortest, min(DAY, windowed.longest)):
        return
    whole_second = -(-inventory.newest // SECOND) * SECOND
    settled = moment(whole_second + windowed.wait("accuracy"))
    yield (
        f"The newest prediction is {spoken_duration(age)} old."
        f" To see the model as it was then, use --at {rfc3339(settled)}"
    )


def _segment_thresholds(windowed: WindowedMetrics) -> Iterator[str]:
    """A misspelt value would otherwise leave its rows at the default without a word."""
    vocabulary = windowed.queries.vocabulary
    for key, cut in windowed.model.segment_thresholds.items():
        index = windowed.model.segments.index(cut.by)
        known = vocabulary.segment_values[index]
        absent = [value for value in cut.values if not vocabulary.codes_spelt_like(index, [value])]
        if absent and 0 < len(known) < MOST_SEGMENT_VALUES:
            yield (
                f"No row has the {cut.by} {samples(absent)}, which {key}.values lists;"
                f" {choices(absent[0], known)}."
            )


def _selection(windowed: WindowedMetrics) -> Iterator[str]:
    model = windowed.model
    has_chance = model.predictions.chance or model.labels.chance
    if has_chance and model.labels.default and not model.predictions.observable:
        yield (
            "`chance` has no effect, since labels.default gives every row a label. If only the"
            " chosen rows can show their outcome, name them in predictions.observable."
        )


def _entities(windowed: WindowedMetrics) -> Iterator[str]:
    model = windowed.model
    metric = "mae" if model.task == "regression" else "accuracy"
    effects = windowed.by_entity.of(measured_on(metric, model.task))
    if not effects:
        return
    rows = [
        f"{at_length(effects, length):.1f} over {window}"
        for window, length in windowed.lengths.items()
    ]
    if not model.predictions.entity:
        yield (
            "Figures without a class pool the decisions on all tags, so each row counts once for"
            " each tag. Their intervals and verdicts allow for the tags of a row going together."
        )
        return
    yield (
        f"Intervals and verdicts allow for rows that share their {model.predictions.entity}."
        f" The rows that count as one, for {metric}: {', '.join(rows)}."
    )


def _cohorts(windowed: WindowedMetrics) -> Iterator[str]:
    if traits := windowed.strata.cohorts.traits:
        names = " and ".join(map(windowed.queries.trait_name, traits))
        yield f"The share of rows that get a label differs by {names}. The weights allow for that."


def _backlog(windowed: WindowedMetrics, measured: tuple[Measurement, ...]) -> Iterator[str]:
    """Where precision is undefined, its reason says this instead."""
    if windowed.model.task != "binary" or "roc_auc" not in windowed.model.metrics:
        return
    windows = [
        each.window
        for each in measured
        if each.metric == "precision" and not each.segment and each.value is not None
    ]
    if windows and (note := unsettled_backlog(windowed, min(windows, key=length_of))):
        yield note


def _accuracy_of_guessing(
    windowed: WindowedMetrics, measured: tuple[Measurement, ...]
) -> Iterator[str]:
    overall = {
        (each.window, each.metric): each.value
        for each in measured
        if not each.segment and not each.of_class
    }
    spell = METRICS["accuracy"].spell
    for window in sorted(windowed.lengths, key=windowed.lengths.__getitem__, reverse=True):
        accuracy = overall.get((window, "accuracy"))
        baseline = overall.get((window, "baseline_accuracy"))
        if accuracy is None or baseline is None:
            continue
        guess = (
            "always guessing the commonest class,"
            f" whose baseline accuracy over {window} is {spell(baseline)}"
        )
        if accuracy <= baseline:
            yield f"Accuracy ({spell(accuracy)}) is no better than {guess}."
        for target in windowed.model.targets:
            if target.metric == "accuracy" and target.bound == "min" and target.limit <= baseline:
                yield f"The target {target.name} ({spell(target.limit)}) would be met by {guess}."
        return
