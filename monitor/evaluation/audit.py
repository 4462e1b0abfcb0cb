"""One run of `ontarget audit`: the rows to label next, each with the chance that it had."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from monitor.analysis.audit.design import Candidates, Design, design, part_for_amounts
from monitor.analysis.audit.risk import labels_query, risk_by_bin, score_bin_axis, spread_query
from monitor.backends.listing import ListedRow, Listing
from monitor.config.model import Model
from monitor.config.root import Config
from monitor.core.cells import FLAGGED, PASSED
from monitor.core.errors import UserError
from monitor.core.times import WEEK, length_of, micros, moment
from monitor.counts.amounts import AMOUNT, amount_axis
from monitor.counts.counts import Counts
from monitor.counts.query import Array, Axis, CountQuery, Span
from monitor.evaluation.cycle import CycleResult
from monitor.evaluation.evaluator import evaluators
from monitor.labels.waits import NEARLY_ALL
from monitor.metrics.windowed import WindowedMetrics
from monitor.sql.dialect import DRAWS

_LEARNED_OVER = 4 * WEEK
# Teams route traffic by hashes of the id too, and the audit must not follow those.
_SALT = "ontarget audit "
_CHANCE_DIGITS = 6  # engines differ in the last digits of a sum


class AuditedRow(NamedTuple):
    """A row to label."""

    id: str
    time: datetime
    score: float | None
    chance: float


class Audit(NamedTuple):
    """All that the command prints."""

    model: str
    at: datetime
    window: str
    candidates: int  # the rows that had a chance
    already_labelled: int  # chosen too, and left out of `rows`
    rows: list[AuditedRow]


def choose_audit(config: Config, name: str, at: datetime, window: str, budget: int) -> Audit:
    model = config.models[name]
    _check(name, model, window)
    # As one of the model's windows, it gets its rows read however long it is.
    widened = model.model_copy(update={"windows": (*model.windows, window)})
    with (
        evaluators(config.model_copy(update={"models": {name: widened}})) as models,
        models[name].explained(),
    ):
        sampler = _Sampler(models[name].look(micros(at)), window)
        drawn = sampler.draw(budget)
        if not drawn and sampler.size and not sampler.has_ids():
            raise UserError(
                f"The rows of model {name} have no ids, so their labels could not be joined."
                " Name the column in predictions.id."
            )
        chosen = _one_for_each_id(drawn)
        if len(chosen) < len(drawn):  # one label serves all of an id's rows, so more can be had
            chosen = _one_for_each_id(sampler.draw(budget * len(drawn) / len(chosen)))
    rows = [_audited(row, model) for row in chosen if not row["has_label"]]
    return Audit(name, at, window, sampler.size, len(chosen) - len(rows), rows)


class _Sampler:
    """Draws rows from the window that ends now."""

    def __init__(self, found: CycleResult, window: str) -> None:
        windowed = found.windowed
        queries = windowed.queries
        self._found = found
        self._model = windowed.model
        self._dialect = queries.dialect
        self._span = windowed.scope.span(windowed.at - length_of(window), windowed.at)
        self._is_candidate = _is_candidate(windowed)
        spread = None
        if self._model.scored:
            spread = self._counted(spread_query(queries), self._span)
        self._score_bin = score_bin_axis(queries, spread)
        self._risk = risk_by_bin(queries, self._earlier_labels())
        self._candidates = self._count_candidates()
        self.size = round(self._candidates.rows.sum())

    def draw(self, budget: float) -> list[ListedRow]:
        if not self.size:
            return []
        chances = design(self._candidates, self._risk, budget, part_for_amounts(self._model))
        chance = self._chance_sql(chances)
        draw = self._dialect.draw(f"{self._dialect.text(_SALT)} || id")
        columns = {
            "t": "t",
            "chance": chance,
            "has_label": "CASE WHEN label IS NULL THEN 0 ELSE 1 END",
        }
        if self._model.scored:
            columns["score"] = "score"
        is_drawn = f"{draw} < {chance} * {DRAWS}"
        listing = Listing(self._span, columns, f"{self._is_candidate} AND {is_drawn}")
        return self._found.list_rows(listing)

    def has_ids(self) -> bool:
        return bool(self._found.list_rows(Listing(self._span, {}, "id IS NOT NULL", limit=1)))

    def _counted(self, query: CountQuery, span: Span) -> Counts:
        windowed = self._found.windowed
        request = windowed.scope.counts(query, span.start, span.end)
        self._found.count([request])
        return windowed.answers[request]

    def _earlier_labels(self) -> Counts | None:
        """None where labels are of one kind, and so tell no share of positives."""
        windowed = self._found.windowed
        if not self._model.scored or windowed.unsampled or self._model.labels.default is not None:
            return None
        end = min(self._span.start, windowed.at - windowed.label_profile.wait())
        query = labels_query(windowed.queries, self._score_bin)
        return self._counted(query, Span(end - _LEARNED_OVER, end))

    def _count_candidates(self) -> Candidates:
        axes: tuple[Axis, ...] = (self._score_bin,)
        sums: tuple[tuple[str, str], ...] = ()
        if self._model.predictions.amount:
            axes += (amount_axis(self._dialect),)
            sums = (("amounts", AMOUNT),)
        counts = self._counted(CountQuery(axes, sums, self._is_candidate), self._span)
        amounts = counts.columns.get("amounts", np.zeros_like(counts.rows))
        return Candidates(counts.columns["score_bin"], counts.rows, amounts)

    def _chance_sql(self, chances: Design) -> str:
        chance = self._by_bin(chances.per_row)
        if chances.per_amount.any():
            chance += f" + {self._by_bin(chances.per_amount)} * {AMOUNT}"
        return f"least({chance}, {self._dialect.number(1)})"

    def _by_bin(self, values: Array) -> str:
        cases = " ".join(
            f"WHEN {index} THEN {self._dialect.number(_rounded(float(values[index])))}"
            for index in np.unique(self._candidates.score_bin)
        )
        score_bin = self._dialect.integer(self._score_bin.expression)
        return f"CASE {score_bin} {cases} ELSE {self._dialect.number(0)} END"


def _is_candidate(windowed: WindowedMetrics) -> str:
    """SQL for whether a row would get no label without an audit.

    Rows with a sampled label count too, so that the draw stays the same as its labels come in.
    """
    model = windowed.model
    conditions = ["label IS NULL"]
    if model.labels.chance:
        conditions = ["(label IS NULL OR label_chance < 1)"]
    if model.labels.default is not None:
        return f"{conditions[0]} AND observable = 0"
    timeline = windowed.timeline
    for decision in (PASSED, FLAGGED):
        settled = slice(timeline.upto(windowed.at - windowed.label_profile.wait([decision])))
        rows = timeline.rows[decision, settled].sum()
        always_labelled = rows and timeline.labelled[decision, settled].sum() >= NEARLY_ALL * rows
        if always_labelled:
            conditions.append(f"({windowed.queries.decision(None)}) <> {decision}")
    return " AND ".join(conditions)


def _check(name: str, model: Model, window: str) -> None:
    if model.is_multilabel:
        raise UserError(
            f"Model {name} is multilabel, and an audit is drawn by one score. Draw it from a binary"
            " model of the tag that matters most, and give its `chance` with the labels of this one."
        )
    if model.history and length_of(window) > micros(model.history):
        raise UserError(
            f"--window {window} is longer than the history of model {name}; raise `history`."
        )
    if model.labels.default is not None and not model.predictions.observable:
        raise UserError(
            f"Every row of model {name} gets a label, by labels.default, so there is none to audit."
            " If some rows cannot show their outcome, mark them with predictions.observable."
        )


def _one_for_each_id(drawn: list[ListedRow]) -> list[ListedRow]:
    """An id's rows share one draw, so its chance is the greatest of theirs."""
    chosen: dict[str, ListedRow] = {}
    for row in drawn:
        if row["chance"] > chosen.setdefault(row["id"], row)["chance"]:
            chosen[row["id"]] = row
    return list(chosen.values())


def _audited(row: ListedRow, model: Model) -> AuditedRow:
    score = row.get("score")
    if score is not None:
        score = model.direction * score + 0.0  # never -0
    return AuditedRow(row["id"], moment(row["t"]), score, _rounded(row["chance"]))


def _rounded(chance: float) -> float:
    return float(f"{chance:.{_CHANCE_DIGITS}g}")
