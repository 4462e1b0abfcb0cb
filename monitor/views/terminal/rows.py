"""The rows behind a figure, as a table."""

from monitor.config.model import Model
from monitor.core.names import counted
from monitor.core.times import spoken_time
from monitor.evaluation.rows import FoundRows
from monitor.views.documents.found_rows import headings, records
from monitor.views.terminal.blocks import show, table, text

_NOUNS = {
    "fp": "false positive",
    "fn": "false negative",
    "tp": "true positive",
    "tn": "true negative",
    "wrong": "wrong prediction",
    "unlabelled": "unlabelled row",
}


def print_rows(found: FoundRows, model: Model) -> None:
    title = (
        f"{found.model}: {counted(found.total, _NOUNS[found.outcome])}"
        f" in the {found.window} up to {spoken_time(found.window_end)}."
    )
    if len(found.rows) < found.total:
        title += f" Showing {len(found.rows):,}; --limit gives more."
    if not found.rows:
        show([text(title, "bold")])
        return
    listed = records(found, model)
    for record, row in zip(listed, found.rows, strict=True):
        record["time"] = f"{row.time:%Y-%m-%d %H:%M:%S}"
    names = [name for name in headings(model) if any(row[name] is not None for row in listed)]
    cells = [[_cell(row[name]) for name in names] for row in listed]
    drawn = table(names, cells, names=len(names))
    drawn.columns[0].no_wrap = True  # an id is there to be copied
    show([text(title, "bold"), drawn])


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.8g}" if isinstance(value, float) else str(value)
