"""Follows each model's rows from their source to the windows, so that an empty window is never a mystery."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import duckdb

from monitor.backends.join import LABEL_LEAD
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.results import Evaluation
from monitor.core.times import micros, moment, parse_duration, spoken_duration, spoken_time
from monitor.evaluation.evaluator import Evaluator, evaluators
from monitor.sources.projection import Projection, Side
from monitor.sources.whole import copy_whole

_SAMPLES = 2
_SHOWN = {"predictions": ("id", "t", "score", "predicted"), "labels": ("id", "label", "known")}
_REPEATED = "t <= {at} QUALIFY id IS NOT NULL AND row_number() OVER (PARTITION BY id{version} ORDER BY t DESC) > 1"
_REPLACED = "coalesce(known, {at}) <= {at} QUALIFY row_number() OVER (PARTITION BY id ORDER BY known DESC) > 1"
_DISPUTED = "true QUALIFY count(DISTINCT label) OVER (PARTITION BY id, known) > 1"
_UNMATCHED = (
    "NOT EXISTS (FROM all_predictions p WHERE p.id = r.id AND p.t > {since} AND p.t <= {at})"
)
_EARLY = (
    "(SELECT min(t) FROM all_predictions p WHERE p.id = r.id AND p.t > {since} AND p.t <= {at})"
    f" > known + {LABEL_LEAD}"
)
# For each reason in Evaluation.left_out: whose rows, its wording, and the condition that finds examples.
_REASONS: dict[str, tuple[Side, str, str]] = {
    "no_time": ("predictions", "have no time that can be read", "t IS NULL"),
    "future_prediction": (
        "predictions",
        "are dated after the evaluation; if local, set `timezone`",
        "t > {at}",
    ),
    "repeated_prediction": ("predictions", "repeat an id, whose latest row counts", _REPEATED),
    "future_label": ("labels", "became known after the evaluation", "known > {at}"),
    "replaced_label": (
        "labels",
        "repeat or were replaced by another label of the same id",
        _REPLACED,
    ),
    "disputed_label": ("labels", "disagree, with no time to order them", _DISPUTED),
    "label_not_understood": ("labels", "mean neither positive nor negative", "false"),
    "label_before_prediction": (
        "labels",
        "predate their prediction; if rightly, set `known_in_advance`",
        _EARLY,
    ),
    "label_without_prediction": ("labels", "match no prediction in the history", _UNMATCHED),
}


def explain(config: Config, at: datetime) -> Iterator[str]:
    with evaluators(config) as models:
        for name, evaluator in models.items():
            yield f"Rows of {name} as of {spoken_time(at)}"
            evaluation = None
            with suppress(UserError):  # `check` reports it, and the rows may still show why
                evaluation = evaluator.evaluate(at, advise=False)
            try:
                with evaluator.explained():
                    yield from _Account(evaluator, evaluation, micros(at)).lines()
            except UserError:
                yield "  cannot be read"
            evaluator.close()
            yield ""


@dataclass
class _Account:
    evaluator: Evaluator
    evaluation: Evaluation | None
    at: int

    @property
    def db(self) -> duckdb.DuckDBPyConnection:
        return self.evaluator.ledger.db

    def lines(self) -> Iterator[str]:
        model, evaluation = self.evaluator.model, self.evaluation
        if (
            model.compute == "source"
        ):  # too many rows to fetch, so there are only the engine's counts
            counts = {**evaluation.rows, **evaluation.left_out} if evaluation else {}
            yield from (_counted(rows, stage.replace("_", " ")) for stage, rows in counts.items())
            return
        ledger = self.evaluator.ledger
        copy_whole(
            self.db,
            (ledger.predictions.source, None if model.labels.inline else ledger.labels.source),
            self.at,
        )
        yield from self._source("predictions", "t")
        yield from self._source("labels", "known")
        if evaluation:
            yield "  joined"
            yield _counted(evaluation.rows["predictions"], "predictions count")
            yield _counted(evaluation.rows["labelled"], "of them have a label")
            yield from self._windows(evaluation)

    def _source(self, side: Side, time: str) -> Iterator[str]:
        model = self.evaluator.model
        inline = side == "labels" and model.labels.inline
        yield f"  {side}: {'on the prediction rows' if inline else Projection('', model, side).origin}"
        present = "label IS NOT NULL" if inline else "true"
        [(rows, first, last)] = self.db.execute(
            f"SELECT count(*), min({time}), max({time}) FROM all_{side} WHERE {present}"
        ).fetchall()
        span = f", dated {_spoken(first)} to {_spoken(last)}" if first is not None else ""
        yield from self._stage(side, rows, f"read{span}", present)
        if self.evaluation is None:
            return
        if not inline and (older := rows - self.evaluation.rows[f"{side}_read"]) > 0:
            history = spoken_duration(self.evaluator.history.length)
            yield from self._stage(
                side, older, f"are older than the history of {history}", f"{time} <= {{since}}"
            )
        for reason, count in self.evaluation.left_out.items():
            whose, wording, condition = _REASONS.get(reason) or _unreadable(reason)
            if whose == side:
                yield from self._stage(side, count, wording, condition)

    def _stage(self, side: Side, rows: int, wording: str, condition: str) -> Iterator[str]:
        yield _counted(rows, wording)
        model = self.evaluator.model
        version = (
            f", s{model.segments.index(model.predictions.version)}"
            if model.predictions.version
            else ""
        )
        where = condition.format(
            at=self.at, since=self.at - self.evaluator.history.length, version=version
        )
        columns = (*_SHOWN[side], "fault")
        found = self.db.execute(
            f"SELECT {', '.join(columns)} FROM all_{side} r WHERE {where} LIMIT {_SAMPLES}"
        )
        for row in found.fetchall() if rows else ():
            shown = (
                _value(name, value)
                for name, value in zip(columns, row, strict=True)
                if value is not None
            )
            yield f"{'':16}e.g. {', '.join(shown) or 'an empty row'}"

    def _windows(self, evaluation: Evaluation) -> Iterator[str]:
        metric = "mae" if self.evaluator.model.task == "regression" else "accuracy"
        for measured in evaluation.measurements:
            if measured.metric != metric or measured.segment or measured.of_class:
                continue
            length, settled = micros(parse_duration(measured.window)), micros(measured.window_end)
            yield f"  window {measured.window}"
            for end in dict.fromkeys((self.at, settled)):
                [(rows, labelled)] = self.db.execute(
                    f"SELECT count(*), count(label) FROM joined WHERE t > {end - length} AND t <= {end}"
                ).fetchall()
                which = "" if end == self.at else ", where labels have settled"
                outside = evaluation.rows["predictions"] - rows
                yield _counted(
                    rows,
                    f"up to {_spoken(end)}{which}: {labelled:,} labelled; {outside:,} lie outside",
                )
            if measured.reason:
                yield f"{'':16}{measured.reason}"


def _unreadable(reason: str) -> tuple[Side, str, str]:
    setting = reason.removeprefix("unreadable_").replace("label_", "label ")
    side: Side = "labels" if setting.startswith("label") else "predictions"
    return side, f"have a {setting} that cannot be read", f"starts_with(fault, '{setting}: ')"


def _counted(rows: int, wording: str) -> str:
    return f"{rows:>14,}  {wording}"


def _spoken(time: int) -> str:
    try:
        return spoken_time(moment(time))
    except OverflowError:
        return "a time beyond the calendar"


def _value(name: str, value: Any) -> str:
    if name in ("t", "known"):
        return _spoken(value)
    return (
        f"{'unreadable' if name == 'fault' else name} {str(value).replace(chr(31), ' + ')[:60]!r}"
    )
