"""Learns a multilabel model's tags from the keys of its maps, so that every row has all of them."""

import duckdb

from monitor.backends.ledger.source_table import SourceTable
from monitor.sources.source import Bookmark
from monitor.sources.tags import use_tags

_MEMO = "tags"  # among the bookmarks


def pull_with_maps(
    db: duckdb.DuckDBPyConnection,
    predictions: SourceTable,
    bookmarks: dict[str, Bookmark],
    since: int,
    at: int,
) -> bool:
    """As `SourceTable.pull`. The rows are read again only if some lack a tag that is new to them.

    Labels have a row for each tag too, so they lose their bookmarks when the tags change.
    """
    memo = bookmarks.setdefault(_MEMO, {"seen": [], "filled in": []})
    use_tags(db, memo["filled in"])
    replaced = predictions.pull(db, since, at)
    counts = dict(db.execute(f"SELECT s0, count(*) FROM {predictions.name} GROUP BY s0").fetchall())
    tags = sorted(tag for tag in counts if tag is not None)
    use_tags(db, tags)
    if tags != memo["seen"]:
        memo["seen"] = tags
        for name in bookmarks.keys() - {_MEMO, predictions.name}:
            del bookmarks[name]
    is_uneven = None in counts or len(set(counts.values())) > 1
    if is_uneven and tags != memo["filled in"]:
        memo["filled in"] = tags
        predictions.bookmark.clear()
        return predictions.pull(db, since, at)
    return replaced
