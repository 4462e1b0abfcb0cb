"""A receiver named `hook` that refuses, beside others that should hear of it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from monitor.config.root import Config
from monitor.daemon.notifier import Notifier
from monitor.daemon.refusals import outdated
from monitor.receivers.open import open_transport
from testbed.servers import wait_until
from tests.alerts.timeline import MINUTE, found, model
from tests.daemon.running import breach_statuses
from tests.receivers.messages import alert, closed, opened, transport
from tests.state.replica import Replica

NOWHERE = "http://127.0.0.1:1"  # the others have no notifier: their queues show what they would get
ACCEPTED = (200, {}, "")


@pytest.fixture
def start(tmp_path, webhook):
    notifiers = []

    def start(hook=None, **others):
        replica = Replica(None, tmp_path)
        receivers = {"hook": hook or {"type": "webhook", "url": webhook.url}}
        receivers |= {
            name: {"type": "webhook", "url": NOWHERE, **route} for name, route in others.items()
        }
        models = {name: model() for name in ("fraud", "spam")}
        replica.config = Config.model_validate({"models": models, "receivers": receivers})
        replica.alert_store.go_alone()
        notifiers.append(
            Notifier(
                replica.alert_store,
                open_transport("hook", replica.config),
                replica.config.receivers,
            )
        )
        return replica, notifiers[-1]

    yield start
    for notifier in notifiers:
        notifier.stop()


def news(replica, receiver):
    return [
        each.kind
        for each in replica.alert_store.queue(receiver)
        if each.alerts[0].key.name == "ReceiverRefusing"
    ]


@pytest.mark.parametrize("status", [302, 404])
def test_a_refused_page_and_its_refused_resolve_are_tried_until_they_arrive(start, webhook, status):
    replica, notifier = start(other={})
    answers = [ACCEPTED, (status, {"Retry-After": 1}, "")] * 2
    webhook.answer = lambda _: answers.pop()
    replica.see("breached")
    wait_until(lambda: news(replica, "other") == ["opened", "closed"])
    replica.see("met")
    wait_until(lambda: not notifier.view.queued)
    assert breach_statuses(webhook) == ["firing", "resolved"]
    assert (notifier.view.refusals, notifier.view.refusing) == (2, False)


def test_a_refused_page_waits_and_holds_up_no_other(start, webhook):
    replica, notifier = start()
    webhook.answer = lambda body: (
        (400, {}, "no_text") if body["commonLabels"]["model"] == "fraud" else ACCEPTED
    )
    replica.see("breached").see("breached", "spam").see("met", "spam")
    wait_until(lambda: notifier.view.queued == 1)
    assert breach_statuses(webhook, model="spam") == ["firing", "resolved"]
    assert (notifier.view.refusals, notifier.view.refusing, notifier.view.error) == (
        1,
        True,
        "HTTP 400 no_text",
    )


def test_a_page_that_ends_unheard_is_given_up_and_gets_no_resolve(start, webhook):
    replica, notifier = start(other={})
    webhook.answer = lambda _: (403, {}, "")
    replica.see("breached")
    wait_until(lambda: news(replica, "other"))
    replica.see("met")
    wait_until(lambda: news(replica, "other") == ["opened", "closed"])
    assert (len(webhook.requests), notifier.view.queued, notifier.view.refusing) == (2, 0, True)


def test_new_settings_are_tried_at_once(start, webhook):
    replica, notifier = start()
    webhook.answer = lambda _: ACCEPTED if webhook.requests[-1][0] == "/mended" else (404, {}, "")
    replica.see("breached")
    wait_until(lambda: notifier.view.refusing)
    mended = transport("webhook", url=f"{webhook.url}/mended")
    mended.name = "hook"
    notifier.switch(mended, replica.config.receivers)
    wait_until(lambda: breach_statuses(webhook) == ["firing"], timeout=30)


@pytest.mark.parametrize(
    ("severity", "told"), [("critical", ["chat", "pager"]), ("warning", ["chat"])]
)
def test_who_hears_of_a_refusal(start, webhook, severity, told):
    others = {
        "chat": {"severities": "warning"},
        "pager": {"severities": "critical"},
        "stranger": {"models": "spam"},
    }
    replica, _ = start({"type": "webhook", "url": webhook.url, "models": "fraud"}, **others)
    webhook.answer = lambda _: (410, {}, "channel_is_archived")
    evaluation = found("breached")
    verdicts = tuple(replace(verdict, severity=severity) for verdict in evaluation.verdicts)
    replica.alert_store.record(
        replica.config, "fraud", replace(evaluation, verdicts=verdicts), datetime.now(UTC), MINUTE
    )
    wait_until(lambda: news(replica, "chat"))
    assert [name for name in replica.config.receivers if news(replica, name)] == told
    description = replica.alert_store.queue("chat")[-1].alerts[0].description
    assert "channel_is_archived" in description and "fraud" in description


def test_removing_the_receiver_resolves_the_alert_about_it(start, webhook):
    replica, notifier = start(other={})
    webhook.answer = lambda _: (404, {}, "")
    replica.see("breached")
    wait_until(lambda: news(replica, "other"))
    replica.alert_store.retain(replica.config, datetime.now(UTC))
    assert news(replica, "other") == ["opened"]
    notifier.stop()
    del replica.config.receivers["hook"]
    replica.alert_store.retain(replica.config, datetime.now(UTC))
    assert replica.alert_store.queue("other")[-1].resolved[0].reason == "The receiver was removed."


def test_a_refused_resolve_never_follows_the_same_alert_s_next_page_to_alertmanager():
    queue = [closed(alert()), replace(opened(alert()), group="fraud/2")]
    assert outdated(queue, transport("alertmanager", urls=NOWHERE)) == {queue[0].id}
    assert outdated(queue, transport("webhook", url=NOWHERE)) == set()


def test_a_resolve_is_given_up_after_a_day_and_an_open_page_never():
    long_ago = datetime.now(UTC) - timedelta(hours=25)
    queue = [replace(closed(alert()), at=long_ago), opened(alert(model="spam"), at=long_ago)]
    assert outdated(queue, transport("webhook", url=NOWHERE)) == {queue[0].id}
