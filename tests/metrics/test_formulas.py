"""The metrics on counts written by hand, with no database."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sklearn

from monitor.config.model import Model
from monitor.core.cells import ABSTAINED, FLAGGED, LABELS, NO, PASSED, PENDING, UNSCORED, YES
from monitor.core.metric_specs import USUAL_TAIL
from monitor.counts.counts import Counts
from monitor.counts.decision_rule import DecisionRule
from monitor.counts.histogram import Binning, Histogram
from monitor.counts.model_queries import ModelQueries, Strata
from monitor.counts.scores import Scores
from monitor.counts.vocabulary import Vocabulary
from monitor.metrics.figures import Figures
from monitor.metrics.outcomes import Outcomes
from monitor.sql.dialect import Dialect

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # 0 / 0 stands for undefined

# Rows by decision and label.
ALL_LABELLED = {(FLAGGED, YES): 30, (FLAGGED, NO): 10, (PASSED, YES): 20, (PASSED, NO): 140}
ONE_IN_TEN_AUDITED = ALL_LABELLED | {(PASSED, YES): 2, (PASSED, NO): 14, (PASSED, PENDING): 144}


def queries_of(classes=("negative", "positive"), **settings):
    predictions = {"path": "p.csv", "time": "t", "score": "s", "predicted": "p"}
    predictions["segments"] = ["country"]
    model = {"predictions": predictions, "labels": {"label": "y"}} | settings
    vocabulary = Vocabulary(list(classes), {name: code for code, name in enumerate(classes)})
    return ModelQueries(Model.model_validate(model), vocabulary, Dialect(), DecisionRule())


def figures_of(queries, columns, weights=None, scores=None, groups=1, unsampled=()):
    """`columns` holds the query's axes and sums, with an entry for each row."""
    query = queries.outcomes("country" if groups > 1 else None, Strata())
    cell = 0
    for axis in query.axes:
        cell = cell * 2**axis.bits + np.asarray(columns.get(axis.name, 0), np.int64)
    own = np.ones(len(cell)) if weights is None else weights
    frame = {"cell": cell, "n": np.ones(len(cell)), "sum_w": own, "sum_w2": own**2}
    frame |= {name: own * columns.get(name, 0) for name, _ in query.sums}
    if weights is not None:
        query = query._replace(weight="w")
    outcomes = Outcomes(Counts.empty(query).plus(frame), queries, Strata(), groups, unsampled)
    return Figures(outcomes, lambda: Histogram([scores], Binning(), 0), days=2, defaulted=False)


def binary(rows, weight=None, unsampled=(), **settings):
    decision, label = np.repeat(list(rows), list(rows.values()), axis=0).T
    columns = {"predicted_class": decision, "true_class": label}
    weights = weight and np.full(len(label), weight)
    return figures_of(queries_of(threshold=0.5, **settings), columns, weights, unsampled=unsampled)


def value(figures, metric):
    return figures.of(metric, 1, None).value[-1]


def limits(figures, metric, design_effect=1):
    figure = figures.of(metric, design_effect, USUAL_TAIL)
    return figure.lower[-1], figure.upper[-1]


@pytest.mark.parametrize("rows", [ALL_LABELLED, ONE_IN_TEN_AUDITED], ids=["all", "audited"])
@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("precision", 30 / 40),
        ("recall", 30 / 50),
        ("f1", 60 / 90),
        ("accuracy", 170 / 200),
        ("baseline_accuracy", 150 / 200),
        ("false_positive_rate", 10 / 150),
        ("true_positives", 30),
        ("false_positives", 10),
        ("false_negatives", 20),
        ("true_negatives", 140),
        ("value_per_day", (30 * 3 - 10 * 5) / 2),
    ],
)
def test_an_audit_gives_the_value_of_all_rows(rows, metric, expected):
    assert value(binary(rows, costs={"tp": 3, "fp": -5}), metric) == pytest.approx(expected)


def test_plain_counts_are_not_weighted():
    figures = binary(ONE_IN_TEN_AUDITED, weight=7.0, unsampled=None)
    assert value(figures, "recall") == 30 / 32
    assert value(figures, "labelled_share") == 56 / 200
    assert value(figures, "flag_rate") == 40 / 200
    assert value(figures, "flagged_per_day") == 40 / 2


def test_unanswered_rows_lower_coverage_and_leave_recall_alone():
    figures = binary(ALL_LABELLED | {(ABSTAINED, YES): 40, (UNSCORED, PENDING): 10})
    assert value(figures, "coverage") == 200 / 250
    assert value(figures, "recall") == 30 / 50


def test_labels_on_flagged_rows_alone_give_precision_and_no_recall():
    figures = binary({(FLAGGED, YES): 30, (FLAGGED, NO): 10, (PASSED, PENDING): 160})
    assert value(figures, "precision") == 30 / 40
    assert np.isnan([value(figures, "recall"), value(figures, "false_negatives")]).all()


def test_with_nothing_flagged_precision_is_undefined_and_its_count_is_zero():
    figures = binary({(PASSED, YES): 5, (PASSED, NO): 95})
    assert np.isnan(value(figures, "precision"))
    assert value(figures, "false_positives") == 0


