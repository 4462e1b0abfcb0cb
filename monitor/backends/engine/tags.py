"""An engine's SQL that turns each row of a multilabel model into one for each tag (core/tags.py)."""

import json
import re
from collections.abc import Collection, Iterable, Sequence

from monitor.backends.engine.dialects.base import EngineDialect
from monitor.backends.listing import ID_SEPARATOR
from monitor.config.model import Model
from monitor.config.tags import tag_thresholds
from monitor.core.tags import HAS_TAG, HAS_UNSCORED_TAG, LACKS_TAG

_LIST = r"""^(\[[\s\S]*\]|\{([^"':]|"[^"]*")*\})$"""  # JSON's, Python's or PostgreSQL's
_GAP = r"""[\s"']*"""  # around a tag


def pairs(rows: str, outputs: Collection[str], model: Model, dialect: EngineDialect) -> str:
    """`rows` have these `outputs`, among which are the scores p0, p1… of predictions."""
    tags = model.tags

    def by_tag(expressions: Iterable[str]) -> str:
        cases = (f"WHEN {index} THEN {each}" for index, each in enumerate(expressions))
        return f"CASE r.copy {' '.join(cases)} END"

    tag = dialect.string(by_tag(map(dialect.text, tags)))
    columns = {name: f"r.{name}" for name in outputs if not re.fullmatch(r"p\d+", name)}
    columns["s0"] = tag
    columns["ident"] = dialect.hashed(f"r.id || {dialect.text(ID_SEPARATOR)} || {tag}")
    if "p0" in outputs:
        columns["score"] = by_tag(f"r.p{index}" for index in range(len(tags)))
        columns["entity"] = _entity(outputs, dialect)
    if "p0" in outputs and (cut := tag_thresholds(model)):
        meets = ">" if model.strict else ">="
        limits = (dialect.number(cut.values.get(each, cut.default)) for each in tags)
        flags = (f"WHEN r.p{index} {meets} {limit} THEN 1" for index, limit in enumerate(limits))
        columns["any_flag"] = f"CASE {' '.join(flags)} ELSE 0 END"
    if "label" in outputs:
        has_tag = by_tag(dialect.matches("r.label", _list_with(each)) for each in tags)
        columns["label"] = dialect.string(
            f"CASE WHEN r.label IS NULL THEN NULL"
            f" WHEN NOT {dialect.matches('r.label', _LIST)} THEN r.label"
            f" WHEN {has_tag} THEN {dialect.text(HAS_TAG)}"
            f" WHEN {dialect.matches('r.label', _list_of_only(tags))} THEN {dialect.text(LACKS_TAG)}"
            f" ELSE {dialect.text(HAS_UNSCORED_TAG)} END"
        )
    # Two steps, because ClickHouse lets an alias hide a column.
    paired = ", ".join(f"{sql} AS pair_{name}" for name, sql in columns.items())
    named = ", ".join(f"pair_{name} AS {name}" for name in columns)
    return f"SELECT {named} FROM (SELECT {paired} FROM ({dialect.copies(rows, len(tags))}) r) q"


def _entity(outputs: Collection[str], dialect: EngineDialect) -> str:
    """What a row's pairs share. One without an id is told from others by its time and a score."""
    score = f"coalesce({dialect.string('r.p0')}, '')"
    content = dialect.hashed(f"{dialect.string('r.t')} || {score}")
    given = ["r.entity"] if "entity" in outputs else []
    return f"coalesce({', '.join([*given, 'r.ident', content])})"


def _spellings(tags: Iterable[str]) -> str:
    """A pattern for any of them, as it is or with JSON's escapes."""
    texts = (text for tag in tags for text in (tag, json.dumps(tag)[1:-1]))
    escaped = (re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text) for text in dict.fromkeys(texts))
    return f"({'|'.join(escaped)})"


def _list_with(tag: str) -> str:
    return rf"(?i)[\[{{,]{_GAP}{_spellings([tag])}{_GAP}[,\]}}]"


def _list_of_only(tags: Sequence[str]) -> str:
    return rf"""(?i)^.([\s"',]|{_spellings(tags)})*.$"""
