"""How targets fared over a period, as JSON or CSV."""

from monitor.core.times import moment, rfc3339
from monitor.evaluation.compliance import Compliance
from monitor.evaluation.standings import Standing
from monitor.views.documents.check import Json, encode
from monitor.views.documents.rows import rows_csv


def as_json(report: Compliance) -> bytes:
    return encode(
        {
            "from": rfc3339(report.start),
            "to": rfc3339(report.end),
            "at": rfc3339(report.at),
            "targets": target_rows(report),
            "incidents": incident_rows(report),
            "models": [
                {"model": each.model, "rows": each.rows, "unusable_labels": each.unusable_labels}
                for each in report.models
            ],
        }
    )


def as_csv(report: Compliance) -> str:
    rows = target_rows(report)
    return rows_csv(list(rows[0]), rows)


def target_rows(report: Compliance) -> list[Json]:
    period = {"from": rfc3339(report.start), "to": rfc3339(report.end)}
    return [
        _subject(result.model, standing) | period | _figures(standing)
        for result in report.models
        for standing in result.standings
    ]


def incident_rows(report: Compliance) -> list[Json]:
    return [
        _subject(result.model, standing)
        | {"from": rfc3339(moment(incident.start)), "to": rfc3339(moment(incident.end))}
        for result in report.models
        for standing in result.standings
        for incident in standing.incidents
    ]


def _subject(model: str, standing: Standing) -> Json:
    return {
        "model": model,
        "target": standing.target.name,
        "segment": standing.segment,
        "segment_value": standing.segment_value,
    }


def _figures(standing: Standing) -> Json:
    target = standing.target
    measurement = standing.measurement
    budget = standing.budget
    return {
        "settled_until": rfc3339(standing.settled_until),
        "metric": target.metric,
        "class": target.of_class or target.only_tag,
        "window": target.window,
        "min": target.min,
        "max": target.max,
        "value": standing.value,
        "lower": measurement and measurement.lower,
        "upper": measurement and measurement.upper,
        "n": measurement.n if measurement else 0,
        "met": standing.met,
        "errors": budget and budget.errors,
        "allowed_errors": budget and budget.allowed,
        "budget_used": budget and budget.used,
        "hours_breached": standing.hours_breached,
        "hours_unknown": standing.hours_unknown,
        "incidents": len(standing.incidents),
        "reason": standing.reason,
    }
