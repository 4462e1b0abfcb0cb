"""The daemon on PostgreSQL beside hand-written SQL. CPU is that of the daemon and the database
together.

Usage: python -m benchmarks.cycles ROWS
           one model: start, restart and cycles of the real daemon, then a simulated hour
       python -m benchmarks.cycles fleet
           200 models of 100,000 rows, and the time that /metrics and the pages take
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.database import Workload, cpu_seconds, tuned_postgres
from benchmarks.workload import write_config
from monitor.backends.ledger.store import Ledgers
from monitor.config.load import load_config
from monitor.evaluation.evaluator import Evaluator
from monitor.sources.databases.connections import Connections
from testbed.servers import execute, free_port, get, wait_until

MINUTE = timedelta(minutes=1)


def now():
    return datetime.now(UTC)


@contextmanager
def daemon(folder, workload, models):
    """Gives the process, the URL of its gauges, and the seconds that the first of them took."""
    address = f"127.0.0.1:{free_port()}"
    config = write_config(folder, models, sources={"app": workload.url}, listen=address)
    began, url = time.perf_counter(), f"http://{address}/metrics"
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "monitor", "run", "-c", config], stderr=log
        )
    try:
        wait_until(lambda: "ontarget_precision_ratio" in get(url).text, 600)
        yield process, url, time.perf_counter() - began
    finally:
        process.terminate()
        process.wait()


def total(url, name):
    families = text_string_to_metric_families(get(url).text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"ontarget_{name}"
    )


def real_cycles(folder, workload, peer_seconds, peer_cpu):
    models = {"m": workload.model()}
    with daemon(folder, workload, models) as (_, _, seconds):
        print(f"first gauges after {seconds:.1f} s: {peer_seconds / seconds:.1f}x sooner")
    launched, costs = now(), []
    with daemon(folder, workload, models) as (process, url, seconds):
        print(
            f"with the ledger on disk, after {seconds:.1f} s: {peer_seconds / seconds:.1f}x sooner"
        )
        for cycle in range(1, 8):
            workload.write_until(launched + cycle * MINUTE)
            time.sleep((launched + cycle * MINUTE - now()).total_seconds() - 5)
            before = np.array([cpu_seconds(process.pid), cpu_seconds(workload.pid)])
            time.sleep(15)
            assert total(url, "evaluations_total") == cycle + 1
            costs.append([cpu_seconds(process.pid), cpu_seconds(workload.pid)] - before)
    print(
        "each cycle and a scrape:",
        ", ".join(f"{ours:.2f} + {theirs:.2f}" for ours, theirs in costs),
    )
    ours, theirs = sorted(costs, key=sum)[len(costs) // 2]
    print(f"their median: {ours:.2f} + {theirs:.2f} CPU s: {peer_cpu / (ours + theirs):.1f}x less")


def simulated_hour(folder, workload, peer_cpu):
    """The daemon's own evaluator with the time passed in, so that an hour of re-checks takes a
    minute or two.
    """
    config, start, spent = load_config(folder / "ontarget.yaml"), workload.until, []
    with (
        closing(Ledgers(config.data_dir, config.memory)) as ledgers,
        closing(Connections(config)) as connections,
    ):
        evaluator = Evaluator("m", config, ledgers, connections)
        evaluator.evaluate(start)
        for at in (start + minute * MINUTE for minute in range(1, 61)):
            workload.write_until(at)
            before = time.process_time() + cpu_seconds(workload.pid)
            evaluation = evaluator.evaluate(at)
            spent.append(time.process_time() + cpu_seconds(workload.pid) - before)
    print(
        f"over an hour: {statistics.mean(spent):.2f} CPU s a cycle: {peer_cpu / statistics.mean(spent):.1f}x less"
    )
    counts = {
        (country, flagged, label): rows
        for country, flagged, label, *rows in workload.run_peer(at)[0]
    }
    kinds = {
        "true_positives": (True, 1),
        "false_positives": (True, 0),
        "false_negatives": (False, 1),
    }
    for found in (each for each in evaluation.measurements if each.metric in kinds):
        expected = counts.get((found.segment_value, *kinds[found.metric]), [0] * 3)
        assert found.provisional == expected[["1h", "24h", "7d"].index(found.window)], found
    print("the counts equal the SQL's")


def one_model(folder, server, rows):
    workload = Workload(server, rows, now()).create()
    _, seconds, cpu = min(
        (workload.run_peer(workload.until) for _ in range(2)), key=lambda run: run[2]
    )
    print(f"{rows:,} rows. The SQL: {seconds:.1f} s, {cpu:.1f} CPU s")
    workload.write_until(now())
    real_cycles(folder, workload, seconds, cpu)
    simulated_hour(folder, workload, cpu)


def scrape_times(url, seconds):
    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        began = time.perf_counter()
        text = get(url).text
        times.append(time.perf_counter() - began)
        time.sleep(0.05)
    series = sum(not line.startswith("#") for line in text.splitlines())
    return f"/metrics with {series:,} series: p99 {np.percentile(times, 99) * 1000:.0f} ms over {len(times)} scrapes"


def page_times(url, model):
    def milliseconds(path):
        answers = [get(url.removesuffix("/metrics") + path).raise_for_status() for _ in range(9)]
        return statistics.median(answer.elapsed for answer in answers) / timedelta(milliseconds=1)

    return f"the status page: {milliseconds('/'):.0f} ms; a model's page: {milliseconds(f'/model?name={model}'):.0f} ms"


def fleet(folder, server):
    """The models share one pair of tables; each keeps its own ledger of them."""
    workload = Workload(server, 100_000, now()).create()
    busy = {name: workload.model() | {"interval": "1s"} for name in "abcde"}
    with daemon(folder, workload, busy) as (_, url, _):
        print("with five models cycling each second,", scrape_times(url, 20))
    with daemon(folder, workload, {f"m{index}": workload.model() for index in range(200)}) as (
        process,
        url,
        _,
    ):
        began, connections = now(), 0
        for second in range(0, 330, 10):
            time.sleep(max(0, second - (now() - began).total_seconds()))
            workload.write_until(now())
            ours = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'ontarget'"
            connections = max(connections, execute(workload.url, ours)[0][0])
            if second % 60 == 50:
                done = {
                    name: total(url, f"{name}_total")
                    for name in ("evaluations", "evaluations_missed", "evaluation_failures")
                }
                print(f"  at {second} s: {done}, {cpu_seconds(process.pid):.0f} CPU s")
        status = dict(
            line.split(":") for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
        )
        print(
            f"200 models: at most {int(status['VmHWM'].split()[0]) / 1024:,.0f} MB and {connections} connections"
        )
        print(page_times(url, "m0"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tuned_postgres() as postgres:
        if sys.argv[1] == "fleet":
            fleet(Path(scratch), postgres)
        else:
            one_model(Path(scratch), postgres, int(float(sys.argv[1])))
