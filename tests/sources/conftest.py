import sqlite3
import uuid
from contextlib import closing
from functools import partial

import duckdb
import pytest

from testbed.mysql import mariadb_server, mysql_server, run_on
from testbed.servers import execute


@pytest.fixture(scope="session")
def mariadb_port(tmp_path_factory):
    with mariadb_server(tmp_path_factory.mktemp("mariadb")) as port:
        yield port


@pytest.fixture(scope="session")
def mysql_port(tmp_path_factory):
    with mysql_server(tmp_path_factory.mktemp("mysql")) as port:
        yield port


class Database:
    def __init__(self, kind, url, run):
        self.kind, self.url, self.run = kind, url, run


def new_database(kind, port):
    name = f"test_{uuid.uuid4().hex}"
    run_on(port, None, f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    return Database(kind, f"mysql://root@127.0.0.1:{port}/{name}", partial(run_on, port, name))


@pytest.fixture
def mariadb(mariadb_port):
    return new_database("mariadb", mariadb_port)


@pytest.fixture
def mysql(mysql_port):
    return new_database("mysql", mysql_port)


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


@pytest.fixture(params=["sqlite", "duck", "postgresql", "mariadb", "mysql"])
def database(request):
    return request.getfixturevalue(request.param)
