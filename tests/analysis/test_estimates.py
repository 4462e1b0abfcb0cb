from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ks_2samp

from testbed.drift import DAYS, drifting, misses, warned
from testbed.scored import evaluation_of
from testbed.traffic import NEVER, during, simulate

END = 24 * DAYS
NARROWER = 0.65, 0.6


def test_a_shift_in_inputs_alone_is_estimated_before_its_labels(tmp_path):
    estimated, carried_forward = misses(
        drifting(np.random.default_rng(1), 40_000, NARROWER), tmp_path
    )
    assert estimated.max() < 0.015 < carried_forward.min()


def test_drift_is_the_distance_from_the_settled_scores(tmp_path):
    traffic = drifting(np.random.default_rng(2), 5000, NARROWER)
    distance = ks_2samp(
        traffic.score[traffic.time > END - 24], traffic.score[traffic.time < END - 24]
    ).statistic
    config = traffic.config(tmp_path)
    assert evaluation_of(config, END).estimation.score_drift["24h"] == pytest.approx(
        distance, abs=0.02
    )
    assert evaluation_of(config, END - 24).estimation.score_drift["24h"] < 0.03


def test_the_past_error_shows_drops_that_the_scores_hid(tmp_path):
    def past_error(precision):
        traffic = simulate(
            np.random.default_rng(3), DAYS, 4000, precision=precision, flag_rate=0.5
        ).delayed(20)
        estimates = evaluation_of(traffic.config(tmp_path), END).estimation.estimates
        return next(each.past_error for each in estimates if each.metric == "precision")

    assert past_error(0.92) < 0.01 < 0.05 < past_error(during(170, 240, 0.7, 0.92))


def test_what_labels_cannot_give_is_not_estimated(tmp_path):
    traffic = drifting(np.random.default_rng(4), 3000, audited=0)
    assert [
        each.metric for each in evaluation_of(traffic.config(tmp_path), END).estimation.estimates
    ] == ["precision"]
    unlabelled = replace(traffic, known=np.full(len(traffic.time), NEVER))
    assert not evaluation_of(unlabelled.config(tmp_path), END).estimation.estimates


def test_a_warning_comes_once_and_ends_with_the_shift(tmp_path):
    rng = np.random.default_rng(5)
    usual, shifted = (
        drifting(rng, 20_000, shift, days=8, since=0) for shift in ((0, 1), (1.3, 0.2))
    )
    parts = (
        usual.only((usual.time < 120) | (usual.time > 144)),
        shifted.only((shifted.time > 120) & (shifted.time < 144)),
    )
    traffic = replace(
        usual,
        **{
            key: np.concatenate([vars(part)[key] for part in parts])
            for key in ("time", "score", "label", "known")
        },
    )
    looks = "".join(
        "!" if each else "." for each in warned(traffic, tmp_path, range(114, 180, 6), limit=0.91)
    )
    assert looks.startswith("..") and looks.endswith(".") and set(looks.strip(".")) == {"!"}, looks


def test_an_incident_in_the_calibration_is_no_reason_to_warn(tmp_path):
    traffic = simulate(
        np.random.default_rng(6), DAYS, 4000, precision=during(150, 200, 0.5, 0.93), flag_rate=0.5
    )
    assert warned(traffic.delayed(20), tmp_path, [270, 285], limit=0.9) == [False, False]
