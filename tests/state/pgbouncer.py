"""A real PgBouncer in transaction mode, in front of a test's database."""

import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg

from testbed.servers import execute, free_port, require, wait_until


@contextmanager
def pgbouncer(server, url, connections):
    """Gives the database's URL through a pool of this many connections."""
    database, port = urlsplit(url).path.lstrip("/"), free_port()
    settings = server.folder / f"pgbouncer-{port}.ini"
    settings.write_text(f"""
[databases]
{database} = host=127.0.0.1 port={server.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {connections}
""")
    pooled = f"postgresql://postgres@127.0.0.1:{port}/{database}"
    process = subprocess.Popen(
        [require("pgbouncer"), "--quiet", settings], user=server.user, cwd=server.folder
    )
    try:
        wait_until(lambda: _answers(pooled), what="PgBouncer")
        yield pooled
    finally:
        process.kill()
        process.wait()


def _answers(url):
    try:
        return execute(url, "SELECT 1")
    except psycopg.OperationalError:
        return False
