"""One of several label sources stops, while another goes on giving the same labels."""

import numpy as np
import pytest

from testbed.selection.scenario import Sample, labels_of
from testbed.traffic import NEVER
from tests.support import RECALL_80, alerts

DAYS = 20
STOP = 16 * 24


@pytest.mark.parametrize("stops_at", [STOP, NEVER])
def test_a_source_that_stops_is_a_stall(tmp_path, stops_at):
    rng = np.random.default_rng(3)
    time = np.sort(rng.uniform(0, DAYS * 24, DAYS * 2000))
    score = rng.random(len(time)) ** 4
    label = rng.random(len(time)) < np.where(score >= 0.5, 0.9, 0.02)
    reviewed = np.where(score >= 0.5, time + rng.exponential(1, len(time)), NEVER)
    charged = time + rng.uniform(2, 20, len(time))
    charged[~label | (charged > stops_at)] = NEVER
    tables = {
        "predictions": {"id": np.arange(len(time)), "time": time, "score": score},
        "reviews": labels_of(time, label, reviewed),
        "chargebacks": labels_of(time, label, charged),
    }
    covering = {"constant": "positive", "default": "negative", "maturity": "1d"}
    sources = [
        {"path": "reviews.parquet", "time": "known"},
        {"path": "chargebacks.parquet", "time": "known", **covering},
    ]
    config = Sample(tables, {}).config(tmp_path, labels=sources, targets=[RECALL_80])
    fired = alerts(config, 14 * 24, DAYS * 24, step=6)
    stalls = [hour for name, hour, _ in fired if name == "ModelLabelsStalled"]
    if stops_at == NEVER:
        assert not fired
    else:
        [hour] = stalls
        assert STOP < hour <= STOP + 48
