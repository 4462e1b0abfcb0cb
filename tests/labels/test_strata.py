"""The search for strata, on counts written by hand."""

import numpy as np
import pytest

from monitor.core.cells import FLAGGED, NO, PASSED, PENDING
from monitor.counts.histogram import Binning, Histogram
from monitor.counts.model_queries import Strata
from monitor.labels.steps import class_families, queue_reach, score_edges
from testbed.counts import counts_of, frame_of, queries_of

SCORES = np.arange(50) / 100


def edges(labelled, rows=1000, design_effect=1, most=5):
    """Of so many `rows` at each score, so many are `labelled`."""
    passed = {"decision": PASSED, "score": SCORES}
    frame = frame_of(
        queries_of().scores(None),
        passed | {"label": NO, "rows": labelled},
        passed | {"label": PENDING, "rows": rows - labelled},
    )
    scores = Histogram.fit([frame], 1, Binning()).overall
    return tuple(sorted(score_edges(scores, PASSED, design_effect, most)))


def test_a_band_starts_at_each_step_in_the_labelled_share():
    labelled = np.select([SCORES < 0.1, SCORES < 0.4], [20, 100], 900)
    assert edges(labelled) == (0.1, 0.4)
    assert edges(labelled, most=1) == (0.4,)


def test_a_random_audit_has_no_bands():
    assert edges(np.random.default_rng(0).binomial(1000, 0.1, len(SCORES))) == ()


def test_a_step_must_be_material_however_clear():
    assert edges(np.where(SCORES < 0.2, 100_000, 105_000), rows=10**6) == ()


def test_bursts_raise_the_evidence_needed():
    labelled = np.where(SCORES < 0.2, 100, 125)
    assert edges(labelled) == (0.2,)
    assert edges(labelled, design_effect=10) == ()


@pytest.mark.parametrize(("stray", "reach"), [(0.24, [0.24]), (0.1, [])])
def test_a_stray_label_at_the_top_of_a_backlog_marks_the_reach_of_the_queue(stray, reach):
    labelled = np.where(SCORES >= 0.25, 20, stray == SCORES)
    flagged = {"decision": FLAGGED, "score": SCORES}
    frame = frame_of(
        queries_of().scores(None),
        flagged | {"label": NO, "rows": labelled},
        flagged | {"label": PENDING, "rows": 20 - labelled},
    )
    assert queue_reach(Histogram.fit([frame], 1, Binning()).overall, [0.25]) == reach


@pytest.mark.parametrize(
    ("labelled", "families"),
    [([900, 100, 105, 400], (2, 0, 0, 1)), ([95, 100, 105, 110], ())],
)
def test_classes_that_are_reviewed_alike_form_a_family(labelled, families):
    queries = queries_of(
        list("abcd"), task="multiclass", predictions={"path": "p.csv", "predicted": "class"}
    )
    each = {"predicted_class": np.arange(4)}
    outcomes = counts_of(
        queries.outcomes(None, Strata()),
        each | {"true_class": np.arange(4), "rows": labelled},
        each | {"true_class": queries.unlabelled, "rows": 1000 - np.array(labelled)},
    )
    assert class_families(outcomes, queries, 1) == families
