import threading

import pytest

from monitor.daemon.notifier import Notifier
from monitor.receivers.open import open_transport
from testbed.servers import wait_until
from tests.daemon.running import breach_statuses
from tests.state.replica import Replica


@pytest.fixture
def sending(tmp_path, webhook):
    replica = Replica(None, tmp_path, {"type": "webhook", "url": webhook.url})
    replica.alert_store.go_alone()
    notifier = Notifier(
        replica.alert_store, open_transport("hook", replica.config), replica.config.receivers
    )
    yield replica, notifier
    notifier.stop()


def test_a_failed_message_is_tried_again_before_the_next(sending, webhook, caplog):
    replica, notifier = sending
    answers = [(429, {"Retry-After": 2}, "")]
    webhook.answer = lambda _: answers.pop() if answers else (200, {}, "")
    replica.see("breached").see("met")
    wait_until(lambda: not notifier.view.queued)
    assert breach_statuses(webhook) == ["firing", "resolved"]
    assert (notifier.view.failures, notifier.view.deliveries, notifier.view.error) == (1, 2, None)
    assert "next try in 2s" in caplog.text


def test_a_message_that_always_fails_holds_up_no_other_model(sending, webhook):
    replica, _ = sending
    webhook.answer = lambda body: (500 if body["commonLabels"]["model"] == "fraud" else 200, {}, "")
    replica.see("breached").see("breached", "spam")
    wait_until(lambda: breach_statuses(webhook, model="spam"))


def test_a_hung_receiver_holds_up_no_cycle(sending, webhook):
    replica, notifier = sending
    released = threading.Event()
    webhook.answer = lambda _: (200 if released.wait(60) else 500, {}, "")
    replica.see("breached")
    wait_until(lambda: webhook.requests)
    replica.see("met")
    assert (notifier.view.queued, notifier.view.failures) == (2, 0)
    released.set()


def test_alertmanager_is_reminded_with_no_cycle_running(tmp_path, webhook):
    replica = Replica(
        None, tmp_path, {"type": "alertmanager", "urls": webhook.url, "resend_interval": "1ms"}
    )
    replica.alert_store.go_alone()
    notifier = Notifier(
        replica.see("breached").alert_store,
        open_transport("hook", replica.config),
        replica.config.receivers,
    )
    wait_until(lambda: len(webhook.bodies) >= 2)
    notifier.stop()
    assert webhook.bodies[0][0]["endsAt"] < webhook.bodies[1][0]["endsAt"]
