"""The three engines, each able to take an Arrow table. The benchmark uses them too."""

import os
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from testbed.servers import execute, free_port, get, wait_until


def _new_name():
    return f"t_{uuid.uuid4().hex}"


class PostgresWarehouse:
    name = "postgresql"

    def __init__(self, url):
        self.url = url

    def run(self, statement):
        return execute(self.url, statement)

    def load(self, rows):
        import adbc_driver_postgresql.dbapi

        table = _new_name()
        with (
            adbc_driver_postgresql.dbapi.connect(self.url, autocommit=True) as db,
            db.cursor() as cursor,
        ):
            cursor.adbc_ingest(table, rows)
        return table

    def load_by_day(self, rows, time):
        flat, table = self.load(rows), _new_name()
        self.run(f"CREATE TABLE {table} (LIKE {flat}) PARTITION BY RANGE ({time})")
        days = self.run(f"SELECT DISTINCT date({time}), date({time}) + 1 FROM {flat}")
        partition = (
            "CREATE TABLE {0}_{1:%Y%m%d} PARTITION OF {0} FOR VALUES FROM ('{1}') TO ('{2}');"
        )
        self.run(
            "".join(partition.format(table, *ends) for ends in days)
            + f"INSERT INTO {table} TABLE {flat}"
        )
        return table

    def rows_read(self, query):
        def scanned(node):
            rows = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node[
                "Actual Loops"
            ]
            return rows * ("Relation Name" in node) + sum(map(scanned, node.get("Plans", ())))

        return scanned(self.run(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")[0][0][0]["Plan"])


class ClickHouseWarehouse:
    """In this process. Its tables last as long as this connection."""

    name = "clickhouse"
    url = "clickhousedb:///default?interface=chdb"

    def __init__(self, folder):
        import clickhouse_connect

        self._folder, self._client = folder, clickhouse_connect.get_client(interface="chdb")

    def run(self, statement):
        if statement.startswith(("SELECT", "EXPLAIN")):
            return self._client.query(statement).result_rows
        return self._client.command(statement)

    def load(self, rows, layout="ORDER BY tuple()"):
        """Only a column that holds NULL is Nullable, as is usual here."""
        table = _new_name()
        schema = pa.schema(
            [field.with_nullable(rows[field.name].null_count > 0) for field in rows.schema]
        )
        pq.write_table(rows.cast(schema), self._folder / table)
        self.run(
            f"CREATE TABLE {table} ENGINE = MergeTree {layout} AS SELECT * FROM file('{self._folder / table}', Parquet)"
            " SETTINGS schema_inference_make_columns_nullable = 'auto'"
        )
        return table

    def load_by_day(self, rows, time):
        layout = f"PARTITION BY toDate({time}) ORDER BY tuple()"
        self.run("SET max_partitions_per_insert_block = 0")
        return self.load(rows, layout)

    def rows_read(self, query):
        return sum(rows for *_, rows, _ in self.run(f"EXPLAIN ESTIMATE {query}"))

    def close(self):
        self._client.close()


class TrinoWarehouse:
    """Parquet files as Hive tables, whose times have no zone. There is an Iceberg catalogue too."""

    name = "trino"

    def __init__(self, folder, port):
        import trino

        self._folder, self.url = folder, f"trino://test@127.0.0.1:{port}/hive/logs"
        self._db = trino.dbapi.connect(
            "127.0.0.1", port, "test", catalog="hive", schema="logs", timezone="UTC"
        )

    def run(self, statement):
        return self._db.cursor().execute(statement).fetchall()

    def load(self, rows):
        table, names = (
            _new_name(),
            {"int64": "bigint", "int32": "integer", "float": "real", "string": "varchar"},
        )
        names |= {"bool": "boolean", "date32[day]": "date", "timestamp[us]": "timestamp(6)"}
        fields = [
            field.with_type(pa.timestamp("us")) if pa.types.is_timestamp(field.type) else field
            for field in rows.schema
        ]
        (self._folder / table).mkdir()
        pq.write_table(
            rows.cast(pa.schema(fields)),
            self._folder / table / "rows.parquet",
            row_group_size=250_000,
        )
        columns = ", ".join(
            f""""{field.name.replace('"', '""')}" {names.get(str(field.type), str(field.type).replace("128", ""))}"""
            for field in fields
        )
        place = f"format = 'PARQUET', external_location = 'file://{self._folder / table}'"
        self.run(f"CREATE TABLE {table} ({columns}) WITH ({place})")
        return table

    def load_by_day(self, rows, time):
        """In Iceberg, with a zone, and in no order inside a file."""
        flat, table = self.load(rows), f"iceberg.logs.{_new_name()}"
        columns = ", ".join(
            f"with_timezone({name}, 'UTC') AS {name}" if name == time else name
            for name in rows.schema.names
        )
        self.run(
            f"CREATE TABLE {table} WITH (partitioning = ARRAY['day({time})']) AS SELECT {columns} FROM {flat}"
        )
        return table

    def rows_read(self, query):
        cursor = self._db.cursor()
        cursor.execute(query).fetchall()
        return cursor.stats["processedRows"]


@contextmanager
def clickhouse(folder):
    with closing(ClickHouseWarehouse(folder)) as warehouse:
        yield warehouse


@contextmanager
def trino(folder):
    """A coordinator and two workers, from the server that is unpacked at TRINO_HOME."""
    port = free_port()
    with ExitStack() as nodes:
        for node in range(3):
            nodes.enter_context(_trino_node(folder, node, port))
        warehouse = TrinoWarehouse(folder, port)
        wait_until(
            lambda: not get(f"http://127.0.0.1:{port}/v1/info").json()["starting"],
            300,
            f"Trino in {folder}",
        )
        active = "SELECT 1 FROM system.runtime.nodes WHERE state = 'active'"
        wait_until(lambda: len(warehouse.run(active)) == 3, 300, "Trino's workers")
        for catalogue in ("hive", "iceberg"):
            warehouse.run(f"CREATE SCHEMA {catalogue}.logs")
        yield warehouse


@contextmanager
def _trino_node(folder, node, coordinator_port):
    home, own = Path(os.environ["TRINO_HOME"]).resolve(), folder / f"node{node}"
    for part in ("etc/catalog", "plugin"):
        (own / part).mkdir(parents=True)
    for plugin in ("hive", "iceberg"):
        (own / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
    files = {
        "config.properties": [
            f"coordinator={str(node == 0).lower()}",
            f"http-server.http.port={free_port() if node else coordinator_port}",
            f"discovery.uri=http://127.0.0.1:{coordinator_port}",
            f"plugin.dir={own / 'plugin'}",
            "query.max-memory-per-node=2GB",
            *([] if node else ["node-scheduler.include-coordinator=false"]),
        ],
        "node.properties": [
            "node.environment=test",
            f"node.id=node{node}",
            "node.bind-ip=127.0.0.1",
            "node.internal-address=127.0.0.1",
        ],
        "jvm.config": ["-Xmx3G", "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true"],
        "catalog/hive.properties": [
            "connector.name=hive",
            "hive.metastore=file",
            f"hive.metastore.catalog.dir=file://{folder / 'hive'}",
            "hive.security=allow-all",
            "hive.timestamp-precision=MICROSECONDS",
            "hive.parquet.time-zone=UTC",
        ],
        "catalog/iceberg.properties": [
            "connector.name=iceberg",
            "iceberg.max-partitions-per-writer=200",
            "iceberg.catalog.type=TESTING_FILE_METASTORE",
            f"hive.metastore.catalog.dir=file://{folder / 'iceberg'}",
        ],
    }
    for name, lines in files.items():
        (own / "etc" / name).write_text("\n".join(lines) + "\n")
    command = [
        sys.executable,
        home / "bin/launcher.py",
        "run",
        "--etc-dir",
        own / "etc",
        "--data-dir",
        own / "data",
    ]
    with (own / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()
