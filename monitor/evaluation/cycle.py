"""From counted rows to an Evaluation. `run`, `check` and `backtest` all come through here, and it does no other I/O."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from monitor.backends.cache import CountCache
from monitor.backends.inventory import Inventory
from monitor.config.model import Model
from monitor.core.metric_specs import METRICS
from monitor.core.results import CalibrationBin, Evaluation, Measurement, OpenAlerts, PastIncidents, Patience
from monitor.core.times import DAY, WEEK, micros, moment, rfc3339, spoken_duration, spoken_time
from monitor.counts.model_queries import YES, ModelQueries, Strata
from monitor.counts.query import Counter
from monitor.labels.arrivals import NIGHTLY_AGE, ArrivalLog
from monitor.labels.silence import unusual_silence
from monitor.metrics.figures import decisions_judged
from monitor.metrics.measurements import confusion, measure
from monitor.metrics.windowed import WindowedMetrics, length_of
from monitor.policy.safeguards import safeguarded, without_spoilt
from monitor.policy.verdicts import Memory, judge

Cuts = tuple[float | None, float | None]  # the threshold and negative_below, where they are one number for all rows


def history_needed(model: Model, wait: int) -> int:
    """How far back rows are read, when labels take `wait`."""
    if model.history:
        return micros(model.history)
    wait = wait if model.labels.maturity is None else micros(model.labels.maturity)
    days = -(-(max(map(length_of, model.all_windows), default=0) + 2 * wait + 2 * WEEK) // DAY)
    return max(30, days) * DAY


class Assessor:
    def __init__(self, name: str, model: Model, counter: Counter) -> None:
        self.name, self.model = name, model
        self.cache = CountCache(counter)
        self._strata: tuple[Strata, int, Cuts, int] | None = None  # with when, under which cuts and at which version
        self._memory = Memory()
        self._predictions, self._labels = ArrivalLog(), ArrivalLog()

    def windowed(
        self,
        inventory: Inventory,
        cuts: Cuts,
        at: int,
        since: int,
        breakdowns: tuple[str, ...],
        open_alerts: OpenAlerts,
    ) -> WindowedMetrics:
        counter = self.cache.counter
        self.cache.advance(ModelQueries(self.model, inventory.vocabulary, counter.dialect, *cuts), at, since)
        self._predictions.note(at, inventory.newest if inventory.rows else None)
        self._labels.note(at, inventory.rows.get("labelled"), at - since)
        strata, learned = None, at
        if self._strata and self._strata[2:] == (cuts, counter.version - 1) and abs(at - self._strata[1]) < DAY:
            strata, learned = self._strata[:2]
        seen_silence = partial(self._labels.silence, at, open_alerts.stall)
        windowed = WindowedMetrics(self.cache, inventory.oldest, breakdowns, strata, seen_silence)
        self._strata = windowed.strata, learned, cuts, counter.version
        return windowed

    def alerting(self, windowed: WindowedMetrics, inventory: Inventory, open_alerts: OpenAlerts) -> Evaluation:
        """Just what alerts depend on."""
        age = windowed.at - (inventory.newest or windowed.at)
        patience = Patience(
            self._predictions.patience(windowed.at, age, open_alerts.patience.predictions),
            self._labels.patience(windowed.at, windowed.label_profile.stalled_for, open_alerts.patience.labels),
        )
        data_missing = _data_missing(windowed, inventory.newest, self._predictions, patience.predictions or 0)
        if inventory.newest is None and open_alerts.data_missing:
            data_missing = "Predictions had stopped, and now the source has none at all."
        stall = None
        if not self.model.labels.time:
            stall = self._labels.stall(windowed.at, windowed.label_profile.stalled_for, open_alerts.stall)
        _recall(self._memory, open_alerts.past_incidents)
        verdicts, label_footing = safeguarded(windowed, judge(windowed, open_alerts, self._memory), open_alerts)
        return Evaluation(
            self.name,
            moment(windowed.at),
            (),
            verdicts,
            windowed.queries.cut,
            windowed.queries.low_cut,
            lower_is_positive=self.model.lower_is_positive,
            data_missing=data_missing,
            awaiting_first_load=patience.predictions is None and 0 < age <= NIGHTLY_AGE,
            labels_stalled=_labels_stalled(windowed, self._labels, patience.labels or 0),
            patience=patience,
            stall=stall,
            label_footing=label_footing,
            past_incidents=_past_incidents(self._memory),
        )

    def evaluation(self, windowed: WindowedMetrics, inventory: Inventory, open_alerts: OpenAlerts) -> Evaluation:
        measured = tuple(measurements(windowed))
        alerting = self.alerting(windowed, inventory, open_alerts)
        measured = without_spoilt(measured, alerting.verdicts)
        return replace(
            alerting,
            measurements=measured,
            checked_at=None if inventory.checked is None else moment(inventory.checked),
            newest_prediction=None if inventory.newest is None else moment(inventory.newest),
            rows=inventory.rows,
            left_out=inventory.left_out,
            label_profile=windowed.label_profile.report(windowed.timeline, windowed.queries),
            confusions=tuple(filter(None, (confusion(windowed, window) for window in windowed.lengths))),
            calibration=_calibration(windowed),
            reference=self.model.reference,
            notes=(*inventory.notes, *_staleness(windowed, inventory), *_easy_accuracy(windowed, measured)),
        )


def measurements(windowed: WindowedMetrics) -> Iterator[Measurement]:
    model = windowed.model
    classed = {target.by for target in model.targets if target.of_class} | {None}
    for window in sorted(windowed.lengths, key=windowed.lengths.__getitem__):
        for by in (None, *windowed.breakdowns):
            for metric in model.metrics:
                yield from measure(windowed, window, metric, by)
            for metric in model.metrics if model.task == "multiclass" and by in classed else ():
                if METRICS[metric].per_class:
                    yield from measure(windowed, window, metric, by, per_class=True)


def _recall(memory: Memory, stored: tuple[PastIncidents, ...]) -> None:
    """What is stored wins: a restart has no memory, and a follower's lacks the incidents that the leader ended."""
    for past in stored:
        memory.stale[past.subject] = past.stale
        if past.closed is not None:
            memory.closed[past.subject] = past.closed


