from datetime import timedelta

import pytest

from monitor.alerts.records import Failure
from monitor.alerts.transitions import open_alerts
from monitor.core.results import Estimation, OpenAlerts, Subject
from tests.alerts.timeline import Timeline, found, model, verdict

FIRES, RESOLVES = "firing ModelTargetBreached", "resolved ModelTargetBreached"


def test_a_breach_fires_once_and_resolves_once():
    line = Timeline()
    steps = [line.step(status) for status in ("met", "breached", "breached", "at_risk", "met")]
    assert steps == [[], [FIRES], [], [RESOLVES], []]


def test_the_page_carries_the_reason_the_diagnosis_and_the_advice():
    line = Timeline()
    line.step(verdict("breached", advice="Raise it.", diagnosis="Mostly DE."))
    assert line.state.alerts[0].summary == "fraud: p breached its minimum of 90.0%"
    assert line.state.alerts[0].description == "It is breached. Mostly DE. Raise it."


def test_one_clear_result_restarts_for():
    states = Timeline(model(**{"for": "2m"})).play(
        "breached", "breached", "met", "breached", "breached", "breached"
    )
    assert states == "pending pending - pending pending firing"


def test_a_pending_alert_ends_silently():
    line = Timeline(model(**{"for": "2m"}))
    assert [line.step("breached"), line.step("met")] == [[], []]


@pytest.mark.parametrize("gap", ["unknown", Failure("down", 1), Failure("down", 5)])
def test_no_evidence_neither_fires_nor_resolves(gap):
    states = Timeline(model(**{"for": "1m"})).play("breached", gap, gap, "breached", gap, "met")
    assert states == "pending pending pending firing firing -"


def test_a_relapse_restarts_keep_firing_for_and_is_the_same_incident():
    line = Timeline(model(keep_firing_for="2m"))
    line.play(verdict("breached", days=(0, 1)), "met", "met")
    assert line.step(verdict("breached", days=(2, 3))) == []
    assert line.play("met", "met", "met") == "firing firing -"


def test_a_separate_period_is_a_new_incident_but_a_growing_one_is_not():
    line = Timeline()
    steps = [
        line.step(verdict("breached", days=days))
        for days in [(0, 2), (1, 5), (0, 1), (4, 6), (30, 31), (30, 32)]
    ]
    assert steps == [[FIRES], [], [], [], [RESOLVES, FIRES], []]
    assert line.state.alerts[0].incident == 2


def test_a_new_incident_waits_out_for():
    line = Timeline(model(**{"for": "1m"}))
    steps = [
        line.step(verdict("breached", days=days)) for days in [(0, 2), (0, 2), (9, 10), (9, 10)]
    ]
    assert steps == [[], [FIRES], [], [RESOLVES, FIRES]]


def test_only_firing_alerts_are_open():
    line = Timeline(model(by="country", **{"for": "1m"}))
    outcome = found(verdict("breached", "DE"), verdict("at_risk", "FR", lingering=True))
    line.step(outcome)
    assert open_alerts(line.state) == OpenAlerts(lingering={Subject("p", "country", "FR")})
    line.step(outcome)
    assert open_alerts(line.state).breached == {Subject("p", "country", "DE")}


def test_lingering_is_a_warning_that_gives_way_to_a_breach():
    line = Timeline()
    assert line.step(verdict("at_risk", lingering=True)) == ["firing ModelTargetAtRisk"]
    assert line.state.alerts[0].severity == "warning"
    assert line.step(verdict("breached", lingering=True)) == [FIRES, "resolved ModelTargetAtRisk"]


def test_a_dead_model_pages_even_at_first_start():
    line = Timeline()
    assert line.step(verdict("unknown", model_failed=True)) == ["firing ModelTargetUnknown"]
    assert line.state.alerts[0].severity == "critical"
    assert line.step("met") == ["resolved ModelTargetUnknown"]


