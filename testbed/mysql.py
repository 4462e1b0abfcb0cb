"""MariaDB and MySQL servers on loopback. Each gives its port, and its own time zone is not UTC."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pymysql

from testbed.servers import free_port, require, wait_until

# Not from PATH, where `mysqld` is often MariaDB's.
MYSQL_HOME = Path(os.environ.get("MYSQL_PREFIX", Path.home() / ".cache/ontarget/mysql"))
AS_ROOT = ["--user=root"] if os.geteuid() == 0 else []


def mariadb_server(folder):
    return _serve(require("mariadbd"), folder, "--skip-grant-tables", "--innodb-log-file-size=8M")


def mysql_server(folder):
    program = require(str(MYSQL_HOME / "bin/mysqld"))
    command = [program, "--no-defaults", "--initialize-insecure", f"--datadir={folder}", *AS_ROOT]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return _serve(program, folder, "--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF")


@contextmanager
def _serve(program, folder, *own_options):
    folder.mkdir(exist_ok=True)
    port = free_port()
    options = [
        f"--datadir={folder}",
        f"--socket={folder}/s",
        f"--port={port}",
        "--bind-address=127.0.0.1",
    ]
    options += ["--default-time-zone=+09:00", *own_options, *AS_ROOT]
    server = subprocess.Popen([program, "--no-defaults", *options], stderr=subprocess.DEVNULL)

    def answers():
        try:
            return pymysql.connect(host="127.0.0.1", port=port, user="root").close() is None
        except pymysql.OperationalError:
            return False

    try:
        wait_until(answers, what=program)
        yield port
    finally:
        server.kill()
        server.wait()


def run_on(port, database, statement):
    settings = {
        "database": database,
        "autocommit": True,
        "init_command": "SET time_zone = '+00:00'",
    }
    with pymysql.connect(
        host="127.0.0.1", port=port, user="root", ssl_disabled=True, **settings
    ) as connection:
        cursor = connection.cursor()
        cursor.execute(statement)
        return list(cursor.fetchall())
