import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from monitor.core.errors import UserError
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.sources.databases.limiter import MOST_PER_SOURCE
from testbed.mirror import AT, NOW, Mirror
from testbed.servers import wait_until

UUID = "0a0a0a0a-0000-4000-8000-00000000000b"
ENDLESS = {
    "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n",
    "duck": "SELECT max(hash(range)) FROM range(100000000000000)",
    "postgresql": "SELECT 1 FROM pg_sleep(300)",
    "mariadb": "SELECT max(crc32(seq)) FROM seq_1_to_100000000000",
    "mysql": "SELECT max(crc32(concat(a.name, b.name, c.name, d.name))) FROM "
    + ", ".join(f"mysql.help_topic {alias}" for alias in "abcd"),
}


def ago(minutes):
    return f"'{AT - timedelta(minutes=minutes):%Y-%m-%d %H:%M:%S}'"


def scores(database, *minutes, kind="TIMESTAMP"):
    database.run(
        f"CREATE TABLE scores (id INTEGER, time {kind} NULL, score DOUBLE PRECISION, label INTEGER)"
    )
    if minutes:
        database.run(
            "INSERT INTO scores VALUES "
            + ", ".join(f"({i}, {ago(m)}, 0.5, 1)" for i, m in enumerate(minutes))
        )


def mirror(database, top=None, labels=None, **rows):
    rows = {
        "source": "app",
        **(rows if rows.keys() & {"query", "table"} else {"table": "scores", **rows}),
    }
    return Mirror(rows, labels, url=database.url, top=top)


def as_if_large(source):
    source.bookmark.update(costs=[60] * 3, rows=10**7)
    return source


def test_types_and_names_that_need_quoting(database):
    uuid = "TEXT" if database.kind in ("sqlite", "mysql") else "UUID"
    mark = "`" if database.kind in ("mariadb", "mysql") else '"'
    columns = f'"order" {uuid}, line DECIMAL(9, 2), "Day" DATE, "p :x %s" FLOAT4, label BOOLEAN'
    database.run(f'CREATE TABLE "My Scores" ({columns})'.replace('"', mark))
    database.run(f"INSERT INTO {mark}My Scores{mark} VALUES ('{UUID}', 7, '2026-03-10', 0.7, true)")
    source = mirror(database, table="My Scores", id=["order", "line"], time="day", score="p :x %s")
    assert source.pull().table("id", "t", "score") == [(f"{UUID}\x1f7", NOW - 12 * HOUR, 0.7)]
    assert source.column("label") in (["1"], ["true"])
    assert [row["score"] for row in source.source.sample(source.db, 5)] == [0.7]


def test_a_query_may_end_in_a_semicolon_or_a_comment(database):
    scores(database, 60, 50 * 24 * 60)
    for ending in (";", " -- all of them", "; -- all\n"):
        query = "SELECT * FROM scores WHERE 'a:b' LIKE '%:b'" + ending
        assert mirror(database, query=query).pull().table("id", "t") == [("0", NOW - HOUR)]


@pytest.mark.parametrize(
    "rows", [{"table": "scores"}, {"query": "SELECT * FROM scores"}], ids=["table", "query"]
)
def test_any_changes_reach_a_cheap_source_at_the_next_cycle(database, rows):
    scores(database)
    rng, source = random.Random(1), mirror(database, {"interval": "1h"}, **rows).pull()
    for step in range(16):
        some_time = rng.choice(
            [ago(rng.uniform(-30, 60)), ago(rng.uniform(0, 45 * 24 * 60)), "NULL"]
        )
        database.run(
            rng.choice(
                [f"INSERT INTO scores VALUES ({step}, {some_time}, 0.5, NULL)"] * 4
                + [
                    f"UPDATE scores SET {change} WHERE id % 5 = {rng.randrange(5)}"
                    for change in (f"label = {step}", f"time = {some_time}")
                ]
                + [f"DELETE FROM scores WHERE id % 7 = {rng.randrange(7)}"]
            )
        )
        fresh = mirror(database, **rows).pull()
        assert source.pull(NOW + step * MINUTE).table("id", "t", "label") == fresh.table(
            "id", "t", "label"
        )
        fresh.connections.close()
    assert source.rows


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Asia/Tokyo"])
def test_a_large_source_gives_new_rows_at_once_and_corrections_within_15_minutes(database, zone):
    ahead = {"UTC": 0, "America/Los_Angeles": -7 * 60, "Asia/Tokyo": 9 * 60}[zone]
    scores(database, *(minutes - ahead for minutes in [5000] * 50 + [2, -120]))
    source = as_if_large(mirror(database, timezone=zone).pull())
    database.run("UPDATE scores SET label = 0 WHERE id = 0")
    for minute in range(1, 4):
        database.run(
            f"INSERT INTO scores VALUES ({100 + minute}, {ago(3 - minute - ahead)}, 0.5, 1)"
        )
        source.pull(NOW + minute * MINUTE)
        assert (len(source.rows), source.read, source.bookmark["checked"]) == (
            52 + minute,
            2 + minute,
            NOW,
        )
    source.pull(NOW + 14 * MINUTE)
    assert (source.column("label").count("0"), len(source.rows), source.bookmark["checked"]) == (
        1,
        55,
        NOW + 14 * MINUTE,
    )


