"""PostgreSQL tables that are reloaded while they are read, and TimescaleDB's."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from testbed.mirror import Mirror
from testbed.servers import wait_until
from tests.backends.cases import in_engine
from tests.support import evaluate

ROWS = "SELECT id, TIMESTAMP '2026-03-10 11:00' AS time, 0.9 AS score, 1 AS label FROM generate_series(1, {}) id"
WAITING = (
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)
RELOADS = {
    "truncate": f"TRUNCATE scores; INSERT INTO scores {ROWS.format(9)}",
    "swap": f"CREATE TABLE fresh AS {ROWS.format(9)}; ALTER TABLE scores RENAME TO old;"
    " ALTER TABLE fresh RENAME TO scores",
    "swap with a standing table": f"INSERT INTO spare {ROWS.format(9)}; ALTER TABLE scores RENAME TO old;"
    " ALTER TABLE spare RENAME TO scores",
    "rewrite": f"DELETE FROM scores; INSERT INTO scores {ROWS.format(9)}; ALTER TABLE scores ADD n serial",
}


@pytest.fixture
def database(postgresql):
    postgresql.run(f"CREATE TABLE scores AS {ROWS.format(5)}; CREATE TABLE spare (LIKE scores)")
    postgresql.run(f"CREATE VIEW recent AS TABLE scores; CREATE TABLE steady AS {ROWS.format(9)}")
    return postgresql


def during(database, reload, read):
    """What `read` gives if it begins before the reload is committed."""
    with ThreadPoolExecutor(1) as pool, psycopg.connect(database.url) as loader:
        loader.execute(RELOADS[reload])
        reading = pool.submit(read)
        wait_until(lambda: database.run(WAITING))
        loader.commit()
        return reading.result()


@pytest.mark.parametrize("reload", RELOADS)
@pytest.mark.parametrize(
    "rows", [{"table": "scores"}, {"query": "SELECT * FROM scores"}], ids=["table", "query"]
)
def test_a_reloaded_table_is_not_seen_empty(database, rows, reload):
    source = Mirror({"source": "app", **rows}, url=database.url)
    assert len(during(database, reload, source.pull).rows) == 9


def test_a_reloaded_table_is_not_seen_empty_through_a_view(database):
    source = Mirror({"source": "app", "table": "recent"}, url=database.url)
    assert len(during(database, "truncate", source.pull).rows) == 9


def test_a_threshold_is_read_from_a_reloaded_table(database):
    connections = Mirror({"source": "app", "table": "scores"}, url=database.url).connections
    assert (
        during(
            database, "truncate", lambda: connections.scalar("app", "SELECT count(*) FROM scores")
        )
        == 9
    )


def test_reloaded_labels_are_not_seen_empty_in_the_engine(database):
    config = in_engine(database, {"table": "steady"}, {"table": "scores"}, labels={})
    assert during(database, "truncate", lambda: evaluate(config)).rows["labelled"] == 9


def test_a_hypertable_is_read_without_system_columns(database):
    """The view stands in for TimescaleDB's. As on a compressed chunk, this reader may not select `xmin`."""
    reader = database.url.rpartition("/")[2]
    database.run(f"""
        CREATE SCHEMA timescaledb_information;
        CREATE VIEW timescaledb_information.hypertables AS
            SELECT name 'public' AS hypertable_schema, name 'scores' AS hypertable_name;
        CREATE ROLE {reader} LOGIN; GRANT USAGE ON SCHEMA timescaledb_information TO PUBLIC;
        GRANT SELECT ON timescaledb_information.hypertables TO PUBLIC;
        GRANT SELECT (id, time, score, label) ON scores TO PUBLIC""")
    source = Mirror(
        {"source": "app", "table": "scores"}, url=database.url.replace("postgres@", f"{reader}@")
    )
    assert len(source.pull().rows) == 5
