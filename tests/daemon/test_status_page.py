"""What the real daemon's status page says of deliveries and of the past."""

import html
import re
import signal
from contextlib import ExitStack

import pytest

from testbed.servers import Webhook, alertmanager, free_port, get, wait_until
from tests.daemon.running import Daemon, sqlite_traffic
from tests.receivers.mocks import PagerDuty, Slack

REFUSAL = (403, {"Retry-After": 1}, "<b>not allowed</b>")


def markup(daemon, query="name=fraud"):
    return get(f"{daemon.url}/model?{query}").raise_for_status().text.partition("<main>")[2]


def text(daemon, model="fraud"):
    words = html.unescape(re.sub("<[^>]*>", "", markup(daemon, f"name={model}")))
    return " ".join(words.split())


def log_line(daemon, badge, model="fraud"):
    """The newest line of the model's alert log that has this badge."""
    log = text(daemon, model).partition("Alert log")[2].partition("Receivers for")[0]
    lines = re.split(r"(?=(?:Fired|Resolved|Replaced) \w+ Model)", log)
    return next((line for line in lines if line.startswith(badge)), "")


def await_line(daemon, badge, pattern, model="fraud"):
    wait_until(lambda: re.search(pattern, log_line(daemon, badge, model)), what=pattern)


def chart_pieces(daemon, query="name=fraud"):
    """How many separate lines the first chart has."""
    found = re.search(
        r'aria-label="History.*?class="stroke series-1" d="([^"]*)"', markup(daemon, query), re.S
    )
    return found[1].count("M") if found else 0


@pytest.fixture
def services():
    """A server for each type of receiver, by type."""
    kinds = {"webhook": Webhook, "slack": Slack, "pagerduty": PagerDuty, "alertmanager": Webhook}
    with ExitStack() as stack:
        yield {name: stack.enter_context(kind()) for name, kind in kinds.items()}


def settings_of(services):
    receivers = {name: {"type": name, "url": each.url} for name, each in services.items()}
    receivers["pagerduty"] = services["pagerduty"].settings
    receivers["alertmanager"] = {"type": "alertmanager", "urls": [services["alertmanager"].url]}
    return receivers


def answer_for_fraud(service, accept, answer):
    """The service gives this answer to messages about the model `fraud`, and takes the rest."""
    service.answer = lambda body: answer if "fraud" in str(body) else accept(body)


def test_each_page_shows_its_own_delivery_to_every_type_of_receiver(tmp_path, services):
    traffic = sqlite_traffic(tmp_path)
    traffic.degrade()
    accepts = {name: service.answer for name, service in services.items()}
    for name, service in services.items():
        answer_for_fraud(service, accepts[name], REFUSAL)
    models = {"fraud": traffic.model(), "spam": traffic.model()}
    with Daemon(tmp_path, traffic, models=models, receivers=settings_of(services)) as daemon:
        for name in services:
            await_line(daemon, "Fired", f"Refused by {name}, .{{20}}: HTTP 403 <b>not allowed</b>")
            await_line(daemon, "Fired", f"Delivered to {name}", model="spam")
        assert "Delivered" not in text(daemon)
        assert "Refused by" not in text(daemon, "spam")

        for name, service in services.items():
            service.answer = accepts[name]
        for name in services:
            await_line(daemon, "Fired", f"Delivered to {name}")
        assert "Refused by" not in text(daemon)

        daemon.stop(signal.SIGTERM)
        for name, service in services.items():
            answer_for_fraud(service, accepts[name], (503, {}, "down"))
        daemon.start()
        daemon.cycles(1)
        assert text(daemon).count("Last delivery") == len(services)
        traffic.mend()
        for name in services:
            await_line(daemon, "Resolved", f"Has not reached {name}, .{{20}}: HTTP 503 down")
            assert f"Delivered to {name}" in log_line(daemon, "Fired")


def test_a_real_alertmanager_a_removed_receiver_and_a_replaced_alert(tmp_path, webhook):
    traffic = sqlite_traffic(tmp_path)
    traffic.degrade()
    with alertmanager(tmp_path, webhook.url) as url:
        real = {"real": {"type": "alertmanager", "urls": [url]}}
        gone = {"gone": {"type": "webhook", "url": f"http://127.0.0.1:{free_port()}"}}
        with Daemon(tmp_path, traffic, receivers=real | gone) as daemon:
            await_line(daemon, "Fired", "Has not reached gone.*Delivered to real")
            daemon.reload(receivers=real)
            await_line(daemon, "Fired", "Not sent to gone, .{20}: The receiver was removed")
            daemon.reload(models={"fraud": traffic.model(severity="warning")})
            await_line(daemon, "Replaced", "Not over")
            assert not log_line(daemon, "Resolved")


def test_a_segments_chart_outlasts_its_breach_a_restart_and_a_failing_source(tmp_path):
    traffic = sqlite_traffic(tmp_path)
    models = {"fraud": traffic.model(by="country", name="p", min=0.7)}
    in_germany = "name=fraud&target=p&segment=DE"
    with Daemon(tmp_path, traffic, models=models) as daemon:
        daemon.cycles(2)
        traffic.run("UPDATE scores SET label = id % 2 WHERE country = 'DE'")
        wait_until(lambda: "History of country = DE" in text(daemon))
        traffic.mend()
        await_line(daemon, "Resolved", "country = DE")
        wait_until(lambda: "with the breaches of all segments" in text(daemon))
        assert chart_pieces(daemon) == chart_pieces(daemon, in_germany) == 1

        daemon.stop(signal.SIGTERM)
        daemon.start()
        wait_until(lambda: chart_pieces(daemon) == 2, what="a gap for the restart")
        traffic.run("ALTER TABLE scores RENAME TO hidden")
        await_line(daemon, "Fired", "ModelEvaluationFailing")
        assert "Its alert fired at" in text(daemon)
        assert chart_pieces(daemon) == 2
        traffic.run("ALTER TABLE hidden RENAME TO scores")
        wait_until(lambda: chart_pieces(daemon) == 3, what="a gap for the failure")
