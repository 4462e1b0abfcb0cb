"""Proposes the column that holds the true label, or that a table lists only the positives."""

from monitor.cli.init import clues
from monitor.cli.init.picker import Picker
from monitor.cli.init.profile import Field
from monitor.core.errors import UserError

_ROLE = "holds the true label"
_NO_COLUMN = "(none: every row listed is a positive)"
_ROWS_FOR_BOTH_CLASSES = 30  # among fewer labels, one class may be absent by chance


def propose_label(scores: Picker, truth: Picker) -> Field | None:
    """None for a table that lists only the positives."""
    flags = truth.interview.flags
    if flags["positives_only"] and (truth is scores or flags["label"]):
        raise UserError(
            "--positives-only needs a table or file of its own (--labels), and no --label"
        )
    if flags["positives_only"]:
        return None
    if flags["label"]:
        return truth.named("label", [flags["label"]])[0]
    fits = truth.fits(lambda field: clues.as_label_for(field, scores.table))
    others = [field for field in truth.unused if not field.is_time]
    if truth is not scores and (not others or clues.lists_only_positives(truth.table)):
        return None
    name = truth.interview.prefer("label", truth.question(_ROLE), fits, least=clues.LIKELY_LABEL)
    if (
        name is None
        and truth is not scores
        and len(others) == 1
        and clues.is_named_for_labels(truth.table)
    ):
        name = others[0].name if fits[others[0].name] else None
    choices = sorted((field.name for field in others), key=lambda each: -fits[each])
    if name is None:
        return _ask(scores, truth, truth.question(_ROLE), choices)
    [label] = truth.named("label", [name])
    if truth is not scores and _is_always_positive(label):
        return _ask(
            scores,
            truth,
            f"Every {name} is {min(label.values)!r}. {truth.question(_ROLE)}",
            choices,
        )
    return label


def _is_always_positive(label: Field) -> bool:
    if label.distinct != 1 or label.filled < _ROWS_FOR_BOTH_CLASSES:
        return False
    return clues.means_positive(min(label.values))


def _ask(scores: Picker, truth: Picker, question: str, choices: list[str]) -> Field | None:
    interview = truth.interview
    if truth is not scores and interview.ask:
        choices = [*choices, _NO_COLUMN]
    elif truth is not scores:
        question += " If every row listed is a positive, add --positives-only."
    if not choices:
        raise UserError(
            f"no column of {truth.table.name} {_ROLE}; give the table or file that has it too"
        )
    name = interview.answer("label", question, choices)
    return None if name == _NO_COLUMN else truth.named("label", [name])[0]
