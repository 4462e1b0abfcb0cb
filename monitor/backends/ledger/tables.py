"""The ledger's tables for a model's sources: one for the predictions, and one for each of labels."""

from collections.abc import Sequence
from functools import partial

from monitor.backends.join import prediction_columns
from monitor.backends.label_rows import label_columns, label_source_columns, stacked
from monitor.backends.ledger.source_table import SourceTable
from monitor.config.model import Model
from monitor.sources.source import Source


def source_tables(model: Model, sources: Sequence[Source], persistent: bool) -> list[SourceTable]:
    """In the order of `sources`, which begin with the predictions."""
    predictions, *labels = sources
    columns = prediction_columns(model)
    table = partial(SourceTable, persistent=persistent, tagged=model.is_multilabel)
    if model.labels.inline:
        return [table("predictions", columns | label_columns(model), predictions)]
    tables = [table("predictions", columns, predictions)]
    for entry, (name, source) in enumerate(zip(_label_tables(model), labels, strict=True)):
        columns = label_source_columns(model)
        if model.label_sources[entry].inline:
            columns["t"] = "BIGINT"  # by which the prediction rows are read
        tables.append(table(name, columns, source, entry=entry))
    return tables


def all_labels(model: Model, prefix: str = "") -> str:
    """What to put after FROM for the rows of all label tables, or of those named with a prefix."""
    columns = ["ident", *label_source_columns(model), "fault"]
    return stacked([prefix + name for name in _label_tables(model)], columns)


def _label_tables(model: Model) -> list[str]:
    if not model.has_label_list:
        return ["labels"]
    return [f"labels{entry}" for entry in range(len(model.label_sources))]
