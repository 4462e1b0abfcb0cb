"""Evaluations as JSON. To start quickly, it imports no more than the configuration does."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import datetime
from functools import lru_cache
from typing import Any

import pydantic_core

from monitor.core.results import Budget, Confusion, Evaluation, LabelSummary, Measurement, Verdict
from monitor.core.times import rfc3339
from monitor.views.figures import reference_gaps

Json = dict[str, Any]

_time = lru_cache(maxsize=256)(rfc3339)  # thousands of measurements share a few window ends


def encode(document: Any) -> bytes:
    """UTF-8 JSON. pydantic's encoder is several times quicker than the standard library's."""
    return pydantic_core.to_json(document, inf_nan_mode="null")


def check_json(at: datetime, evaluations: Iterable[Evaluation], errors: Mapping[str, str]) -> Json:
    document: Json = {"at": rfc3339(at), "measurements": [], "verdicts": [], "models": []}
    for evaluation in evaluations:
        document["measurements"] += [
            measurement_json(evaluation.model, each) for each in evaluation.measurements
        ]
        document["verdicts"] += [
            verdict_json(evaluation.model, each) for each in evaluation.verdicts
        ]
        document["models"].append(_model_json(evaluation))
    return document | {
        "errors": [{"model": model, "error": error} for model, error in errors.items()]
    }


def measurement_json(model: str, measurement: Measurement) -> Json:
    return {
        "model": model,
        "window": measurement.window,
        "window_end": _time(measurement.window_end),
        "segment": measurement.segment,
        "segment_value": measurement.segment_value,
        "class": measurement.of_class,
        "metric": measurement.metric,
        "value": measurement.value,
        "lower": measurement.lower,
        "upper": measurement.upper,
        "provisional": measurement.provisional,
        "n": measurement.n,
        "hits": measurement.hits,
        "reason": measurement.reason,
    }


def verdict_json(model: str, verdict: Verdict) -> Json:
    return {
        "model": model,
        **verdict.subject._asdict(),
        "status": verdict.status,
        "reason": verdict.reason,
        "metric": verdict.metric,
        "window": verdict.window,
        "window_end": verdict.measurement and _time(verdict.measurement.window_end),
        verdict.bound: verdict.limit,
        "severity": verdict.severity,
        "value": verdict.measurement and verdict.measurement.value,
        "period": verdict.period and [_time(edge) for edge in verdict.period],
        "recovering": verdict.recovering,
        "degrading": verdict.degrading,
        "breaks_at": verdict.breaks_at and _time(verdict.breaks_at),
        "can_page": verdict.can_page,
        "advice": verdict.advice,
        "diagnosis": verdict.diagnosis,
    }


def _model_json(evaluation: Evaluation) -> Json:
    recommended = evaluation.advice and evaluation.advice.recommended
    return {
        "model": evaluation.model,
        "threshold": evaluation.threshold,
        "negative_below": evaluation.negative_below,
        "recommended_threshold": recommended and recommended.threshold,
        "newest_prediction": evaluation.newest_prediction and _time(evaluation.newest_prediction),
        "rows": dict(evaluation.rows),
        "left_out": dict(evaluation.left_out),
        "labels": [_label_summary_json(summary) for summary in evaluation.label_profile],
        "data_missing": evaluation.data_missing,
        "labels_stalled": evaluation.labels_stalled,
        "confusions": [_confusion_json(confusion) for confusion in evaluation.confusions],
        "reference": [
            {
                "metric": each.metric,
                "window": each.window,
                "window_end": _time(each.window_end),
                "reference": evaluation.reference[each.metric],
                "gap": gap,
            }
            for each, gap in reference_gaps(evaluation)
        ],
        "error_budgets": [
            subject._asdict() | _budget_json(budget)
            for subject, budget in evaluation.budgets.items()
        ],
        "estimates": [asdict(estimate) for estimate in evaluation.estimation.estimates],
        "score_drift": dict(evaluation.estimation.score_drift),
        "early_warnings": dict(evaluation.estimation.warnings),
        "notes": evaluation.notes,
    }


def _budget_json(budget: Budget) -> Json:
    return {
        "from": _time(budget.start),
        "to": _time(budget.end),
        "errors": budget.errors,
        "allowed_errors": budget.allowed,
        "budget_used": budget.used,
    }


def _label_summary_json(summary: LabelSummary) -> Json:
    return {
        "decision": summary.decision,
        "wait_seconds": summary.wait.total_seconds(),
        "basis": summary.basis,
        "wait_seconds_by_label": {
            label: wait.total_seconds() for label, wait in summary.wait_by_label.items()
        },
        "share": summary.share,
    }


def _confusion_json(confusion: Confusion) -> Json:
    cells = [
        {"decision": decision, "label": label, "rows": rows}
        for (decision, label), rows in confusion.cells.items()
    ]
    return {
        "window": confusion.window,
        "window_end": _time(confusion.window_end),
        "classes": confusion.classes,
        "cells": cells,
    }
