"""Every row of a source, whatever its date, for a one-off look at the data."""

import duckdb

from monitor.core.errors import UserError
from monitor.sources.source import Source

_BEFORE_ANY_ROW = -(2**62)
_USUAL_COLUMNS = """
    SELECT NULL::VARCHAR AS id, NULL::BIGINT AS t, NULL::DOUBLE AS score,
        NULL::VARCHAR AS predicted, NULL::VARCHAR AS label, NULL::BIGINT AS known,
        NULL::VARCHAR AS fault
    WHERE false"""


def copy_whole(
    db: duckdb.DuckDBPyConnection, sources: tuple[Source, Source | None], now: int
) -> None:
    """Into all_predictions and all_labels. Columns that a source lacks are there, and NULL."""
    for table, source in zip(("all_predictions", "all_labels"), sources, strict=True):
        if source is None:
            db.execute(f"CREATE TEMP VIEW {table} AS FROM all_predictions")
            continue
        try:
            for batch in source.pull(db, _BEFORE_ANY_ROW, {}, now):  # a first pull is one batch
                rows = f" UNION ALL BY NAME ({batch.select})" if batch.select else ""
                db.execute(f"CREATE TEMP TABLE {table} AS ({_USUAL_COLUMNS}){rows}")
        except duckdb.Error as error:
            raise UserError(source.describe_failure(error)) from None
