"""CPU seconds to read each kind of source into DuckDB, and to keep up with PostgreSQL.

python -m benchmarks.reading ROWS [KIND ...]
"""

import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import duckdb

from monitor.core.times import DAY, MINUTE, WEEK
from testbed.mirror import AT, NOW, Mirror
from testbed.mysql import mariadb_server, run_on
from testbed.servers import Postgres, execute

FILES = ("parquet", "csv", "csv.gz", "jsonl")
KINDS = (*FILES, "sqlite", "mysql", "postgresql", "init")
TABLE = {"source": "app", "table": "scores"}
COLUMNS = "id varchar(20), time timestamp(6), score double precision, country varchar(9), label int"


def export(path, rows):
    duckdb.sql(f"""
        COPY (SELECT 'pay_' || range AS id, make_timestamp({NOW} - ({rows} - range) * {WEEK // rows}) AS time,
            round(random(), 6) AS score, 'c' || range % 10 AS country, (random() < 0.5)::INT AS label
        FROM range({rows})) TO '{path}'""")
    return path


def pull(mirror, now=NOW):
    started = time.process_time()
    for batch in mirror.source.pull(mirror.db, NOW - 30 * DAY, mirror.bookmark, now):
        mirror.db.execute(f"CREATE OR REPLACE TABLE copied AS {batch.select}")
    return time.process_time() - started


def read(rows, url=None):
    """The second of two reads, so that imports do not count."""
    mirror = Mirror(rows | {"segments": "country"}, url=url)
    pull(mirror)
    mirror.bookmark = {}
    return mirror, pull(mirror)


def keep_up(mirror, url, rows):
    """The median cycle after a minute's new rows, with the server's share."""
    backend = int(mirror.connections.scalar("app", "SELECT pg_backend_pid()"))
    cycles, each_minute = [], rows * MINUTE // WEEK
    for minute in range(1, 8):
        arrived = f"'new{minute}_' || i, '{AT + timedelta(minutes=minute):%F %T}', 0.5, 'c0', 1"
        execute(
            url, f"INSERT INTO scores SELECT {arrived} FROM generate_series(1, {each_minute}) i"
        )
        before = server_seconds(backend)
        cycles.append(pull(mirror, NOW + minute * MINUTE) + server_seconds(backend) - before)
    return sorted(cycles)[len(cycles) // 2]


def server_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def measure(kind, rows, folder, stack):
    if kind in FILES:
        return read({"path": export(folder / f"scores.{kind}", rows)})[1]
    exported = export(folder / "scores.csv", rows)
    if kind == "init":
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [sys.executable, "-m", "monitor", "init", exported],
            cwd=folder,
            capture_output=True,
            check=True,
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    if kind == "sqlite":
        with closing(sqlite3.connect(folder / "app.db")) as db, db:
            db.execute(f"CREATE TABLE scores ({COLUMNS})")
            values = duckdb.sql(f"FROM read_csv('{exported}', all_varchar = true)").fetchall()
            db.executemany("INSERT INTO scores VALUES (?, ?, ?, ?, ?)", values)
        return read(TABLE, f"sqlite:///{folder}/app.db")[1]
    if kind == "mysql":
        port = stack.enter_context(mariadb_server(folder / "mariadb"))
        run_on(port, None, "CREATE DATABASE app")
        run_on(port, "app", f"CREATE TABLE scores ({COLUMNS})")
        run_on(
            port,
            "app",
            f"LOAD DATA INFILE '{exported}' INTO TABLE scores FIELDS TERMINATED BY ',' IGNORE 1 LINES",
        )
        return read(TABLE, f"mysql://root@127.0.0.1:{port}/app")[1]
    url = stack.enter_context(Postgres()).url()
    folder.chmod(0o755)
    execute(url, f"CREATE TABLE scores ({COLUMNS}); COPY scores FROM '{exported}' CSV HEADER")
    execute(url, "CREATE INDEX ON scores (time)")
    execute(url, "VACUUM ANALYZE scores")
    mirror, seconds = read(TABLE, url)
    print(f"{'postgresql, a cycle':20} {keep_up(mirror, url, rows):6.2f}")
    return seconds


if __name__ == "__main__":
    for kind in sys.argv[2:] or KINDS:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            print(
                f"{kind:20} {measure(kind, int(sys.argv[1]), Path(folder), stack):6.2f}", flush=True
            )
