"""What the explorer is given at each threshold, against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

from testbed.traffic import hours_of
from tests.views.html.explored import NOW, evaluated, traffic


def at(evaluation, threshold):
    (point,) = [each for each in evaluation.advice.curve if each.threshold == threshold]
    return point


def test_each_target_is_measured_on_its_own_window_and_rows(tmp_path):
    rows = traffic(broken_for=10)
    targets = [
        {"metric": "precision", "min": 0.88, "name": "day"},
        {"metric": "recall", "min": 0.5, "window": "7d", "by": "country", "name": "each"},
        {"metric": "precision", "min": 0.5, "where": {"country": ["FR", "BR"]}, "name": "rest"},
    ]
    point = at(evaluated(tmp_path, rows, targets=targets), 0.73)
    day, since_onset, each, rest = point.targets

    def score(metric, kept):
        return pytest.approx(metric(rows.label[kept], rows.score[kept] >= 0.73))

    today = rows.time > NOW - 24
    assert day.value == score(precision_score, today)
    assert since_onset.value == score(precision_score, rows.time > hours_of(since_onset.since))
    assert rest.value == score(precision_score, today & (rows.segment != "DE"))
    recalls = {name: score(recall_score, rows.segment == name) for name in ("DE", "FR", "BR")}
    assert each.value == recalls[each.segment_value]
    assert each.value == pytest.approx(min(recall.expected for recall in recalls.values()))


@pytest.mark.parametrize(
    ("direction", "negative_below"),
    [(1, 0.1), (-1, -0.1), (1, {"by": "country", "values": {"DE": 0.05}, "default": 0.2})],
)
def test_abstentions_hide_no_miss_from_the_figures_over_all_scored_rows(
    tmp_path, direction, negative_below
):
    rows = traffic()
    evaluation = evaluated(
        tmp_path,
        replace(rows, score=direction * rows.score),
        threshold=direction * 0.5,
        negative_below=negative_below,
        lower_is_positive=direction < 0,
    )
    curve = evaluation.advice.curve[1:-1:10]
    assert len(curve) > 5
    for point in curve:
        flagged = rows.score >= direction * point.threshold
        assert point.all_scored["recall"].value == pytest.approx(recall_score(rows.label, flagged))
        rate = point.all_scored["false_positive_rate"].value
        assert rate == pytest.approx(np.mean(flagged[~rows.label]))
    live = evaluation.advice.live
    assert live.figures["recall"].value > live.all_scored["recall"].value + 0.03
