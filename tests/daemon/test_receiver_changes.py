"""What a running daemon tells PagerDuty and Alertmanager when it is reloaded, restarted or refused."""

import signal

import pytest

from testbed.servers import alertmanager, get, wait_until
from tests.daemon.running import Daemon, await_statuses, sqlite_traffic
from tests.receivers.mocks import ROUTING_KEY, PagerDuty


@pytest.fixture
def traffic(tmp_path):
    traffic = sqlite_traffic(tmp_path)
    traffic.degrade()
    return traffic


def actions(duty):
    return [event["event_action"] for event in duty.bodies]


def test_a_pagerduty_incident_follows_its_receiver_and_ends_with_it(tmp_path, traffic):
    with (
        PagerDuty() as duty,
        Daemon(tmp_path, traffic, receivers={"duty": duty.settings}) as daemon,
    ):
        (first,) = wait_until(lambda: set(duty.open))
        daemon.reload(receivers={"renamed": duty.settings})
        daemon.cycles()
        assert "resolve" not in actions(duty)

        labelled = duty.settings | {"labels": {"env": "production"}}
        daemon.reload(receivers={"renamed": labelled})
        wait_until(lambda: len(duty.open) == 1 and first not in duty.open)

        daemon.reload(receivers={"renamed": labelled | {"url": f"{duty.url}/same-service"}})
        wait_until(lambda: actions(duty).count("resolve") == 2 and duty.open)
        daemon.shows("receiver_queued_messages", 0)

        duty.answer = lambda _: (503, {}, "")
        daemon.reload(receivers={})
        daemon.says("Former receiver renamed did not resolve")
        duty.answer = duty.accept
        wait_until(lambda: not duty.open)
    for path in tmp_path.rglob("state.db*"):
        assert ROUTING_KEY.encode() not in path.read_bytes()
    assert list(tmp_path.rglob("state.db"))


def test_alertmanager_keeps_no_alert_under_old_labels_or_for_a_removed_receiver(
    tmp_path, traffic, webhook
):
    with alertmanager(tmp_path / "am", webhook.url) as url:
        receiver = {"type": "alertmanager", "urls": url}

        def stages():
            return [alert["labels"].get("env") for alert in get(f"{url}/api/v2/alerts").json()]

        with Daemon(tmp_path, traffic, receivers={"am": receiver}) as daemon:
            wait_until(lambda: stages() == [None])
            daemon.reload(receivers={"am": receiver | {"labels": {"env": "production"}}})
            wait_until(lambda: stages() == ["production"])
            daemon.reload(receivers={})
            wait_until(lambda: stages() == [])


def test_alertmanager_s_resolves_are_repeated_after_a_reload_and_a_restart(
    tmp_path, traffic, webhook
):
    receivers = {"am": {"type": "alertmanager", "urls": webhook.url, "resend_interval": "1s"}}

    def next_post_is_a_resolve():
        webhook.bodies.clear()
        return "resolution" in wait_until(lambda: webhook.bodies, timeout=20)[0][0]["annotations"]

    with Daemon(tmp_path, traffic, receivers=receivers) as daemon:
        assert not next_post_is_a_resolve()
        traffic.mend()
        wait_until(next_post_is_a_resolve)
        daemon.reload()
        assert next_post_is_a_resolve() and next_post_is_a_resolve()
        daemon.shows("receiver_queued_messages", 0)
        daemon.stop(signal.SIGTERM)
        daemon.start()
        assert next_post_is_a_resolve()


def test_a_refused_page_outlives_a_restart_and_the_others_hear_of_it_once(
    tmp_path, traffic, webhook
):
    refusing = {"alertname": "ReceiverRefusing", "receiver": "duty", "severity": "critical"}
    with PagerDuty() as duty:
        duty.answer = lambda _: (404, {"Retry-After": 1}, "")
        receivers = {
            "duty": duty.settings,
            "chat": {"type": "webhook", "url": webhook.url, "severities": "warning"},
        }
        with Daemon(tmp_path, traffic, receivers=receivers) as daemon:
            await_statuses(webhook, "firing", **refusing)
            assert "ReceiverRefusing" in get(daemon.url).raise_for_status().text
            daemon.stop(signal.SIGTERM)
            daemon.start()
            daemon.shows("receiver_refusing", 1, receiver="duty")
            await_statuses(webhook, "firing", **refusing)
            duty.answer = duty.accept
            await_statuses(webhook, "firing", "resolved", **refusing)
        assert len(duty.open) == 1
