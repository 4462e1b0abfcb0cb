"""One function for each command that evaluates."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, Literal

import pandas as pd

from monitor.cli import exit_status
from monitor.cli.audit import LARGEST_BUDGET
from monitor.cli.check import evaluate_all, status_of
from monitor.cli.rows import LARGEST_LIMIT
from monitor.core.errors import UserError
from monitor.evaluation.audit import choose_audit
from monitor.evaluation.compare import compare_versions
from monitor.evaluation.compliance import compliance as review
from monitor.evaluation.replaying import replay_all, replay_times
from monitor.evaluation.rows import RowsRequest
from monitor.evaluation.thresholds import ThresholdRequest
from monitor.views.backtest import backtest_json
from monitor.views.documents import found_rows
from monitor.views.documents.audit import audit_rows, id_names_of
from monitor.views.documents.check import check_json
from monitor.views.documents.compare import as_json as comparison_json
from monitor.views.documents.compliance import incident_rows, target_rows
from monitor.views.documents.thresholds import as_json as thresholds_json
from ontarget._arguments import (
    Configuration,
    Names,
    Time,
    chosen_model,
    duration,
    listed,
    loaded,
    moment,
    now_unless,
    window_text,
    within,
    without_secrets,
)
from ontarget._frames import AnyFrame, Frames, LabelFrames
from ontarget._results import (
    BacktestResult,
    CheckResult,
    CompareResult,
    ComplianceResult,
    ThresholdsResult,
    as_frame,
)

Outcome = Literal["fp", "fn", "tp", "tn", "wrong", "unlabelled"]

_USUAL_FILE = "ontarget.yaml"
# The columns that a frame has even without rows.
_SUBJECT = ("model", "target", "segment", "segment_value")
_MEASUREMENT = (
    *("model", "window", "window_end", "segment", "segment_value", "class", "metric"),
    *("value", "lower", "upper", "provisional", "n", "hits", "reason"),
)
_VERDICT = (*_SUBJECT, "status", "reason", "metric", "window", "window_end", "min", "max", "value")
_PAGE = ("model", "name", "severity", "opened_at", "closed_at", "receivers", "alerts")
_ALERT = (*_SUBJECT, "name", "severity", "fired_at", "resolved_at", "description")


@without_secrets()
def check(
    config: Configuration = _USUAL_FILE,
    at: Time | None = None,
    *,
    models: Names | None = None,
    advice: bool = False,
) -> CheckResult:
    """Evaluate every model once. It raises `Error` if none of them can be evaluated."""
    when = now_unless(at)
    evaluations, errors = evaluate_all(loaded(config).only(listed(models)), when, advise=advice)
    if not evaluations:
        lines = [f"Error in model {model}: {error}" for model, error in errors.items()]
        raise UserError("\n".join(lines))
    document = check_json(when, evaluations, errors)
    return CheckResult(
        at=when,
        ok=status_of(evaluations, errors) == exit_status.OK,
        measurements=as_frame(document["measurements"], _MEASUREMENT),
        verdicts=as_frame(document["verdicts"], _VERDICT),
        models={each["model"]: each for each in document["models"]},
        errors=errors,
    )


def evaluate(
    predictions: AnyFrame,
    labels: LabelFrames = None,
    /,
    *,
    at: Time | None = None,
    advice: bool = False,
    **settings: Any,
) -> CheckResult:
    """`check`, for one model whose rows are frames. The other keywords are the model's keys."""
    return check(Frames(predictions, labels, **settings), at, advice=advice)


@without_secrets()
def thresholds(
    config: Configuration = _USUAL_FILE,
    model: str | None = None,
    *,
    at: Time | None = None,
    window: str | None = None,
    candidates: Iterable[float] | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    require: Names | None = None,
    plain: bool = False,
    capacity: float | Iterable[float] | None = None,
    compare: Iterable[float] | None = None,
    both_cuts: bool = False,
    by: str | None = None,
) -> ThresholdsResult:
    """Show what other thresholds would give, and recommend one."""
    settings = loaded(config)
    request = ThresholdRequest(
        window=window and window_text(window),
        candidates=",".join(listed(candidates)) or None,
        maximize=maximize,
        minimize=minimize,
        require=listed(require),
        plain=plain,
        capacity=listed(capacity),
        compare=",".join(listed(compare)) or None,
        both_cuts=both_cuts,
        by=by,
    )
    answer = request.answer(settings, chosen_model(settings, model), now_unless(at))
    document = json.loads(thresholds_json(answer))
    recommended = document["recommended"]
    capacities = [
        {"capacity": each["capacity"], "reason": each["reason"], **(each["recommended"] or {})}
        for each in document["capacities"]
    ]
    window_ends: dict[str, datetime] = dict(answer.advice.window_ends)
    return ThresholdsResult(
        threshold=recommended and recommended["threshold"],
        reason=document["reason"],
        window_ends=window_ends,
        live=document["live"],
        recommended=recommended,
        curve=as_frame(document["curve"], ["threshold"]),
        segments=as_frame(document["segments"], ["segment_value", "threshold"]),
        capacities=as_frame(capacities, ["capacity", "threshold"]),
        compared=as_frame(document["compared"], ["threshold"]),
    )


