"""Proposes the column that holds the true label, or that a table lists only the positives."""

from monitor.cli.init import heuristics
from monitor.cli.init.picker import Picker
from monitor.cli.init.profile import Field
from monitor.cli.init.tags import find_tag_list
from monitor.core.errors import UserError

_ROLE = "holds the true label"
_NO_COLUMN = "(none: every row listed is a positive)"
_ROWS_FOR_BOTH_CLASSES = 30  # among fewer labels, one class may be absent by chance


def propose_label(predictions: Picker, labels: Picker) -> Field | None:
    """None for a table that lists only the positives."""
    flags = labels.interview.flags
    if flags["positives_only"] and (labels is predictions or flags["label"]):
        raise UserError(
            "--positives-only needs a table or file of its own (--labels), and no --label"
        )
    if flags["positives_only"]:
        return None
    if flags["label"]:
        return labels.named("label", [flags["label"]])[0]
    if tag_list := find_tag_list(predictions, labels):
        return tag_list
    fits = labels.fits(lambda field: heuristics.as_label_for(field, predictions.table))
    others = [field for field in labels.unused if not field.is_time]
    if labels is not predictions and (not others or heuristics.lists_only_positives(labels.table)):
        return None
    question = labels.question(_ROLE)
    name = labels.interview.prefer("label", question, fits, least=heuristics.LIKELY_LABEL)
    is_label_table = labels is not predictions and heuristics.is_named_for_labels(labels.table)
    if name is None and is_label_table and len(others) == 1 and fits[others[0].name]:
        name = others[0].name
    choices = sorted((field.name for field in others), key=lambda each: -fits[each])
    if name is None:
        return _ask(predictions, labels, question, choices)
    [label] = labels.named("label", [name])
    if labels is not predictions and _is_always_positive(label):
        question = f"Every {name} is {min(label.values)!r}. {question}"
        return _ask(predictions, labels, question, choices)
    return label


def _is_always_positive(label: Field) -> bool:
    if label.distinct != 1 or label.filled < _ROWS_FOR_BOTH_CLASSES:
        return False
    return heuristics.means_positive(min(label.values))


def _ask(predictions: Picker, labels: Picker, question: str, choices: list[str]) -> Field | None:
    interview = labels.interview
    if labels is not predictions and interview.ask:
        choices = [*choices, _NO_COLUMN]
    elif labels is not predictions:
        question += " If every row listed is a positive, add --positives-only."
    if not choices:
        raise UserError(
            f"no column of {labels.table.name} {_ROLE}; give the table or file that has it too"
        )
    name = interview.answer("label", question, choices)
    if name == _NO_COLUMN:
        return None
    return labels.named("label", [name])[0]
