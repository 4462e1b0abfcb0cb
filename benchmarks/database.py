"""The workload in a real PostgreSQL, indexed and tuned as its owner would, with new rows on demand."""

import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import adbc_driver_postgresql.dbapi
import duckdb
import psycopg

from benchmarks.workload import define_rows, model
from testbed.servers import Postgres, execute

COUNTS = (Path(__file__).parent / "peers" / "counts.sql").read_text()
_TUNING = {
    "shared_buffers": "'4GB'",
    "work_mem": "'256MB'",
    "random_page_cost": 1.1,
    "max_wal_size": "'8GB'",
}


def tuned_postgres():
    server = Postgres()
    with (server.folder / "data" / "postgresql.auto.conf").open("a") as settings:
        settings.writelines(f"{name} = {value}\n" for name, value in _TUNING.items())
    return server


def cpu_seconds(pid):
    """Of a process and all its descendants, living or not."""
    total = 0.0
    with suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        total = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(cpu_seconds, children.read_text().split()))
    return total


class Workload:
    def __init__(self, server, rows, end, suffix=""):
        self.url, self.rows, self.end, self.until = server.url(), rows, end, None
        self.pid = (server.folder / "data" / "postmaster.pid").read_text().split()[0]
        self.scores, self.reviews = f"scores{suffix}", f"reviews{suffix}"

    def create(self):
        execute(
            self.url,
            f"""CREATE TABLE {self.scores} (id text, time timestamptz, score float8, country text);
            CREATE TABLE {self.reviews} (id text, label int, known timestamptz)""",
        )
        self.write_until(self.end)
        execute(
            self.url,
            f"""ALTER TABLE {self.scores} ADD PRIMARY KEY (id); CREATE INDEX ON {self.scores} (time);
            CREATE INDEX ON {self.reviews} (id, known DESC) INCLUDE (label); CREATE INDEX ON {self.reviews} (known)""",
        )
        execute(self.url, f"VACUUM (FREEZE, ANALYZE) {self.scores}, {self.reviews}")
        execute(self.url, "CHECKPOINT")
        return self

    def write_until(self, until):
        def number(time):
            return int(self.rows * (1 + (time - self.end) / timedelta(days=7))) + 1

        first = max(0, number(self.until - timedelta(hours=5))) if self.until else 0
        with (
            duckdb.connect() as db,
            adbc_driver_postgresql.dbapi.connect(self.url) as target,
            target.cursor() as cursor,
        ):
            define_rows(db, self.rows, self.end, first=first, last=number(until))
            for table, view, column in (
                (self.scores, "scores", "time"),
                (self.reviews, "reviews", "known"),
            ):
                new = f"{column} > '{self.until or '-infinity'}' AND {column} <= '{until}'"
                cursor.adbc_ingest(
                    table,
                    db.sql(f"FROM {view} WHERE {new} ORDER BY {column}").to_arrow_reader(),
                    "append",
                )
            target.commit()
        self.until = until

    def model(self):
        return model(
            {"source": "app", "table": self.scores}, {"source": "app", "table": self.reviews}
        )

    def run_peer(self, at):
        """The hand-written SQL's counts, seconds and CPU seconds."""
        with psycopg.connect(self.url) as connection:
            began, cpu = time.perf_counter(), cpu_seconds(self.pid)
            counts = connection.execute(COUNTS, {"at": at}).fetchall()
            return counts, time.perf_counter() - began, cpu_seconds(self.pid) - cpu