def test_one_slow_read_does_not_delay_corrections(sqlite):
    scores(sqlite, 5000)
    source = mirror(sqlite).pull()
    source.bookmark["costs"] = [60]
    sqlite.run("UPDATE scores SET label = 0")
    assert source.pull(NOW + MINUTE).column("label") == ["0"]


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_epochs_are_filtered_in_their_own_unit(database, per_second):
    scores(database, kind="BIGINT")
    for days in (1, 29, 31):
        database.run(
            f"INSERT INTO scores VALUES ({days}, {(NOW - days * DAY) // 10**6 * per_second}, 0.5, 1)"
        )
    assert mirror(database).pull().table("id", "t") == [("1", NOW - DAY), ("29", NOW - 29 * DAY)]


@pytest.mark.parametrize("affinity", ["", "TEXT", "TIMESTAMP"])
def test_no_spelling_in_sqlite_is_lost_to_the_filter(sqlite, affinity):
    scores(sqlite, kind=affinity)
    times = [
        "'2026-03-09T23:30:00-12:00'",
        "1773142200",
        "'1773142200000'",
        "'10 Mar 2026 11:30'",
        "'2026/03/10 11:30'",
    ]
    sqlite.run(
        "INSERT INTO scores VALUES "
        + ", ".join(f"(9007199254740993, {t}, '0.5', 1), (1.0, {t}, 1, 'x')" for t in times)
    )
    source = mirror(sqlite).pull(since=NOW - HOUR)
    assert source.column("t") == [NOW - 30 * MINUTE] * 10
    assert set(source.column("id")) == {"9007199254740993", "1"}


@pytest.mark.parametrize("kind", ["sqlite", "duck"])
def test_an_unchanged_file_is_not_read(request, kind):
    database = request.getfixturevalue(kind)
    scores(database, 1)
    time.sleep(0.05)  # a file written this instant is read once more
    source = mirror(database).pull().pull(NOW + MINUTE)
    assert (source.read, source.bookmark["checked"]) == (0, NOW + MINUTE)


