"""One run of `ontarget rows`: the rows behind a figure, with their ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from monitor.backends.listing import ListedRow, Listing
from monitor.config.model import Model
from monitor.config.root import Config
from monitor.core.cells import FLAGGED
from monitor.core.errors import UserError
from monitor.core.names import choices
from monitor.core.tags import TAG_SEGMENT
from monitor.core.times import length_of, moment
from monitor.counts.decision_rule import as_written
from monitor.counts.model_queries import IS_OBSERVABLE, ModelQueries
from monitor.evaluation.cycle import CycleResult
from monitor.evaluation.looking import (
    codes_of_value,
    look,
    named_model,
    settled_span,
    slowest_metric,
    values_with_rows,
)
from monitor.metrics.windowed import WindowedMetrics

# SQL that compares the predicted class, and then the true one, with the class in question.
_CONFUSION_CELLS = {"fp": ("=", "<>"), "fn": ("<>", "="), "tp": ("=", "="), "tn": ("<>", "<>")}
_OUTCOMES_OF_ANY_TASK = ("wrong", "unlabelled")
_POSITIVE = 1  # the code of that class in a binary model


class Row(NamedTuple):
    """One prediction. `label` and `predicted` are classes, or in regression numbers."""

    id: str | None
    time: datetime
    score: float | None
    label: str | float | None
    predicted: str | float | None  # None where the model abstained
    amount: float | None
    segments: dict[str, str]


class FoundRows(NamedTuple):
    """All that the command prints."""

    model: str
    at: datetime
    outcome: str
    window: str
    window_end: datetime
    total: int  # before the limit
    rows: list[Row]


@dataclass(frozen=True)
class RowsRequest:
    """The command's options."""

    outcome: str
    window: str = "24h"
    settled: bool = False
    metric: str | None = None  # whose settled window it is
    of_class: str | None = None
    segments: Mapping[str, Sequence[str]] = field(default_factory=dict)  # any value of each column
    limit: int = 100

    def answer(self, config: Config, name: str, at: datetime) -> FoundRows:
        model = named_model(config, name)
        if model.is_multilabel and self.of_class is not None:
            segments = {**self.segments, TAG_SEGMENT: [self.of_class]}
            return replace(self, of_class=None, segments=segments).answer(config, name, at)
        self._check(name, model)
        metric = self._metric(model)
        pinned = {(column, value) for column, values in self.segments.items() for value in values}
        with look(config, name, at, self.window, pinned) as found:
            windowed = found.windowed
            span = windowed.scope.span(windowed.at - length_of(self.window), windowed.at)
            if self.settled:
                span = settled_span(found, self.window, metric)
            label = _label_sql(windowed, metric)
            conditions = [
                self._has_outcome(windowed.queries, label),
                *self._in_segments(found, model),
            ]
            listing = Listing(
                span,
                _columns(windowed.queries, label),
                " AND ".join(conditions),
                (*self._most_confident_first(windowed.queries), "t", "id"),
                max(self.limit, 1),  # the total comes with each row
            )
            listed = found.list_rows(listing)
        total = listed[0]["total"] if listed else 0
        rows = list(_rows(listed[: self.limit], windowed.queries))
        return FoundRows(name, at, self.outcome, self.window, moment(span.end), total, rows)

    def _check(self, name: str, model: Model) -> None:
        if self.of_class is not None and model.task != "multiclass":
            raise UserError(
                f"--class is for multiclass and multilabel models, and {name} is {model.task}."
            )
        outcomes = list(_OUTCOMES_OF_ANY_TASK)
        if model.task == "binary" or self.of_class is not None:
            outcomes += _CONFUSION_CELLS
        if self.outcome not in outcomes:
            problem = f"Model {name} has no outcome {self.outcome!r}"
            if model.task == "multiclass" and self.of_class is None:
                problem += " without --class"
            raise UserError(f"{problem}; {choices(self.outcome, outcomes)}.")
        if self.metric and self.metric not in model.metrics:
            hint = choices(self.metric, model.metrics)
            raise UserError(f"Model {name} has no metric {self.metric!r}; {hint}.")
        for column in self.segments:
            if column not in model.segments:
                raise UserError(
                    f"Model {name} has no segment {column!r}; {choices(column, model.segments)}."
                    " Segments are the columns in predictions.segments."
                )

    def _metric(self, model: Model) -> str:
        """The one that says how long these rows' labels take."""
        if self.metric:
            return self.metric
        if self.outcome in ("tp", "fp"):
            return "precision"
        return slowest_metric(model)

    def _has_outcome(self, queries: ModelQueries, label: str) -> str:
        if queries.model.task == "regression":
            return "label IS NULL" if self.outcome == "unlabelled" else "predicted <> label"
        predicted = f"({queries.predicted_class()})"
        asked = self._class_in_question(queries)
        if self.outcome == "unlabelled":
            if self.of_class is None:
                return f"{label} IS NULL"
            return f"{label} IS NULL AND {predicted} = {asked}"
        answered = f"{predicted} < {queries.classes}"
        if self.outcome == "wrong":
            wrong = f"{answered} AND {predicted} <> {label}"
            if self.of_class is None:
                return wrong
            return f"{wrong} AND ({predicted} = {asked} OR {label} = {asked})"
        by_prediction, by_label = _CONFUSION_CELLS[self.outcome]
        return f"{answered} AND {predicted} {by_prediction} {asked} AND {label} {by_label} {asked}"

    def _class_in_question(self, queries: ModelQueries) -> int:
        if self.of_class is None:
            return _POSITIVE
        classes = queries.vocabulary.classes
        if self.of_class in classes:
            return classes.index(self.of_class)
        code = queries.vocabulary.class_code(self.of_class)
        if code is None:
            hint = choices(self.of_class, classes)
            raise UserError(f"There is no class {self.of_class!r}; {hint}.")
        return code

    def _in_segments(self, found: CycleResult, model: Model) -> Iterator[str]:
        vocabulary = found.windowed.queries.vocabulary
        for column, values in self.segments.items():
            index = model.segments.index(column)
            known = values_with_rows(found, column)
            of_targets = {value for each in model.targets for value in each.where.get(column, ())}
            codes = []
            for value in values:
                if value in of_targets:  # its pages name it, whether it has rows or not
                    codes += vocabulary.codes_spelt_like(index, [value])
                elif named := codes_of_value(found, column, value, known):
                    codes += named
                else:
                    raise UserError(f"No row has {column}={value!r}; {choices(value, known)}.")
            yield f"s{index} IN ({', '.join(map(str, codes))})" if codes else "1 = 0"

    def _most_confident_first(self, queries: ModelQueries) -> list[str]:
        model = queries.model
        if self.outcome == "unlabelled":
            return []
        if model.task == "regression":
            return ["abs(predicted - label) DESC"]
        if not model.scored:
            return []
        if model.task == "multiclass" or self.outcome in ("tp", "fp"):
            return ["score DESC NULLS LAST"]
        if self.outcome in ("tn", "fn"):
            return ["score NULLS LAST"]
        threshold = queries.rule.threshold_sql(queries.dialect)
        return [f"abs(score - ({threshold})) DESC NULLS LAST"]


