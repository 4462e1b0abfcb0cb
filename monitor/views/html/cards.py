"""What the cards on error budgets, versions, amounts and rows show."""

import math
from typing import NamedTuple

from monitor.core.commands import command_line
from monitor.core.metric_specs import METRICS
from monitor.core.results import (
    FOLDED_SEGMENT_VALUES,
    NO_SEGMENT_VALUE,
    Budget,
    Evaluation,
    LabelledRows,
    Measurement,
    Verdict,
)
from monitor.core.times import rfc3339
from monitor.views import figures

_MOST_VERSIONS = 4  # side by side. More are listed as any segment's values are
_BINARY_OUTCOMES = {"fp": "Flagged, but negative", "fn": "Passed, but positive"}
_OTHER_OUTCOMES = {"wrong": "Mistakes"}


class BudgetRow(NamedTuple):
    """One subject's error budget."""

    verdict: Verdict
    budget: Budget

    @property
    def overspent(self) -> bool:
        return self.budget.errors > self.budget.allowed

    @property
    def used(self) -> float:
        """As a share. Any error is too many for a limit that allows none."""
        if self.budget.used is not None:
            return self.budget.used
        return math.inf if self.overspent else 0


class Versions(NamedTuple):
    """Each version's figures in one window."""

    window: str
    names: list[str]
    rows: dict[str, list[Measurement | None]]  # by metric, in the order of `names`
    command: str | None  # which compares two of them


def budgets(evaluation: Evaluation) -> list[BudgetRow]:
    """The most used first."""
    rows = [
        BudgetRow(verdict, evaluation.budgets[verdict.subject])
        for verdict in evaluation.verdicts
        if verdict.subject in evaluation.budgets
    ]
    return sorted(rows, key=lambda row: -row.used)


def compliance_command(evaluation: Evaluation) -> str:
    start = min(budget.start for budget in evaluation.budgets.values()).replace(microsecond=0)
    options = [f"--model={evaluation.model}", "--from", rfc3339(start), *_at(evaluation)]
    return command_line("compliance", (), options)


def money_metrics(evaluation: Evaluation) -> list[str]:
    measured = figures.by_metric(evaluation)
    return [each for each in measured if METRICS[each].needs_amounts or METRICS[each].needs_costs]


def versions(evaluation: Evaluation, breakdown: figures.Breakdown) -> Versions | None:
    """None unless the breakdown is by version, and has few enough of them."""
    if breakdown.column is None or breakdown.column != evaluation.version_column:
        return None
    if len(breakdown.rows) > _MOST_VERSIONS:
        return None
    by_name = dict(breakdown.rows)
    names = sorted(by_name)
    wanted = [*figures.headline_metrics(evaluation), "flagged_per_day", *money_metrics(evaluation)]
    rows = {metric: [by_name[name].get(metric) for name in names] for metric in wanted}
    rows = {metric: measured for metric, measured in rows.items() if any(measured)}
    real = [name for name in names if name not in (NO_SEGMENT_VALUE, FOLDED_SEGMENT_VALUES)]
    command = None
    if len(real) > 1:
        options = ["--window", breakdown.window, *_at(evaluation)]
        command = command_line("compare", [evaluation.model, *real[-2:]], options)
    return Versions(breakdown.window, names, rows, command)


def rows_commands(evaluation: Evaluation, window: str) -> dict[str, str]:
    """By what they list: the mistakes behind the window's figures."""
    is_binary = "flag_rate" in figures.by_metric(evaluation)
    outcomes = _BINARY_OUTCOMES if is_binary else _OTHER_OUTCOMES
    period = ["--window", window, "--settled", *_at(evaluation)]
    return {
        title: command_line("rows", [evaluation.model], ["--outcome", outcome, *period])
        for outcome, title in outcomes.items()
    }


def stands_for(rows: LabelledRows) -> str:
    """How many rows one labelled row counts as."""
    if rows.weights is None:
        return "no others"
    spelled = dict.fromkeys(f"{weight:,.1f}".removesuffix(".0") for weight in rows.weights)
    return "itself" if list(spelled) == ["1"] else f"{' to '.join(spelled)} rows"


def _at(evaluation: Evaluation) -> list[str]:
    return ["--at", rfc3339(evaluation.at.replace(microsecond=0))]