def test_postgresql_reads_only_the_slots_that_changed(postgresql):
    scores(postgresql, *range(0, 6000, 20))
    source = mirror(postgresql, {"interval": "1h"}).pull()
    postgresql.run("VACUUM FREEZE scores")
    assert source.pull().read == 1
    postgresql.run(
        "UPDATE scores SET label = 0 WHERE id IN (10, 200); DELETE FROM scores WHERE id = 100"
    )
    assert (source.pull().read, len(source.rows), source.column("label").count("0")) == (3, 299, 2)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_postgresql_rows_at_odd_times_are_in_the_slots_that_the_server_gives_them(
    postgresql, kind, zone
):
    odd = [
        "-infinity",
        "infinity",
        "9999-12-31",
        "1969-12-31 23:59:59.999999",
        "1999-12-31 23:50",
        "2000-01-01",
    ]
    postgresql.run(f"""
        SET TimeZone = 'UTC'; CREATE TABLE truth (id serial, label int DEFAULT 1, time {kind});
        INSERT INTO truth (time) SELECT generate_series(TIMESTAMP '2025-01-01', '2026-03-10', '1 day');
        INSERT INTO truth (time) SELECT unnest(CAST(ARRAY[NULL, {str(odd)[1:]} AS {kind}[]))""")
    labels = {"source": "app", "table": "truth", "time": "time", "timezone": zone}
    source = Mirror({"path": "x"}, labels, url=postgresql.url, top={"interval": "1h"}, side=1)
    long_ago = NOW - 50_000 * DAY
    source.pull(since=long_ago)
    postgresql.run("UPDATE truth SET label = 0 WHERE id = 5")
    assert source.pull(since=long_ago).read == len(["the changed", "the newest", "9999"])
    finite = postgresql.run("SELECT id FROM truth WHERE isfinite(time) IS NOT false ORDER BY id")
    assert sorted((int(each),) for each in source.pull(since=long_ago).column("id")) == finite
    slot = "least(greatest(floor(extract(epoch FROM time) / 600), -2147483648), 2147483647)"
    by_slot = postgresql.run(f"SELECT {slot}, count(*) FROM truth GROUP BY 1")
    assert {slot: rows for slot, rows, _ in source.bookmark["digests"]} == dict(by_slot)


def test_postgresql_reads_only_the_changed_pages_of_undated_labels(postgresql):
    postgresql.run("CREATE TABLE truth AS SELECT id, 1 AS label FROM generate_series(1, 100000) id")
    labels = {"source": "app", "table": "truth"}
    source = Mirror(
        {"path": "x"}, labels, url=postgresql.url, top={"interval": "1h"}, side=1
    ).pull()
    postgresql.run(
        "UPDATE truth SET label = 0 WHERE id = 5; DELETE FROM truth WHERE id = 6; INSERT INTO truth VALUES (0, 0)"
    )
    assert source.pull().read < 30_000
    assert (len(source.rows), source.column("label").count("0")) == (100_000, 2)
    postgresql.run("VACUUM FULL truth")
    assert len(set(source.pull().column("id"))) == len(source.rows) == 100_000


def test_postgresql_schemas_partitions_enums_and_views(postgresql):
    postgresql.run("""
        CREATE SCHEMA ml; CREATE TYPE truth AS ENUM ('yes', 'no');
        CREATE TABLE ml.scores (id char(5), time timestamptz, score numeric, label truth) PARTITION BY LIST (label);
        CREATE TABLE ml.rest PARTITION OF ml.scores DEFAULT; CREATE VIEW ml."a.b" AS TABLE ml.scores;
        INSERT INTO ml.scores VALUES ('007', '2026-03-10 13:00+02', 0.7, 'yes'), ('8', '-infinity', 'NaN', 'no')""")
    for table in ("ML.Scores", 'ml."a.b"'):
        assert mirror(postgresql, table=table).pull().pull().table("id", "t", "score", "label") == [
            ("007", NOW - HOUR, 0.7, "yes")
        ]


def test_postgresql_holds_no_transaction_and_survives_a_dropped_connection(postgresql):
    scores(postgresql, 1)
    source = mirror(postgresql).pull()
    ours = (
        "FROM pg_stat_activity WHERE application_name = 'ontarget' AND datname = current_database()"
    )
    assert postgresql.run(f"SELECT state, pg_terminate_backend(pid, 9000) {ours}") == [
        ("idle", True)
    ]
    assert source.pull().column("id") == ["0"]
    with ThreadPoolExecutor(12) as pool:
        query = "SELECT pg_backend_pid() FROM pg_sleep(0.05)"
        assert (
            len(set(pool.map(lambda _: source.connections.scalar("app", query), range(24))))
            <= MOST_PER_SOURCE
        )
    source.connections.close()
    wait_until(lambda: not postgresql.run(f"SELECT 1 {ours}"))


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
def test_the_server_refuses_writes(request, kind):
    database = request.getfixturevalue(kind)
    database.run("CREATE SEQUENCE counter")
    query = "SELECT nextval('counter')" if kind == "postgresql" else "SELECT nextval(counter)"
    with pytest.raises(UserError, match=r"(?i)read.only"):
        mirror(database).connections.scalar("app", query)