def _label_sql(windowed: WindowedMetrics, metric: str) -> str:
    """A row's label. One that is old enough has the default, as in the figures."""
    queries = windowed.queries
    if queries.default is None:
        return "label"
    conditions = [f"t <= {windowed.at - windowed.wait(metric)}"]
    if queries.has_unobservable_rows:
        conditions.append(IS_OBSERVABLE)
    if queries.selection.censored:
        conditions.append(f"({queries.decision(None)}) <> {FLAGGED}")
    default = str(queries.default)
    if queries.default < 0:
        default = queries.predicted_class()
        conditions.append(f"({default}) < {queries.classes}")
    return f"coalesce(label, CASE WHEN {' AND '.join(conditions)} THEN {default} END)"


def _columns(queries: ModelQueries, label: str) -> dict[str, str]:
    model = queries.model
    predicted = "predicted" if model.task == "regression" else queries.predicted_class()
    columns = {"total": "count(*) OVER ()", "t": "t", "label": label, "predicted": predicted}
    if model.scored:
        columns["score"] = "score"
    if model.predictions.amount:
        columns["amount"] = "amount"
    return columns | {f"s{index}": f"s{index}" for index in range(len(model.segments))}


def _rows(listed: list[ListedRow], queries: ModelQueries) -> Iterator[Row]:
    model = queries.model
    classes = dict(enumerate(queries.vocabulary.classes))
    segment_names = [
        queries.vocabulary.segment_names(index, unfolded=True)
        for index in range(len(model.segments))
    ]
    stored = np.array([row.get("score") for row in listed], float)
    scores = as_written(model.direction * stored) + 0.0  # never -0
    for row, score in zip(listed, scores.tolist(), strict=True):
        label = row["label"]
        predicted = row["predicted"]
        if model.task != "regression":
            label = classes.get(label)
            predicted = classes.get(predicted)
        segments = {
            column: segment_names[index][row[f"s{index}"]]
            for index, column in enumerate(model.segments)
        }
        if row.get("score") is None:
            score = None
        yield Row(row["id"], moment(row["t"]), score, label, predicted, row.get("amount"), segments)
