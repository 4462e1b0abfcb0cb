from datetime import timedelta

from monitor.alerts.groups import notify
from monitor.alerts.silences import Silence, mark_silenced
from monitor.config.service import Service
from tests.alerts.timeline import MINUTE, Timeline, found, model, verdict

HOUR = timedelta(hours=1)
URL = "http://127.0.0.1:1"
RECEIVERS = {
    "hook": {"type": "webhook", "url": URL},
    "chat": {"type": "slack", "url": URL},
    "duty": {"type": "pagerduty", "url": URL, "routing_key": "k" * 32},
    "manager": {"type": "alertmanager", "urls": [URL]},
}
BREACH, MET = verdict("breached"), verdict("met")
DE, FR = verdict("breached", "DE"), verdict("breached", "FR")
RECALL = verdict("breached", target="r", metric="recall")


class Pager:
    def __init__(self, *names):
        self.line = Timeline(model({"name": "r", "metric": "recall", "min": 0.9}, by="country"))
        self.groups, self.silences = (), []
        settings = {name: RECEIVERS[name] for name in names}
        self.receivers = Service.model_validate({"receivers": settings}).receivers

    def silence(self, hours, name="fraud", target=None, country=None):
        now, column = self.line.now, country and "country"
        self.silences.append(
            Silence("1", name, target, column, country, now, now + hours * HOUR, "known", "oncall")
        )

    def step(self, *verdicts, after=MINUTE):
        """The messages, as "hook opened p DE", which ends with the alerts that are firing."""
        line = self.line
        line.step(found(*verdicts), after)
        in_force = [each for each in self.silences if each.in_force(line.now)]
        line.state = mark_silenced(line.state, in_force)
        self.groups, messages = notify(
            self.groups, line.state.alerts, line.transitions, self.receivers, line.now
        )
        return [
            " ".join(
                [each.receiver, each.kind]
                + [alert.key.segment_value or alert.key.target for alert in each.firing]
            )
            for each in messages
        ]


def test_a_page_that_opens_in_a_silence_is_sent_when_that_ends():
    pager = Pager("hook", "chat", "duty", "manager")
    pager.silence(6)
    assert pager.step(BREACH) == ["manager opened p"]
    assert pager.step(BREACH, after=5 * HOUR) == []
    assert pager.step(BREACH, after=HOUR) == ["hook opened p", "chat opened p", "duty opened p"]


def test_an_open_page_is_not_repeated_but_is_sent_once_at_the_end():
    pager = Pager("duty")
    pager.step(BREACH)
    pager.silence(6)
    assert pager.step(BREACH, after=5 * HOUR) == []
    assert pager.step(BREACH, after=HOUR) == ["duty updated p"]
    assert pager.step(BREACH) == []


def test_the_end_of_a_short_silence_does_not_wait_for_a_repeat():
    pager = Pager("chat")
    pager.step(BREACH)
    pager.silence(1)
    assert pager.step(BREACH) == []
    assert pager.step(BREACH, after=HOUR) == ["chat updated p"]


def test_a_resolve_goes_to_those_who_had_the_page():
    pager = Pager("hook", "chat", "duty")
    pager.step(BREACH)
    pager.silence(6)
    assert pager.step(BREACH) == []
    assert pager.step(MET) == ["hook closed", "chat closed", "duty closed"]
    assert pager.step(BREACH) == pager.step(MET) == pager.step(MET, after=6 * HOUR) == []


def test_the_resolve_of_part_of_a_page_is_told_but_triggers_nothing():
    pager = Pager("hook", "chat", "duty")
    pager.step(BREACH, DE, FR)
    pager.silence(6)
    assert pager.step(BREACH, DE, verdict("met", "FR")) == ["hook detail p DE"]
    assert pager.step(MET, DE) == ["hook updated DE", "chat updated DE"]


def test_what_a_silence_does_not_cover_pages_and_resolves_by_itself():
    pager = Pager("duty")
    pager.silence(6, country="DE")
    pager.silence(6, name="spam")
    assert pager.step(DE) == []
    assert pager.step(DE, FR) == ["duty opened FR"]
    assert pager.step(DE, verdict("met", "FR")) == ["duty closed"]
    assert pager.step(DE, after=6 * HOUR) == ["duty opened DE"]


def test_a_repeat_leaves_out_the_silenced_target():
    pager = Pager("chat")
    assert pager.step(BREACH, RECALL) == ["chat opened p r"]
    pager.silence(6, target="p")
    assert pager.step(BREACH, RECALL, after=4 * HOUR) == ["chat repeated r"]
    assert pager.step(BREACH, RECALL, after=2 * HOUR) == ["chat updated p r"]


def test_the_longer_of_two_silences_holds():
    pager = Pager("chat")
    pager.silence(1)
    pager.silence(3, target="p")
    assert pager.step(BREACH) == pager.step(BREACH, after=2 * HOUR) == []
    assert pager.step(BREACH, after=HOUR) == ["chat opened p"]
