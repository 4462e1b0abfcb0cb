"""The metrics in money, on every backend, against scikit-learn with amounts as sample weights."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import precision_score, recall_score

from monitor.evaluation.thresholds import ThresholdRequest
from tests.backends.cases import Rows, ledger_only
from tests.support import AT, find, values

COSTS = {
    "tp": {"per_amount": 0.1},
    "fp": -5,
    "fn": {"fixed": -15, "per_amount": -1},
    "abstain": {"fixed": -1, "per_amount": -0.01},
}
IN_MONEY = ("amount_precision", "amount_recall", "missed_amount_per_day", "value_per_day")
WITH_AMOUNTS = {"predictions": {"amount": "usd"}, "labels": {}}


@pytest.fixture(scope="module")
def rows():
    rows = Rows(days=1)
    rows.usd = rows.rng.lognormal(3, 1.5, len(rows.ids)).round(2) * rows.some(0.95)
    return rows


def expected(rows, threshold, negative_below, chosen=True):
    flagged = rows.score >= threshold
    answered = (flagged | (rows.score < negative_below)) & chosen
    positive = rows.truth == 1
    judged = positive[answered], flagged[answered]
    worth = np.select(
        [~answered, flagged & positive, flagged, positive],
        [-1 - 0.01 * rows.usd, 0.1 * rows.usd, -5, -15 - rows.usd],
    )
    return [
        precision_score(*judged, sample_weight=rows.usd[answered]),
        recall_score(*judged, sample_weight=rows.usd[answered]),
        rows.usd[answered & positive & ~flagged].sum(),
        (worth * chosen).sum(),
    ]


def test_figures_overall_and_by_segment(conforms, rows):
    evaluation = conforms(
        rows.predictions(usd=rows.usd, label=rows.truth),
        predictions={"amount": "usd", "segments": ["country"]},
        labels={},
        negative_below=0.3,
        costs=COSTS,
    )
    assert values(evaluation, *IN_MONEY) == pytest.approx(expected(rows, 0.5, 0.3))
    in_france = expected(rows, 0.5, 0.3, rows.country == "fr")
    assert values(evaluation, *IN_MONEY, segment="fr") == pytest.approx(in_france)


def test_a_sweep_gives_the_figures_of_each_threshold(backend, rows):
    scored = rows.predictions(usd=rows.usd, label=rows.truth)
    config = backend(scored, **WITH_AMOUNTS, negative_below=0.3, costs=COSTS)
    request = ThresholdRequest(window="24h", candidates="0.4,0.5,0.8", maximize="value_per_day")
    advice = request.answer(config, "m", AT).advice
    for point in advice.curve:
        found = [point.figures[metric].value for metric in IN_MONEY]
        assert found == pytest.approx(expected(rows, point.threshold, 0.3))
    best = max([0.4, 0.5, 0.8], key=lambda threshold: expected(rows, threshold, 0.3)[-1])
    assert advice.recommended.threshold == best


def test_a_sampled_label_stands_for_its_amount_over_its_chance(conforms, backend):
    """Of 100 small and 10 large misses, a tenth and a half are labelled."""
    kinds = [(0.9, 100, 1, 20), (0.1, 10, 0.1, 100), (0.1, 1000, 0.5, 10), (0.1, 10, 0.1, 900)]
    score, usd, chance, _ = np.repeat(kinds, [kind[-1] for kind in kinds], axis=0).T
    rows = Rows(count=len(score), days=1)
    rows.score = score
    place = np.arange(len(score))
    labels = rows.labels(place % np.round(1 / chance) == 0, label=1 * (place < 130), chance=chance)
    model = {"predictions": {"amount": "usd"}, "labels": {"chance": "chance", "maturity": "0s"}}
    evaluation = conforms(rows.predictions(usd=usd), labels, **model)
    assert find(evaluation, "missed_amount_per_day").value == pytest.approx(11_000)
    assert find(evaluation, "missed_amount_per_day").provisional == pytest.approx(5_100)
    assert find(evaluation, "amount_recall").value == pytest.approx(2 / 13)
    config = backend(rows.predictions(usd=usd), labels, **model)
    [point] = ThresholdRequest(window="24h", candidates="0.6").answer(config, "m", AT).advice.curve
    assert point.figures["missed_amount_per_day"].value == pytest.approx(11_000)


@ledger_only
def test_a_large_unlabelled_amount_widens_the_interval(conforms, rows):
    unseen = np.flatnonzero(~rows.given & (rows.score < 0.5))[0]
    usd = rows.usd.copy()
    usd[unseen] = 1e6
    model = {"predictions": {"amount": "usd"}, "labels": {"maturity": "0s"}}
    missed = find(conforms(rows.predictions(usd=usd), rows.labels(), **model), IN_MONEY[2])
    assert missed.value < 1e5
    assert missed.upper > missed.value + 1e6


@ledger_only
def test_amounts_that_are_gone_do_not_meet_a_target(conforms, rows):
    empty = pa.nulls(len(rows.ids), pa.float64())
    evaluation = conforms(
        rows.predictions(usd=empty, label=rows.truth),
        **WITH_AMOUNTS,
        targets=[{"metric": "missed_amount_per_day", "max": 100}],
    )
    [verdict] = evaluation.verdicts
    assert verdict.status == "unknown"
    assert "predictions.amount" in verdict.reason


@ledger_only
@pytest.mark.parametrize(("factor", "status"), [(1, "met"), (30, "breached")])
def test_large_misses_breach_a_target_that_rows_alone_would_meet(conforms, rows, factor, status):
    missed = (rows.score < 0.5) & (rows.truth == 1)
    evaluation = conforms(
        rows.predictions(usd=np.where(missed, factor, 1) * rows.usd, label=rows.truth),
        **WITH_AMOUNTS,
        targets=[{"metric": "amount_recall", "min": 0.55}, {"metric": "recall", "min": 0.55}],
    )
    assert [verdict.status for verdict in evaluation.verdicts] == [status, "met"]


@ledger_only
@pytest.mark.parametrize(
    "target",
    [{"metric": "missed_amount_per_day", "max": 5000}, {"metric": "amount_recall", "min": 0.9}],
)
def test_one_huge_miss_does_not_hide_a_breach(conforms, rows, target):
    usd = rows.usd.copy()
    usd[np.flatnonzero((rows.score < 0.5) & (rows.truth == 1))[0]] = 1e7
    scored = rows.predictions(usd=usd, label=rows.truth)
    [verdict] = conforms(scored, **WITH_AMOUNTS, targets=[target]).verdicts
    assert verdict.status == "breached"


def test_reviews_that_favour_large_amounts_need_no_setting(conforms):
    rows = Rows(count=20_000, days=1, seed=3)
    rows.usd = rows.rng.lognormal(3, 1, len(rows.ids))
    reviewed = (rows.score >= 0.5) | rows.some(np.where(rows.usd > 50, 0.9, 0.1))
    model = {"predictions": {"amount": "usd"}, "labels": {"maturity": "0s"}}
    evaluation = conforms(rows.predictions(usd=rows.usd), rows.labels(reviewed), **model)
    _, _, missed, _ = expected(rows, 0.5, 0.5)
    assert find(evaluation, "missed_amount_per_day").value == pytest.approx(missed, rel=0.12)
