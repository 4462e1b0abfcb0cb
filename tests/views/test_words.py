from dataclasses import replace

import pytest

from monitor.views import words
from tests.views.made_up import share, verdict


@pytest.mark.parametrize(
    ("metric", "limit", "difference"),
    [
        ("precision", "25%", "2.0 points"),
        ("brier", "0.25", "0.020"),
        ("roc_auc", "0.25", "0.020"),
        ("average_precision", "0.25", "0.020"),
        ("calibration_error", "0.25", "0.020"),
    ],
)
def test_limits_and_differences_are_in_the_unit_of_the_figure(metric, limit, difference):
    assert words.limit(replace(verdict(share(metric, 0.5)), limit=0.25)) == f"at least {limit}"
    assert words.difference(-0.02, metric) == difference
