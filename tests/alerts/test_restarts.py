"""A daemon that has just started knows only what is stored. Its ignorance neither resolves an alert nor pages."""

from dataclasses import replace

import numpy as np
import pytest

from testbed.drift import drifting
from testbed.traffic import NEVER, during, simulate
from tests.alerts.daemons import STORED, Daemon
from tests.support import PRECISION_90

BREACHED, ESTIMATED = "ModelTargetBreached", "ModelTargetEstimatedAtRisk"
MISSING, STALLED = "ModelDataMissing", "ModelLabelsStalled"
DAY = 24


def about(name, changes):
    return [(hour, status, severity) for hour, status, alert, severity in changes if alert == name]


def undated(folder, stopped, resumed=NEVER):
    """A daemon over labels without a time, which stop and resume at these hours."""
    rows = simulate(np.random.default_rng(0), 24, 2000)

    def labelled(hour):
        until = hour if hour >= resumed else min(hour, stopped)
        return replace(rows, known=np.where(rows.time < until, rows.time, NEVER)).only(
            rows.time < hour
        )

    return Daemon(folder, labelled, dated=False, targets=[PRECISION_90])


def stalling(folder, resumed):
    """The labels stop at hour 250, and the daemon has warned of it."""
    daemon = undated(folder, 250, resumed)
    assert daemon.run(range(240, 254)) == [(252, "firing", STALLED, "warning")]
    return daemon


@pytest.mark.parametrize("stopped", [250, 252])
def test_labels_that_stop_just_before_or_after_a_restart_are_missed(tmp_path, stopped):
    daemon = undated(tmp_path, stopped)
    assert daemon.run(range(240, 252)) == []
    [(hour, *alert)] = daemon.run(range(252, 258))
    assert alert == ["firing", STALLED, "warning"]
    assert stopped + 2 <= hour <= stopped + 4


def test_downtime_is_not_taken_for_a_stall(tmp_path):
    daemon = undated(tmp_path, stopped=NEVER)
    for hours in (range(240, 250), [250, 251], range(257, 262), [500, 501]):
        assert daemon.run(hours) == []


def test_a_stall_of_labels_without_a_time_outlasts_restarts(tmp_path):
    daemon = stalling(tmp_path, resumed=560)
    assert daemon.run([254, 255]) == []
    assert daemon.run([256, 400, 500, 550, 560]) == [(560, "resolved", STALLED, "warning")]


def test_labels_that_came_while_the_daemon_was_down_end_the_stall(tmp_path):
    assert stalling(tmp_path, resumed=256).run([257]) == [(257, "resolved", STALLED, "warning")]


def test_a_stall_that_was_stored_as_an_alert_alone_is_held(tmp_path):
    daemon = stalling(tmp_path, resumed=256)
    daemon.state = STORED.validate_json(
        STORED.dump_json(daemon.state, include={"alerts", "judged", "usual_lag"})
    )
    assert daemon.run([254, 255, 256]) == [(256, "resolved", STALLED, "warning")]


def test_a_warning_from_scores_outlasts_a_restart_and_cycles_without_estimates(tmp_path):
    rng = np.random.default_rng(5)
    usual, shifted = (
        drifting(rng, 20_000, shift, days=8, since=0) for shift in ((0, 1), (1.3, 0.2))
    )
    parts = usual.only(abs(usual.time - 132) > 12), shifted.only(abs(shifted.time - 132) < 12)
    columns = {
        key: np.concatenate([vars(part)[key] for part in parts])
        for key in ("time", "score", "label", "known")
    }
    daemon = Daemon(
        tmp_path, lambda hour: replace(usual, **columns), targets=[PRECISION_90 | {"min": 0.91}]
    )
    assert about(ESTIMATED, daemon.run([138], advise=True)) == [(138, "firing", "warning")]
    assert about(ESTIMATED, daemon.run([139], advise=False)) == []
    assert about(ESTIMATED, daemon.run([150], advise=True)) == []
    assert about(ESTIMATED, daemon.run([180], advise=True)) == [(180, "resolved", "warning")]


