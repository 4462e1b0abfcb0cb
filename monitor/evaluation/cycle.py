"""From counted rows to an Evaluation. `run`, `check` and `backtest` all come through here, and it does no other I/O."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from monitor.backends.cache import Tally
from monitor.backends.inventory import Inventory
from monitor.config.model import Model
from monitor.core.metric_specs import METRICS
from monitor.core.results import CalibrationBin, Evaluation, Measurement, PastIncidents, Patience, Standing
from monitor.core.times import DAY, WEEK, micros, moment, rfc3339, spoken_duration, spoken_time
from monitor.counts.model_queries import YES, Reading, Strata
from monitor.counts.query import Counter
from monitor.labels.arrivals import NIGHTLY_AGE, Sightings
from monitor.labels.silence import unusual_silence
from monitor.metrics.figures import calls_judged
from monitor.metrics.measurements import confusion, measure
from monitor.metrics.windowed import Scene, length_of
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
        self.tally = Tally(counter)
        self._strata: tuple[Strata, int, Cuts, int] | None = None  # with when, under which cuts and at which version
        self._memory = Memory()
        self._predictions, self._labels = Sightings(), Sightings()

    def scene(
        self, inventory: Inventory, cuts: Cuts, at: int, since: int, breakdowns: tuple[str, ...], standing: Standing
    ) -> Scene:
        counter = self.tally.counter
        self.tally.advance(Reading(self.model, inventory.vocabulary, counter.dialect, *cuts), at, since)
        self._predictions.note(at, inventory.newest if inventory.rows else None)
        self._labels.note(at, inventory.rows.get("labelled"), at - since)
        strata, learned = None, at
        if self._strata and self._strata[2:] == (cuts, counter.version - 1) and abs(at - self._strata[1]) < DAY:
            strata, learned = self._strata[:2]
        seen_silence = partial(self._labels.silence, at, standing.stall)
        scene = Scene(self.tally, inventory.oldest, breakdowns, strata, seen_silence)
        self._strata = scene.strata, learned, cuts, counter.version
        return scene

    def alerting(self, scene: Scene, inventory: Inventory, standing: Standing) -> Evaluation:
        """Just what alerts depend on."""
        age = scene.at - (inventory.newest or scene.at)
        patience = Patience(
            self._predictions.patience(scene.at, age, standing.patience.predictions),
            self._labels.patience(scene.at, scene.habits.stalled_for, standing.patience.labels),
        )
        data_missing = _data_missing(scene, inventory.newest, self._predictions, patience.predictions or 0)
        if inventory.newest is None and standing.data_missing:
            data_missing = "Predictions had stopped, and now the source has none at all."
        stall = None
        if not self.model.labels.time:
            stall = self._labels.stall(scene.at, scene.habits.stalled_for, standing.stall)
        _recall(self._memory, standing.past_incidents)
        verdicts, label_footing = safeguarded(scene, judge(scene, standing, self._memory), standing)
        return Evaluation(
            self.name,
            moment(scene.at),
            (),
            verdicts,
            scene.reading.cut,
            scene.reading.low_cut,
            lower_is_positive=self.model.lower_is_positive,
            data_missing=data_missing,
            awaiting_first_load=patience.predictions is None and 0 < age <= NIGHTLY_AGE,
            labels_stalled=_labels_stalled(scene, self._labels, patience.labels or 0),
            patience=patience,
            stall=stall,
            label_footing=label_footing,
            past_incidents=_past_incidents(self._memory),
        )

    def evaluation(self, scene: Scene, inventory: Inventory, standing: Standing) -> Evaluation:
        measured = tuple(measurements(scene))
        alerting = self.alerting(scene, inventory, standing)
        measured = without_spoilt(measured, alerting.verdicts)
        return replace(
            alerting,
            measurements=measured,
            checked_at=None if inventory.checked is None else moment(inventory.checked),
            newest_prediction=None if inventory.newest is None else moment(inventory.newest),
            rows=inventory.rows,
            left_out=inventory.left_out,
            habits=scene.habits.report(scene.timeline, scene.reading),
            confusions=tuple(filter(None, (confusion(scene, window) for window in scene.lengths))),
            calibration=_calibration(scene),
            reference=self.model.reference,
            notes=(*inventory.notes, *_staleness(scene, inventory), *_easy_accuracy(scene, measured)),
        )


def measurements(scene: Scene) -> Iterator[Measurement]:
    model = scene.model
    classed = {target.by for target in model.targets if target.of_class} | {None}
    for window in sorted(scene.lengths, key=scene.lengths.__getitem__):
        for by in (None, *scene.breakdowns):
            for metric in model.metrics:
                yield from measure(scene, window, metric, by)
            for metric in model.metrics if model.task == "multiclass" and by in classed else ():
                if METRICS[metric].per_class:
                    yield from measure(scene, window, metric, by, per_class=True)


def _recall(memory: Memory, stored: tuple[PastIncidents, ...]) -> None:
    """What is stored wins: a restart has no memory, and a follower's lacks the incidents that the leader ended."""
    for past in stored:
        memory.stale[past.subject] = past.stale
        if past.closed is not None:
            memory.closed[past.subject] = past.closed


