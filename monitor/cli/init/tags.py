"""Recognises labels that are lists of tags, and finds the column of each tag's score."""

import re

from monitor.cli.init import heuristics
from monitor.cli.init import vocabulary as vocab
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import Field
from monitor.cli.init.threshold import ThresholdFindings
from monitor.core.errors import UserError

_LIST = re.compile(r"\[.*\]|\{[^:]*\}", re.DOTALL)  # JSON's, DuckDB's or PostgreSQL's
_AROUND_A_TAG = " \"'"


def lists_tags(label: Field | None) -> bool:
    if label is None or not label.values:
        return False
    return all(_LIST.fullmatch(text) for text in label.values)


def find_tag_list(scores: Picker, labels: Picker) -> Field | None:
    """The only column that lists tags for which columns of scores are named, if there is one."""
    lists = [
        each for each in labels.unused if lists_tags(each) and not each.words & vocab.PREDICTED
    ]
    found = [each for each in lists if len(_score_columns(scores, each)) > 1]
    return labels.named("label", [found[0].name])[0] if len(found) == 1 else None


def propose_tag_outputs(scores: Picker, label: Field | None) -> tuple[Settings, ThresholdFindings]:
    """The settings for the predictions, and what is known of the threshold."""
    if label is None or not lists_tags(label):
        raise UserError(
            "--task multilabel needs a column whose labels are lists; name it in --label"
        )
    columns = _score_columns(scores, label)
    if not columns:
        raise UserError(
            f"{label.name} holds lists of tags, and no column of scores is named for one. Write the"
            " model by hand, with `task: multilabel` and `probabilities: {column: NAME, classes:"
            " [TAG, …]}`."
        )
    if unscored := [tag for tag in _tags(label) if tag not in columns]:
        scores.interview.assumptions.append(
            f"No column is named for {', '.join(unscored)}. If the model scores a tag that"
            " `predictions.probabilities` lacks, add it there."
        )
    first, *_ = scores.named("score", list(columns.values()))
    return {"probabilities": columns}, ThresholdFindings(scores, first)


def _tags(label: Field) -> list[str]:
    listed = {tag.strip(_AROUND_A_TAG) for text in label.values for tag in text[1:-1].split(",")}
    return sorted(listed - {""})


def _score_columns(scores: Picker, label: Field) -> dict[str, str]:
    """By tag, for the tags that have one."""
    candidates = [field for field in scores.unused if field.is_probability]
    return {tag: column for tag in _tags(label) if (column := _score_of(tag, candidates))}


def _score_of(tag: str, candidates: list[Field]) -> str | None:
    """As in spam, p_spam or output.spam."""
    wanted = heuristics.class_words(tag)
    for field in candidates:
        if heuristics.class_words(field.name.rpartition(".")[2]) == wanted:
            return field.name
    return None
