"""SQLite in WAL mode, whose side files must be its writer's."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from monitor.sources.databases.sqlite import SqliteSession
from testbed.mirror import NOW, Mirror

INSERT = "INSERT INTO scores VALUES ({}, '2026-03-10 11:00', 0.5, 1)"


@pytest.fixture
def source(sqlite):
    sqlite.run("PRAGMA journal_mode = WAL")
    sqlite.run("CREATE TABLE scores (id, time, score, label)")
    sqlite.run(INSERT.format(1))
    return Mirror({"source": "app", "table": "scores"}, url=sqlite.url)


def test_reading_leaves_no_file_behind(source, tmp_path):
    assert source.pull().column("id") == ["1"]
    assert [path.name for path in tmp_path.iterdir()] == ["app.db"]


def test_rows_that_are_only_in_the_log_are_read(source, tmp_path):
    source.pull()
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as writer:
        writer.execute(INSERT.format(2))
        assert source.pull(NOW + 1).column("id") == ["1", "2"]


def test_a_query_is_run_again_if_the_file_changed_under_it(source, sqlite):
    with source.connections.session("app") as session:
        assert session.rows("SELECT id FROM scores") == [(1,)]
        sqlite.run(INSERT.format(2))
        assert session.rows("SELECT id FROM scores") == [(1,), (2,)]


def test_side_files_are_not_made_again_when_the_writer_leaves_just_before_a_read(
    source, sqlite, tmp_path
):
    script = "import sqlite3; db = sqlite3.connect('app.db'); db.execute('SELECT * FROM scores'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-uc", f"{script}; db.close()"], cwd=tmp_path, **pipes
    ) as writer:
        writer.stdout.readline()
        with closing(SqliteSession(sqlite.url)) as session:
            writer.communicate(b"\n")
            assert {path.name for path in tmp_path.iterdir()} == {
                "app.db",
                "app.db-wal",
                "app.db-shm",
            }
            assert session.rows("SELECT id FROM scores") == [(1,)]
