"""The earlier notice: ModelTargetDegrading and `rule: early`. Times are hours."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.alerts.records import BREACHED, DEGRADING
from monitor.core.results import OpenAlerts
from monitor.core.times import HOUR, micros
from monitor.views.documents.check import verdict_json
from testbed.traffic import during, lognormal, simulate, time_of
from tests.alerts.daemons import Daemon
from tests.policy.test_on_counts import START, SUBJECT, hours, judge
from tests.support import PRECISION_90, RECALL_80, alerts, evaluate, names

HEALTHY = hours(96, right=368, wrong=32)
SLIGHTLY_WORSE = hours(2, right=340, wrong=60)
WARNED = OpenAlerts(degrading=frozenset([SUBJECT]))


def traffic(days, precision, per_day=10_000, **settings):
    settings = {"flag_rate": 1, "precision": precision} | settings
    return simulate(np.random.default_rng(3), days, per_day, **settings)


def test_it_says_when_the_window_would_break():
    verdict = judge(HEALTHY + SLIGHTLY_WORSE)
    assert (verdict.status, verdict.degrading) == ("met", True)
    # 8% and 15% of errors average 10% once 2/7 of the window is at 15%.
    assert (micros(verdict.breaks_at) - START) / HOUR == pytest.approx(96 + 24 * 2 / 7, abs=0.02)
    assert "precision is 85.0% in the 2h" in verdict.reason
    assert "would break its limit in about" in verdict.reason


def test_the_design_effect_weakens_the_evidence():
    assert not judge(HEALTHY + SLIGHTLY_WORSE, design_effect=3).degrading


def test_a_dip_that_comes_every_night_is_no_news():
    day = hours(22, right=368, wrong=32) + SLIGHTLY_WORSE
    assert not judge(day * 8).degrading


def test_an_earlier_incident_does_not_pass_for_a_usual_swing():
    incident = hours(6, right=200, wrong=200)
    assert judge(HEALTHY + incident + HEALTHY + SLIGHTLY_WORSE).degrading


def test_it_holds_on_less_evidence_and_ends_when_later_rows_are_clearly_better():
    soon_after = HEALTHY + SLIGHTLY_WORSE + hours(1, right=364, wrong=36)
    assert not judge(soon_after).degrading
    assert judge(soon_after, WARNED).degrading
    assert not judge(soon_after + HEALTHY[:4], WARNED).degrading


def test_missing_labels_of_correct_rows_do_not_warn():
    assert not judge(HEALTHY + hours(4, wrong=32, unlabelled=368)).degrading


@pytest.fixture(scope="module")
def drop(tmp_path_factory):
    """From 0.92 to 0.85 for a day, by a target's settings."""
    rows = traffic(8, during(120, 144, 0.85, 0.92))
    folder = tmp_path_factory.mktemp("drop")
    return lambda **target: rows.config(folder, targets=[PRECISION_90 | target])


@pytest.mark.parametrize("settings", [{}, {"for": "3h"}])
def test_it_gives_way_to_the_breach_and_does_not_come_back(drop, settings):
    warning, page = alerts(drop(**settings), 118, 190, step=2, forewarnings=True)
    assert names([warning, page]) == [DEGRADING, BREACHED]
    assert 120 < warning[1] <= 124 < warning[2] == page[1] < page[2]


def test_rule_early_makes_it_the_one_page(drop):
    ((name, fired, resolved),) = alerts(drop(rule="early"), 118, 190, step=2, forewarnings=True)
    assert name == BREACHED
    assert 120 < fired <= 124
    assert 144 < resolved < 172


def test_a_single_check_shows_it(drop):
    (verdict,) = evaluate(drop(), time_of(124)).verdicts
    document = verdict_json("m", verdict)
    assert (document["status"], document["degrading"]) == ("met", True)
    assert time_of(124) < verdict.breaks_at < time_of(132)


def test_segments_do_not_warn_while_the_whole_model_pages(tmp_path):
    rows = traffic(6, during(120, 144, 0.84, 0.92), per_day=20_000)
    rows = replace(rows, segment=np.where(np.arange(len(rows.time)) % 5, "DE", "FR"))
    config = rows.config(tmp_path, targets=[PRECISION_90 | {"by": "country"}])
    verdicts = {
        each.subject.segment_value: each for each in evaluate(config, time_of(126)).verdicts
    }
    assert verdicts[None].status == "breached"
    assert verdicts["FR"].status != "breached"
    assert verdicts["FR"].breaks_at
    assert not verdicts["FR"].degrading


@pytest.mark.parametrize("target", [PRECISION_90, RECALL_80], ids=["precision", "recall"])
def test_slow_labels_are_compared_with_those_expected_by_their_age(tmp_path, target):
    recall = during(288, np.inf, 0.5, 0.84)
    rows = traffic(14, during(288, np.inf, 0.7, 0.92), flag_rate=0.4, recall=recall)
    rows = rows.delayed(lognormal(np.random.default_rng(0), rows, 48, 0.5))
    config = rows.config(tmp_path, targets=[target])
    assert not evaluate(config, time_of(288)).verdicts[0].degrading
    (verdict,) = evaluate(config, time_of(288 + 40)).verdicts
    assert verdict.degrading
    assert "usually known at their age" in verdict.reason


@pytest.mark.parametrize("change", ["errors come in nightly loads", "all labels come sooner"])
def test_labels_ahead_of_their_usual_delay_do_not_warn(tmp_path, change):
    rows = traffic(14, 0.91)
    known = rows.time + lognormal(np.random.default_rng(0), rows, 48, 0.5)
    if change == "all labels come sooner":
        known = np.where(rows.time > 288, rows.time + 1, known)
    else:
        known = np.where(rows.label, known, np.ceil(known / 24) * 24)
    config = replace(rows, known=known).config(tmp_path, targets=[PRECISION_90])
    assert not evaluate(config, time_of(312.1)).verdicts[0].degrading


def test_the_warning_has_its_short_lines_and_outlasts_restarts(tmp_path):
    rows = traffic(6, during(120, 123, 0.85, 0.92))
    daemon = Daemon(tmp_path, lambda hour: rows.only(rows.time < hour), targets=[PRECISION_90])
    assert daemon.run([120, 123]) == [(123, "firing", DEGRADING, "warning")]
    lines = daemon.state.alerts[0].details.labelled()
    assert list(lines) == ["Since", "Where", "Try", "How sure", "Rows"]
    assert "would break its limit" in lines["How sure"]
    assert daemon.run([124]) == []
    assert daemon.run([136]) == [(136, "resolved", DEGRADING, "warning")]
