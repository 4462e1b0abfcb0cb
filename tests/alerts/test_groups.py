from datetime import timedelta

from monitor.alerts.groups import ModelState, merge, notify
from monitor.config.service import Service
from monitor.core.results import Estimation
from tests.alerts.timeline import MINUTE, Timeline, found, model, verdict

HOUR = timedelta(hours=1)
URL = "http://127.0.0.1:1"


class Pager:
    def __init__(self, **receivers):
        recall = {"name": "r", "metric": "recall", "min": 0.9}
        self.line, self.pages, self.messages = Timeline(model(recall, by="country")), (), []
        self.route(**receivers or {"hook": {}})

    def route(self, **receivers):
        settings = {
            name: {"type": "webhook", "url": URL, **each} for name, each in receivers.items()
        }
        self.receivers = Service.model_validate({"receivers": settings}).receivers

    def step(self, *verdicts, after=MINUTE, **fields):
        """The messages, as "hook opened 1", where 1 is the page's number."""
        line = self.line
        line.step(found(*verdicts, **fields), after)
        self.pages, self.messages = notify(
            self.pages, line.state.alerts, line.transitions, self.receivers, line.now
        )
        return [
            f"{message.receiver} {message.kind} {message.group[-1]}" for message in self.messages
        ]


def breached(*countries):
    return [verdict("breached", country) for country in countries]


RECALL = verdict("breached", target="r", metric="recall")


def test_what_breaches_together_is_one_page_with_the_whole_model_first():
    pager = Pager()
    assert pager.step(*breached("FR", "DE", None), RECALL) == ["hook opened 1"]
    assert [alert.key.segment_value for alert in pager.messages[0].firing] == [
        None,
        None,
        "DE",
        "FR",
    ]


def test_segments_that_follow_join_the_page_without_disturbing_people():
    pager = Pager(
        hook={}, chat={"type": "slack"}, duty={"type": "pagerduty", "routing_key": "k" * 32}
    )
    pager.step(*breached(None))
    assert pager.step(*breached(None, "DE"), after=3 * HOUR) == ["hook detail 1"]


def test_an_old_page_does_not_swallow_news():
    pager = Pager()
    pager.step(*breached("DE"))
    assert pager.step(*breached("DE", "FR")) == ["hook detail 1"]
    assert pager.step(*breached("DE", "FR"), RECALL) == ["hook opened 2"]
    assert pager.step(*breached("DE", "FR", None), RECALL, after=2 * HOUR) == ["hook opened 3"]


def test_a_page_closes_with_its_last_alert_and_frees_its_key():
    pager = Pager()
    pager.step(*breached(None, "DE"))
    assert pager.step("met", *breached("DE")) == ["hook updated 1"]
    assert pager.step("met", verdict("met", "DE")) == ["hook closed 1"]
    assert pager.step("breached") == ["hook opened 1"]


def test_a_new_incident_is_a_page_under_a_new_key():
    pager = Pager()
    pager.step(verdict("breached", days=(0, 1)), *breached("DE"))
    assert pager.step(verdict("breached", days=(30, 31)), *breached("DE")) == [
        "hook updated 1",
        "hook opened 2",
    ]


def test_a_page_repeats_after_repeat_interval():
    pager = Pager(hook={"repeat_interval": "2m"})
    assert [pager.step("breached") for _ in range(4)] == [
        ["hook opened 1"],
        [],
        ["hook repeated 1"],
        [],
    ]


def test_routes_by_severity_and_model():
    pager = Pager(
        loud={"severities": "critical"}, quiet={"severities": "warning"}, other={"models": "spam"}
    )
    assert pager.step("breached", labels_stalled="x") == ["quiet opened 1", "loud opened 1"]


def test_pagerduty_gets_no_warning_unless_asked_and_never_an_estimate():
    duty = {"type": "pagerduty", "routing_key": "k" * 32}
    pager = Pager(usual=duty, all=duty | {"severities": ["critical", "warning"]})
    assert pager.step("met", estimation=Estimation(warnings={"p": "x"})) == []
    assert pager.step("met", labels_stalled="x") == ["all opened 1"]


def test_only_a_receiver_that_was_told_gets_the_resolve():
    pager = Pager(early={})
    pager.step("breached")
    pager.route(early={"models": "spam"}, late={})
    assert pager.step("met") == ["early closed 1"]


def test_a_new_or_mended_receiver_is_told_of_open_pages():
    pager = Pager(same={}, mended={})
    pager.step("breached")
    pager.route(same={}, mended={"bearer_token": "right"}, new={})
    assert pager.step("breached") == ["mended opened 1", "new opened 1"]


def test_a_page_taken_over_from_another_replica_is_repeated_or_resolved():
    theirs = Pager()
    theirs.step("breached")
    for status, expected in [("breached", "hook repeated 1"), ("met", "hook closed 1")]:
        ours, merged = Pager(), merge(ModelState(), ModelState(theirs.line.state, theirs.pages))
        ours.line.state, ours.pages = merged.alerting, merged.groups
        assert ours.step(status) == [expected]
