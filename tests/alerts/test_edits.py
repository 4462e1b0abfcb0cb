"""An edit of the targets leaves a condition that still holds as one incident."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from monitor.alerts.edits import follow_edits
from monitor.alerts.records import Failure
from monitor.alerts.transitions import open_alerts
from monitor.config.service import Service
from monitor.core.results import Subject
from monitor.receivers.base import Links
from monitor.receivers.webhook import WebhookTransport
from testbed.traffic import during, simulate
from tests.alerts.daemons import Daemon
from tests.alerts.test_groups import URL, Pager
from tests.alerts.timeline import Timeline, found, model, verdict
from tests.support import PRECISION_90

HOUR = timedelta(hours=1)
FIRES, RESOLVES = "firing ModelTargetBreached", "resolved ModelTargetBreached"
OVERALL = {"name": "q", "metric": "precision", "min": 0.9}


def labels(alert):
    settings = Service.model_validate(
        {"receivers": {"hook": {"type": "webhook", "url": URL}}}
    ).receivers["hook"]
    return WebhookTransport("hook", settings, Links(URL, None)).labels(alert)


@pytest.mark.parametrize(
    "edited",
    [
        model(name="q", **{"for": "1h"}),
        model(name="q", by="city", min=0.95, window="7d"),
        model(OVERALL, by="country"),
    ],
    ids=["renamed", "renamed and changed", "another target takes over the whole"],
)
def test_receivers_notice_nothing_until_the_condition_ends(edited):
    pager = Pager()
    pager.step("breached")
    (opened,) = pager.messages[0].firing
    pager.line.model = edited
    assert open_alerts(follow_edits(pager.line.state, edited)).breached == {Subject("q")}
    assert pager.step(verdict("breached", target="q")) == []
    assert pager.step(verdict("met", target="q")) == ["hook closed 1"]
    assert labels(pager.messages[0].resolved[0].alert) == labels(opened)


def test_a_renamed_target_keeps_its_segments_and_clocks_even_while_evaluations_fail():
    line = Timeline(model(by="country", **{"for": "2m"}))
    line.play(verdict("breached", "DE"), verdict("breached", "DE"))
    line.model = model(name="q", by="country", **{"for": "2m"})
    assert line.play(Failure("down", 1), verdict("breached", "DE", "q")) == "pending firing"
    assert labels(line.state.alerts[0])["target"] == "q"


def test_each_of_two_renamed_targets_keeps_its_own_alert():
    line = Timeline(model({"name": "week", "metric": "precision", "min": 0.9, "window": "7d"}))
    line.step(found("met", verdict("breached", target="week")))
    line.model = model(
        {"name": "long", "metric": "precision", "min": 0.9, "window": "7d"}, name="short"
    )
    assert (
        line.step(found(verdict("met", target="short"), verdict("breached", target="long"))) == []
    )


def test_an_alert_does_not_pass_to_a_target_that_was_already_there():
    line = Timeline(model(OVERALL | {"min": 0.5}))
    line.step(found("breached", verdict("met", target="q")))
    line.model = model(name="q", min=0.5)
    assert line.step(Failure("down", 1)) == [RESOLVES]
    assert "removed" in line.transitions[0].reason


def test_a_new_target_that_takes_the_old_name_has_an_alert_of_its_own():
    line = Timeline()
    line.step("breached")
    line.model = model(name="q")
    line.step(verdict("breached", target="q"))
    line.model = model(OVERALL, metric="recall")
    assert line.step(
        found(verdict("breached", metric="recall"), verdict("breached", target="q"))
    ) == [FIRES]
    first, second = map(labels, line.state.alerts)
    assert first != second


def test_a_new_severity_that_changes_the_default_name_does_not_wait_out_for_again():
    line = Timeline(model(name=None, severity="warning", **{"for": "1h"}))
    for _ in range(2):
        line.step(verdict("breached", target="precision_24h_warning", severity="warning"), HOUR)
    line.model = model(name=None, **{"for": "1h"})
    assert line.step(verdict("breached", target="precision_24h")) == [RESOLVES, FIRES]
    assert line.transitions[0].replaced


def test_adding_by_keeps_the_page_of_a_breach_that_is_fading(tmp_path):
    """Late in the recovery the evidence would not fire an alert, but it holds one."""
    rows = simulate(
        np.random.default_rng(11), 14, 4000, precision=during(240, 280, 0.7, 0.94), flag_rate=0.25
    )
    rows = replace(rows, segment=np.full(len(rows.time), "DE"))
    daemon = Daemon(tmp_path, lambda hour: rows, targets=[PRECISION_90])
    assert [each[:2] for each in daemon.run([270, 300])] == [(270, "firing")]
    daemon.settings["targets"] = [PRECISION_90 | {"by": "country"}]
    assert daemon.run([300.2]) == []
    assert [each[:2] for each in daemon.run([310])] == [(310, "resolved")]
