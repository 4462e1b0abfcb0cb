"""A model that is younger than its window is judged by the days that it has existed."""

import pytest

from tests.analysis.thresholds.asking import ask, figures
from tests.support import ago, configure, evaluate, find, write_csv

METRICS = "flagged_per_day", "value_per_day"


def flagged_at(folder, hours_ago, **model):
    rows = [(ago(hours=age), 0.9, 1) for age in hours_ago]
    predictions = write_csv(folder / "rows.csv", "time,score,label", rows)
    return configure(
        folder, predictions=predictions, costs={"tp": 1}, **{"windows": ["7d"]} | model
    )


def steadily(hours):
    """120 a day."""
    return [(index + 1) / 5 for index in range(5 * hours)]


def nightly(nights):
    """120 a night, the last of them an hour ago."""
    return [1 + 24 * night for night in range(nights) for _ in range(120)]


def status(folder, hours_ago, **bound):
    targets = [{"metric": "flagged_per_day", "window": "7d", **bound}]
    return evaluate(flagged_at(folder, hours_ago, targets=targets)).verdicts[0].status


@pytest.mark.parametrize(
    ("hours", "window", "rate"),
    [(72, "7d", 120), (240, "7d", 120), (6, "7d", 30), (6, "12h", 60), (6, "3h", 112)],
)
def test_check_and_sweeps_divide_by_the_age_but_no_less_than_a_day_or_the_window(
    tmp_path, hours, window, rate
):
    config = flagged_at(tmp_path, steadily(hours), windows=[window])
    evaluation, answer = evaluate(config), ask(config, window=window, compare="0.4")
    expected = pytest.approx([rate, rate], abs=0.2)
    assert [find(evaluation, metric, window).value for metric in METRICS] == expected
    assert figures(answer.advice.live, *METRICS) == expected
    assert figures(answer.compared[0], *METRICS) == expected


def test_a_model_is_not_young_because_little_history_is_read(tmp_path):
    evaluation = evaluate(flagged_at(tmp_path, nightly(10), history="7d"))
    assert find(evaluation, "flagged_per_day", "7d").value == 120


@pytest.mark.parametrize(
    ("hours_ago", "bound", "expected"),
    [
        (steadily(72), {"max": 80}, "breached"),
        (steadily(72), {"max": 130}, "met"),
        (steadily(72), {"min": 110}, "met"),
        (steadily(72), {"min": 200}, "breached"),
        (steadily(6), {"min": 110}, "at_risk"),
        (nightly(2), {"max": 130}, "at_risk"),
        (nightly(2), {"max": 60}, "breached"),
    ],
)
def test_only_a_rate_that_would_last_is_a_breach(tmp_path, hours_ago, bound, expected):
    assert status(tmp_path, hours_ago, **bound) == expected
