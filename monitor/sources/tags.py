"""DuckDB's SQL that turns each row of a multilabel model into one for each tag (core/tags.py)."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from monitor.config.model import Model, ThresholdBySegment
from monitor.config.tags import tag_thresholds
from monitor.core.tags import HAS_TAG, HAS_UNSCORED_TAG, LACKS_TAG
from monitor.sources import nested, values
from monitor.sources.values import Column
from monitor.sql import quoting
from monitor.sql.dialect import Dialect

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_VARIABLE = "scored_tags"  # of the connection
_LONGEST_QUOTE = 80  # characters of a label that is no list


def score_map(column: Column) -> str:
    """Scores by tag, from JSON text. NULL if it is no object."""
    return f"TRY_CAST(TRY_CAST({column.sql} AS JSON) AS MAP(VARCHAR, DOUBLE))"


def label_text(column: Column) -> str:
    """An array becomes JSON. NULL for no label."""
    text = nested.json_text(column)
    return f"CASE WHEN NOT {values.is_missing(Column(text))} THEN trim({text}) END"


def use_tags(db: DuckDBPyConnection, tags: Sequence[str]) -> None:
    """Where the settings name no tags: those that each row read from now on gets, at the least."""
    db.execute(f"SET VARIABLE {_VARIABLE} = {_literal(tags)}")


def pairs(rows: str, model: Model, outputs: Collection[str]) -> str:
    """`rows` have these `outputs`. Predictions have `scores`: a list, or a map by tag."""
    of_predictions = "scores" in outputs
    tags = _tags(model, of_predictions)
    per_row = {"tags": tags}
    unnested = ["unnest(tags) AS s0"]
    columns = {}
    if of_predictions:
        per_row["tag_scores"] = "scores" if model.tags else "map_values(scores)"
        unnested.append("unnest(tag_scores) AS tag_score")
        columns["score"] = "CASE WHEN isfinite(tag_score) THEN tag_score END"
        per_row["shared"] = _entity(outputs)
        columns["entity"] = "shared"
    if of_predictions and (thresholds := tag_thresholds(model)):
        per_row["has_flag"] = _has_flag(tags, thresholds, model.strict)
        columns["any_flag"] = "CASE WHEN has_flag THEN 1 ELSE 0 END"
    if "label" in outputs:
        per_row["listed"] = _lower(_listed("label"))
        per_row["has_unscored"] = f"NOT list_has_all({_lower('tags')}, listed)"
        columns["label"] = f"""CASE
            WHEN listed IS NULL THEN left(label, {_LONGEST_QUOTE})
            WHEN list_contains(listed, lower(s0)) THEN '{HAS_TAG}'
            WHEN has_unscored THEN '{HAS_UNSCORED_TAG}' ELSE '{LACKS_TAG}' END"""
    for name, sql in per_row.items():
        rows = f"SELECT *, {sql} AS {name} FROM ({rows})"
    kept = [name for name in outputs if name not in columns and name != "scores"]
    selected = [*kept, "s0", *(f"{sql} AS {name}" for name, sql in columns.items())]
    return f"SELECT {', '.join(selected)} FROM (SELECT *, {', '.join(unnested)} FROM ({rows}))"


def _tags(model: Model, of_predictions: bool) -> str:
    """Those that a map lacks come last, where `unnest` gives them no score.

    A row with no tags at all gets one that is NULL, so that it is still counted.
    """
    if model.tags:
        return _literal(model.tags)
    found = f"getvariable('{_VARIABLE}')::VARCHAR[]"
    if of_predictions:
        lacking = (
            f"list_filter({found}, lambda tag: NOT coalesce(map_contains(scores, tag), false))"
        )
        found = f"list_concat(map_keys(scores), {lacking})"
    return f"CASE WHEN len({found}) > 0 THEN {found} ELSE [NULL::VARCHAR] END"


def _literal(tags: Sequence[str]) -> str:
    return f"[{', '.join(map(quoting.text, tags))}]::VARCHAR[]"


def _has_flag(tags: str, thresholds: ThresholdBySegment, strict: bool) -> str:
    """Whether any of the row's scores meets its threshold, which often decides its review."""
    number = Dialect().number
    cases = [
        f"WHEN {quoting.text(tag)} THEN {number(own)}" for tag, own in thresholds.values.items()
    ]
    threshold = number(thresholds.default)
    if cases:
        threshold = f"CASE tag {' '.join(cases)} ELSE {threshold} END"
    limits = f"list_transform({tags}, lambda tag: {threshold})"
    meets = ">" if strict else ">="
    return f"list_bool_or(list_transform(tag_scores, lambda s, i: s {meets} {limits}[i]))"


def _entity(outputs: Collection[str]) -> str:
    """What a row's pairs share, since their outcomes depend on one another."""
    row = "hash(t, scores)"
    if "id" in outputs:
        row = f"CASE WHEN id IS NULL THEN {row} ELSE {values.hashed('id')} END"
    return f"coalesce(entity, {row})" if "entity" in outputs else row


def _listed(text: str) -> str:
    """From JSON, or as Python or PostgreSQL print a list. NULL for any other text."""
    return f"""CASE
        WHEN starts_with({text}, '[') AND json_valid({text})
            THEN TRY_CAST(CAST({text} AS JSON) AS VARCHAR[])
        WHEN starts_with({text}, '[') AND NOT regexp_matches({text}, '''\\s+''')
            THEN TRY_CAST({text} AS VARCHAR[])
        WHEN {text} LIKE '{{%}}' AND NOT regexp_matches({text}, '["'']\\s*:')
            THEN TRY_CAST('[' || {text}[2:-2] || ']' AS VARCHAR[]) END"""


def _lower(texts: str) -> str:
    return f"list_transform({texts}, lambda tag: lower(nfc_normalize(trim(tag))))"