def test_unknown_warns_only_about_a_target_that_was_judged_and_only_without_another_explanation():
    explained = [
        verdict("unknown", idle=True),
        found("unknown", data_missing="x"),
        found("unknown", labels_stalled="x"),
    ]
    states = Timeline().play(
        "unknown", "met", *explained, "unknown", explained[0], "met", alert="ModelTargetUnknown"
    )
    assert states == "- - - - - firing firing -"


def test_a_warning_does_not_mask_the_death_of_the_model():
    line = Timeline()
    line.play("met", "unknown")
    line.step(verdict("unknown", model_failed=True))
    assert [(t.status, t.alert.severity) for t in line.transitions] == [
        ("resolved", "warning"),
        ("firing", "critical"),
    ]


@pytest.mark.parametrize(
    ("fields", "name", "severity"),
    [
        ({"data_missing": "x"}, "ModelDataMissing", "critical"),
        ({"labels_stalled": "x"}, "ModelLabelsStalled", "warning"),
        ({"estimation": Estimation(warnings={"p": "x"})}, "ModelTargetEstimatedAtRisk", "warning"),
    ],
)
def test_alerts_that_follow_the_evaluation(fields, name, severity):
    line = Timeline()
    assert line.step(found("met", **fields)) == [f"firing {name}"]
    assert line.state.alerts[0].severity == severity
    calm = found("met", estimation=Estimation(cleared=frozenset({"p"})))
    assert [line.step(Failure("down", 1)), line.step(calm)] == [[], [f"resolved {name}"]]


def test_the_third_failure_fires_and_a_restart_does_not_resolve_it():
    failures = [Failure("down", count) for count in (1, 2, 3, 1)]
    assert (
        Timeline().play(*failures, "met", alert="ModelEvaluationFailing") == "- - firing firing -"
    )


@pytest.mark.parametrize("gone", [found(), found(verdict("unknown", "DE", idle=True))])
def test_a_vanished_segment_resolves_after_one_window(gone):
    line = Timeline(model(by="country", window="2m"))
    assert line.play(verdict("breached", "DE"), gone, gone, gone) == "firing firing firing -"
    assert "no rows" in line.transitions[0].reason


def test_a_segment_is_held_while_the_whole_model_is_silent():
    line = Timeline(model(by="country"))
    line.step(verdict("breached", "DE"))
    assert all(
        RESOLVES not in line.step(found(data_missing="x"), timedelta(days=9)) for _ in range(3)
    )


@pytest.mark.parametrize(
    "edit", [{"name": "other", "metric": "recall", "by": "country"}, {"by": "city"}]
)
def test_a_removed_target_resolves_with_its_reason_even_while_evaluations_fail(edit):
    line = Timeline(model(by="country"))
    line.step(verdict("breached", "DE"))
    line.model = model(**edit)
    assert line.step(Failure("down", 1)) == [RESOLVES]
    assert "removed" in line.transitions[0].reason


def test_a_breach_whose_evidence_is_withdrawn_resolves():
    assert (
        Timeline().play("breached", "unknown", verdict("unknown", cleared=True))
        == "firing firing -"
    )


def test_a_segment_without_labels_is_no_warning():
    line = Timeline(model(by="country"))
    assert line.step(found("met", verdict("unknown", "DE"))) == []


def test_a_clock_that_steps_back_before_the_breach_does_not_resolve_it():
    line = Timeline()
    line.step("breached")
    line.now -= timedelta(minutes=3)
    assert line.play("met", "met", "met") == "firing firing -"


def test_a_longer_for_does_not_demote_a_page():
    line = Timeline()
    line.step("breached")
    line.model = model(**{"for": "1h"})
    assert line.play("breached") == "firing"


def test_missing_data_takes_a_second_look_after_a_start():
    timeline, quiet = Timeline(), found(data_missing="No prediction has come for 2h.")
    assert timeline.step(quiet, elapsed=timedelta()) == []
    assert timeline.step(quiet) == ["firing ModelDataMissing"]
