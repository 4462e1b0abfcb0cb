"""Whether a model's predictions, or its labels, have stopped coming."""

from monitor.config.model import Model
from monitor.core.cells import YES
from monitor.core.times import micros, moment, spoken_duration, spoken_time
from monitor.labels.arrivals import ArrivalLog
from monitor.labels.silence import unusual_silence
from monitor.metrics.windowed import WindowedMetrics


def data_missing(
    windowed: WindowedMetrics, newest: int | None, arrivals: ArrivalLog, usual_lag: int
) -> str | None:
    """Why ModelDataMissing should fire, if it should."""
    if newest is None:
        return None
    silence = windowed.at - newest
    if silence <= micros(windowed.model.predictions.max_silence):
        return None
    timeline = windowed.timeline
    in_history = newest > windowed.scope.since
    rows = timeline.rows.sum(axis=0) / windowed.queries.pairs_per_row
    if in_history and not unusual_silence(rows, timeline.width, windowed.at):
        return None
    if silence <= usual_lag or arrivals.on_schedule(windowed.at):
        return None
    return (
        f"No prediction has come for {spoken_duration(silence)}, since"
        f" {spoken_time(moment(newest))}. This model is not usually so quiet at this time."
    )


def labels_stalled(windowed: WindowedMetrics, arrivals: ArrivalLog, usual_lag: int) -> str | None:
    """Why ModelLabelsStalled should fire, if it should."""
    profile = windowed.label_profile
    silence = profile.stalled_for
    if silence <= micros(windowed.model.labels.max_silence):
        return None
    timeline = windowed.timeline
    unsettled = slice(timeline.upto(windowed.at - profile.wait()), None)
    if (timeline.rows[:, unsettled] == timeline.labelled[:, unsettled]).all():
        return None
    every_kind = len(profile.stalled_labels) > 1
    if every_kind and (silence <= usual_lag or arrivals.on_schedule(windowed.at)):
        return None
    kind = _kind_of_label(windowed.model, profile.stalled_labels)
    if windowed.model.has_label_list:
        kind += " from at least one of the sources"
    return (
        f"No {kind} has come for {spoken_duration(silence)}, since"
        f" {spoken_time(moment(windowed.at - silence))}, which is out of their usual rhythm."
        " The figures stay where labels last settled, and rows without a label count as correct."
    )


def _kind_of_label(model: Model, stalled: tuple[int, ...]) -> str:
    if len(stalled) > 1 or model.task == "regression" or model.labels.constant:
        return "label"
    if model.task == "binary":
        return "positive label" if stalled[0] == YES else "negative label"
    return "confirmation" if stalled[0] == YES else "correction"
