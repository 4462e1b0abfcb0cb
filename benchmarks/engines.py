"""`compute: source`: the daemon's peak memory, and the bytes that the engine returns, for one
evaluation.

    python -m benchmarks.engines postgresql|trino|clickhouse [ROWS ...]

ClickHouse runs inside this process, so there the counts are measured as arrays, and memory by
tracemalloc.
"""

import re
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import duckdb

from benchmarks.database import tuned_postgres
from benchmarks.workload import define_rows, model, write_config
from monitor.backends.engine.connection import EngineConnection
from monitor.config.load import load_config
from monitor.evaluation.evaluator import evaluate_once, evaluators
from testbed import warehouses
from testbed.servers import free_port, get, wait_until


@contextmanager
def postgresql(folder):
    with tuned_postgres() as server:
        yield warehouses.PostgresWarehouse(server.url())


@contextmanager
def metered(url):
    """The same database through a relay on loopback, and the sizes of what it has sent."""
    port, sent = re.search(r":(\d+)/", url)[1], []

    def pass_on(source, target, sizes):
        with suppress(OSError):
            while data := source.recv(2**16):
                sizes.append(len(data))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as engine:
                threading.Thread(
                    target=pass_on, args=(self.request, engine, []), daemon=True
                ).start()
                pass_on(engine, self.request, sent)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield url.replace(f":{port}/", f":{relay.server_address[1]}/"), sent
        relay.shutdown()


def load(engine, rows):
    with duckdb.connect() as db:
        define_rows(db, rows, datetime.now(UTC))
        tables = [
            engine.load(db.sql(f"FROM {view}").to_arrow_table()) for view in ("scores", "reviews")
        ]
    if engine.name == "postgresql":
        engine.run("VACUUM ANALYZE")
    return {
        "m": model(*({"source": "e", "table": table} for table in tables)) | {"compute": "source"}
    }


def through_the_daemon(engine, folder, models):
    address = f"127.0.0.1:{free_port()}"
    with metered(engine.url) as (url, sent):
        config = write_config(
            folder, models, sources={"e": url}, listen=address, interval="1h", query_timeout="1h"
        )
        began = time.perf_counter()
        daemon = subprocess.Popen([sys.executable, "-m", "monitor", "run", "-c", config])

        def evaluated():
            time.sleep(0.5)
            return (
                re.search(
                    r"^ontarget_evaluations_total\S+ 1.*",
                    page := get(f"http://{address}/metrics").text,
                    re.M,
                )
                and page
            )

        try:
            page = wait_until(evaluated, 3600)
            seconds, status = (
                time.perf_counter() - began,
                Path(f"/proc/{daemon.pid}/status").read_text(),
            )
        finally:
            daemon.terminate()
            daemon.wait()
    assert "ontarget_roc_auc_ratio{" in page, "the evaluation failed"
    peak = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024
    return f"{seconds:.0f} s, {sum(sent) / 1e6:.1f} MB returned, daemon's peak {peak / 1e6:.0f} MB"


def in_this_process(engine, folder, models):
    config = load_config(
        write_config(folder, models, sources={"e": engine.url}, query_timeout="1h")
    )
    sizes, frame = [], EngineConnection.frame

    def measured(*arguments):
        answer = frame(*arguments)
        sizes.append(sum(column.nbytes for column in answer.values()))
        return answer

    evaluate_once(
        config, datetime(2000, 1, 1, tzinfo=UTC), advise=True
    )  # no rows, but all the imports
    with evaluators(config) as found:
        tracemalloc.start()
        began = time.process_time()
        with mock.patch.object(EngineConnection, "frame", measured):
            found["m"].evaluate(datetime.now(UTC))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (
        f"{time.process_time() - began:.0f} CPU s, {sum(sizes) / 1e6:.1f} MB of counts from {len(sizes)} queries,"
        f" peak of Python and numpy {peak / 1e6:.0f} MB"
    )


def main(kind, *sizes):
    start = {
        "postgresql": postgresql,
        "clickhouse": warehouses.clickhouse,
        "trino": warehouses.trino,
    }[kind]
    measure = in_this_process if kind == "clickhouse" else through_the_daemon
    with tempfile.TemporaryDirectory() as folder, start(Path(folder)) as engine:
        for rows in map(int, sizes or (10**6, 10**7)):
            print(
                f"{kind}, {rows:,} predictions: {measure(engine, Path(folder), load(engine, rows))}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
