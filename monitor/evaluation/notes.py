"""Sentences that a person should read beside the figures."""

from collections.abc import Iterator

from monitor.backends.inventory import Inventory
from monitor.core.metric_specs import METRICS
from monitor.core.results import Measurement
from monitor.core.times import DAY, moment, rfc3339, spoken_duration
from monitor.metrics.windowed import WindowedMetrics


def notes(
    windowed: WindowedMetrics, inventory: Inventory, measured: tuple[Measurement, ...]
) -> tuple[str, ...]:
    return (*inventory.notes, *_staleness(windowed, inventory), *_easy_accuracy(windowed, measured))


def _staleness(windowed: WindowedMetrics, inventory: Inventory) -> Iterator[str]:
    shortest = min(
        (windowed.lengths[target.window] for target in windowed.model.targets),
        default=windowed.longest,
    )
    if inventory.newest is not None and inventory.newest <= windowed.at - max(
        shortest, min(DAY, windowed.longest)
    ):
        whole_second = -(-inventory.newest // 10**6) * 10**6
        yield (
            f"The newest prediction is {spoken_duration(windowed.at - inventory.newest)} old. To see the model as it"
            f" was then, use --at {rfc3339(moment(whole_second + windowed.wait('accuracy')))}"
        )


def _easy_accuracy(windowed: WindowedMetrics, measured: tuple[Measurement, ...]) -> Iterator[str]:
    overall = {
        (each.window, each.metric): each.value
        for each in measured
        if not each.segment and not each.of_class
    }
    spell = METRICS["accuracy"].spell
    for window in sorted(windowed.lengths, key=windowed.lengths.__getitem__, reverse=True):
        accuracy, baseline = (
            overall.get((window, "accuracy")),
            overall.get((window, "baseline_accuracy")),
        )
        if accuracy is None or baseline is None:
            continue
        guess = f"always guessing the commonest class, whose baseline accuracy over {window} is {spell(baseline)}"
        if accuracy <= baseline:
            yield f"Accuracy ({spell(accuracy)}) is no better than {guess}."
        for target in windowed.model.targets:
            if target.metric == "accuracy" and target.bound == "min" and target.limit <= baseline:
                yield f"The target {target.name} ({spell(target.limit)}) would be met by {guess}."
        return
