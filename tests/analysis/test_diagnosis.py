from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from testbed.countries import (
    CASES,
    COUNTRIES,
    NOW,
    ONSET,
    USUAL_ERRORS,
    configured,
    flags,
    named,
)
from testbed.scored import evaluation_of
from testbed.traffic import NEVER, during, simulate
from tests.support import RECALL_80


def verdicts(config, hours=NOW):
    return evaluation_of(config, hours).verdicts


def with_column(folder, name, values):
    rows = pq.read_table(folder / "predictions.parquet")
    pq.write_table(rows.append_column(name, [values]), folder / "predictions.parquet")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", CASES)
def test_it_names_what_broke_and_nothing_when_the_drop_is_even(tmp_path, case, seed):
    rng = np.random.default_rng(seed)
    change, expected = CASES[case](rng)
    (verdict,) = verdicts(configured(flags(rng, 5000, **change), tmp_path))
    assert verdict.status == "breached"
    assert named(verdict) == expected


def test_it_says_when_the_drop_began_and_how_far_it_went(tmp_path):
    traffic = simulate(
        np.random.default_rng(1), 5, 20_000, precision=during(100, 200, 0.6, 0.95), flag_rate=1
    )
    (verdict,) = verdicts(
        traffic.config(tmp_path, targets=[{"metric": "precision", "min": 0.9}]), 112
    )
    assert verdict.diagnosis.startswith(
        ("It began at about 2026-01-09 04:0", "It began at about 2026-01-09 03:5")
    )
    before, after = (float(word.rstrip("%.")) for word in verdict.diagnosis.split()[-3::2])
    assert (before, after) == pytest.approx((95, 60), abs=1)


def test_a_model_that_was_never_healthy_is_compared_with_its_limit(tmp_path):
    rng = np.random.default_rng(2)
    traffic = flags(rng, 5000)
    traffic = replace(
        traffic,
        label=traffic.label & ((traffic.segment != "BR") | (rng.random(len(traffic.time)) < 0.5)),
    )
    (verdict,) = verdicts(configured(traffic, tmp_path))
    assert named(verdict) == ("BR", False)
    assert "began" not in verdict.diagnosis


def test_a_segment_that_is_audited_more_is_not_blamed_for_it(tmp_path):
    rng = np.random.default_rng(3)
    traffic = simulate(rng, 12, 20_000, recall=during(264, 300, 0.55, 0.9), flag_rate=0.2)
    country = rng.choice(COUNTRIES[:4], len(traffic.time))
    seen = traffic.flagged | (rng.random(len(country)) < np.where(country == "US", 0.9, 0.2))
    traffic = replace(traffic, segment=country, known=np.where(seen, traffic.time, NEVER))
    (verdict,) = verdicts(configured(traffic, tmp_path, targets=[RECALL_80]), 288)
    assert verdict.diagnosis.endswith("No country stands out.")


def test_a_new_version_is_named_overall_and_within_a_breached_segment(tmp_path):
    rng = np.random.default_rng(4)
    traffic = flags(rng, 5000)
    new = (traffic.time > ONSET) & (rng.random(len(traffic.time)) < 0.4)
    traffic = replace(traffic, label=traffic.label & (~new | (rng.random(len(new)) < 0.5)))
    predictions = {"path": "predictions.parquet", "version": "release"}
    config = configured(
        traffic,
        tmp_path,
        predictions=predictions,
        targets=[{"metric": "precision", "min": 0.9, "by": "country"}],
    )
    with_column(tmp_path, "release", np.where(new, "v2", "v1"))
    found = {verdict.subject.segment_value: verdict.diagnosis for verdict in verdicts(config)}
    for diagnosis in (found[None], found["US"]):
        assert "excess errors are in release v2" in diagnosis
        assert "Version v2 first appeared at about 2026-01-0" in diagnosis


@pytest.mark.parametrize("lowered", [True, False])
def test_a_change_in_the_threshold_that_rows_were_served_with_is_noted(tmp_path, lowered):
    traffic = flags(np.random.default_rng(5), 5000, errors=USUAL_ERRORS + 0.2)
    config = configured(traffic, tmp_path, threshold={"column": "served"})
    with_column(tmp_path, "served", np.where((traffic.time > ONSET) & lowered, 0.55, 0.7))
    assert ("served with went from 0.7 to 0.55" in verdicts(config)[0].diagnosis) == lowered


def test_a_flood_of_flags_is_located_too(tmp_path):
    rng = np.random.default_rng(6)
    traffic = simulate(rng, NOW / 24, 20_000)
    country = rng.choice(COUNTRIES, len(traffic.time))
    traffic = replace(
        traffic,
        segment=country,
        score=np.where((country == "JP") & (traffic.time > ONSET), 0.9, traffic.score),
    )
    (verdict,) = verdicts(
        configured(traffic, tmp_path, targets=[{"metric": "flagged_per_day", "max": 1500}])
    )
    assert named(verdict) == ("JP", False)


def test_large_errors_locate_a_regression(tmp_path):
    rng = np.random.default_rng(7)
    traffic = flags(rng, 2000)
    spread = np.where((traffic.segment == "DE") & (traffic.time > ONSET), 5, 1)
    traffic = replace(traffic, label=traffic.score + rng.normal(0, spread))
    predictions = {"path": "predictions.parquet", "segments": ["country"], "predicted": "score"}
    model = {"task": "regression", "threshold": None, "targets": [{"metric": "rmse", "max": 1.2}]}
    (verdict,) = verdicts(configured(traffic, tmp_path, predictions=predictions, **model))
    assert named(verdict) == ("DE", False)
