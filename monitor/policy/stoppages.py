"""Whether a model's predictions, or its labels, have stopped coming."""

from monitor.core.times import micros, moment, spoken_duration, spoken_time
from monitor.counts.model_queries import YES
from monitor.labels.arrivals import ArrivalLog
from monitor.labels.silence import unusual_silence
from monitor.metrics.windowed import WindowedMetrics


def data_missing(
    windowed: WindowedMetrics, newest: int | None, seen: ArrivalLog, patience: int
) -> str | None:
    timeline = windowed.timeline
    if newest is None or windowed.at - newest <= micros(windowed.model.predictions.max_silence):
        return None
    if newest > windowed.scope.since and not unusual_silence(
        timeline.rows.sum(axis=0), timeline.width, windowed.at
    ):
        return None
    if windowed.at - newest <= patience or seen.on_schedule(windowed.at):
        return None
    return (
        f"No prediction has come for {spoken_duration(windowed.at - newest)}, since {spoken_time(moment(newest))}."
        " This model is not usually so quiet at this time."
    )


def labels_stalled(windowed: WindowedMetrics, seen: ArrivalLog, patience: int) -> str | None:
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
    if (
        not every_kind
        and windowed.model.task != "regression"
        and not windowed.model.labels.constant
    ):
        kinds = (
            ("negative label", "positive label")
            if windowed.model.task == "binary"
            else ("correction", "confirmation")
        )
        kind = kinds[label_profile.stalled_labels[0] == YES]
    return (
        f"No {kind} has come for {spoken_duration(label_profile.stalled_for)}, since"
        f" {spoken_time(moment(windowed.at - label_profile.stalled_for))}, which is out of their usual rhythm."
        " The figures stay where labels last settled, and rows without a label count as correct."
    )
