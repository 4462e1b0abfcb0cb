"""State that release 4f6bbd0 wrote: the scenario, and the script that recorded it.

To record it again: python -m tests.state.release PATH_OF_THAT_RELEASES_ONTARGET FOLDER
"""

import hashlib
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from monitor.core.times import micros
from testbed.servers import Postgres, Webhook, execute, require, wait_until
from tests.daemon.running import Daemon, Traffic

FIXTURES = Path(__file__).parent / "fixtures"


def scenario(folder, hook, down, state, **daemon_options):
    """A daemon over two tables, and the tables. Both begin with their targets breached."""
    folder.mkdir(exist_ok=True)
    tables = [Traffic(f"sqlite:///{folder}/app.db", name) for name in ("broken", "mended")]
    broken, mended = tables
    for table in tables:
        table.degrade()
    models = {
        "grouped": broken.model(by="country"),
        "pending": broken.model(**{"for": "1h"}),
        "resolved": mended.model(),
        "clearing": mended.model(keep_firing_for="1h"),
    }
    receivers = {
        "hook": {"type": "webhook", "url": hook.url},
        "down": {"type": "webhook", "url": down.url},
    }
    settings = {"models": models, "receivers": receivers, "data_dir": "data", "state": state}
    return Daemon(folder, broken, **settings, **daemon_options), mended


def restore(url, hook_url="", down_url=""):
    """Fill the database from its dump, with the times moved up to now and the receivers' ports changed."""
    dialect, _, path = url.partition(":///") if url.startswith("sqlite") else ("postgresql", "", "")
    dump = (FIXTURES / f"4f6bbd0.{dialect}.sql").read_text()
    began, old_hook, old_down = re.search(r"-- Began (\S+); receivers (\S+) (\S+)", dump).groups()
    shift = datetime.now(UTC) - datetime.fromisoformat(began)

    def later(time):
        return f'"{(datetime.fromisoformat(time[1]) + shift).isoformat()}"'

    dump = re.sub(r'"(\d{4}-\d\d-\d\dT[\d:.]+Z)"', later, dump)
    dump = re.sub(r"(?<=[ ,])\d{16}(?=,)", lambda at: str(int(at[0]) + micros(shift)), dump)
    dump = dump.replace(_destination(old_hook), _destination(hook_url))
    dump = dump.replace(_destination(old_down), _destination(down_url))
    if dialect == "sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.executescript(dump)
    else:
        execute(url, dump)
        execute(url, "UPDATE ontarget_lease SET expires = now()")


def dump(url):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            return "\n".join(database.iterdump())
    command = [require("pg_dump"), "--inserts", "--no-owner", url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return "\n".join(line for line in lines if line and not line.startswith(("--", "\\", "SET ")))


def _destination(url):
    """How that release recognised a webhook's address."""
    return f'["{hashlib.sha256(f"[]{url}".encode()).hexdigest()[:5]}",'


def _record(ontarget, folder, url):
    with Webhook() as hook, Webhook() as down:
        down.answer = lambda _: (503, {}, "down")
        began = datetime.now(UTC)
        daemon, mended = scenario(folder, hook, down, url, command=[ontarget], interval="2s")
        with daemon:
            wait_until(lambda: len(hook.bodies) == 3)
            mended.mend()
            wait_until(lambda: len(hook.bodies) == 4)
            daemon.cycles(1)
            daemon.stop(signal.SIGTERM)
    header = f"-- Began {began.isoformat()}; receivers {hook.url} {down.url}"
    (FIXTURES / f"4f6bbd0.{folder.name}.sql").write_text(f"{header}\n{dump(url)}\n")


if __name__ == "__main__":
    ontarget, folder = sys.argv[1], Path(sys.argv[2]).resolve()
    _record(ontarget, folder / "sqlite", f"sqlite:///{folder}/sqlite/state.db")
    with Postgres() as server:
        _record(ontarget, folder / "postgresql", server.new_database())
