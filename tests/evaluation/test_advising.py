from contextlib import closing

import numpy as np
import pytest

from monitor.backends.ledger.store import Ledgers
from monitor.evaluation import advising
from monitor.evaluation.advising import Adviser
from monitor.evaluation.evaluator import Evaluator, evaluators
from monitor.sources.databases.connections import Connections
from testbed.scored import checked, evaluation_of, scored
from testbed.traffic import time_of
from tests.analysis.thresholds.asking import informative, table
from tests.support import AT, PRECISION_90


def dropping(seed, since):
    return scored(
        np.random.default_rng(seed),
        8,
        20_000,
        separation=lambda hours: np.where(hours > since, 2.7, 3.4),
    )


def test_the_advised_threshold_mends_the_breach_and_not_just_the_average(tmp_path):
    traffic = dropping(1, since=176)
    config = traffic.config(tmp_path, threshold=0.6, targets=[PRECISION_90], windows=["7d"])
    evaluation = evaluation_of(config, 192)
    (verdict,), threshold = evaluation.verdicts, evaluation.advice.recommended.threshold
    assert verdict.status == "breached"
    assert f"Threshold {threshold} would meet every target" in verdict.advice
    assert traffic.label[(traffic.time > 176) & (traffic.score >= threshold)].mean() > 0.9
    assert evaluation.threshold == 0.6


def test_a_breach_whose_rows_have_not_settled_gets_no_threshold(tmp_path):
    config = dropping(2, since=176).config(
        tmp_path, threshold=0.6, targets=[PRECISION_90], labels={"maturity": "2d"}
    )
    evaluation = evaluation_of(config, 192)
    assert evaluation.advice.recommended is None
    assert evaluation.verdicts[0].advice.endswith("Those rows have not settled yet.")


@pytest.mark.parametrize(("metric", "limit"), [("flagged_per_day", 100), ("true_positives", 700)])
def test_a_young_model_is_advised_for_the_volume_of_a_full_window(tmp_path, metric, limit):
    traffic = scored(np.random.default_rng(4), 3, 5000)
    config = traffic.config(tmp_path, targets=[{"metric": metric, "max": limit, "window": "7d"}])
    flagged = traffic.score >= evaluation_of(config, 72).advice.recommended.threshold
    assert 60 < np.count_nonzero(flagged & traffic.label) / 3 <= 100


def test_the_curve_is_short_and_spans_every_score(tmp_path):
    curve = evaluation_of(
        scored(np.random.default_rng(3), 1, 50_000).config(tmp_path), 24
    ).advice.curve
    recalls = [point.figures["recall"].value for point in curve]
    assert 100 < len(curve) <= 220
    assert {step / 100 for step in range(1, 100)} <= {point.threshold for point in curve}
    assert (recalls[0], recalls[-1]) == (1, 0)
    assert -0.05 < np.diff(recalls).min() <= np.diff(recalls).max() <= 0


def test_both_cuts_are_advised_when_the_threshold_alone_cannot_help(tmp_path):
    scores, labels = informative(np.random.default_rng(4), 5000)
    target = {"metric": "accuracy", "min": 0.88}
    config = table(
        tmp_path,
        {"score": scores, "label": labels},
        threshold=0.6,
        negative_below=0.45,
        targets=[target],
    )
    with evaluators(config) as models:
        best = checked(models["m"].evaluate(AT)).advice.recommended
    answered = (scores >= best.threshold) | (scores < best.negative_below)
    assert ((scores >= best.threshold) == labels)[answered].mean() > 0.88
    assert answered.mean() > 0.3


def test_a_new_threshold_is_remembered_across_a_reload(tmp_path):
    traffic, adviser = scored(np.random.default_rng(5), 2, 10_000), Adviser()
    for hour, threshold in ((46, 0.7), (47, 0.1), (48, 0.1)):
        config = traffic.config(tmp_path, threshold=threshold, targets=[PRECISION_90])
        with (
            closing(Ledgers(None, config.memory)) as ledgers,
            closing(Connections(config)) as connections,
        ):
            (verdict,) = checked(
                Evaluator("m", config, ledgers, connections, adviser).evaluate(time_of(hour))
            ).verdicts
    assert verdict.diagnosis == "The threshold was changed from 0.7 to 0.1 at 2026-01-06 23:00 UTC."


def test_advice_is_kept_between_cycles_until_it_is_stale(tmp_path):
    with evaluators(scored(np.random.default_rng(6), 9, 1000).config(tmp_path)) as models:
        first, soon, later = (
            models["m"].evaluate(time_of(hour)).advice for hour in (200, 200.02, 202)
        )
    assert first is soon is not later


def test_a_page_goes_out_even_if_its_advice_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(advising, "diagnose", lambda *_: 1 / 0)
    config = scored(np.random.default_rng(7), 1, 10_000).config(
        tmp_path, threshold=0.1, targets=[PRECISION_90]
    )
    with evaluators(config) as models:
        evaluation = models["m"].evaluate(time_of(24))
    assert evaluation.verdicts[0].status == "breached"
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        checked(evaluation)
