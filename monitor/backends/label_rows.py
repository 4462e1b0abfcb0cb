"""The columns of a model's label rows, and the SQL that all ways of choosing among them share."""

from collections.abc import Iterable

from monitor.config.model import Model
from monitor.counts.unusable import DISPUTED, USABLE

NEVER = 2**62  # later than any time, with room to add to it in 64 bits


def label_columns(model: Model) -> dict[str, str]:
    """The type of each column that a prediction takes from its label."""
    columns = {"label": "DOUBLE" if model.task == "regression" else "VARCHAR"}
    if model.has_label_times:
        columns["known"] = "BIGINT"
    if model.labels.chance:
        columns["label_chance"] = "DOUBLE"
    if model.has_label_list:
        columns["entry"] = "SMALLINT"
    return columns


def label_source_columns(model: Model) -> dict[str, str]:
    """The columns that each of the model's label sources has, though it may leave some NULL."""
    columns = label_columns(model)
    if has_reviewers(model):
        columns["reviewer"] = "UBIGINT"
    return columns


def has_reviewers(model: Model) -> bool:
    return any(source.reviewer for source in model.label_sources)


def texts_key(column: str, entry: int) -> str:
    """The name under which a column's texts are remembered. Each label source has its own."""
    return f"{column} {entry}" if entry else column


def stacked(relations: Iterable[str], columns: Iterable[str]) -> str:
    """What to put after FROM for the rows of all the relations."""
    first, *others = relations
    if not others:
        return first
    listed = ", ".join(columns)
    selects = [f"SELECT {listed} FROM {relation} r" for relation in (first, *others)]
    return f"({' UNION ALL '.join(selects)})"


def agreed_label(label: str) -> str:
    """An aggregate: the label of a group whose labels are all equal, or else NULL."""
    return f"CASE WHEN min({label}) = max({label}) THEN min({label}) END"


def flaw_of_labels(label: str, unusable: str) -> str:
    """An aggregate: why a group has no agreed label, as a code of counts/unusable.py."""
    return (
        f"CASE WHEN min({label}) < max({label}) THEN {DISPUTED}"
        f" WHEN min({label}) IS NULL THEN max({unusable}) ELSE {USABLE} END"
    )
