"""Advice during an incident rests on the rows since its onset."""

import numpy as np
import pytest

from monitor.evaluation.thresholds import ThresholdRequest
from testbed.incidents import LIVE, ONSET, TARGETS, Incident, advised, configured, figures_at
from testbed.scored import evaluation_of
from testbed.traffic import time_of

NOW = ONSET + 20


def during(folder, incident, **model):
    """The advice, the first breach, and a large sample of the rows to come."""
    rng = np.random.default_rng(1)
    evaluation = evaluation_of(configured(incident.rows(rng, 0, NOW), folder, **model), NOW)
    breach = next(each for each in evaluation.verdicts if each.status == "breached")
    return evaluation.advice, breach, incident.rows(rng, NOW, NOW + 240)


def test_every_target_is_promised_on_the_rows_since_the_onset(tmp_path):
    advice, breach, following = during(tmp_path, Incident(shift=1))
    figures = figures_at(following, advice.recommended.threshold)
    assert figures["precision"] >= 0.9 and figures["recall"] >= 0.55
    assert "would meet every target with 95% confidence: precision 9" in breach.advice
    assert "on the rows since 2026-01-0" in breach.advice
    assert " from " not in breach.advice and len(breach.advice) < 160


def test_recall_from_before_the_onset_promises_nothing(tmp_path):
    targets = [TARGETS[0], {"metric": "recall", "min": 0.65}]
    advice, breach, _ = during(tmp_path, Incident(shift=-0.1, negatives_shift=0.8), targets=targets)
    assert advice.recommended is None and advice.proposal is None
    assert breach.advice.startswith("No threshold meets")


def test_a_target_whose_labels_are_still_to_come_is_named(tmp_path):
    advice, breach, following = during(tmp_path, Incident(shift=1, passed_delay=24))
    assert advice.recommended is None and advice.proposal.unproven == ("recall",)
    assert "would meet precision at least 90.0% with 95% confidence" in breach.advice
    assert "vouch for recall at least 55.0%" in breach.advice and "every" not in breach.advice
    assert figures_at(following, advice.proposal.threshold)["precision"] >= 0.9


@pytest.mark.parametrize(
    "scope", [{}, {"by": "country"}, {"where": {"country": "de"}, "name": "p"}]
)
def test_the_segment_that_broke_gets_a_threshold_of_its_own(tmp_path, scope):
    targets = [TARGETS[0] | scope, TARGETS[1]]
    incident = Incident(shift=1.3, country="DE", per_day=40_000)
    advice, breach, following = during(tmp_path, incident, targets=targets)
    assert "for country DE alone would meet every target" in breach.advice
    thresholds, _ = advised(advice, following)
    assert figures_at(following, thresholds)["precision"] >= 0.9
    assert advice.proposal.threshold > LIVE
    if scope:
        germany = following.only(following.segment == "DE")
        assert figures_at(germany, advice.proposal.threshold)["precision"] >= 0.9


def test_nothing_is_promised_while_it_keeps_getting_worse(tmp_path):
    advice, breach, _ = during(tmp_path, Incident(shift=4, ramp_hours=72))
    assert advice.recommended is None and advice.proposal is None
    assert "still be rising" in breach.advice


def test_a_typed_requirement_is_held_to_the_rows_since_the_onset_too(tmp_path):
    rng = np.random.default_rng(3)
    incident = Incident(shift=1)
    config = configured(incident.rows(rng, 0, NOW), tmp_path)
    request = ThresholdRequest(maximize="recall", require=("precision>=0.9",))
    point = request.answer(config, "m", time_of(NOW)).advice.recommended
    assert figures_at(incident.rows(rng, NOW, NOW + 240), point.threshold)["precision"] >= 0.9
