"""The real `ontarget run` in a process of its own, over a table whose precision a test can break and mend."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

from prometheus_client.parser import text_string_to_metric_families

from testbed.servers import execute, free_port, get, wait_until

ONTARGET = (sys.executable, "-m", "monitor")
BREACH = {"alertname": "ModelTargetBreached"}


class Traffic:
    """400 flagged predictions of the last hour, with their labels on the same rows. Precision starts at 0.98."""

    def __init__(self, url, table="scores"):
        self.url, self.table = url, table
        now = datetime.now(UTC)
        times = (
            (now - timedelta(seconds=60 + 8 * i)).strftime("%Y-%m-%d %H:%M:%S") for i in range(400)
        )
        rows = ", ".join(
            f"({i}, '{time}', 0.9, 1, '{'DE' if i % 4 < 2 else 'FR'}')"
            for i, time in enumerate(times)
        )
        self.run(
            f"CREATE TABLE {table} (id int, time timestamp, score float, label int, country text)"
        )
        self.run(f"INSERT INTO {table} VALUES {rows}")
        self.mend()

    def run(self, statement):
        if self.url.startswith("postgresql"):
            return execute(self.url, statement)
        with (
            closing(sqlite3.connect(self.url.removeprefix("sqlite:///"), timeout=60)) as database,
            database,
        ):
            return database.execute(statement).fetchall()

    def degrade(self):
        """Precision 0.5, in both countries."""
        self.run(f"UPDATE {self.table} SET label = id % 2")

    def mend(self):
        self.run(f"UPDATE {self.table} SET label = CASE WHEN id % 50 = 0 THEN 0 ELSE 1 END")

    def model(self, **target):
        return {
            "predictions": {"source": "app", "table": self.table, "segments": ["country"]},
            "threshold": 0.5,
            "windows": ["24h"],
            "targets": [{"metric": "precision", "min": 0.9, "window": "24h", **target}],
        }


def sqlite_traffic(folder):
    return Traffic(f"sqlite:///{folder}/app.db")


class Daemon:
    """As a context it starts the process, and at the end kills it and checks that it logged no traceback."""

    def __init__(
        self, folder, traffic, hook=None, *, command=ONTARGET, options=(), env=None, **settings
    ):
        folder.mkdir(exist_ok=True)
        self.folder, self.path = folder, folder / "ontarget.yaml"
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.command, self.env = (
            [*command, "run", "-c", self.path, *options],
            os.environ | (env or {}),
        )
        self.settings = {
            "listen": self.address,
            "interval": "500ms",
            "sources": {"app": traffic.url},
            "models": {"fraud": traffic.model()},
            "receivers": {"hook": {"type": "webhook", "url": hook.url}} if hook else {},
        }
        self.log = ""
        self.configure(**settings)

    def configure(self, **settings):
        self.settings |= settings
        self.path.with_suffix(".new").write_text(json.dumps(self.settings))
        self.path.with_suffix(".new").replace(self.path)

    def start(self):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.process = subprocess.Popen(self.command, cwd=self.folder, env=self.env, **output)
        self._reader = threading.Thread(target=self._read, args=(self.process.stdout,), daemon=True)
        self._reader.start()

    def _read(self, output):
        with output:
            for line in output:
                self.log += line

    def stop(self, ending=signal.SIGKILL):
        self.process.send_signal(ending)
        return self.wait()

    def wait(self):
        code = self.process.wait(60)
        self._reader.join()
        return code

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        self.stop()
        if failure:
            print(self.log[-20_000:], file=sys.stderr)
        assert failure or "Traceback" not in self.log, self.log[self.log.find("Traceback") - 300 :][
            :5000
        ]

    def reload(self, **settings):
        self.configure(**settings)
        before = self.log.lower().count("reload")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log.lower().count("reload") > before, what="the reload")

    def samples(self):
        text = get(f"{self.url}/metrics").raise_for_status().text
        return [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def gauge(self, name, **labels):
        """The first sample of ontarget_NAME with these labels, or None."""
        matching = (
            s
            for s in self.samples()
            if s.name == f"ontarget_{name}" and labels.items() <= s.labels.items()
        )
        return next((sample.value for sample in matching), None)

    def shows(self, name, value, **labels):
        wait_until(
            lambda: self.gauge(name, **labels) == value, what=f"{name} {labels} to be {value}"
        )

    def says(self, words):
        wait_until(lambda: words in self.log, what=f"{words!r} in the log")

    def cycles(self, count=2):
        """Wait for this many more evaluations of the first model."""
        before = wait_until(lambda: self.gauge("evaluations_total"), what="a first evaluation")
        wait_until(
            lambda: self.gauge("evaluations_total") >= before + count, what="more evaluations"
        )


def breach_statuses(hook, **labels):
    """The statuses of the webhook's messages about breaches, in order."""
    wanted = (BREACH | labels).items()
    return [body["status"] for body in hook.bodies if wanted <= body["commonLabels"].items()]


def await_statuses(hook, *statuses, timeout=60, **labels):
    wait_until(
        lambda: len(breach_statuses(hook, **labels)) >= len(statuses),
        timeout,
        f"the messages {statuses}",
    )
    assert breach_statuses(hook, **labels) == list(statuses)
