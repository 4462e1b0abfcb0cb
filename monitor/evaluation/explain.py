"""Follows each model's rows from their source to the windows, for `check --explain`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from monitor.backends.join import LABEL_LEAD
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.results import Evaluation, Measurement
from monitor.core.times import length_of, micros
from monitor.evaluation.evaluator import Evaluator, evaluators
from monitor.sources.projection import Side, projections
from monitor.sources.whole import copy_whole

TOO_OLD = "too_old"  # a reason beside those of Evaluation.left_out
TIME_COLUMNS = {"predictions": "t", "labels": "known"}
_EXAMPLES = 2  # enough to tell a pattern from a single odd row
_EXAMPLE_COLUMNS = {
    "predictions": ("id", "t", "score", "predicted", "fault"),
    "labels": ("id", "label", "known", "fault"),
}
_ITS_PREDICTIONS = "FROM all_predictions p WHERE p.id = r.id AND p.t > {since} AND p.t <= {at}"
# For each reason to leave a row out: its side, and the SQL condition that finds examples.
_CONDITIONS: dict[str, tuple[Side, str]] = {
    "no_time": ("predictions", "t IS NULL"),
    "future_prediction": ("predictions", "t > {at}"),
    "repeated_prediction": (
        "predictions",
        "t <= {at} QUALIFY id IS NOT NULL"
        " AND row_number() OVER (PARTITION BY id{version} ORDER BY t DESC) > 1",
    ),
    "future_label": ("labels", "known > {at}"),
    "replaced_label": (
        "labels",
        "coalesce(known, {at}) <= {at}"
        " QUALIFY row_number() OVER (PARTITION BY id ORDER BY known DESC) > 1",
    ),
    "pooled_label": (
        "labels",
        "coalesce(known, {at}) <= {at} QUALIFY row_number() OVER (PARTITION BY id) > 1",
    ),
    "disputed_label": (
        "labels",
        "true QUALIFY count(DISTINCT label) OVER (PARTITION BY id, known) > 1",
    ),
    "label_not_understood": ("labels", "false"),
    "label_before_prediction": (
        "labels",
        f"(SELECT min(t) {_ITS_PREDICTIONS}) > known + {LABEL_LEAD}",
    ),
    "label_without_prediction": ("labels", f"NOT EXISTS ({_ITS_PREDICTIONS})"),
}


class Rows(NamedTuple):
    """A number of rows, and a few of them by their columns that are not null."""

    n: int
    examples: list[dict[str, Any]]


class SourceRows(NamedTuple):
    """What the predictions or the labels hold, and what of it does not count."""

    side: Side
    origin: str | None  # None for labels on the prediction rows
    read: Rows
    dated: tuple[int, int] | None  # the first time and the last
    left_out: dict[str, Rows]  # by reason


class PeriodRows(NamedTuple):
    """The joined rows in one window's length up to `end`."""

    end: int
    rows: int
    labelled: int
    outside: int


class WindowRows(NamedTuple):
    """A window as it ends now, and where its labels have settled if that is earlier."""

    window: str
    periods: list[PeriodRows]
    reason: str | None  # why its figure is undefined


@dataclass
class RowAccount:
    """Where one model's rows went. Times are in microseconds."""

    model: str
    at: int
    history: int
    engine_counts: dict[str, int] = field(default_factory=dict)  # all that `compute: source` gives
    sources: list[SourceRows] = field(default_factory=list)
    joined: dict[str, int] | None = None  # Evaluation.rows
    label_sources: dict[str, int] = field(default_factory=dict)  # the rows that each one decides
    selection: dict[str, int] = field(default_factory=dict)  # rows, by setting that acts on them
    windows: list[WindowRows] = field(default_factory=list)
    failed: bool = False  # whether reading stopped before the account was complete


def explain(config: Config, at: datetime) -> Iterator[RowAccount]:
    with evaluators(config) as models:
        for name, evaluator in models.items():
            evaluation = None
            with suppress(UserError):  # `check` reports it, and the rows may still show why
                evaluation = evaluator.evaluate(at, advise=False)
            account = RowAccount(name, micros(at), evaluator.history.length)
            try:
                with evaluator.explained():
                    _Accountant(evaluator, evaluation, account).fill()
            except UserError:
                account.failed = True
            evaluator.close()
            yield account


def unreadable_setting(reason: str) -> str:
    """Which value could not be read: `label time` for the reason `unreadable_label_time`."""
    return reason.removeprefix("unreadable_").replace("label_", "label ")


