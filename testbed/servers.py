"""Real servers on loopback, each on a free port with its data in a temporary folder."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest


def require(program):
    """The program's path. Without it the test is skipped, or in CI fails."""
    folders = [
        os.environ["PATH"],
        "/usr/sbin",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    path = shutil.which(program, path=os.pathsep.join(folders))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=60, what=None):
    """Poll until the condition gives something true, and return that.

    A server that is not up yet counts as false.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            if outcome := condition():
                return outcome
        except httpx.TransportError as error:
            outcome = error
        assert time.monotonic() < deadline, (
            f"waited {timeout} s for {what or 'a condition'}; last saw {outcome!r}"
        )
        time.sleep(0.05)


_client = httpx.Client(trust_env=False, timeout=30, headers={"Connection": "close"})
get = _client.get
post = _client.post


class Postgres:
    """A cluster whose superuser is `postgres` and needs no password."""

    def __init__(self):
        self.port = free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self.folder = Path(tempfile.mkdtemp(prefix="ontarget-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")

    def _run(self, program, *options, check=True):
        command = [require(program), "-D", self.folder / "data", *options]
        subprocess.run(
            command, user=self.user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL
        )

    def start(self):
        settings = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-l", self.folder / "log", "-o", settings)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast", check=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        execute(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


def execute(url, statement, parameters=None):
    """Run and commit a statement on PostgreSQL; return its rows, if it has any."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    return postgres_server.new_database()


@contextmanager
def _serve(program, folder, config, *options):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{program}.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        require(program),
        f"--config.file={program}.yml",
        f"--web.listen-address={address}",
        *options,
    ]
    with (folder / f"{program}.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        wait_until(
            lambda: get(f"http://{address}/-/ready").is_success, what=f"{program} in {folder}"
        )
        yield f"http://{address}"
    finally:
        process.kill()
        process.wait()


def prometheus(folder, *targets, options=()):
    """A context that gives the URL of a Prometheus scraping each HOST:PORT.

    Its blocks are in `folder / "tsdb"`.
    """
    jobs = [
        {"job_name": "ontarget", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    ]
    return _serve(
        "prometheus", folder, {"scrape_configs": jobs}, "--storage.tsdb.path=tsdb", *options
    )


def promql(url, query, **parameters):
    """The series of an instant query, as Prometheus gives them."""
    return (
        get(f"{url}/api/v1/query", params={"query": query, **parameters})
        .raise_for_status()
        .json()["data"]["result"]
    )


def alertmanager(folder, webhook_url):
    """A context that gives the URL of an Alertmanager which passes every alert to the webhook at
    once.
    """
    config = {
        "route": {
            "receiver": "hook",
            "group_by": ["alertname", "model"],
            "group_wait": "0s",
            "group_interval": "1s",
        },
        "receivers": [{"name": "hook", "webhook_configs": [{"url": webhook_url}]}],
    }
    return _serve(
        "prometheus-alertmanager",
        folder,
        config,
        "--storage.path=alerts",
        "--cluster.listen-address=",
    )


class Webhook:
    """Records the JSON that it accepts.

    Replace `answer(body) -> (status, headers, text)` to refuse or to stall.
    """

    def __init__(self, tls=None):
        self.bodies = []
        self.requests = []  # (path, headers) of every attempt
        self.answer = lambda body: (200, {}, "ok")
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                body = json.loads(content) if content else None
                hook.requests.append((self.path, self.headers))
                status, headers, text = hook.answer(body)
                if status < 300:
                    hook.bodies.append(body)
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(text.encode())}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # clients that are killed hang up
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def alerts(self, status=None, **labels):
        """The alerts in the Alertmanager-style payloads so far that have this status and these
        labels.
        """
        alerts = (alert for body in self.bodies for alert in body["alerts"])
        return [
            a
            for a in alerts
            if status in (None, a["status"]) and labels.items() <= a["labels"].items()
        ]


@pytest.fixture
def webhook():
    with Webhook() as hook:
        yield hook
