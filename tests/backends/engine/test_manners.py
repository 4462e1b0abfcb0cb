"""How an evaluation treats the user's engine: few queries, no old partitions, no writes, and it can be stopped."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

from monitor.backends.engine.connection import EngineConnection
from monitor.backends.ledger.store import Ledgers
from monitor.core.errors import UserError
from monitor.evaluation.evaluator import Evaluator, evaluators
from monitor.sources.databases.connections import MOST_PER_SOURCE, Connections
from testbed.servers import wait_until
from tests.backends.cases import Rows, assert_same, in_engine
from tests.support import AT, RECALL_80, evaluate, find

SLOW = {
    "postgresql": "SELECT {columns} FROM {table} WHERE pg_sleep(1 + score) IS NOT NULL",
    "clickhouse": "SELECT {columns} FROM {table} WHERE id NOT IN"
    " (SELECT toString(max(sipHash64(number))) FROM numbers(1e13))",
    "trino": "SELECT {columns} FROM {table} WHERE (SELECT max(sin(a.score * b.score * c.score * d.score))"
    " FROM {table} a, {table} b, {table} c, {table} d) > score",
}
RUNNING = {
    "postgresql": "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()",
    "clickhouse": "SELECT 1 FROM system.processes WHERE query LIKE '/*%SELECT count(%{table}%'",
    "trino": "SELECT 1 FROM system.runtime.queries WHERE state = 'RUNNING' AND query LIKE 'SELECT count(%{table}%'",
}


def test_the_queries_that_count_are_few(engine, answers):
    rows, windows = Rows(), ["1h", "6h", "24h", "3d"]
    segments = {"segments": ["country", "other"]}
    scored = rows.predictions(other=rows.truth)
    evaluate(
        in_engine(
            engine,
            scored,
            rows.labels(),
            windows=windows,
            predictions=segments,
            targets=[RECALL_80],
        )
    )
    # The label profile; strata by segment, by score and in the latest rows; the figures; and the
    # rows that prove the breach.
    assert len(answers) == 6


def test_rows_written_during_an_evaluation(engine, monkeypatch):
    """PostgreSQL's snapshot hides them. Elsewhere each figure still comes from one query."""
    rows = Rows(labelled=1, delay=0)
    scored, wrong = engine.load(rows.predictions()), engine.load(rows.labels(label=1 - rows.truth))
    labelled = engine.load(rows.labels())
    if engine.name == "trino":  # which does not write to external tables
        engine.run(f"CREATE TABLE {labelled}_own AS SELECT * FROM {labelled}")
        labelled += "_own"
    config = in_engine(
        engine, {"table": scored}, {"table": labelled}, windows=["23h", "24h"], targets=[RECALL_80]
    )
    before, frame, thirds = evaluate(config), EngineConnection.frame, iter(range(3))

    def disputing_more(*arguments):
        if (third := next(thirds, None)) is not None:
            engine.run(f"INSERT INTO {labelled} SELECT * FROM {wrong} WHERE id LIKE '%{third}'")
        return frame(*arguments)

    monkeypatch.setattr(EngineConnection, "frame", disputing_more)
    during = evaluate(config)
    after = evaluate(config)
    assert find(after, "labelled_share").value < find(before, "labelled_share").value
    if engine.name == "postgresql":
        assert_same(during, before)
    cells = ("true_positives", "false_positives", "false_negatives", "true_negatives")
    for window in ("23h", "24h"):
        counts, share = (
            [find(during, cell, window).provisional for cell in cells],
            find(during, "labelled_share", window),
        )
        assert min(counts) > 0
        assert sum(counts) == share.hits


def test_each_cycle_sees_new_rows_and_gives_its_connection_back(postgresql):
    rows = Rows(count=300)
    table = postgresql.load(rows.predictions(label=rows.truth))
    with evaluators(in_engine(postgresql, {"table": table}, labels={})) as models:
        for cycle in range(MOST_PER_SOURCE + 1):
            assert models["m"].evaluate(AT, advise=False).rows["predictions"] == 300 - cycle
            postgresql.run(f"DELETE FROM {table} WHERE id = 'p-{cycle}'")
            assert not postgresql.run(
                "SELECT 1 FROM pg_stat_activity WHERE state LIKE 'idle in%' AND datname = current_database()"
            )


