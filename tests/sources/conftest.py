import os
import sqlite3
import subprocess
import uuid
from contextlib import closing

import duckdb
import pymysql
import pytest

from tests.servers import execute, free_port, require, wait_until


@pytest.fixture(scope="session")
def mariadb_port(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mariadb"), free_port()
    options = [f"--datadir={folder}", f"--socket={folder}/s", f"--port={port}", "--bind-address=127.0.0.1"]
    options += ["--skip-grant-tables", "--default-time-zone=+09:00", "--innodb-log-file-size=8M"]
    options += ["--user=root"] * (os.geteuid() == 0)
    server = subprocess.Popen([require("mariadbd"), "--no-defaults", *options], stderr=subprocess.DEVNULL)

    def answers():
        try:
            return pymysql.connect(host="127.0.0.1", port=port, user="root").close() is None
        except pymysql.OperationalError:
            return False

    try:
        wait_until(answers, what="MariaDB")
        yield port
    finally:
        server.kill()
        server.wait()


class Database:
    def __init__(self, kind, url, run):
        self.kind, self.url, self.run = kind, url, run


@pytest.fixture
def mysql(mariadb_port):
    name = f"test_{uuid.uuid4().hex}"

    def run(statement, database=name):
        settings = {"database": database, "autocommit": True, "init_command": "SET time_zone = '+00:00'"}
        with pymysql.connect(host="127.0.0.1", port=mariadb_port, user="root", **settings) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall())

    run(f"CREATE DATABASE {name} CHARACTER SET utf8mb4", None)
    return Database("mysql", f"mysql://root@127.0.0.1:{mariadb_port}/{name}", run)


@pytest.fixture
def postgresql(postgres):
    return Database("postgresql", postgres, lambda statement: execute(postgres, statement))


@pytest.fixture
def sqlite(tmp_path):
    def run(statement):
        with closing(sqlite3.connect(tmp_path / "app.db")) as db, db:
            return db.execute(statement).fetchall()

    return Database("sqlite", f"sqlite:///{tmp_path}/app.db", run)


@pytest.fixture
def duck(tmp_path):
    def run(statement):
        with duckdb.connect(tmp_path / "app.duckdb") as db:
            return db.execute(statement).fetchall()

    return Database("duck", f"duckdb:///{tmp_path}/app.duckdb", run)


@pytest.fixture(params=["sqlite", "duck", "postgresql", "mysql"])
def database(request):
    return request.getfixturevalue(request.param)
