"""`chance` and `observable` give the figures of all the traffic, on every backend."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from monitor.evaluation.evaluator import evaluate_once
from tests.backends.cases import Rows, on_ledger
from tests.support import AT, evaluate, find, values

CHARGEBACKS = {"constant": "positive", "default": "negative", "maturity": "1h"}
BLOCKING = {"observable": "seen", "chance": "p"}
WINDOW = {"windows": ["4d"]}


def traffic(count=3000):
    """All of it is old enough to have settled."""
    rows = Rows(count, days=3, labelled=1, delay=0)
    rows.age += 2
    rows.label_age += 2
    return rows


def post_stratified(rows, chosen, chance):
    weights = chosen / chance
    for side in (rows.score >= 0.5, rows.score < 0.5):
        weights[side] *= side.sum() / weights[side].sum()
    return weights


def assert_figures(evaluation, rows, weights, field="value", within=1e-4):
    flagged = rows.score >= 0.5
    expected = {
        "precision": metrics.precision_score(rows.truth, flagged, sample_weight=weights),
        "recall": metrics.recall_score(rows.truth, flagged, sample_weight=weights),
        "brier": metrics.brier_score_loss(rows.truth, rows.score, sample_weight=weights),
        "roc_auc": metrics.roc_auc_score(rows.truth, rows.score, sample_weight=weights),
    }
    found = values(evaluation, *expected, window="4d", field=field)
    assert found == pytest.approx(list(expected.values()), abs=within)


def blocked(rows, chance, **columns):
    seen = rows.some(chance)
    scored = rows.predictions(**{"seen": seen, "p": chance} | columns)
    return seen, scored, rows.labels(seen & (rows.truth == 1))


@pytest.mark.parametrize("side", ["predictions", "labels"])
def test_a_labelled_row_stands_for_one_over_its_chance(conforms, side):
    rows = traffic(1500)
    chance = np.where(rows.some(np.where(rows.truth, 0.7, 0.2)), 0.6, 0.35)
    chosen = rows.some(chance)
    model = {"predictions": {}, "labels": {"time": "known", "maturity": "1h"}}
    model[side]["chance"] = "p"
    target = {"metric": "precision", "min": 0.95, "window": "4d"}
    tables = rows.predictions(p=chance), rows.labels(chosen, p=chance)
    evaluation = conforms(*tables, advise=True, targets=[target], **model, **WINDOW)
    assert_figures(evaluation, rows, post_stratified(rows, chosen, chance))
    assert_figures(evaluation, rows, chosen, field="provisional")
    assert find(evaluation, "flag_rate", "4d").value == pytest.approx((rows.score >= 0.5).mean())
    assert evaluation.verdicts[0].status == "breached"
    assert not [note for note in evaluation.notes if "could not" in note]


def test_rows_let_through_stand_for_the_blocked(conforms):
    rows = traffic(1500)
    chance = np.where(rows.score < 0.5, 1, np.where(rows.some(0.5), 0.5, 0.2))
    seen, *tables = blocked(rows, chance)
    evaluation = conforms(*tables, advise=True, predictions=BLOCKING, labels=CHARGEBACKS, **WINDOW)
    assert_figures(evaluation, rows, post_stratified(rows, seen, chance))
    assert find(evaluation, "precision", "4d").n == (seen & (rows.score >= 0.5)).sum()


def test_positives_that_vanish_at_the_threshold_are_named(conforms):
    rows = traffic()
    _, *tables = blocked(rows, np.where(rows.score < 0.5, 1, 0.05))
    target = {"metric": "precision", "min": 0.6, "window": "4d"}
    evaluation = conforms(*tables, labels=CHARGEBACKS, targets=[target], **WINDOW)
    for metric in ("precision", "recall", "roc_auc"):
        assert find(evaluation, metric, "4d").value is None
        assert "predictions.observable" in find(evaluation, metric, "4d").reason
    assert evaluation.verdicts[0].status == "unknown"


def flood(rows, scores):
    garbled = (rows.truth == 0) & rows.some(0.8)
    rows.score = np.where(garbled, scores, rows.score)


def break_model(rows, how):
    anywhere = rows.rng.random(len(rows.score))
    if how == "flood":
        flood(rows, 0.5 + anywhere / 2)
    elif how == "stuck at the threshold":
        flood(rows, 0.5)
    elif how == "random":
        rows.score = anywhere
    elif how == "inverted":
        rows.truth = rows.some(1 / (1 + np.exp(30 * (rows.score - 0.45)))).astype(int)
    elif how == "two scores":
        rows.score = np.where(rows.some(np.where(rows.truth, 0.05, 0.5)), 0.9, 0.1)
    else:
        rows.truth = rows.some(rows.score / 10).astype(int)


@pytest.mark.parametrize(
    "how", ["flood", "stuck at the threshold", "random", "inverted", "two scores", "weak"]
)
def test_a_bad_model_is_not_taken_for_censoring(tmp_path, how):
    rows = traffic(20_000)
    break_model(rows, how)
    target = {"metric": "precision", "min": 0.6, "window": "4d"}
    tables = rows.predictions(), rows.labels(rows.truth == 1)
    config = on_ledger(tmp_path, *tables, labels=CHARGEBACKS, targets=[target], **WINDOW)
    assert evaluate(config).verdicts[0].status == "breached"


@pytest.mark.parametrize("form", ["lower is positive", "column"])
def test_censoring_is_found_under_any_form_of_threshold(tmp_path, form):
    rows = traffic()
    cut = rows.rng.choice([0.3, 0.6], len(rows.score))
    columns, model = {"cut": cut}, {"threshold": {"column": "cut"}}
    if form == "lower is positive":
        cut = 0.5
        columns, model = {"score": 1 - rows.score}, {"lower_is_positive": True}
    _, *tables = blocked(rows, np.where(rows.score < cut, 1.0, 0), **columns)
    evaluation = evaluate(on_ledger(tmp_path, *tables, labels=CHARGEBACKS, **model, **WINDOW))
    assert "observable" in find(evaluation, "precision", "4d").reason


@pytest.mark.parametrize("logged", [0.0, None, "no column"])
def test_rows_with_no_chance_of_a_label_leave_the_figure_undefined(tmp_path, logged):
    rows = traffic(10_000)
    never = rows.score > 0.94
    chance = np.select([rows.score < 0.5, never], [1, 0], 0.3)
    _, *tables = blocked(rows, chance, p=pa.array(chance, mask=never & (logged is None)))
    described = {"observable": "seen"} if logged == "no column" else BLOCKING
    config = on_ledger(tmp_path, *tables, predictions=described, labels=CHARGEBACKS, **WINDOW)
    precision = find(evaluate(config), "precision", "4d")
    assert precision.value is None
    assert "no chance of a label" in precision.reason


@pytest.mark.parametrize("reviewed", ["all", "the positives"])
def test_reviews_of_blocked_rows_do_not_take_the_chance_of_being_let_through(tmp_path, reviewed):
    rows = traffic()
    chance = np.where(rows.score < 0.5, 1, np.where(rows.some(0.5), 0.5, 0.2))
    seen, scored, _ = blocked(rows, chance)
    weights = post_stratified(rows, seen, chance)
    labelled = rows.truth == 1
    if reviewed == "all":
        weights = None
        labelled |= ~seen
    labels = {"default": "negative", "maturity": "1h"}
    tables = scored, rows.labels(labelled)
    config = on_ledger(tmp_path, *tables, predictions=BLOCKING, labels=labels, **WINDOW)
    assert_figures(evaluate(config), rows, weights, within=0.005)  # score bands move it a little


def test_the_interval_allows_for_heavy_rows_that_have_no_label(tmp_path):
    rows = traffic(1000)
    rows.truth = ((rows.score >= 0.5) ^ rows.some(0.02)).astype(int)
    rare = (rows.score < 0.5) & (np.arange(1000) < 10)
    limits = []
    for least in (0.5, 0.01):
        chance = np.where(rare, least, 1)
        tables = rows.predictions(p=chance), rows.labels(~rare & (np.arange(1000) < 900))
        model = {"predictions": {"chance": "p"}, "labels": {"maturity": "1h"}}
        evaluation = evaluate(on_ledger(tmp_path, *tables, **model, **WINDOW))
        limits.append(find(evaluation, "accuracy", "4d").lower)
    assert limits[0] > 0.95
    assert limits[1] < 0.8


def test_advice_estimates_and_diagnosis_use_the_weights(tmp_path):
    rows = traffic(60_000)
    rows.truth = np.where((rows.country == "fr") & rows.some(0.6), 0, rows.truth)
    chance = np.where(rows.truth, 0.8, 0.2)
    flagged = rows.score >= 0.5
    config = on_ledger(
        tmp_path,
        rows.predictions(),
        rows.labels(rows.some(chance), p=chance),
        predictions={"segments": ["country"]},
        labels={"chance": "p", "maturity": "1h"},
        targets=[{"metric": "precision", "min": 0.7, "window": "4d"}],
        **WINDOW,
    )
    evaluation = evaluate_once(config, AT, advise=True)["m"]
    [verdict] = evaluation.verdicts
    assert verdict.status == "breached"
    assert find(evaluation, "precision", "4d").provisional > 0.8

    in_france = float(verdict.diagnosis.split("there is ")[1].split("%")[0]) / 100
    assert in_france == pytest.approx(rows.truth[flagged & (rows.country == "fr")].mean(), abs=0.02)
    [estimate] = [each for each in evaluation.estimation.estimates if each.metric == "precision"]
    assert estimate.value == pytest.approx(rows.truth[flagged].mean(), abs=0.02)
    advised = rows.score >= evaluation.advice.recommended.threshold
    assert 0.7 <= rows.truth[advised].mean() < 0.76


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_other_tasks_are_weighted_too(tmp_path, task):
    rows = traffic()
    predicted = rows.rng.integers(3, size=len(rows.ids))
    label = np.where(rows.some(0.7), predicted, rows.rng.integers(3, size=len(rows.ids)))
    chance = np.where(label == predicted, 0.2, 0.9)
    chosen = rows.some(chance)
    config = on_ledger(
        tmp_path,
        rows.predictions(guess=predicted),
        rows.labels(chosen, label=label, p=chance),
        task=task,
        threshold=None,
        predictions={"predicted": "guess"},
        labels={"chance": "p", "maturity": "1h"},
        **WINDOW,
    )
    metric, oracle = "accuracy", metrics.accuracy_score
    if task == "regression":
        metric, oracle = "mae", metrics.mean_absolute_error
    found = find(evaluate(config), metric, "4d")
    assert found.value == pytest.approx(oracle(label, predicted, sample_weight=chosen / chance))
    assert found.provisional == pytest.approx(oracle(label, predicted, sample_weight=chosen))