def _past_incidents(memory: Memory) -> tuple[PastIncidents, ...]:
    return tuple(PastIncidents(subject, stale, memory.closed.get(subject)) for subject, stale in memory.stale.items())


def _calibration(scene: Scene) -> tuple[CalibrationBin, ...]:
    if not scene.lengths or "brier" not in scene.model.metrics:
        return ()
    figures = scene.trusted(max(scene.lengths, key=scene.lengths.__getitem__), "brier")
    return () if figures.outcomes.blind[-1, calls_judged("brier")].any() else figures.probabilities.bins()


def _data_missing(scene: Scene, newest: int | None, seen: Sightings, patience: int) -> str | None:
    timeline = scene.timeline
    if newest is None or scene.at - newest <= micros(scene.model.predictions.max_silence):
        return None
    if newest > scene.tally.since and not unusual_silence(timeline.rows.sum(axis=0), timeline.width, scene.at):
        return None
    if scene.at - newest <= patience or seen.on_schedule(scene.at):
        return None
    return (
        f"No prediction has come for {spoken_duration(scene.at - newest)}, since {spoken_time(moment(newest))}."
        " This model is not usually so quiet at this time."
    )


def _labels_stalled(scene: Scene, seen: Sightings, patience: int) -> str | None:
    habits, timeline = scene.habits, scene.timeline
    waiting = slice(timeline.upto(scene.at - habits.wait()), None)
    if habits.stalled_for <= micros(scene.model.labels.max_silence):
        return None
    every_kind = len(habits.stalled_truths) > 1
    if (timeline.rows[:, waiting] == timeline.labelled[:, waiting]).all() or (
        every_kind and (habits.stalled_for <= patience or seen.on_schedule(scene.at))
    ):
        return None
    kind = "label"
    if not every_kind and scene.model.task != "regression" and not scene.model.labels.constant:
        kinds = ("negative label", "positive label") if scene.model.task == "binary" else ("correction", "confirmation")
        kind = kinds[habits.stalled_truths[0] == YES]
    return (
        f"No {kind} has come for {spoken_duration(habits.stalled_for)}, since"
        f" {spoken_time(moment(scene.at - habits.stalled_for))}, which is out of their usual rhythm."
        " The figures stay where labels last settled, and rows without a label count as correct."
    )


def _staleness(scene: Scene, inventory: Inventory) -> Iterator[str]:
    shortest = min((scene.lengths[target.window] for target in scene.model.targets), default=scene.longest)
    if inventory.newest is not None and inventory.newest <= scene.at - max(shortest, min(DAY, scene.longest)):
        whole_second = -(-inventory.newest // 10**6) * 10**6
        yield (
            f"The newest prediction is {spoken_duration(scene.at - inventory.newest)} old. To see the model as it was"
            f" then, use --at {rfc3339(moment(whole_second + scene.wait('accuracy')))}"
        )


def _easy_accuracy(scene: Scene, measured: tuple[Measurement, ...]) -> Iterator[str]:
    overall = {(each.window, each.metric): each.value for each in measured if not each.segment and not each.of_class}
    spell = METRICS["accuracy"].spell
    for window in sorted(scene.lengths, key=scene.lengths.__getitem__, reverse=True):
        accuracy, baseline = overall.get((window, "accuracy")), overall.get((window, "baseline_accuracy"))
        if accuracy is None or baseline is None:
            continue
        guess = f"always guessing the commonest class, whose baseline accuracy over {window} is {spell(baseline)}"
        if accuracy <= baseline:
            yield f"Accuracy ({spell(accuracy)}) is no better than {guess}."
        for target in scene.model.targets:
            if target.metric == "accuracy" and target.bound == "min" and target.limit <= baseline:
                yield f"The target {target.name} ({spell(target.limit)}) would be met by {guess}."
        return
