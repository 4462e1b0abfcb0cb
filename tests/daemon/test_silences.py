"""`ontarget silence`, with and without a running daemon."""

import json
import signal
import subprocess

import pytest

from tests.daemon.running import ONTARGET, Daemon, await_statuses, sqlite_traffic

WHY = ("--for", "1h", "--reason", "rolling back")


def silence(daemon, *arguments, status=0):
    command = [*ONTARGET, "silence", *arguments, "-c", daemon.path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def listed(daemon):
    return json.loads(silence(daemon, "list", "--format", "json"))["silences"]


def test_a_silence_outlasts_a_restart_and_hides_no_resolve(tmp_path, webhook):
    traffic = sqlite_traffic(tmp_path)
    traffic.degrade()
    daemon = Daemon(tmp_path, traffic, webhook, interval="1h")
    assert listed(daemon) == []
    assert "No daemon has used" in silence(daemon, "add", "--model", "fraud", *WHY)
    (first,) = listed(daemon)
    assert (first["model"], first["reason"]) == ("fraud", "rolling back")
    with daemon:
        daemon.says("FIRING ModelTargetBreached")
        daemon.stop(signal.SIGTERM)
        daemon.log = ""
        daemon.start()
        daemon.says("evaluated in")
        assert webhook.bodies == []
        silence(daemon, "expire", first["id"])
        await_statuses(webhook, "firing")

        assert "covers 1 of" in silence(daemon, "add", "--model", "fraud", *WHY, "--author", "ops")
        daemon.says("ops: rolling back")
        traffic.mend()
        daemon.reload(interval="500ms")
        await_statuses(webhook, "firing", "resolved")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("add", *WHY, "--model", "frau"), "the choices are 'fraud'"),
        (("add", *WHY, "--model", "fraud", "--target", "x"), "the choices are 'p'"),
        (("add", *WHY, "--model", "fraud", "--segment", "city=X"), "the choices are 'country'"),
        (("add", *WHY, "--model", "fraud", "--segment", "country=fr"), "choices are 'FR', 'DE'"),
        (("add", *WHY, "--model", "fraud", "--for", "1y"), "90d at most"),
        (("add", *WHY, "--model", "fraud", "--reason", " "), "--reason"),
        (("expire", "abc"), "no silence 'abc'; there are none"),
    ],
)
def test_a_mistake_is_refused_and_stores_nothing(tmp_path, arguments, said):
    traffic = sqlite_traffic(tmp_path)
    daemon = Daemon(tmp_path, traffic, models={"fraud": traffic.model(name="p", by="country")})
    assert said in silence(daemon, *arguments, status=2)
    assert not list(tmp_path.rglob("state.db"))
