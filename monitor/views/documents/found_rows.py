"""The rows behind a figure, as JSON or CSV."""

from monitor.config.model import Model
from monitor.core.times import rfc3339
from monitor.evaluation.rows import FoundRows
from monitor.views.documents.check import Json, encode
from monitor.views.documents.rows import id_columns, rows_csv

_OWN_COLUMNS = ("id", "time", "score", "label", "predicted", "amount")


def as_json(found: FoundRows, model: Model) -> bytes:
    return encode(
        {
            "model": found.model,
            "at": rfc3339(found.at),
            "outcome": found.outcome,
            "window": found.window,
            "window_end": rfc3339(found.window_end),
            "total": found.total,
            "rows": records(found, model),
        }
    )


def as_csv(found: FoundRows, model: Model) -> str:
    return rows_csv(headings(model), records(found, model))


def headings(model: Model) -> list[str]:
    names = ["id", "time", "score", "label", "predicted"]
    if model.predictions.amount:
        names.append("amount")
    if len(model.predictions.id) > 1:
        names += map(_heading, model.predictions.id)
    names += map(_heading, model.segments)
    return list(dict.fromkeys(names))


def records(found: FoundRows, model: Model) -> list[Json]:
    """One for each row, with the keys in `headings`."""
    names = headings(model)
    id_names = [_heading(column) for column in model.predictions.id]
    listed = []
    for row in found.rows:
        cells: Json = row._asdict() | {"time": rfc3339(row.time)}
        cells |= {_heading(column): value for column, value in row.segments.items()}
        if row.id is not None:
            cells |= id_columns(row.id, id_names)
        listed.append({name: cells.get(name) for name in names})
    return listed


def _heading(column: str) -> str:
    """A user's column never takes the place of one of the command's own."""
    return f"predictions.{column}" if column in _OWN_COLUMNS else column
