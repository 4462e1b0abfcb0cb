import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from monitor.core.errors import UserError
from testbed.servers import free_port
from tests.daemon.running import Daemon, sqlite_traffic
from tests.receivers.mocks import PagerDuty


@pytest.fixture
def try_receiver(tmp_path):
    def invoke(settings, *arguments):
        path = Daemon(tmp_path, sqlite_traffic(tmp_path), receivers={"oncall": settings}).path
        return CliRunner().invoke(
            ontarget, ["test-receiver", *arguments, "-c", str(path)], catch_exceptions=False
        )

    return invoke


def test_a_marked_test_is_sent_and_can_be_resolved(try_receiver):
    with PagerDuty() as duty:
        assert try_receiver(duty.settings, "oncall", "--resolve-after", "1ms").exit_code == 0
    assert duty.bodies[0]["payload"]["summary"].startswith("TEST")
    assert "model?" not in duty.bodies[0]["links"][0]["href"]
    assert (len(duty.incidents), duty.open) == (1, set())


def test_every_alertmanager_must_take_the_test(try_receiver, webhook):
    with pytest.raises(
        UserError, match=r"receivers.oncall.urls\[1\] did not take the test: ConnectError"
    ):
        try_receiver(
            {"type": "alertmanager", "urls": [webhook.url, f"http://127.0.0.1:{free_port()}"]},
            "oncall",
        )


def test_an_unknown_receiver_names_the_known(try_receiver, webhook):
    with pytest.raises(UserError, match="oncall"):
        try_receiver({"type": "webhook", "url": webhook.url}, "on-call")