def test_a_slow_query_is_cancelled(database):
    scores(database)
    with pytest.raises(
        UserError, match=r"timeout|max_statement_time|maximum statement execution time"
    ):
        mirror(database, {"query_timeout": "300ms"}).connections.scalar(
            "app", ENDLESS[database.kind]
        )


def test_another_thread_can_interrupt_a_read(database):
    scores(database, 1)
    source = mirror(
        database, query=f"SELECT id, time, ({ENDLESS[database.kind]}) AS score, label FROM scores"
    )
    done = threading.Event()

    def interrupt():
        while not done.wait(0.5):
            source.connections.interrupt()

    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(UserError, match="interrupted"):
            source.pull()
    finally:
        done.set()


def test_an_error_in_the_middle_of_a_stream_is_the_databases_own(postgresql):
    query = "SELECT i AS id, now() AS time, 1 / (i - 90000) AS score, 1 AS label FROM generate_series(1, 100000) i"
    with pytest.raises(
        UserError, match=r"models.m.predictions: cannot read the query in app: .*division by zero"
    ):
        mirror(postgresql, query=query).pull()


def test_misspelt_names_get_the_nearest(database):
    scores(database)
    with pytest.raises(UserError, match=r"predictions.table: .* did you mean 'scores'"):
        mirror(database, table="score").pull()
    with pytest.raises(
        UserError,
        match=r"predictions.time: table scores in app has no column 'tim'; did you mean 'time'",
    ):
        mirror(database, time="tim").pull()


def test_a_queried_threshold_is_one_number(database):
    scores(database, 1, 2)
    connections = mirror(database).connections
    assert connections.scalar("app", "SELECT 0.7;") == 0.7
    database.run("CREATE TABLE cut (value FLOAT4)")
    database.run("INSERT INTO cut VALUES (0.8)")
    assert connections.scalar("app", "SELECT value FROM cut") == 0.8
    for query in (
        "SELECT score FROM scores",
        "SELECT NULL",
        "SELECT 1 AS a, 2 AS b",
        "SELECT 'a'",
        "SELECT id FROM scores WHERE id < 0",
    ):
        with pytest.raises(UserError, match="one row with one number"):
            connections.scalar("app", query)


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_mistyped_file_is_not_created(tmp_path, kind):
    with pytest.raises(UserError, match=r"sources.app: .* no file"):
        Mirror({"source": "app", "table": "t"}, url=f"{kind}:///{tmp_path}/typo").pull()
    assert not list(tmp_path.iterdir())


def test_any_other_dialect_goes_through_sqlalchemy(sqlite):
    sa.dialects.registry.register("other", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
    scores(sqlite, 60)
    source = Mirror(
        {"source": "app", "table": "scores"}, url=sqlite.url.replace("sqlite", "other", 1)
    )
    assert source.pull().pull().table("id", "t") == [("0", NOW - HOUR)]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("snowflake", "-m pip install snowflake-sqlalchemy"),
        ("postgre", "'postgresql'"),
        ("mysql", "cannot be loaded: .*pymysql"),
        ("trino+typo", "cannot be loaded: .*trino.typo"),
    ],
)
def test_a_missing_driver_gets_its_install_command_unless_it_is_installed(
    monkeypatch, kind, message
):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    with pytest.raises(UserError, match=message):
        Mirror({"source": "app", "table": "t"}, url=f"{kind}://127.0.0.1/d").pull()


def test_a_zero_date_in_mysql_is_a_missing_time(mysql):
    scores(mysql, 60, 60, kind="DATETIME")
    mysql.run("UPDATE IGNORE scores SET time = '0000-00-00' WHERE id = 1")
    assert mirror(mysql).pull().table("id", "t", "fault") == [
        ("0", NOW - HOUR, None),
        ("1", None, None),
    ]


def test_another_clients_parameter_in_a_mysql_url_is_named(mysql):
    mysql.url += "?ssl-mode=REQUIRED"
    with pytest.raises(UserError, match="no parameter 'ssl-mode'"):
        mirror(mysql).pull()


def test_money_in_postgresql_is_not_read_as_cents(postgresql):
    postgresql.run(
        f"CREATE TABLE scores AS SELECT 1::bigint id, {ago(5)} AS time, 1234.5::money score, 1 AS label"
    )
    assert mirror(postgresql).pull().table("id", "score") == [("1", 1234.5)]
