"""The label profile, on counts written by hand: ten days in hourly buckets."""

import numpy as np
import pytest

from monitor.core.cells import FLAGGED, NO, PASSED, PENDING, YES
from monitor.core.times import DAY, HOUR
from monitor.counts.model_queries import DELAY_BINS, delay_of_bin
from monitor.counts.requests import Answers
from monitor.labels.profile import arrivals_request, delays_request, expected_shares, learn_profile
from testbed.counts import counts_of, scope_of, timeline_of

BUCKETS = np.arange(240)
AGE = BUCKETS[::-1]  # in hours


def cells(decision, share, yes=0.5):
    """A thousand rows an hour, of which `share` have a label."""
    labelled = np.broadcast_to(1000 * share, AGE.shape)
    return {
        (decision, YES): labelled * yes,
        (decision, NO): labelled * (1 - yes),
        (decision, PENDING): 1000 - labelled,
    }


def undated(rows, seen_silence=0, **labels):
    timeline = timeline_of(rows)
    return learn_profile(scope_of(timeline, labels=labels), timeline, Answers(), seen_silence)


def dated(delays, stopped_for=0):
    """Flagged rows, whose NO and YES labels each take so many hours."""
    known = {label: np.where(hours + stopped_for <= AGE, 500, 0) for label, hours in delays.items()}
    rows = {(FLAGGED, label): series for label, series in known.items()}
    timeline = timeline_of(rows | {(FLAGGED, PENDING): 1000 - known[NO] - known[YES]})
    scope = scope_of(timeline, labels={"path": "labels.csv", "time": "known"})
    by_arrival = []
    by_delay = []
    for label, hours in delays.items():
        by_arrival.append({"bucket": BUCKETS + hours, "label": label, "rows": known[label]})
        delay = np.searchsorted(delay_of_bin(np.arange(DELAY_BINS)), hours * HOUR)
        by_delay.append(
            {"side": FLAGGED, "true_class": label, "delay": delay, "rows": known[label]}
        )
    answers = Answers()
    answers[arrivals_request(scope)] = counts_of(arrivals_request(scope).query, *by_arrival)
    answers[delays_request(scope)] = counts_of(delays_request(scope).query, *by_delay)
    return learn_profile(scope, timeline, answers, 0)


def test_each_decision_waits_until_its_labelled_share_stops_rising():
    profile = undated(cells(FLAGGED, AGE >= 6) | cells(PASSED, AGE >= 48))
    assert 6 * HOUR <= profile.wait([FLAGGED]) <= 8 * HOUR
    assert 48 * HOUR <= profile.wait([PASSED]) == profile.wait() <= 58 * HOUR
    assert profile.bases[PASSED] == "labelled share"


def test_a_steady_audit_is_no_wait_and_sets_the_expected_share():
    rows = cells(FLAGGED, 1) | cells(PASSED, 0.1)
    profile = undated(rows)
    assert profile.wait() == 0
    shares = expected_shares(timeline_of(rows), profile)
    assert shares[0, [FLAGGED, PASSED]] == pytest.approx([1, 0.1])


def test_a_gap_in_the_past_is_no_wait():
    assert undated(cells(FLAGGED, (AGE < 50) | (AGE > 80))).wait() == 0


def test_a_share_that_rises_through_the_whole_history_is_still_growing():
    profile = undated(cells(FLAGGED, AGE / 500))
    assert profile.bases[FLAGGED] == "still growing"
    assert profile.wait() >= 10 * DAY


def test_a_lower_share_that_is_flat_in_age_may_be_a_cut_in_reviews():
    profile = undated(cells(FLAGGED, np.where(AGE < 48, 0.2, 1)))
    assert profile.wait([FLAGGED]) >= 48 * HOUR
    assert profile.wait_if_cut([FLAGGED]) == 0


def test_labels_of_one_class_are_no_sample_unless_there_is_a_default():
    rows = cells(FLAGGED, 1) | cells(PASSED, 0.01, yes=1)
    assert undated(rows).one_sided == {PASSED: YES}
    assert undated(rows, default="negative").one_sided == {}


def test_a_stall_adds_to_a_declared_maturity():
    profile = undated(cells(FLAGGED, 1), seen_silence=HOUR, maturity="2d")
    assert (profile.wait(), profile.bases[FLAGGED]) == (2 * DAY + HOUR, "declared")


def test_with_label_times_the_slower_class_sets_the_wait():
    profile = dated({NO: 2, YES: 30})
    assert profile.wait([FLAGGED]) == pytest.approx(30 * HOUR, rel=0.05)
    assert (profile.bases[FLAGGED], profile.stalled_for) == ("label times", 0)
    # Rows that are too young to have a label do not count against its share.
    assert [each.arrived[-1] for each in profile.label_delays] == pytest.approx(
        [0.5, 0.5], abs=0.01
    )


def test_labels_that_stop_are_a_stall_and_no_longer_delay():
    profile = dated({NO: 2, YES: 2}, stopped_for=12)
    assert (profile.stalled_for, profile.stalled_labels) == (12 * HOUR, (NO, YES))
    assert profile.waits[FLAGGED] == pytest.approx(2 * HOUR, rel=0.05)
