"""What a cycle says of a breach that was firing."""

from datetime import timedelta

import pytest

from monitor.alerts.conditions import Active, Clear, Conditions, Unknown
from monitor.alerts.records import Failure
from tests.alerts.timeline import MINUTE, Timeline, found, model, verdict


def said_of_breach(outcome, config=None, country=None):
    line = Timeline(model(by="country"))
    line.step(verdict("breached", country))
    (alert,) = line.state.alerts
    conditions = Conditions("fraud", config or line.model, outcome, line.state.judged)
    active = {each.key: each for each in conditions.active()}
    return active.get(alert.key) or conditions.of_inactive(alert, MINUTE)


@pytest.mark.parametrize(
    ("outcome", "said"),
    [
        (found("breached"), Active),
        (found("met"), Clear),
        (found("at_risk"), Clear),
        (found(verdict("unknown", cleared=True)), Clear),
        (found("unknown"), Unknown),
        (found(verdict("unknown", idle=True)), Unknown),
        (Failure("The database is down.", 5), Unknown),
    ],
)
def test_only_evidence_clears_a_breach(outcome, said):
    assert isinstance(said_of_breach(outcome), said)


def test_removing_its_target_clears_it_even_in_a_failed_cycle():
    said = said_of_breach(Failure("The database is down.", 5), model(name="other"))
    assert said == Clear("The target was removed from the configuration.", at_once=True)


def test_a_segment_is_absent_only_while_the_model_has_rows():
    assert said_of_breach(found("met"), country="FR") == Unknown(absent_for=timedelta())
    assert said_of_breach(found("met", data_missing="None have come."), country="FR") == Unknown()
