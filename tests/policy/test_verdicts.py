import numpy as np
import pytest

from monitor.policy.burn_rate import burn_rate_windows
from tests.support import PRECISION_90, ago, configure, evaluate, write_csv


@pytest.fixture
def judge(tmp_path):
    """Rows spread evenly over the day, given as (count, score, label, country)."""

    def judge(kinds, *targets, **model):
        rows = [
            (ago(hours=23.9 * (index + 0.5) / count), score, label, country)
            for count, score, label, country in kinds
            for index in range(count)
        ]
        predictions = write_csv(
            tmp_path / "rows.csv", "time,score,label,country", rows
        ) | model.pop("columns", {})
        evaluation = evaluate(
            configure(tmp_path, predictions=predictions, targets=targets, **model)
        )
        return {verdict.subject.segment_value: verdict.status for verdict in evaluation.verdicts}

    return judge


def flags(right, wrong, country="US"):
    return [(right, 0.9, 1, country), (wrong, 0.9, 0, country)]


@pytest.mark.parametrize(
    ("rows", "errors", "status"),
    [
        (50, 15, "breached"),
        (50, 14, "at_risk"),
        (500, 78, "breached"),
        (500, 77, "at_risk"),
        (500, 50, "met"),
    ],
)
def test_the_exact_test_over_the_whole_window(judge, rows, errors, status):
    assert judge(flags(rows - errors, errors), PRECISION_90) == {None: status}


def test_limits_stay_below_one_for_a_low_target():
    assert burn_rate_windows(6400, 0.1)[1] == pytest.approx([0.1, 0.125, 0.15, 0.2])
    assert burn_rate_windows(6400, 0.7)[1] == pytest.approx([0.7, 0.7375, 0.775, 0.85])


def test_the_plain_rule_compares_value_with_limit(judge):
    assert judge(flags(2, 1), PRECISION_90 | {"rule": "plain"}) == {None: "breached"}
    assert judge(flags(9, 1), PRECISION_90 | {"rule": "plain"}) == {None: "met"}


def test_a_share_of_labels_that_is_flat_in_age_is_a_sample(judge):
    assert judge([*flags(30, 20), (100, 0.9, None, "US")], PRECISION_90) == {None: "breached"}
    assert judge([*flags(40, 10), (100, 0.9, None, "US")], PRECISION_90) == {None: "at_risk"}


def test_segments_share_one_budget_of_false_pages(judge):
    others = [kind for country in range(19) for kind in flags(50, 0, country)]
    found = judge(
        [*flags(35, 15, "NZ"), *flags(20, 30, "FR"), *others], PRECISION_90 | {"by": "country"}
    )
    assert (found["NZ"], found["FR"], found["0"], found[None]) == (
        "at_risk",
        "breached",
        "met",
        "met",
    )


MIXED = [*flags(300, 200), (100, 0.1, 1, "US"), (300, 0.1, 0, "US"), (100, None, 0, "US")]


@pytest.mark.parametrize(
    ("metric", "bound", "limits"),
    [
        ("flag_rate", "max", (0.4, 0.49, 0.5)),
        ("coverage", "min", (0.95, 0.91, 0.9)),
        ("false_positive_rate", "max", (0.3, 0.39, 0.4)),
        ("f1", "min", (0.75, 0.68, 0.66)),
        ("recall", "min", (0.85, 0.76, 0.75)),
        ("flagged_per_day", "max", (400, 480, 500)),
        ("false_negatives", "max", (50, 90, 100)),
        ("roc_auc", "min", (0.8, 0.69, 0.67)),
        ("average_precision", "min", (0.75, 0.58, 0.55)),
        ("brier", "max", (0.2, 0.27, 0.28)),
        ("calibration_error", "max", (0.1, 0.22, 0.24)),
    ],
)
def test_any_metric_is_breached_only_on_strong_evidence(judge, metric, bound, limits):
    assert [judge(MIXED, {"metric": metric, bound: limit})[None] for limit in limits] == [
        "breached",
        "at_risk",
        "met",
    ]


def test_a_target_for_one_class(judge):
    kinds = [(200, 0.9, "cat", "cat"), (100, 0.9, "cat", "dog"), (100, 0.9, "dog", "dog")]
    model = {"task": "multiclass", "columns": {"predicted": "country"}}
    statuses = [
        judge(kinds, PRECISION_90 | of_class, **model)[None]
        for of_class in ({"class": "Dog"}, {"class": "cat"}, {"class": "owl"}, {})
    ]
    assert statuses == ["breached", "met", "unknown", "breached"]


def test_limits_of_an_area_cover_the_truth():
    from scipy.stats import norm

    from monitor.metrics.curves import Ranking, roc_auc
    from monitor.metrics.intervals import bounded_mean

    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        positive = np.argsort(np.concatenate([rng.normal(1.5, 1, 40), rng.normal(0, 1, 400)])) < 40
        area, effective = roc_auc(Ranking(*[(~positive).astype(float), positive.astype(float)] * 2))
        figure = bounded_mean(np.array(area), np.array(effective), np.array(440), 0.025)
        covered.append(figure.lower <= norm.cdf(1.5 / 2**0.5) <= figure.upper)
    assert 0.93 <= np.mean(covered) < 0.995


@pytest.mark.parametrize(
    ("other", "overall"),
    [
        ({"min": 0.5}, ["breached", "met"]),
        ({"min": 0.9, "for": "6h"}, ["breached", "breached"]),
        ({"min": 0.9, "rule": "plain"}, ["breached", "breached"]),
        ({"min": 0.9}, ["breached"]),
        ({"min": 0.95}, ["breached"]),
    ],
)
def test_only_a_target_that_pages_as_readily_judges_the_whole_for_one_with_by(
    tmp_path, other, overall
):
    rows = [(ago(minutes=index + 1), 0.9, int(index % 6 > 0), index % 47) for index in range(1400)]
    predictions = write_csv(tmp_path / "rows.csv", "time,score,label,shop", rows)
    targets = [PRECISION_90 | {"by": "shop"}, {"metric": "precision", **other}]
    verdicts = evaluate(configure(tmp_path, predictions=predictions, targets=targets)).verdicts
    assert [verdict.status for verdict in verdicts if verdict.subject.segment is None] == overall