@dataclass
class _Accountant:
    """Fills an account from a whole copy of the model's sources."""

    evaluator: Evaluator
    evaluation: Evaluation | None  # None if the model could not be evaluated
    account: RowAccount

    def fill(self) -> None:
        model = self.evaluator.model
        evaluation = self.evaluation
        if model.compute == "source":  # too many rows to fetch
            if evaluation:
                self.account.engine_counts = {**evaluation.rows, **evaluation.left_out}
            return
        ledger = self.evaluator.ledger
        copy_whole(ledger.db, ledger.sources, self.account.at, has_tags=model.is_multilabel)
        self.account.sources.append(self._source("predictions"))
        self.account.sources.append(self._source("labels"))
        if evaluation is None:
            return
        self.account.joined = dict(evaluation.rows)
        self.account.selection = self._selection()
        if model.has_label_list:
            self.account.label_sources = self._rows_by_label_source()
        metric = "mae" if model.task == "regression" else "accuracy"
        self.account.windows = [
            self._window(measured, evaluation.rows["predictions"])
            for measured in evaluation.measurements
            if measured.metric == metric and not measured.segment and not measured.of_class
        ]

    def _rows_by_label_source(self) -> dict[str, int]:
        model = self.evaluator.model
        decided = dict(
            self._fetch(f"SELECT entry, count(label) FROM {self._joined} GROUP BY entry")
        )
        return {
            f"{model.label_place(each.entry)}, {each.origin}": decided.get(each.entry, 0)
            for each in projections("", model)
            if each.side == "labels"
        }

    def _source(self, side: Side) -> SourceRows:
        model = self.evaluator.model
        time = TIME_COLUMNS[side]
        inline = side == "labels" and model.labels.inline
        present = "label IS NOT NULL" if inline else "true"
        [(rows, first, last)] = self._fetch(
            f"SELECT count(*), min({time}), max({time}) FROM all_{side} WHERE {present}"
        )
        left_out = {}
        if self.evaluation:
            if not inline and (older := rows - self.evaluation.rows[f"{side}_read"]) > 0:
                left_out[TOO_OLD] = self._rows(side, older, f"{time} <= {{since}}")
            for reason, count in self.evaluation.left_out.items():
                whose, condition = _condition(reason)
                if whose == side:
                    left_out[reason] = self._rows(side, count, condition)
        origins = [each.origin for each in projections("", model) if each.side == side]
        origin = ", then ".join(origins) or None
        dated = None if first is None else (first, last)
        return SourceRows(side, origin, self._rows(side, rows, present), dated, left_out)

    def _rows(self, side: Side, count: int, condition: str) -> Rows:
        if not count:
            return Rows(count, [])
        model = self.evaluator.model
        version = ""
        if model.predictions.version:
            version = f", s{model.segments.index(model.predictions.version)}"
        at = self.account.at
        where = condition.format(at=at, since=at - self.account.history, version=version)
        columns = _EXAMPLE_COLUMNS[side]
        found = self._fetch(
            f"SELECT {', '.join(columns)} FROM all_{side} r WHERE {where} LIMIT {_EXAMPLES}"
        )
        examples = [
            {name: value for name, value in zip(columns, row, strict=True) if value is not None}
            for row in found
        ]
        return Rows(count, examples)

    def _selection(self) -> dict[str, int]:
        model = self.evaluator.model
        conditions = {}
        if model.predictions.observable:
            conditions["observable"] = "observable = 0"
        if model.predictions.chance:
            conditions["chance"] = "row_chance > 0 AND row_chance < 1"
        if model.labels.chance:
            conditions["label chance"] = "label_chance > 0 AND label_chance < 1"
        if model.predictions.amount:
            conditions["amount"] = "amount IS NOT NULL"
            conditions["no amount"] = "amount IS NULL"
        return {
            setting: self._fetch(f"SELECT count(*) FROM {self._joined} WHERE {condition}")[0][0]
            for setting, condition in conditions.items()
        }

    def _window(self, measured: Measurement, predictions: int) -> WindowRows:
        periods = []
        for end in dict.fromkeys((self.account.at, micros(measured.window_end))):
            start = end - length_of(measured.window)
            [(rows, labelled)] = self._fetch(
                f"SELECT count(*), count(label) FROM {self._joined} WHERE t > {start} AND t <= {end}"
            )
            periods.append(PeriodRows(end, rows, labelled, predictions - rows))
        return WindowRows(measured.window, periods, measured.reason)

    @property
    def _joined(self) -> str:
        """One joined row for each of the source's. Of a multilabel model, the first tag's."""
        return "(FROM joined WHERE s0 = 0)" if self.evaluator.model.is_multilabel else "joined"

    def _fetch(self, sql: str) -> list[Any]:
        return self.evaluator.ledger.db.execute(sql).fetchall()


def _condition(reason: str) -> tuple[Side, str]:
    if reason in _CONDITIONS:
        return _CONDITIONS[reason]
    setting = unreadable_setting(reason)
    side: Side = "labels" if setting.startswith("label") else "predictions"
    return side, f"starts_with(fault, '{setting}: ')"
