"""Every row of a source, whatever its date, for a one-off look at the data."""

from collections.abc import Sequence

import duckdb

from monitor.core.errors import UserError
from monitor.sources.source import Source

_BEFORE_ANY_ROW = -(2**62)
_USUAL_COLUMNS = """
    SELECT NULL::VARCHAR AS id, NULL::BIGINT AS t, NULL::DOUBLE AS score,
        NULL::VARCHAR AS predicted, NULL::VARCHAR AS label, NULL::BIGINT AS known,
        NULL::VARCHAR AS s0, NULL::SMALLINT AS entry, NULL::VARCHAR AS fault
    WHERE false"""


def copy_whole(
    db: duckdb.DuckDBPyConnection, sources: Sequence[Source], now: int, *, has_tags: bool = False
) -> None:
    """Into all_predictions and all_labels. Columns that a source lacks are there, and NULL.

    With `has_tags`, only the first tag's rows are kept: one for each row of the source.
    """
    predictions, *labels = sources
    _copy(db, predictions, "all_predictions", now)
    tables = [f"all_labels{entry}" for entry in range(len(labels))]
    for table, source in zip(tables, labels, strict=True):
        _copy(db, source, table, now)
    if has_tags:
        for table in ("all_predictions", *tables):
            db.execute(f"DELETE FROM {table} WHERE s0 > (SELECT min(s0) FROM {table})")
    rows = " UNION ALL BY NAME ".join(f"FROM {table}" for table in tables or ["all_predictions"])
    db.execute(f"CREATE TEMP VIEW all_labels AS {rows}")


def _copy(db: duckdb.DuckDBPyConnection, source: Source, table: str, now: int) -> None:
    try:
        for batch in source.pull(db, _BEFORE_ANY_ROW, {}, now):  # a first pull is one batch
            rows = f" UNION ALL BY NAME ({batch.select})" if batch.select else ""
            db.execute(f"CREATE TEMP TABLE {table} AS ({_USUAL_COLUMNS}){rows}")
    except duckdb.Error as error:
        raise UserError(source.describe_failure(error)) from None
