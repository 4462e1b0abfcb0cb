from testbed.servers import Webhook, wait_until
from tests.daemon.running import Daemon, await_statuses, sqlite_traffic


def test_the_heartbeat_stops_while_a_page_cannot_be_delivered(tmp_path, webhook):
    traffic, accept = sqlite_traffic(tmp_path), webhook.answer
    webhook.answer = lambda _: (503, {}, "maintenance")
    with Webhook() as switch, Daemon(tmp_path, traffic, webhook, heartbeat=switch.url) as daemon:
        wait_until(lambda: switch.requests, what="a heartbeat")
        traffic.degrade()
        daemon.says("HTTP 503 maintenance")
        daemon.cycles()
        beats = len(switch.requests)
        daemon.cycles(3)
        assert len(switch.requests) == beats

        webhook.answer = accept
        await_statuses(webhook, "firing")
        wait_until(lambda: len(switch.requests) > beats, what="the heartbeat to resume")