@pytest.mark.parametrize("design_effect", [1, 5])
def test_equal_weights_give_the_exact_binomial_interval(design_effect):
    exact = stats.binomtest(30 // design_effect, 40 // design_effect).proportion_ci()
    assert limits(binary(ALL_LABELLED), "precision", design_effect) == pytest.approx(exact)


def test_equal_weights_give_the_exact_poisson_interval():
    exact = stats.chi2.ppf([0.025, 0.975], [2 * 20, 2 * 21]) / 2
    assert limits(binary(ALL_LABELLED), "false_negatives") == pytest.approx(exact)


def test_an_audit_widens_the_interval():
    lower, upper = limits(binary(ALL_LABELLED), "recall")
    audited_lower, audited_upper = limits(binary(ONE_IN_TEN_AUDITED), "recall")
    assert audited_lower < lower - 0.1
    assert audited_upper > upper + 0.1


@pytest.mark.parametrize("metric", ["recall", "false_negatives", "baseline_accuracy"])
def test_the_scale_of_the_weights_changes_no_interval(metric):
    expected = limits(binary(ONE_IN_TEN_AUDITED), metric)
    assert limits(binary(ONE_IN_TEN_AUDITED, weight=7.0), metric) == pytest.approx(expected)


def test_each_segment_is_weighted_by_its_own_share_of_labels():
    queries = queries_of(threshold=0.5)
    queries.vocabulary.segment_values.append(["DE", "FR"])
    rows = {(0, FLAGGED, YES): 8, (0, PASSED, YES): 2, (1, FLAGGED, YES): 10, (1, PASSED, YES): 1}
    rows[1, PASSED, PENDING] = 9
    group, decision, label = np.repeat(list(rows), list(rows.values()), axis=0).T
    columns = {"group": group, "predicted_class": decision, "true_class": label}
    recall = figures_of(queries, columns, groups=4).of("recall", 1, None).value
    assert recall == pytest.approx([8 / 10, 10 / 20, np.nan, np.nan, 18 / 30], nan_ok=True)


def scaled_within(strata, weights):
    """So that each stratum's weights add up to its rows."""
    return weights * (np.bincount(strata) / np.bincount(strata, weights))[strata]


@pytest.mark.parametrize(
    ("metric", "oracle", "on_scores"),
    [
        ("precision", sklearn.precision_score, False),
        ("recall", sklearn.recall_score, False),
        ("f1", sklearn.f1_score, False),
        ("roc_auc", sklearn.roc_auc_score, True),
        ("average_precision", sklearn.average_precision_score, True),
        ("brier", sklearn.brier_score_loss, True),
    ],
)
def test_weighted_rows_agree_with_scikit_learn(metric, oracle, on_scores):
    rng = np.random.default_rng(1)
    marks = np.arange(0.05, 1, 0.1)
    decile = rng.integers(0, 10, 300)
    score = marks[decile]
    label = (rng.random(300) < score).astype(int)
    decision = (score > 0.5).astype(int)
    weights = rng.choice([1.0, 4.0, 20.0], 300)
    binned = np.zeros((3, 2 * LABELS, 2 * len(marks) + 1))
    for power, totals in enumerate(binned):
        np.add.at(totals, (decision * LABELS + label, 2 * decile + 1), weights**power)
    scores = Scores(marks, tuple(range(2 * LABELS)), binned[0], (binned[1], binned[2]))
    columns = {"predicted_class": decision, "true_class": label, "decile": decile}
    columns |= {"chance": score, "chance2": score**2}
    figures = figures_of(queries_of(threshold=0.5), columns, weights, scores)
    predicted = score if on_scores else decision
    expected = oracle(label, predicted, sample_weight=scaled_within(decision, weights))
    assert value(figures, metric) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("mae", sklearn.mean_absolute_error),
        ("rmse", sklearn.root_mean_squared_error),
        ("r2", sklearn.r2_score),
    ],
)
def test_a_weighted_regression_agrees_with_scikit_learn(metric, oracle):
    label = np.array([1.0, 2, 4, 8, 9])
    error = np.array([0.5, -1, 0, 2, -0.5])
    weights = np.array([1.0, 10, 2, 5, 1])
    columns = {"true_class": [0] * 5, "truth": label, "truth2": label**2}
    columns |= {"error": abs(error), "error2": error**2, "error4": error**4}
    figures = figures_of(queries_of([""], task="regression"), columns, weights)
    expected = oracle(label, label + error, sample_weight=weights)
    assert value(figures, metric) == pytest.approx(expected)


def test_multiclass_figures_are_macro_averages():
    rows = {(0, 0): 8, (0, 1): 2, (1, 1): 3, (1, 2): 3, (2, 2): 1}
    predicted, label = np.repeat(list(rows), list(rows.values()), axis=0).T
    columns = {"predicted_class": predicted, "true_class": label}
    figures = figures_of(queries_of("abc", task="multiclass"), columns)
    assert figures.by_class("precision", 1, None).value[-1] == pytest.approx([8 / 10, 3 / 6, 1])
    assert value(figures, "recall") == pytest.approx((1 + 3 / 5 + 1 / 4) / 3)
    assert value(figures, "accuracy") == pytest.approx(12 / 17)
