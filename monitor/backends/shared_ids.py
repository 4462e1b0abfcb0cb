"""Finds the versions that score the same ids, as one in shadow does with the one that serves."""

from dataclasses import replace

from monitor.backends.folding import recency_weight
from monitor.backends.rows import Rows
from monitor.config.model import Model
from monitor.counts.vocabulary import Vocabulary, is_nameable

MOST_PAIRED_VERSIONS = 6  # each adds columns to every joined row
_ROWS_SAMPLED = 100_000  # versions that share none of so many ids share too few to move a figure


def with_paired_versions(
    vocabulary: Vocabulary, model: Model, rows: Rows, predictions: int
) -> Vocabulary:
    """The vocabulary with those that have lately shared the most ids, among so many predictions."""
    if not model.predictions.version:
        return vocabulary
    index = model.segments.index(model.predictions.version)
    if len(vocabulary.segment_values[index]) <= 1:
        return vocabulary
    version = f"s{index}"
    sample = (
        f"FROM {rows.relation('predictions')} r WHERE t <= {rows.at} AND {version} IS NOT NULL"
        f" AND {rows.join_for(vocabulary).has_id} AND ident % {predictions // _ROWS_SAMPLED + 1} = 0"
    )
    shared = f"SELECT ident {sample} GROUP BY ident HAVING min({version}) < max({version})"
    found = rows.query(
        f"SELECT {version} {sample} AND ident IN ({shared}) GROUP BY {version}"
        f" ORDER BY {recency_weight(rows.at)} DESC, 1 LIMIT {MOST_PAIRED_VERSIONS}"
    )
    names = sorted(name for (name,) in found if is_nameable(name))
    return replace(vocabulary, paired_versions=names)