def test_old_partitions_are_not_read(engine, monkeypatch):
    """Each engine reports what it read. Without pruning, every scan would take all 100 days."""
    rows = Rows(count=20_000, days=100)
    tables = (
        engine.load_by_day(rows.predictions(), "time"),
        engine.load_by_day(rows.labels(), "known"),
    )
    queries, frame = [], EngineConnection.frame
    monkeypatch.setattr(
        EngineConnection,
        "frame",
        lambda connection, query, *rest: queries.append(query) or frame(connection, query, *rest),
    )
    found = evaluate(in_engine(engine, *({"table": table} for table in tables), history="10d"))
    assert found.rows["predictions"] == np.sum(rows.age < 240)
    read = [engine.rows_read(query) for query in queries]
    assert all(0 < each < 0.125 * (len(rows.ids) + rows.given.sum()) for each in read), read
    assert read[-1] < 0.7 * read[0]  # the figures need only the window's predictions


def slow_model(engine):
    rows = Rows()
    table = engine.load(rows.predictions(label=rows.truth))
    query = SLOW[engine.name].format(columns="id, time, score, label", table=table)

    def running():
        return engine.run(RUNNING[engine.name].format(table=table))

    return in_engine(engine, {"query": query}, labels={}), running


def test_a_slow_query_times_out(engine):
    config, running = slow_model(engine)
    with pytest.raises(UserError, match="longer than query_timeout"):
        evaluate(config.model_copy(update={"query_timeout": timedelta(seconds=1)}))
    wait_until(lambda: not running())


def test_an_interrupt_stops_the_query_in_the_engine(engine):
    config, running = slow_model(engine)
    with closing(Connections(config)) as connections, ThreadPoolExecutor() as pool:
        outcome = pool.submit(Evaluator("m", config, Ledgers(None, 0), connections).evaluate, AT)
        try:
            wait_until(running)
        finally:
            connections.interrupt()
        with pytest.raises(UserError, match="interrupted"):
            outcome.result(60)
    wait_until(lambda: not running())


def test_the_server_has_a_timeout_of_its_own(engine):
    setting, expected = {
        "postgresql": ("SELECT current_setting('statement_timeout')", "5min"),
        "clickhouse": ("SELECT getSetting('max_execution_time')", 310),
        "trino": ("SHOW SESSION LIKE 'query_max_run_time'", "310s"),
    }[engine.name]
    with (
        closing(Connections(in_engine(engine, {"table": "unused"}))) as pool,
        pool.session("e") as session,
    ):
        assert expected in session.rows(setting)[0]


def test_a_query_cannot_write_to_postgresql(postgresql):
    table = postgresql.load(Rows(count=10).predictions())
    postgresql.run(f"CREATE SEQUENCE {table}_next")
    config = in_engine(
        postgresql, {"query": f"SELECT *, nextval('{table}_next') AS label FROM {table}"}, labels={}
    )
    with pytest.raises(UserError, match="read-only transaction"):
        evaluate(config)


def test_a_session_cannot_write_to_clickhouse(clickhouse):
    table = clickhouse.load(Rows(count=10).predictions())
    pool = Connections(in_engine(clickhouse, {"table": table}))
    with closing(pool), pool.session("e") as session, pytest.raises(Exception, match="READONLY"):
        session.rows(f"TRUNCATE TABLE {table}")
    assert clickhouse.run(f"SELECT count(*) FROM {table}") == [(10,)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": "scor"}, "predictions.score: .* has no column 'scor'; did you mean 'score'"),
        ({"time": "country"}, "predictions.time: 'country' has the type .* Cast it in a `query`"),
        ({"score": "country"}, "predictions.score: 'country' has the type .* Cast it in a `query`"),
        ({"table": "absent"}, "absent"),
    ],
)
def test_mistakes_name_their_setting(engine, change, message):
    rows = Rows(count=10)
    place = {"table": engine.load(rows.predictions(label=rows.truth))} | change
    with pytest.raises(UserError, match=message):
        evaluate(in_engine(engine, place, labels={}))