def _past_incidents(memory: Memory) -> tuple[PastIncidents, ...]:
    return tuple(PastIncidents(subject, stale, memory.closed.get(subject)) for subject, stale in memory.stale.items())


def _calibration(windowed: WindowedMetrics) -> tuple[CalibrationBin, ...]:
    if not windowed.lengths or "brier" not in windowed.model.metrics:
        return ()
    figures = windowed.trusted(max(windowed.lengths, key=windowed.lengths.__getitem__), "brier")
    return () if figures.outcomes.blind[-1, decisions_judged("brier")].any() else figures.probabilities.bins()


def _data_missing(windowed: WindowedMetrics, newest: int | None, seen: ArrivalLog, patience: int) -> str | None:
    timeline = windowed.timeline
    if newest is None or windowed.at - newest <= micros(windowed.model.predictions.max_silence):
        return None
    if newest > windowed.cache.since and not unusual_silence(timeline.rows.sum(axis=0), timeline.width, windowed.at):
        return None
    if windowed.at - newest <= patience or seen.on_schedule(windowed.at):
        return None
    return (
        f"No prediction has come for {spoken_duration(windowed.at - newest)}, since {spoken_time(moment(newest))}."
        " This model is not usually so quiet at this time."
    )


def _labels_stalled(windowed: WindowedMetrics, seen: ArrivalLog, patience: int) -> str | None:
    label_profile, timeline = windowed.label_profile, windowed.timeline
    waiting = slice(timeline.upto(windowed.at - label_profile.wait()), None)
    if label_profile.stalled_for <= micros(windowed.model.labels.max_silence):
        return None
    every_kind = len(label_profile.stalled_labels) > 1
    if (timeline.rows[:, waiting] == timeline.labelled[:, waiting]).all() or (
        every_kind and (label_profile.stalled_for <= patience or seen.on_schedule(windowed.at))
    ):
        return None
    kind = "label"
    if not every_kind and windowed.model.task != "regression" and not windowed.model.labels.constant:
        kinds = (
            ("negative label", "positive label") if windowed.model.task == "binary" else ("correction", "confirmation")
        )
        kind = kinds[label_profile.stalled_labels[0] == YES]
    return (
        f"No {kind} has come for {spoken_duration(label_profile.stalled_for)}, since"
        f" {spoken_time(moment(windowed.at - label_profile.stalled_for))}, which is out of their usual rhythm."
        " The figures stay where labels last settled, and rows without a label count as correct."
    )


def _staleness(windowed: WindowedMetrics, inventory: Inventory) -> Iterator[str]:
    shortest = min((windowed.lengths[target.window] for target in windowed.model.targets), default=windowed.longest)
    if inventory.newest is not None and inventory.newest <= windowed.at - max(shortest, min(DAY, windowed.longest)):
        whole_second = -(-inventory.newest // 10**6) * 10**6
        yield (
            f"The newest prediction is {spoken_duration(windowed.at - inventory.newest)} old. To see the model as it was"
            f" then, use --at {rfc3339(moment(whole_second + windowed.wait('accuracy')))}"
        )


def _easy_accuracy(windowed: WindowedMetrics, measured: tuple[Measurement, ...]) -> Iterator[str]:
    overall = {(each.window, each.metric): each.value for each in measured if not each.segment and not each.of_class}
    spell = METRICS["accuracy"].spell
    for window in sorted(windowed.lengths, key=windowed.lengths.__getitem__, reverse=True):
        accuracy, baseline = overall.get((window, "accuracy")), overall.get((window, "baseline_accuracy"))
        if accuracy is None or baseline is None:
            continue
        guess = f"always guessing the commonest class, whose baseline accuracy over {window} is {spell(baseline)}"
        if accuracy <= baseline:
            yield f"Accuracy ({spell(accuracy)}) is no better than {guess}."
        for target in windowed.model.targets:
            if target.metric == "accuracy" and target.bound == "min" and target.limit <= baseline:
                yield f"The target {target.name} ({spell(target.limit)}) would be met by {guess}."
        return
