"""Threshold advice, diagnosis and estimation, on counts whose answers can be worked out by hand."""

import numpy as np
import pytest

from monitor.analysis.diagnosis.errors import Breach
from monitor.analysis.diagnosis.summary import diagnose, diagnosis_requests
from monitor.analysis.estimation.calibration import CalibrationPlan
from monitor.analysis.estimation.estimator import Estimator, calibrate, estimate_window
from monitor.analysis.thresholds.advice import ThresholdAnalysis
from monitor.analysis.thresholds.goals import Goal, Measure, Requirement
from monitor.core.times import DAY
from tests.analysis.hand_counts import HandCounts, Rows

TODAY = range(24)
EARLIER = range(24, 96)


@pytest.fixture(autouse=True)
def quiet_about_empty_cells():
    with np.errstate(all="ignore"):
        yield


def advice_for(precision, *, plain=False):
    counts = HandCounts(
        Rows(range(1), 0.95, positives=400),
        Rows(range(1), 0.75, positives=330, negatives=70),
        Rows(range(1), 0.55, positives=70, negatives=330),
        Rows(range(1), 0.15, negatives=1000),
    )
    goal = Goal((Requirement(Measure("precision"), "min", precision),), plain=plain)
    analysis = ThresholdAnalysis(counts.windowed, "24h", 100, np.array([0.5, 0.7, 0.9]))
    counts.count(analysis.requests([goal]))
    return analysis.advice(goal)


def test_the_advised_threshold_has_the_best_f1_that_meets_the_requirement():
    advice = advice_for(0.8)
    precisions = [point.figures["precision"].value for point in advice.curve]
    assert precisions == pytest.approx([800 / 1200, 730 / 800, 1])
    assert advice.recommended.threshold == 0.7
    assert advice.recommended.figures["recall"].value == pytest.approx(730 / 800)


def test_a_threshold_that_only_just_passes_is_not_advised_with_confidence():
    assert advice_for(0.91, plain=True).recommended.threshold == 0.7
    assert advice_for(0.91).recommended.threshold == 0.9


def diagnosis_of(errors_in_brazil, errors_in_the_us):
    counts = HandCounts(
        Rows(EARLIER, 0.9, positives=95, negatives=5, country="BR"),
        Rows(EARLIER, 0.9, positives=95, negatives=5, country="US"),
        Rows(TODAY, 0.9, 100 - errors_in_brazil, errors_in_brazil, country="BR"),
        Rows(TODAY, 0.9, 100 - errors_in_the_us, errors_in_the_us, country="US"),
    )
    breach = Breach(counts.windowed, counts.verdict("breached"))
    counts.count(diagnosis_requests(breach), breach.start, breach.width)
    return diagnose(breach, [])


def test_a_diagnosis_gives_the_onset_and_the_segment_that_got_worse():
    diagnosis = diagnosis_of(45, 5)
    assert diagnosis.startswith("It began at about 2024-10-03 00:")
    assert diagnosis.endswith(
        "when precision went from 95.0% to 75.0%. 100% of the excess errors are in country BR, with"
        " 50% of the rows: precision there went from 95.0% to 55.0%, against 95.0% elsewhere."
    )


def test_an_even_drop_is_blamed_on_no_segment():
    assert diagnosis_of(25, 25).endswith("from 95.0% to 75.0%. No country stands out.")


@pytest.mark.parametrize(
    ("sure", "doubtful", "precision", "drift", "warns"),
    [(90, 10, 0.942, 0, False), (20, 80, 0.676, 0.35, True)],
)
def test_unlabelled_rows_are_estimated_from_their_scores(sure, doubtful, precision, drift, warns):
    counts = HandCounts(
        Rows(EARLIER, 0.9, positives=441, negatives=9),  # 98%
        Rows(EARLIER, 0.6, positives=30, negatives=20),  # 60%
        Rows(EARLIER, 0.1, negatives=500),
        Rows(TODAY, 0.9, unlabelled=sure),
        Rows(TODAY, 0.6, unlabelled=doubtful),
        Rows(TODAY, 0.1, unlabelled=100),
        wait=DAY,
    )
    windowed = counts.windowed
    plan = CalibrationPlan(windowed)
    counts.count([plan.scores_request])
    counts.count([plan.counts_request], plan.start, plan.width, plan.edges)
    calibration = calibrate(plan)
    counts.count([calibration.latest_request(windowed, "24h")], edges=plan.edges)
    latest = {"24h": estimate_window(windowed, calibration, "24h")}

    estimation = Estimator().estimation(windowed, [counts.verdict("met")], calibration, latest)

    values = {each.metric: each.value for each in estimation.estimates}
    assert values["precision"] == pytest.approx(precision)
    assert values["recall"] == pytest.approx(1)
    assert estimation.score_drift["24h"] == pytest.approx(drift)
    assert bool(estimation.warnings) == warns
