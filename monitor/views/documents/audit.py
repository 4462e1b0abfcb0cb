"""The rows to audit, as JSON or CSV."""

from collections.abc import Sequence

from monitor.config.model import Model
from monitor.core.times import rfc3339
from monitor.evaluation.audit import Audit
from monitor.views.documents.check import Json, encode
from monitor.views.documents.rows import id_columns, rows_csv


def id_names_of(model: Model) -> Sequence[str]:
    """The columns under which the labels are to return."""
    return model.predictions.id if model.labels.inline else model.labels.id


def as_json(audit: Audit, id_names: Sequence[str]) -> bytes:
    return encode(
        {
            "model": audit.model,
            "at": rfc3339(audit.at),
            "window": audit.window,
            "candidates": audit.candidates,
            "already_labelled": audit.already_labelled,
            "rows": audit_rows(audit, id_names),
        }
    )


def as_csv(audit: Audit, id_names: Sequence[str]) -> str:
    parts = id_names if len(id_names) > 1 else ()
    headings = list(dict.fromkeys(["id", *parts, "time", "score", "chance"]))
    return rows_csv(headings, audit_rows(audit, id_names))


def audit_rows(audit: Audit, id_names: Sequence[str]) -> list[Json]:
    return [
        {"id": None, "time": rfc3339(row.time), "score": row.score, "chance": row.chance}
        | id_columns(row.id, id_names)
        for row in audit.rows
    ]


def summary(audit: Audit) -> str:
    if not audit.candidates:
        return f"No row of the last {audit.window} would go without a label."
    words = (
        f"{len(audit.rows):,} rows to label, of {audit.candidates:,} in the last {audit.window}."
    )
    if audit.already_labelled:
        words += f" {audit.already_labelled:,} more were chosen, and have a label already."
    return f"{words} Return each label with its chance, and name that column in labels.chance."
