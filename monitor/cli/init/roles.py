"""Proposes which tables hold the predictions and the labels, and what their columns mean."""

from collections.abc import Sequence

import duckdb

from monitor.cli.init import heuristics
from monitor.cli.init.feedback import find_reviewer, propose_correct
from monitor.cli.init.interview import Interview, best_first
from monitor.cli.init.keys import joins, propose_ids
from monitor.cli.init.labels import propose_label
from monitor.cli.init.outputs import propose_outputs
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import Field, Table
from monitor.cli.init.selection import propose_chance, propose_entity, propose_observable
from monitor.cli.init.threshold import ThresholdFindings
from monitor.sources.base import is_day_and_month, time_formats
from monitor.sql import quoting

_MOST_SEGMENTS = 3
_NAMED_LABEL_TIME = 3  # beside a prediction, a time must be named as the label's to be taken for it


def propose(
    db: duckdb.DuckDBPyConnection, tables: Sequence[Table], interview: Interview
) -> tuple[Settings, ThresholdFindings]:
    """One model's settings, but for the threshold."""
    pickers = {table.name: Picker(db, table, interview) for table in tables}
    predictions = _prediction_table(pickers, interview)
    labels = _label_table(pickers, predictions)
    time = predictions.require("time", "says when a prediction was made", heuristics.as_time)
    version = predictions.find("version", "names the model's version", heuristics.as_version)
    ids, label_ids = propose_ids(predictions, labels, version)
    if predicted := interview.flags["predicted"]:
        predictions.named("predicted", [predicted])  # so that it is not taken for the label
    selection = propose_chance(predictions, holds_scores=True)
    label_chance = {} if labels is predictions else propose_chance(labels, holds_scores=False)
    correct = propose_correct(predictions, labels)
    label = None if correct else propose_label(predictions, labels)
    lists_positives = not (label or correct)
    if lists_positives:
        selection |= propose_observable(predictions)
    task, outputs, threshold = propose_outputs(predictions, label, says_correct=bool(correct))
    settings = {**predictions.table.location, **ids, **_time(predictions, time), **outputs}
    label_settings = _label_settings(predictions, labels, label, label_ids, correct)
    if task == "binary":
        settings |= _amount(predictions)
    if not lists_positives:
        label_settings |= label_chance
    if not lists_positives or "observable" in selection:
        settings |= selection
    settings |= _segments(predictions)
    settings |= propose_entity(predictions)
    if version:
        settings["version"] = version.name
    return {"task": task, "predictions": settings, "labels": label_settings}, threshold


def _prediction_table(pickers: dict[str, Picker], interview: Interview) -> Picker:
    if len(pickers) == 1:
        return next(iter(pickers.values()))
    fits = {name: heuristics.holds_predictions(each.table) for name, each in pickers.items()}
    question = "Which table or file holds the predictions?"
    return pickers[interview.choose("predictions", question, fits)]


def _label_table(pickers: dict[str, Picker], predictions: Picker) -> Picker:
    if len(pickers) == 1:
        return predictions
    fits = dict.fromkeys(pickers, 0.0)
    for name, each in pickers.items():
        if each is predictions or joins(predictions.table, each.table):
            fits[name] = heuristics.holds_labels(each.table, predictions.table)
    likely = [each for name, each in pickers.items() if fits[name] > heuristics.LIKELY_LABEL]
    if any(heuristics.label_repeats(predictions.table, each.table) for each in likely):
        fits[predictions.table.name] = 0
    question = "Which table or file holds the true labels?"
    return pickers[predictions.interview.choose("labels", question, fits)]


def _label_settings(
    predictions: Picker, labels: Picker, label: Field | None, ids: Settings, correct: Settings
) -> Settings:
    settings: Settings = {}
    least: float = _NAMED_LABEL_TIME
    if labels is not predictions:
        settings = {**labels.table.location, **ids}
        least = heuristics.WEAK_FIT
    if label:
        settings["label"] = label.name
    elif correct:
        settings |= correct
    else:
        settings |= {"constant": "positive", "default": "negative"}
    role = "says when a label became known"
    if time := labels.find("label_time", role, heuristics.as_label_time, least):
        settings |= _time(labels, time)
    settings |= find_reviewer(labels)
    return settings


def _time(picker: Picker, time: Field) -> Settings:
    flags = picker.interview.flags
    settings = {"time": time.name}
    if flags["timezone"]:
        settings["timezone"] = flags["timezone"]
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


def _amount(predictions: Picker) -> Settings:
    """Among several, such as a fee and an average, the names do not tell which is at stake."""
    likely = [field.name for field in predictions.unused if heuristics.is_amount(field)]
    if len(likely) != 1:
        return {}
    return {"amount": predictions.named("amount", likely)[0].name}


def _segments(predictions: Picker) -> Settings:
    fits = predictions.fits(heuristics.as_segment)
    likely = [name for name in best_first(fits) if fits[name]][:_MOST_SEGMENTS]
    segments = predictions.named("segment", predictions.interview.flags["segment"] or likely)
    return {"segments": [field.name for field in segments]} if segments else {}
