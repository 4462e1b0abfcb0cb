"""What pages, and when. Times are hours since the traffic began, on a Monday."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.evaluation.evaluator import evaluators
from testbed.traffic import NEVER, during, lognormal, simulate, time_of
from tests.support import PRECISION_90, RECALL_80, alerts, evaluate, find, names

BREACHED, UNKNOWN = "ModelTargetBreached", "ModelTargetUnknown"
POLICY = [PRECISION_90, RECALL_80]
DAY = 24


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def traffic(rng, days, per_day=4000, precision=0.94, recall=0.86, **settings):
    return simulate(
        rng, days, per_day, precision=precision, recall=recall, **{"flag_rate": 0.25} | settings
    )


def test_a_sharp_drop_is_one_early_page_that_resolves_as_the_window_clears(rng, tmp_path):
    config = traffic(rng, 14, precision=during(240, 280, 0.7, 0.94)).config(
        tmp_path, targets=[PRECISION_90]
    )
    ((name, fired, resolved),) = alerts(config, 200, 330, step=1)
    assert (name, 240 < fired <= 245, 295 < resolved <= 305) == (BREACHED, True, True)
    (during_drop,), (after_fix,) = (evaluate(config, time_of(hour)).verdicts for hour in (260, 288))
    assert all(
        part in during_drop.reason
        for part in ("precision is", "rows", "at least 90.0%", "threshold 0.5")
    )
    assert (during_drop.recovering, after_fix.status, after_fix.recovering) == (
        False,
        "breached",
        True,
    )


def test_bursts_on_a_healthy_model_do_not_page(rng, tmp_path):
    config = traffic(rng, 30, 2000, precision=0.92, burst=5).config(
        tmp_path, targets=[PRECISION_90]
    )
    assert alerts(config, 2 * DAY, 30 * DAY) == []
    precision = evaluate(config, time_of(30 * DAY)).measurements[0]
    assert precision.upper - precision.lower > 2 * 4 * (0.92 * 0.08 / precision.n) ** 0.5


def test_one_bad_night_of_a_batch_model_is_not_taken_for_a_burst(rng, tmp_path):
    rows = traffic(rng, 12, precision=during(11 * DAY, 12 * DAY, 0.7, 0.94))
    nightly = np.ceil(rows.time / DAY) * DAY
    config = replace(rows, time=nightly, known=nightly).config(tmp_path, targets=[PRECISION_90])
    assert alerts(config, 8 * DAY, 12 * DAY + 6) == [(BREACHED, 12 * DAY, None)]


def test_one_bad_night_of_a_batch_model_does_not_hide_the_next(rng, tmp_path):
    rows = traffic(
        rng, 20, precision=lambda hours: np.where(np.isin(hours // DAY, [13, 17]), 0.7, 0.94)
    )
    nightly = np.ceil(rows.time / DAY) * DAY
    config = replace(rows, time=nightly, known=nightly).config(tmp_path, targets=[PRECISION_90])
    assert alerts(config, 12 * DAY, 20 * DAY, step=6) == [
        (BREACHED, day * DAY, (day + 1) * DAY) for day in (14, 18)
    ]
    assert evaluate(config, time_of(18 * DAY + 1)).verdicts[0].status == "breached"


def test_a_minimum_volume_does_not_page_while_a_new_model_fills_its_window(rng, tmp_path):
    rows = traffic(rng, 3)
    targets = [
        {"metric": "flagged_per_day", "min": least, "window": "7d", "name": f"t{least}"}
        for least in (800, 1200)
    ]
    verdicts = evaluate(rows.config(tmp_path, targets=targets), time_of(3 * DAY)).verdicts
    assert [verdict.status for verdict in verdicts] == ["met", "breached"]


@pytest.mark.parametrize("dated", [True, False])
def test_flags_are_not_all_wrong_by_default_before_the_first_chargebacks(rng, tmp_path, dated):
    rows = traffic(rng, 1, 1000)
    rows = rows.delayed(np.where(rows.label & (np.arange(len(rows.time)) < 8), 1, NEVER))
    labels = {"constant": "positive", "default": "negative"}
    config = rows.config(tmp_path, dated=dated, labels=labels, targets=[PRECISION_90])
    evaluation = evaluate(config, time_of(DAY))
    (verdict,) = evaluation.verdicts
    assert (verdict.status, "labels.maturity" in verdict.reason) == ("unknown", True)
    assert find(evaluation, "accuracy").value is None


def test_a_slight_shortfall_at_low_volume_is_a_ticket_and_not_a_page(rng, tmp_path):
    config = traffic(rng, 25, 200, precision=0.865).config(tmp_path, targets=[PRECISION_90])
    assert names(alerts(config, DAY, 25 * DAY, step=6)) == ["ModelTargetAtRisk"]


def test_labels_already_in_prove_a_breach_long_before_they_settle(rng, tmp_path):
    rows = traffic(rng, 30, precision=during(600, 720, 0.6, 0.94))
    config = rows.delayed(lognormal(rng, rows, np.where(rows.label, 100, 2), 0.5)).config(
        tmp_path, targets=[PRECISION_90]
    )
    ((name, fired, _),) = alerts(config, 580, 640)
    assert (name, fired <= 610) == (BREACHED, True)


def test_with_a_sixty_day_wait_two_incidents_a_month_apart_are_two_pages(rng, tmp_path):
    def recall(hours):
        return np.where((abs(hours - 121 * DAY) < 36) | (abs(hours - 151 * DAY) < 36), 0.45, 0.86)

    rows = traffic(rng, 190, 1500, recall=recall)
    rows = rows.delayed(np.where(rows.label, lognormal(rng, rows, 20 * DAY, 0.5), NEVER))
    labels = {"constant": "positive", "default": "negative", "maturity": "60d"}
    found = alerts(
        rows.config(tmp_path, labels=labels, targets=[RECALL_80]), 118 * DAY, 190 * DAY, step=12
    )
    assert names(found) == [BREACHED] * 2
    assert found[0][1] < 145 * DAY < 155 * DAY < found[1][1]


def test_an_incident_that_later_labels_show_over_is_not_paged_at_start_up(rng, tmp_path):
    rows = traffic(rng, 40, precision=during(25 * DAY, 27 * DAY, 0.6, 0.94))
    config = rows.delayed(lognormal(rng, rows, 12, 1)).config(
        tmp_path, labels={"maturity": "20d"}, targets=[PRECISION_90]
    )
    assert alerts(config, 39 * DAY, 40 * DAY) == []
    ((name, _, resolved),) = alerts(config, 24 * DAY, 40 * DAY, step=6)
    assert (name, resolved < 31 * DAY) == (BREACHED, True)


def test_the_calm_before_a_drop_does_not_show_it_over(rng, tmp_path):
    rows = traffic(rng, 11, 20_000, precision=during(240, 400, 0.7, 0.96))
    config = rows.delayed(lognormal(rng, rows, np.where(rows.label, 24, 1), 1)).config(
        tmp_path, targets=[PRECISION_90]
    )
    assert alerts(config, 242, 247, step=0.25) == [(BREACHED, 244, None)]


def test_an_incident_that_is_over_by_the_time_its_labels_come_still_pages_once(rng, tmp_path):
    rows = traffic(rng, 30, precision=during(22 * DAY, 23 * DAY, 0.6, 0.94))
    config = replace(rows, known=np.ceil(rows.time / 168) * 168).config(
        tmp_path, targets=[PRECISION_90]
    )
    assert alerts(config, 21 * DAY, 30 * DAY, step=6) == [(BREACHED, 28 * DAY, 28 * DAY + 6)]
    assert alerts(config, 28 * DAY, 30 * DAY, step=6) == []


@pytest.mark.parametrize("held", ["positive", "all"])
def test_a_long_stall_warns_about_labels_and_never_about_the_model(rng, tmp_path, held):
    rows = traffic(rng, 36)
    audited = rows.flagged | (rng.random(len(rows.time)) < 0.2)
    rows = rows.delayed(np.where(audited, lognormal(rng, rows, 3, 0.5), NEVER))
    late = (rows.label | (held == "all")) & (rows.known > 20 * DAY) & (rows.known < 32 * DAY)
    targets = [*POLICY, PRECISION_90 | {"rule": "plain", "name": "plain"}]
    config = replace(rows, known=np.where(late, 32 * DAY, rows.known)).config(
        tmp_path, targets=targets
    )
    ((name, fired, resolved),) = alerts(config, 19 * DAY, 36 * DAY, step=4)
    assert (name, fired <= 20 * DAY + 4, resolved) == ("ModelLabelsStalled", True, 32 * DAY)


def test_nightly_labels_and_quiet_weekends_are_no_stall(rng, tmp_path):
    rows = traffic(rng, 30)
    rows = rows.only((rows.time % 168 < 120) & (abs(rows.time % DAY - 13) < 4))
    jitter = rng.uniform(0, 3, 40)[(rows.time // DAY).astype(int)]
    config = replace(rows, known=np.ceil(rows.time / DAY) * DAY + jitter).config(
        tmp_path, targets=POLICY
    )
    assert alerts(config, 3 * DAY, 30 * DAY) == []


@pytest.mark.parametrize(("batch", "within"), [(0, 1), (DAY, 40)])
def test_predictions_that_stop_are_missed_against_their_rhythm(rng, tmp_path, batch, within):
    rows = traffic(rng, 15)
    times = np.ceil(rows.time / batch) * batch if batch else rows.time
    config = replace(rows, time=times, known=times).config(tmp_path, targets=POLICY)
    found = alerts(config, 14 * DAY, 18 * DAY, step=1)
    assert names(found) == ["ModelDataMissing"]
    assert 15 * DAY < found[0][1] <= 15 * DAY + within


@pytest.mark.parametrize("dead_score", [np.nan, 0.1])
def test_a_dead_model_pages_at_once_and_resolves_when_it_revives(rng, tmp_path, dead_score):
    rows = traffic(rng, 10)
    rows = replace(rows, score=np.where(abs(rows.time - 200) < 10, dead_score, rows.score))
    config = rows.delayed(lognormal(rng, rows, 20, 0.3)).config(tmp_path, targets=[PRECISION_90])
    assert alerts(config, 180, 220, step=1) == [(UNKNOWN, 191, 211)]
    assert evaluate(config, time_of(200)).verdicts[0].model_failed


def test_nights_without_flags_are_not_a_dead_model(rng, tmp_path):
    rows = traffic(rng, 10)
    config = replace(
        rows, score=np.where(rows.time % DAY < 6, rows.score / 2.1, rows.score)
    ).config(tmp_path, targets=[PRECISION_90])
    assert alerts(config, 3 * DAY, 10 * DAY, step=1) == []


def test_an_incident_that_spans_a_routine_hold_up_of_labels_is_one_page(rng, tmp_path):
    rows = traffic(rng, 28, 8000, recall=during(394, 562, 0.6, 0.82))
    known = rows.time + lognormal(rng, rows, 3, 0.75)
    into = (known - 72) % 168
    config = replace(
        rows, known=np.where(rows.label & (into < 48), known - into + 48, known)
    ).config(tmp_path, targets=[RECALL_80])
    ((name, _, resolved),) = alerts(config, 380, 28 * DAY, step=3)
    assert (name, resolved > 562) == (BREACHED, True)


def test_first_labels_that_are_usually_overturned_do_not_page_but_a_real_drop_does(rng, tmp_path):
    rows = traffic(rng, 22, 8000, precision=during(20 * DAY, 22 * DAY, 0.7, 0.92))
    first, mistaken = rows.time + 1, rows.label & (rng.random(len(rows.time)) < 0.1)
    known = first + mistaken * lognormal(rng, rows, 24, 0.5)
    rows = replace(rows, known=known, first_guess=np.where(mistaken, first, NEVER))
    config = rows.config(tmp_path, targets=[PRECISION_90])
    ((name, fired, _),) = alerts(config, 10 * DAY, 21 * DAY)
    assert (name, 20 * DAY < fired <= 20 * DAY + 8) == (BREACHED, True)
    precision = evaluate(config, time_of(19 * DAY)).measurements[0]
    assert precision.provisional < 0.87 < 0.9 < precision.value


def test_a_segment_keeps_its_memory_while_it_has_rows_and_no_longer(rng, tmp_path):
    rows = traffic(rng, 30, precision=during(22 * DAY, 23 * DAY, 0.6, 0.94))
    shops = np.where(
        rng.random(len(rows.time)) < 0.99, "usual", (rows.time // DAY).astype(int).astype(str)
    )
    config = replace(rows, known=np.ceil(rows.time / 168) * 168, segment=shops).config(
        tmp_path, targets=[PRECISION_90 | {"by": "country"}], history="20d"
    )
    with evaluators(config) as models:
        for day in (21, 27, 28):
            evaluation = models["m"].evaluate(time_of(day * DAY), advise=False)
    remembered = {past.subject.segment_value for past in evaluation.past_incidents}
    assert {
        each.subject.segment_value for each in evaluation.verdicts if each.status == "breached"
    } >= {None, "usual"}
    assert {"8", "27"} < remembered
    assert "7" not in remembered
