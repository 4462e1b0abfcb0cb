"""The verdict agrees with the figure when many rows have no label. Times are hours since the traffic began."""

from dataclasses import replace

import numpy as np
import pytest

from testbed.label_shortfalls import audit, flood, held_back, reviewed, rows_of, share_cut
from testbed.traffic import NEVER, during, lognormal, time_of
from tests.support import PRECISION_90, alerts, evaluate, names

BREACHED, UNKNOWN = "ModelTargetBreached", "ModelTargetUnknown"
CHANGE = 12 * 24


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def verdict_at(rows, folder, hour, **settings):
    (verdict,) = evaluate(
        rows.config(folder, targets=[PRECISION_90], **settings), time_of(hour)
    ).verdicts
    return verdict


def replayed(rows, folder, start, end):
    return alerts(rows.config(folder, targets=[PRECISION_90]), start, end, step=4)


@pytest.mark.parametrize(("before", "after"), [(0.96, 0.07), (0.92, 0.07), (0.96, 0.7), (0.96, 0)])
def test_a_flood_at_a_fixed_review_capacity_is_one_page_that_holds(rng, tmp_path, before, after):
    ((name, fired, resolved),) = replayed(
        flood(rng, 22, CHANGE, before, after), tmp_path, CHANGE - 8, 22 * 24
    )
    assert (name, fired <= CHANGE + 28, resolved) == (BREACHED, True, None)


def test_a_flood_is_not_taken_for_a_wait_when_labels_have_no_times(rng, tmp_path):
    rows = flood(rng, 14, CHANGE, 0.96, 0.07)
    rows = replace(rows, known=np.where(rows.known < 14 * 24, rows.known, NEVER))
    verdict = verdict_at(rows, tmp_path, 14 * 24, dated=False)
    assert (verdict.status, verdict.measurement.value < 0.15) == ("breached", True)


@pytest.mark.parametrize("age", [6, 24, 48])
def test_a_healthy_flood_whose_errors_are_labelled_first_is_not_breached(rng, tmp_path, age):
    rows = flood(rng, 14, 14 * 24 - age, 0.92, 0.92)
    known = rows.time + lognormal(rng, rows, np.where(rows.label, 24, 1), 0.5)
    rows = replace(rows, known=np.where(rows.flagged & (known < 14 * 24), known, NEVER))
    assert verdict_at(rows, tmp_path, 14 * 24, dated=False).status in ("met", "at_risk")


def test_a_flood_in_one_segment_breaches_that_segment(rng, tmp_path):
    rows = flood(rng, 14, CHANGE, 0.96, 0.07)
    rows = replace(rows, segment=np.full(len(rows.time), "DE"))
    config = rows.config(tmp_path, targets=[PRECISION_90 | {"by": "country"}])
    assert [verdict.status for verdict in evaluate(config, time_of(14 * 24)).verdicts] == [
        "breached"
    ] * 2


@pytest.mark.parametrize("traffic", [flood, share_cut(0.1), audit])
def test_fewer_labels_on_a_healthy_model_raise_nothing_about_its_target(rng, tmp_path, traffic):
    found = replayed(traffic(rng, 16, CHANGE, 0.92, 0.92), tmp_path, CHANGE - 8, 16 * 24)
    assert set(names(found)) <= {"ModelLabelsStalled"}


def test_more_errors_than_usual_breach_though_the_reviewed_share_was_cut(rng, tmp_path):
    verdict = verdict_at(share_cut(0.15)(rng, 14, CHANGE, 0.98, 0.4), tmp_path, 14 * 24)
    assert (verdict.status, "more errors" in verdict.reason) == ("breached", True)


def test_a_drop_some_days_after_a_cut_is_judged_on_the_new_share(rng, tmp_path):
    rows = share_cut(0.1, days_earlier=4)(rng, 14, CHANGE, 0.96, 0.5)
    healthy = verdict_at(rows, tmp_path, CHANGE)
    assert (healthy.can_page, verdict_at(rows, tmp_path, 14 * 24).status) == (True, "breached")


@pytest.mark.parametrize(("traffic", "after"), [(share_cut(0.08), 0.5), (held_back(0.9), 0.95)])
def test_a_fall_that_late_labels_could_explain_is_unknown_with_both_readings(
    rng, tmp_path, traffic, after
):
    rows = traffic(rng, 16, CHANGE, 0.95, after)
    verdict = verdict_at(rows, tmp_path, 14 * 24)
    assert verdict.status == "unknown"
    assert all(
        words in verdict.reason for words in ("precision is", "the model has got worse", "are late")
    )
    found = [
        each
        for each in replayed(rows, tmp_path, CHANGE, 16 * 24)
        if each[0] != "ModelLabelsStalled"
    ]
    assert [(name, resolved) for name, _, resolved in found] == [(UNKNOWN, None)]


def test_a_cut_in_the_reviewed_share_does_not_resolve_a_page(rng, tmp_path):
    rows = rows_of(rng, 20, during(CHANGE - 48, np.inf, 0.6, 0.96))
    rows = reviewed(rng, rows, np.where(rows.time > CHANGE, 0.08, 1))
    found = replayed(rows, tmp_path, CHANGE - 48, 20 * 24)
    assert [resolved for name, _, resolved in found if name == BREACHED] == [None]


@pytest.mark.parametrize("days", [2, 5])
def test_an_audited_model_is_breached_in_its_first_week(rng, tmp_path, days):
    verdict = verdict_at(audit(rng, days, 0, 0.52, 0.52), tmp_path, days * 24)
    assert (verdict.status, "random sample" in verdict.reason) == ("breached", True)


def test_labels_held_back_in_the_first_week_do_not_page(rng, tmp_path):
    assert BREACHED not in names(
        replayed(held_back(0.7)(rng, 7, 48, 0.92, 0.92), tmp_path, 4, 7 * 24)
    )


@pytest.mark.parametrize(
    ("share", "days_earlier", "after", "status"),
    [
        (0.08, 0, 0.5, "unknown"),
        (0.15, 0, 0.4, "breached"),
        (0.1, 3, 0.5, "breached"),
        (0.1, 0, 0.96, "met"),
    ],
)
def test_a_cut_does_not_pass_for_a_wait_when_labels_have_no_times(
    rng, tmp_path, share, days_earlier, after, status
):
    rows = share_cut(share, days_earlier)(rng, 15, CHANGE, 0.96, after)
    rows = replace(rows, known=np.where(rows.known < 15 * 24, rows.known, NEVER))
    assert verdict_at(rows, tmp_path, 15 * 24, dated=False).status == status


@pytest.mark.parametrize(("median", "sigma"), [(72, 0), (72, 0.3), (48, 1), (100, 2)])
def test_errors_labelled_first_do_not_pass_for_a_cut(rng, tmp_path, median, sigma):
    rows = rows_of(rng, 25, 0.93)
    known = rows.time + lognormal(rng, rows, np.where(rows.label, median, 1), sigma)
    rows = replace(rows, known=np.where(rows.flagged & (known < 25 * 24), known, NEVER))
    verdict = verdict_at(rows, tmp_path, 25 * 24, dated=False)
    assert (verdict.status != "breached", verdict.needs_attention) == (True, False)


def test_the_warning_stays_while_the_figure_wavers_around_significance(rng, tmp_path):
    found = replayed(held_back(0.6)(rng, 20, CHANGE, 0.92, 0.92), tmp_path, CHANGE, 20 * 24)
    assert [(name, resolved) for name, _, resolved in found] == [(UNKNOWN, None)]
