"""Databases that are reached through SQLAlchemy alone. PostgreSQL and SQLite stand in for them."""

import pytest
import sqlalchemy as sa

from monitor.core.times import HOUR, MINUTE
from monitor.sources.databases import generic
from testbed.mirror import NOW, Mirror


@pytest.mark.parametrize("known", [True, False])
def test_no_row_is_lost_on_a_server_that_is_not_in_utc(postgresql, monkeypatch, known):
    sa.dialects.registry.register("derived", "sqlalchemy.dialects.postgresql.psycopg", "dialect")
    if not known:
        monkeypatch.delitem(generic._SET_UTC, "postgresql")
    postgresql.run(f"""
        ALTER DATABASE {postgresql.url.rpartition("/")[2]} SET TimeZone = 'America/Los_Angeles';
        CREATE TABLE scores AS SELECT 1 AS id, TIMESTAMPTZ '2026-03-10 11:30Z' AS time, 0.5 AS score, 1 AS label""")
    source = Mirror(
        {"source": "app", "table": "scores"}, url=postgresql.url.replace("postgresql", "derived", 1)
    )
    for _ in range(2):  # the second time, on a connection that has been rolled back
        assert source.pull(since=NOW - HOUR).column("t") == [NOW - 30 * MINUTE]
    source.connections.close()


def test_a_metered_warehouse_is_read_whole_once_an_hour(postgresql, monkeypatch):
    place = "sqlalchemy.dialects.postgresql.psycopg"
    monkeypatch.setitem(
        sa.dialects.registry.impls, "redshift", lambda: pytest.importorskip(place).dialect
    )
    postgresql.run(
        "CREATE TABLE scores AS SELECT 1 AS id, TIMESTAMP '2026-03-01' AS time, 0.5 AS score, 1 AS label"
    )
    source = Mirror(
        {"source": "app", "table": "scores"},
        url=postgresql.url.replace("postgresql", "redshift", 1),
    ).pull()
    postgresql.run(
        "UPDATE scores SET label = 0; INSERT INTO scores VALUES (2, '2026-03-10 12:00', 0.5, 1)"
    )
    assert source.pull(NOW + 59 * MINUTE).table("id", "label") == [("1", "1"), ("2", "1")]
    assert source.pull(NOW + HOUR).table("id", "label") == [("1", "0"), ("2", "1")]
    source.connections.close()
