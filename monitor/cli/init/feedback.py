"""Proposes `correct` for labels that say right or wrong, and `conflicts` for votes."""

import duckdb

from monitor.backends.label_checks import IS_VOTED, are_votes
from monitor.cli.init import heuristics
from monitor.cli.init import vocabulary as vocab
from monitor.cli.init.interview import Interview
from monitor.cli.init.picker import Picker, Settings
from monitor.cli.init.profile import Field

_THUMBS = {"positive": "up", "negative": "down"}


def propose_correct(predictions: Picker, labels: Picker) -> Settings:
    """Empty if any column may hold the true label, which says more."""
    flags = labels.interview.flags
    if flags["label"] or flags["positives_only"] or flags["task"] == "regression":
        return {}
    found = [field for field in labels.unused if _says_right_or_wrong(field)]
    if len(found) != 1:
        return {}
    [correct] = found
    others = [field for field in labels.unused if field is not correct]
    fits = [heuristics.as_label_for(field, predictions.table) for field in others]
    if max(fits, default=0) >= heuristics.LIKELY_LABEL:
        return {}
    labels.named("label", [correct.name])
    if _values(correct) <= vocab.YES_OR_NO:
        return {"correct": correct.name}
    return {"correct": correct.name, **_THUMBS}


def _says_right_or_wrong(field: Field) -> bool:
    is_two_way = _values(field) <= vocab.YES_OR_NO or _values(field) <= set(_THUMBS.values())
    is_named_so = field.words & vocab.RIGHT and field.words <= vocab.RIGHT | vocab.BESIDE_RIGHT
    return bool(field.filled and is_two_way and is_named_so)


def _values(field: Field) -> set[str]:
    return {value.lower() for value in field.values}


def find_reviewer(labels: Picker) -> Settings:
    """`reviewer`, which is only of use if the labels turn out to be votes."""
    found = [field.name for field in labels.unused if field.words & vocab.REVIEWER]
    if len(found) != 1:
        return {}
    return {"reviewer": found[0]}


def propose_conflicts(
    db: duckdb.DuckDBPyConnection, model: Settings, reviewer: str | None, interview: Interview
) -> Settings:
    """The rows are those that `read_history` copied."""
    has_own_rows = model["labels"].keys() & {"path", "table"}
    if not has_own_rows or model["predictions"].get("repeats") == "separate":
        return {}
    [(ids, voted)] = db.execute(
        f"SELECT count(*), count(*) FILTER (voted) FROM (SELECT {IS_VOTED} AS voted"
        " FROM all_labels WHERE label IS NOT NULL GROUP BY id)"
    ).fetchall()
    if not are_votes(voted, ids):
        return {}
    question = f"{voted:,} ids have three or more labels that differ. Which one counts?"
    conflicts = "majority"
    if interview.ask:
        conflicts = interview.answer("conflicts", question, ["majority", "latest"])
    else:
        interview.assumptions.append(
            f"{question} The majority is assumed. If each corrects the one before, set"
            " `labels.conflicts` to `latest`."
        )
    if conflicts == "majority" and reviewer:
        return {"conflicts": conflicts, "reviewer": reviewer}
    return {"conflicts": conflicts}
