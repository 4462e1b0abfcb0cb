"""Proposes which tables hold the predictions and the labels, and what their columns mean."""

from collections.abc import Sequence

import duckdb

from monitor.cli.init import clues
from monitor.cli.init.interview import Interview
from monitor.cli.init.keys import joins, propose_ids
from monitor.cli.init.labels import propose_label
from monitor.cli.init.outputs import propose_outputs
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import Field, Table
from monitor.cli.init.threshold import ThresholdClues
from monitor.sources.base import is_day_and_month, time_formats
from monitor.sql import quoting

_MOST_SEGMENTS = 3


def propose(
    db: duckdb.DuckDBPyConnection, tables: Sequence[Table], interview: Interview
) -> tuple[Settings, ThresholdClues]:
    """One model's settings, but for the threshold."""
    scores, truth = _sides(
        {table.name: Picker(db, table, interview) for table in tables}, interview
    )
    time = scores.require("time", "says when a prediction was made", clues.as_time)
    version = scores.find("version", "names the model's version", clues.as_version)
    ids, label_ids = propose_ids(scores, truth, version)
    if predicted := interview.flags["predicted"]:
        scores.named("predicted", [predicted])  # so that it is not taken for the label
    label = propose_label(scores, truth)
    task, outputs, threshold = propose_outputs(scores, label)
    predictions = {**scores.table.location, **ids, **_time(scores, time), **outputs}
    labels = {} if truth is scores else {**truth.table.location, **label_ids}
    labels |= {"label": label.name} if label else {"constant": "positive", "default": "negative"}
    if known := truth.find(
        "label_time",
        "says when a label became known",
        clues.as_label_time,
        3 if truth is scores else 0.5,
    ):
        labels |= _time(truth, known)
    predictions |= _segments(scores) | ({"version": version.name} if version else {})
    return {"task": task, "predictions": predictions, "labels": labels}, threshold


def _sides(pickers: dict[str, Picker], interview: Interview) -> tuple[Picker, Picker]:
    if len(pickers) == 1:
        [only] = pickers.values()
        return only, only
    fits = {name: clues.holds_predictions(each.table) for name, each in pickers.items()}
    scores = pickers[
        interview.choose("predictions", "Which table or file holds the predictions?", fits)
    ]
    fits = {
        name: clues.holds_labels(each.table, scores.table)
        if each is scores or joins(scores.table, each.table)
        else 0
        for name, each in pickers.items()
    }
    if any(
        clues.label_repeats(scores.table, each.table)
        for name, each in pickers.items()
        if fits[name] > 2
    ):
        fits[scores.table.name] = 0
    return scores, pickers[
        interview.choose("labels", "Which table or file holds the true labels?", fits)
    ]


def _time(picker: Picker, time: Field) -> Settings:
    flags = picker.interview.flags
    settings = {"time": time.name} | ({"timezone": flags["timezone"]} if flags["timezone"] else {})
    sample = next(filter(is_day_and_month, sorted(time.values)), None)
    if flags["time_format"] and (sample or not time.is_time):
        settings["time_format"] = flags["time_format"]
    elif sample:
        read = {
            each: picker.select(f"count(try_strptime({time.sql}, {quoting.text(each)}))")[0][0]
            for each in time_formats(sample)
        }
        question = f"Which way round are day and month in {time.name}, such as {sample!r}?"
        settings["time_format"] = picker.interview.choose("time_format", question, read)
    return settings


def _segments(scores: Picker) -> Settings:
    fits = scores.fits(clues.as_segment)
    likely = sorted((name for name in fits if fits[name]), key=lambda name: -fits[name])[
        :_MOST_SEGMENTS
    ]
    segments = scores.named("segment", scores.interview.flags["segment"] or likely)
    return {"segments": [field.name for field in segments]} if segments else {}