def test_a_source_that_is_empty_after_a_restart_does_not_end_missing_data(tmp_path):
    rows = simulate(np.random.default_rng(0), 10, 1000)
    daemon = Daemon(
        tmp_path,
        lambda hour: rows.only(rows.time < (hour if hour < 250 else 0)),
        targets=[PRECISION_90],
    )
    assert about(MISSING, daemon.run([238, 239, 240, 244])) == [(244, "firing", "critical")]
    assert about(MISSING, daemon.run([250, 251])) == []


def late_incident(folder):
    """Day 22 is bad, and its labels come on day 28 with those of the healthy days after it."""
    precision = during(22 * DAY, 23 * DAY, 0.6, 0.94)
    rows = simulate(np.random.default_rng(11), 30, 4000, precision=precision, flag_rate=0.25)
    rows = replace(rows, known=np.ceil(rows.time / 168) * 168)
    return Daemon(folder, lambda hour: rows, targets=[PRECISION_90])


def test_an_incident_whose_labels_came_while_the_daemon_was_down_pages_once(tmp_path):
    daemon = late_incident(tmp_path)
    assert about(BREACHED, daemon.run([660])) == []
    assert about(BREACHED, daemon.run([672, 673])) == [
        (672, "firing", "critical"),
        (673, "resolved", "critical"),
    ]
    assert about(BREACHED, daemon.run([674, 675])) == []


def test_a_follower_that_takes_over_does_not_repeat_an_incident_that_has_ended(tmp_path):
    leader = late_incident(tmp_path)

    def mirroring(hour):
        if hour == 674:
            assert len(about(BREACHED, leader.run([660, 672, 673]))) == 2
            follower.state = leader.state
        return leader.rows_at(hour)

    follower = Daemon(tmp_path, mirroring, **leader.settings)
    assert about(BREACHED, follower.run([660, 674, 675])) == []


@pytest.mark.parametrize("start", [241, 252, 268])
def test_a_new_daemon_pages_nobody_about_a_nightly_load_until_one_fails(tmp_path, start):
    rows = simulate(np.random.default_rng(0), 15, 1000)

    def loaded_at_six(hour):
        return rows.only(rows.time < min((hour - 6) // DAY * DAY, 288))

    changes = Daemon(tmp_path, loaded_at_six, targets=[PRECISION_90]).run(
        [start, *range(start + 1, 342, 2)]
    )
    (first, _, _), (loaded, _, _), (failed, _, _) = missing = about(MISSING, changes)
    assert [each[1:] for each in missing] == [
        ("firing", "warning"),
        ("resolved", "warning"),
        ("firing", "critical"),
    ]
    assert (first, loaded <= start + DAY, 330 < failed <= 333) == (start + 1, True, True)


def test_rows_that_stopped_before_the_first_start_page_once_no_nightly_load_explains_it(tmp_path):
    rows = simulate(np.random.default_rng(0), 10, 1000)
    daemon = Daemon(tmp_path, lambda hour: rows, targets=[PRECISION_90])
    assert about(MISSING, daemon.run([250, 251])) == [(251, "firing", "warning")]
    assert about(MISSING, daemon.run([275, 277])) == [
        (277, "resolved", "warning"),
        (277, "firing", "critical"),
    ]


def test_a_stream_that_was_seen_before_a_restart_pages_as_soon_as_it_stops(tmp_path):
    rows = simulate(np.random.default_rng(0), 10, 5000)
    daemon = Daemon(tmp_path, lambda hour: rows.only(rows.time < hour), targets=[PRECISION_90])
    assert daemon.run([239.9, 239.95, 240]) == []
    assert about(MISSING, daemon.run([240.5, 240.6])) == [(240.6, "firing", "critical")]
