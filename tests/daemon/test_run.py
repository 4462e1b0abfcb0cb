import json
import signal
import subprocess

import pytest

from testbed.servers import Webhook, get, post, wait_until
from tests.daemon.running import Daemon, Traffic, await_statuses, breach_statuses, sqlite_traffic


@pytest.fixture
def traffic(tmp_path):
    return sqlite_traffic(tmp_path)


def test_an_incident_across_a_restart_is_one_page_and_one_resolve(tmp_path, traffic, webhook):
    with Daemon(
        tmp_path, traffic, webhook, models={"fraud": traffic.model(by="country")}
    ) as daemon:
        wait_until(lambda: get(f"{daemon.url}/-/ready").is_success)
        assert daemon.gauge("precision_ratio", model="fraud", window="24h") == 0.98
        traffic.degrade()
        await_statuses(webhook, "firing")
        assert [alert["labels"].get("segment_value") for alert in webhook.alerts()] == [
            None,
            "DE",
            "FR",
        ]
        assert "ModelTargetBreached" in get(webhook.alerts()[0]["generatorURL"]).text

        second = subprocess.run(
            [*daemon.command, "--listen", "127.0.0.1:0"], capture_output=True, text=True
        )
        assert (second.returncode, "another ontarget is already running" in second.stderr) == (
            2,
            True,
        )

        assert daemon.stop(signal.SIGTERM) == 0
        daemon.start()
        daemon.cycles()
        traffic.mend()
        await_statuses(webhook, "firing", "resolved")
        assert len({body["groupKey"] for body in webhook.bodies}) == 1


def test_a_reload_is_all_or_nothing_and_resolves_what_it_removes(tmp_path, traffic, webhook):
    traffic.degrade()
    (tmp_path / "token").write_text("first-token\n")
    receivers = {"hook": {"type": "webhook", "url": webhook.url, "bearer_token": "${file:token}"}}
    models = {"fraud": traffic.model(), "spam": traffic.model()}
    with Daemon(
        tmp_path, traffic, receivers=receivers, models=models, options=["--log-format", "json"]
    ) as daemon:
        await_statuses(webhook, "firing", "firing")
        assert post(f"{daemon.url}/-/reload").status_code == 403

        kept = {"fraud": traffic.model()}
        for mistake in ({"intervall": "1m"}, {"data_dir": "elsewhere"}):
            daemon.reload(models=kept, **mistake)
            assert daemon.gauge("config_last_reload_successful") == 0
            assert daemon.gauge("precision_ratio", model="spam") == 0.5
            daemon.settings.pop(*mistake)

        daemon.reload(web={"enable_reload": True})
        await_statuses(webhook, "firing", "resolved", model="spam")
        assert "model was removed" in webhook.alerts("resolved")[0]["annotations"]["resolution"]
        assert not [sample for sample in daemon.samples() if sample.labels.get("model") == "spam"]

        (tmp_path / "token").write_text("second-token\n")
        daemon.configure(models={"fraud": traffic.model(name="renamed", min=0.4)})
        assert post(f"{daemon.url}/-/reload").status_code == 200
        await_statuses(webhook, "firing", "resolved", model="fraud")
        assert webhook.requests[-1][1]["Authorization"] == "Bearer second-token"
        assert daemon.gauge("config_last_reload_successful") == 1
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert [line["status"] for line in lines if "alert" in line] == [
        "firing",
        "firing",
        "resolved",
        "resolved",
    ]


def test_a_broken_model_holds_its_page_stops_the_heartbeat_and_spares_the_others(
    tmp_path, traffic, webhook
):
    other = Traffic(traffic.url, "other")
    traffic.degrade()
    models = {"fraud": traffic.model(), "spam": other.model()}
    with (
        Webhook() as switch,
        Daemon(tmp_path, traffic, webhook, models=models, heartbeat=switch.url) as daemon,
    ):
        await_statuses(webhook, "firing")
        wait_until(lambda: switch.requests)
        traffic.run("ALTER TABLE scores RENAME TO gone")
        [failing] = wait_until(lambda: webhook.alerts("firing", alertname="ModelEvaluationFailing"))
        assert "scores" in failing["annotations"]["description"]
        assert daemon.gauge("precision_ratio", model="fraud") is None
        beats = len(switch.requests)
        other.degrade()
        await_statuses(webhook, "firing", model="spam")
        daemon.cycles()
        assert len(switch.requests) == beats

        traffic.run("ALTER TABLE gone RENAME TO scores")
        wait_until(lambda: webhook.alerts("resolved", alertname="ModelEvaluationFailing"))
        wait_until(lambda: len(switch.requests) > beats)
        assert breach_statuses(webhook, model="fraud") == ["firing"]


def test_a_taken_port_is_a_clear_error(tmp_path, traffic, webhook):
    with Daemon(tmp_path, traffic, listen=webhook.url.removeprefix("http://")) as daemon:
        assert daemon.wait() == 2
        assert "Address already in use. Set `listen`" in daemon.log
