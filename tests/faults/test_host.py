"""Faults of the machine that the daemon runs on, and of the way to its receiver."""

import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from testbed.servers import require, wait_until
from tests.daemon.running import ONTARGET, Daemon, await_statuses, breach_statuses, sqlite_traffic
from tests.faults.scale import FULL, answering, figure


@pytest.fixture
def traffic(tmp_path):
    return sqlite_traffic(tmp_path)


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_full_disk(tmp_path, traffic, webhook, from_the_start):
    (disk := tmp_path / "disk").mkdir()
    fill = 'cat /dev/zero > "$0/filler"' if from_the_start else "true"
    script = f'mount -t tmpfs -o size=64m tmpfs "$0" || exit; {fill}; exec "$@"'
    mount = [require("unshare"), "-rm", "sh", "-c", script, disk]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("this system does not let a process mount a small disk of its own")
    with (
        Daemon(tmp_path, traffic, webhook, command=[*mount, *ONTARGET], data_dir="disk") as daemon,
        answering(daemon),
    ):
        filler = Path(f"/proc/{daemon.process.pid}/root{disk}/filler")
        daemon.cycles(1)
        with suppress(OSError), filler.open("ab") as file:
            file.write(bytes(2**26))
        traffic.degrade()
        await_statuses(webhook, "firing")
        daemon.says("kept in memory")
        daemon.shows("state_up", 0)
        assert daemon.gauge("evaluation_failures_total") == 0

        filler.unlink()
        daemon.shows("state_up", 1)
        daemon.says("back on disk")
        traffic.mend()
        wait_until(lambda: "resolved" in breach_statuses(webhook), what="the resolve")
        repeat = [
            "firing"
        ] * from_the_start  # a page that the state never knew of may be sent once more
        assert breach_statuses(webhook) in (["firing", "resolved"], ["firing", *repeat, "resolved"])


def test_a_deleted_data_dir(tmp_path, traffic, webhook):
    traffic.degrade()
    with Daemon(tmp_path, traffic, webhook) as daemon:
        await_statuses(webhook, "firing")
        (tmp_path / "ontarget-data").rename(tmp_path / "gone")
        shutil.rmtree(tmp_path / "gone")
        daemon.says("The state database is back")
        second = subprocess.run(daemon.command, capture_output=True, text=True, timeout=60)
        assert "another ontarget is already running" in second.stderr

        daemon.stop()
        traffic.mend()
        daemon.start()
        await_statuses(webhook, "firing", "resolved")


def test_a_data_dir_that_cannot_be_made_again(tmp_path, traffic, webhook):
    (tmp_path / "disk").mkdir()
    (link := tmp_path / "link").symlink_to("disk")
    with Daemon(tmp_path, traffic, webhook, data_dir="link/data") as daemon:
        daemon.cycles(1)
        (tmp_path / "disk").rename(tmp_path / "away")
        daemon.shows("state_up", 0)
        traffic.degrade()
        await_statuses(webhook, "firing")

        link.resolve().mkdir()
        daemon.shows("state_up", 1)


@pytest.mark.parametrize(
    "intact", [0, 12_288][: 1 + FULL], ids=lambda intact: f"after {intact} bytes"
)
def test_a_corrupt_ledger(tmp_path, traffic, webhook, intact):
    traffic.degrade()
    with Daemon(tmp_path, traffic, webhook) as daemon:
        await_statuses(webhook, "firing")
        daemon.stop(signal.SIGTERM)
        ledger = tmp_path / "ontarget-data/ledger.duckdb"
        ledger.write_bytes(ledger.read_bytes()[:intact].ljust(ledger.stat().st_size, b"x"))
        daemon.start()
        daemon.shows("precision_ratio", 0.5)
        daemon.says("ledger")
        traffic.mend()
        await_statuses(webhook, "firing", "resolved")


def test_a_clock_that_steps_both_ways(tmp_path, traffic, webhook):
    require("faketime")
    clock = tmp_path / "clock"

    def step(offset):
        clock.with_suffix(".new").write_text(offset)
        clock.with_suffix(".new").replace(clock)

    step("+0")
    env = {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(clock),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }
    traffic.degrade()
    models = {"fraud": traffic.model(), "patient": traffic.model(**{"for": "10m"})}
    with Daemon(tmp_path, traffic, webhook, env=env, models=models) as daemon, answering(daemon):
        await_statuses(webhook, "firing")
        for offset, direction in [("+20m", "forward"), ("-20m", "back")]:
            step(offset)
            daemon.says(f"The clock stepped {direction}")
            daemon.cycles()
        assert breach_statuses(webhook) == ["firing"]
        step("+0")
        traffic.mend()
        await_statuses(webhook, "firing", "resolved")


def test_an_incident_that_comes_and_goes_while_the_receiver_is_down(tmp_path, traffic, webhook):
    outage, accept = 180 if FULL else 0, webhook.answer
    webhook.answer = lambda _: (503, {}, "maintenance")
    traffic.degrade()
    with Daemon(tmp_path, traffic, webhook, interval="1s") as daemon, answering(daemon):
        daemon.says("HTTP 503 maintenance")
        traffic.mend()
        daemon.shows("receiver_queued_messages", 2)
        time.sleep(outage)
        attempts, began, webhook.answer = len(webhook.requests), time.monotonic(), accept
        await_statuses(webhook, "firing", "resolved")
        figure(
            f"receiver down {outage} s: {attempts} attempts; caught up in {time.monotonic() - began:.0f} s"
        )