@without_secrets()
def backtest(
    config: Configuration = _USUAL_FILE,
    start: Time | None = None,
    end: Time | None = None,
    *,
    step: str | timedelta = "1h",
    models: Names | None = None,
    all_figures: bool = False,
) -> BacktestResult:
    """Replay history, by default the last 30 days, and list what the policy would have sent."""
    times = replay_times(moment(start, "start"), moment(end, "end"), duration(step, "step"))
    settings = loaded(config).only(listed(models))
    results = replay_all(settings, times, "figures" if all_figures else "targets", lambda _: None)
    document = backtest_json(results)
    return BacktestResult(
        pages=as_frame(document["pages"], _PAGE),
        alerts=as_frame(document["alerts"], _ALERT),
        series=as_frame(document["series"], ("at", *_MEASUREMENT)),
        assumptions=[
            f"{each.model}: {text}" for each in results for text in each.notes + each.assumptions
        ],
    )


@without_secrets()
def compliance(
    config: Configuration = _USUAL_FILE,
    start: Time | None = None,
    end: Time | None = None,
    *,
    at: Time | None = None,
    models: Names | None = None,
) -> ComplianceResult:
    """Report how each target fared over a period, by default the last calendar month."""
    settings = loaded(config).only(listed(models))
    report = review(settings, moment(start, "start"), moment(end, "end"), now_unless(at))
    return ComplianceResult(
        start=report.start,
        end=report.end,
        targets=as_frame(target_rows(report)),
        incidents=as_frame(incident_rows(report), (*_SUBJECT, "from", "to")),
    )


@without_secrets()
def rows(
    config: Configuration = _USUAL_FILE,
    model: str | None = None,
    *,
    outcome: Outcome,
    at: Time | None = None,
    window: str = "24h",
    settled: bool = False,
    metric: str | None = None,
    of_class: str | None = None,
    segment: Mapping[str, Names] | None = None,
    limit: int = 100,
) -> pd.DataFrame:
    """The rows behind a figure, most confident mistake first. `attrs["total"]` counts them all."""
    settings = loaded(config)
    name = chosen_model(settings, model)
    request = RowsRequest(
        outcome=outcome,
        window=window_text(window),
        settled=settled,
        metric=metric,
        of_class=None if of_class is None else str(of_class),
        segments={column: listed(values) for column, values in (segment or {}).items()},
        limit=within(limit, 0, LARGEST_LIMIT, "limit"),
    )
    found = request.answer(settings, name, now_unless(at))
    described = settings.models[name]
    frame = as_frame(found_rows.records(found, described), found_rows.headings(described))
    frame.attrs = {"total": found.total, "window_end": found.window_end.isoformat()}
    return frame


@without_secrets()
def compare(
    config: Configuration = _USUAL_FILE,
    model: str | None = None,
    a: str | int | None = None,
    b: str | int | None = None,
    *,
    at: Time | None = None,
    window: str = "7d",
) -> CompareResult:
    """Tell whether version `b` of a model is better than version `a`."""
    if a is None or b is None:
        raise UserError("name both versions, as in a='v41', b='v42'")
    settings = loaded(config)
    name = chosen_model(settings, model)
    found = compare_versions(settings, name, str(a), str(b), now_unless(at), window_text(window))
    document = json.loads(comparison_json(found))
    return CompareResult(
        conclusion=document["conclusion"],
        finding=document["finding"],
        more_labels=document["more_labels"],
        method=found.method,
        paired=found.paired,
        n=found.n,
        window_end=found.window_end,
        metrics=as_frame(document["metrics"], ("metric", "a", "b", "difference", "lower", "upper")),
    )


@without_secrets()
def audit(
    config: Configuration = _USUAL_FILE,
    model: str | None = None,
    *,
    budget: int,
    at: Time | None = None,
    window: str = "24h",
) -> pd.DataFrame:
    """About `budget` rows that are most worth labelling, each with its chance."""
    settings = loaded(config)
    name = chosen_model(settings, model)
    budget = within(budget, 1, LARGEST_BUDGET, "budget")
    chosen = choose_audit(settings, name, now_unless(at), window_text(window), budget)
    chosen_rows = audit_rows(chosen, id_names_of(settings.models[name]))
    return as_frame(chosen_rows, ("id", "time", "score", "chance"))
