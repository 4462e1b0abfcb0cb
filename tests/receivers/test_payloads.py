import json
import re
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from monitor.alerts.records import Key
from monitor.receivers.base import TEST_ALERT
from monitor.receivers.http import Unreachable
from testbed.servers import Webhook, alertmanager, free_port, get, wait_until
from tests.receivers.messages import alert, closed, opened, transport
from tests.receivers.mocks import ROUTING_KEY, PagerDuty, Slack

CROWD = [
    alert(f"{number}" + "é" * 300, model="m" * 400, description="é" * 9000) for number in range(300)
]


def held(url):
    return get(f"{url}/api/v2/alerts").json()


def test_the_webhook_sends_what_a_real_alertmanager_would_have(tmp_path, webhook):
    top, breach = {"runbook_url": "https://wiki.example/{model}#{alert}"}, alert("DE", model="a b")
    with Webhook() as direct, alertmanager(tmp_path, webhook.url) as url:
        senders = [
            transport("alertmanager", top, urls=url),
            transport("webhook", top, url=direct.url),
        ]
        for count, message in enumerate([opened, closed], 1):
            for sender in senders:
                sender.send(message(breach))
            wait_until(lambda count=count: len(webhook.bodies) == count)
    for ours, theirs in zip(direct.bodies, webhook.bodies, strict=True):
        assert (
            ours.keys() == theirs.keys() and ours["alerts"][0].keys() == theirs["alerts"][0].keys()
        )
        assert all(
            ours[key] == theirs[key]
            for key in ("version", "status", "commonLabels", "commonAnnotations")
        )
    first = direct.alerts()[0]
    assert first["endsAt"] == webhook.alerts()[0]["endsAt"] and re.fullmatch(
        "[0-9a-f]{16}", first["fingerprint"]
    )
    assert first["annotations"]["runbook_url"] == "https://wiki.example/a%20b#ModelTargetBreached"
    assert first["generatorURL"] == "https://ontarget.example/model?name=a%20b&target=p"


def test_a_new_incident_notifies_again_through_alertmanager(tmp_path, webhook):
    with alertmanager(tmp_path, webhook.url) as url:
        sender = transport("alertmanager", urls=url)
        sender.send(opened(alert()))
        wait_until(lambda: webhook.alerts("firing"))
        sender.send(closed(alert()))
        sender.send(opened(alert(incident=2)))
        wait_until(lambda: webhook.alerts("firing", incident="2"))


def test_every_alertmanager_is_told_and_a_dead_one_stops_nothing(tmp_path, webhook):
    dead = f"http://127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        urls = [stack.enter_context(alertmanager(tmp_path / name, webhook.url)) for name in "ab"]
        transport("alertmanager", urls=[dead, *urls]).refresh(CROWD)
        wait_until(lambda: all(len(held(url)) == len(CROWD) for url in urls))
        lapse = datetime.fromisoformat(held(urls[0])[0]["endsAt"]) - CROWD[0].fired_at
        assert lapse >= timedelta(hours=24)  # an outage of ours must not look like a recovery
    with pytest.raises(Unreachable):
        transport("alertmanager", urls=[dead, *urls]).send(opened(alert()))


def test_an_incident_that_ended_while_alertmanager_was_down_is_still_seen_there(tmp_path, webhook):
    with alertmanager(tmp_path, webhook.url) as url:
        sender = transport("alertmanager", urls=url)
        sender.send(opened(alert(), at=datetime.now(UTC) - timedelta(minutes=9)))
        sender.send(closed(alert()))
        assert len(held(url)) == 1
        sender.refresh([], closed(alert()).resolved)  # the first refresh after its minute
        assert held(url) == []


def test_a_refresh_repeats_a_resolve_until_the_alert_fires_again(webhook):
    sender, resolves = transport("alertmanager", urls=webhook.url), closed(alert()).resolved
    assert not sender.refresh([])
    assert not sender.refresh([], resolves, queued=[opened(alert())])
    sender.refresh([], resolves)
    sender.refresh([alert()], resolves)
    assert [["resolution" in each["annotations"] for each in body] for body in webhook.bodies] == [
        [1],
        [0],
    ]


def test_a_resolve_is_repeated_until_every_instance_has_taken_it_or_the_alert_has_lapsed(webhook):
    now = datetime.now(UTC)
    with Webhook() as other:
        other.answer = lambda _: (503, {}, "")
        sender = transport("alertmanager", urls=[webhook.url, other.url])
        sender.refresh([alert()])
        assert not sender.repeated_enough(now - timedelta(hours=23))
        assert sender.repeated_enough(now - timedelta(hours=25))
        other.answer = webhook.answer
        sender.refresh([alert()])
        wait_until(lambda: sender.repeated_enough(now - timedelta(minutes=16)))
        assert not sender.repeated_enough(now - timedelta(minutes=5))


def test_a_test_alert_lapses_soon(webhook):
    transport("alertmanager", urls=webhook.url).send(opened(replace(alert(), key=Key(TEST_ALERT))))
    assert datetime.fromisoformat(webhook.bodies[0][0]["endsAt"]) < datetime.now(UTC) + timedelta(
        minutes=5
    )


def test_pagerduty_opens_and_resolves_one_incident_however_large_the_page():
    with PagerDuty() as duty:
        sender = transport("pagerduty", url=duty.url, routing_key=ROUTING_KEY)
        sender.send(opened(*CROWD))
        sender.send(opened(*CROWD[1:]))
        assert len(duty.incidents) == len(duty.open) == 1
        sender.send(closed(*CROWD))
        assert not duty.open


def test_labels_keep_two_deployments_apart_in_pagerduty():
    with PagerDuty() as duty:
        for stage in ("staging", "production"):
            transport(
                "pagerduty", url=duty.url, routing_key=ROUTING_KEY, labels={"env": stage}
            ).send(opened(alert()))
        assert len(duty.open) == 2


def test_slack_lists_the_segments_and_pings_nobody():
    with Slack() as slack:
        sender = transport("slack", url=slack.url)
        for message in (
            opened(alert("<!channel> & co"), alert("FR")),
            closed(alert()),
            opened(*CROWD),
        ):
            sender.send(message)
    firing, resolved, _ = slack.bodies
    assert (
        firing["text"]
        == "[FIRING, critical] fraud: p breached &lt;!channel&gt; &amp; co (and 1 more)"
    )
    assert "<!" not in json.dumps(firing) and "Also: p for country=FR" in json.dumps(firing)
    assert resolved["text"].startswith("[RESOLVED")
