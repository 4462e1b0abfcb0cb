"""Weights in the containers. tests/backends/engine/test_weights.py follows them through SQL."""

import numpy as np

from monitor.core.cells import FLAGGED, NO, PENDING, YES
from monitor.core.times import HOUR
from monitor.counts.histogram import Binning, Histogram
from monitor.counts.query import Span, counting_query
from testbed.counts import counts_of, frame_of, queries_of, timeline_of

QUERIES = queries_of()
SCORES = QUERIES.scores(None)
WEIGHTED = SCORES._replace(weight="w")
HITS = {"decision": FLAGGED, "label": YES}


def test_without_a_weight_there_is_one_array_and_no_further_column():
    counts = counts_of(SCORES, HITS | {"rows": 3})
    assert counts.rows is counts.weights is counts.squared_weights
    timeline = timeline_of({(FLAGGED, YES): [1, 2]}).defaulted(HOUR)
    assert timeline.counts is timeline.weights is timeline.squared_weights
    scores = Histogram.fit([frame_of(SCORES, HITS)], 1, Binning()).overall
    assert scores.counts is scores.weights is scores.squared_weights

    def sums(query):
        by_cell = query._replace(by_score=False)
        return counting_query(by_cell, [("joined", Span(0, 1), "1")], QUERIES.dialect).count("sum(")

    assert (sums(SCORES), sums(WEIGHTED)) == (1, 3)


def test_rows_of_different_weights_share_a_cell():
    counts = counts_of(WEIGHTED, HITS | {"rows": 3, "weight": 10}, HITS | {"weight": 2})
    assert [*counts.rows, *counts.weights, *counts.squared_weights] == [4, 32, 304]


def test_the_default_label_takes_the_weights_along():
    timeline = timeline_of({(FLAGGED, PENDING): [2, 2]}, weights={(FLAGGED, PENDING): 5})
    defaulted = timeline.defaulted(HOUR)
    assert defaulted.weights[0, FLAGGED, [NO, PENDING]].tolist() == [[10, 0], [0, 10]]
    assert defaulted.squared_weights[0, FLAGGED, NO].tolist() == [50, 0]


def test_a_bin_that_is_emptied_keeps_no_weight():
    weights = np.array([0.1, 0.2, 0.7])
    histogram = Histogram.fit([], 1, Binning()).plus(frame_of(WEIGHTED, HITS | {"weight": weights}))
    assert histogram.overall.weights.sum() == weights.sum()
    for weight in weights:
        histogram = histogram.plus(frame_of(WEIGHTED, HITS | {"rows": -1, "weight": weight}))
    assert not histogram.overall.weights.any()
    assert not histogram.overall.squared_weights.any()
