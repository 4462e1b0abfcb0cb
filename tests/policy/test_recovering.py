"""A breach is called recovering only when something has changed. Times are hours since the traffic began."""

import numpy as np
import pytest

from monitor.core.results import OpenAlerts, Subject
from monitor.evaluation.evaluator import evaluators
from testbed.traffic import during, simulate, time_of
from tests.support import PRECISION_90


def states(folder, precision, hours):
    rows = simulate(np.random.default_rng(11), 12, 4000, precision=precision, flag_rate=0.25)
    firing = OpenAlerts(frozenset([Subject("precision_24h")]))
    with evaluators(rows.config(folder, targets=[PRECISION_90])) as models:
        verdicts = [
            models["m"].evaluate(time_of(hour), firing, advise=False).verdicts[0] for hour in hours
        ]
    return {(verdict.status, verdict.recovering) for verdict in verdicts}


@pytest.mark.parametrize(
    "precision",
    [0.87, lambda hours: np.where(hours % 24 < 10, 0.97, 0.7)],
    ids=["steady", "bad every night"],
)
def test_a_model_that_stays_broken_is_never_recovering(tmp_path, precision):
    assert states(tmp_path, precision, range(72, 288, 3)) - {("met", False)} == {
        ("breached", False)
    }


@pytest.mark.parametrize("began", [100, 230])
def test_a_mended_model_is_recovering_until_the_window_clears(tmp_path, began):
    assert states(tmp_path, during(began, 240, 0.6, 0.95), range(246, 256, 2)) == {
        ("breached", True)
    }
