"""A MariaDB server on loopback."""

import os
import subprocess
from contextlib import contextmanager

import pymysql

from tests.servers import free_port, require, wait_until


@contextmanager
def mariadb(folder):
    """Gives its port. Its own time zone is not UTC."""
    folder.mkdir(exist_ok=True)
    port = free_port()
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


def run_on_mariadb(port, database, statement):
    settings = {"database": database, "autocommit": True, "init_command": "SET time_zone = '+00:00'"}
    with pymysql.connect(host="127.0.0.1", port=port, user="root", **settings) as connection:
        cursor = connection.cursor()
        cursor.execute(statement)
        return list(cursor.fetchall())
