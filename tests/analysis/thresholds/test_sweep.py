from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as oracle

from monitor.analysis.thresholds.cuts import between, thinned
from testbed.scored import scored
from testbed.traffic import NEVER, time_of
from tests.analysis.thresholds.asking import ask, figures, informative, table
from tests.support import evaluate, find

BINARY = ("precision", "recall", "f1", "accuracy")


def by_scikit_learn(labels, decisions, weights=None, **options):
    scores = oracle.precision_recall_fscore_support(
        labels,
        decisions,
        sample_weight=weights,
        zero_division=np.nan,
        **{"average": "binary", **options},
    )
    found = *scores[:3], oracle.accuracy_score(labels, decisions, sample_weight=weights)
    return pytest.approx([None if np.isnan(each) else each for each in found])


@pytest.mark.parametrize("strict", [False, True])
def test_the_curve_matches_scikit_learn_and_spans_every_split(tmp_path, strict):
    scores, labels = informative(np.random.default_rng(1), 400, decimals=1)
    curve = ask(table(tmp_path, {"score": scores, "label": labels}, strict=strict)).advice.curve
    volumes = set()
    for point in curve:
        flagged = scores > point.threshold if strict else scores >= point.threshold
        assert figures(point, *BINARY) == by_scikit_learn(labels, flagged)
        assert figures(point, "flagged_per_day") == [flagged.sum()]
        volumes.add(flagged.sum())
    assert volumes == {0, *((scores >= each).sum() for each in scores)}


def test_labels_keep_the_weight_of_the_live_decision(tmp_path):
    rng = np.random.default_rng(2)
    scores, labels = informative(rng, 4000)
    seen = (scores >= 0.5) | (rng.random(4000) < 0.2)
    config = table(tmp_path, {"score": scores, "label": np.where(seen, labels, None)})
    weights = np.where(scores >= 0.5, 1, (scores < 0.5).sum() / (seen & (scores < 0.5)).sum())
    for point in ask(config, candidates="0.2,0.8").advice.curve:
        flagged = scores >= point.threshold
        assert figures(point, *BINARY) == by_scikit_learn(
            labels[seen], flagged[seen], weights[seen]
        )
        assert figures(point, "flagged_per_day") == [flagged.sum()]


def test_taking_in_thinly_labelled_rows_widens_the_interval_before_any_of_their_labels(tmp_path):
    scores = np.repeat([0.9, 0.4, 0.1], [500, 100, 10_000])
    labels = (
        [1] * 500
        + [None] * 100
        + [int(row % 1000 == 0) if row % 100 == 0 else None for row in range(10_000)]
    )
    lower, live = ask(
        table(tmp_path, {"score": scores, "label": labels}), candidates="0.3,0.5"
    ).advice.curve
    assert lower.figures["precision"].lower < 500 / 600 < 0.99 < live.figures["precision"].lower


@pytest.mark.parametrize("labels", [{}, {"default": "negative", "maturity": "1d"}])
def test_at_the_live_threshold_the_curve_gives_the_values_of_check(tmp_path, labels):
    rng = np.random.default_rng(3)
    traffic = scored(rng, 12, 4000)
    audited = np.where(
        rng.random(len(traffic.time)) < 0.3, rng.uniform(20, 40, len(traffic.time)), NEVER
    )
    config = traffic.delayed(np.where(traffic.flagged, 2, audited)).config(
        tmp_path, labels=labels, costs={"tp": 5, "fp": -1}
    )
    advice, checked = (
        ask(config, time_of(288), candidates="0.5").advice,
        evaluate(config, time_of(288)),
    )
    for metric, band in advice.curve[0].figures.items():
        measured = find(checked, metric)
        assert band == pytest.approx((measured.value, measured.lower, measured.upper)), metric
        assert advice.live.figures[metric] == pytest.approx(band)


def test_abstentions_are_left_out_of_the_ratios(tmp_path):
    scores, labels = informative(np.random.default_rng(4), 500, decimals=1)
    config = table(
        tmp_path, {"score": scores, "label": labels}, threshold=0.7, negative_below=0.3, strict=True
    )
    for point in ask(config, candidates="0.1,0.3,0.6").advice.curve:
        flagged = scores > point.threshold
        answered = flagged | (scores < min(0.3, point.threshold))
        assert figures(point, *BINARY) == by_scikit_learn(labels[answered], flagged[answered])
        assert figures(point, "coverage") == pytest.approx([answered.mean()])


def test_rows_with_cuts_of_their_own(tmp_path):
    rng = np.random.default_rng(5)
    scores, labels = informative(rng, 500)
    high, low = rng.choice([0.6, 0.8], 500), rng.choice([0.2, 0.4], 500)
    columns = {"score": scores, "label": labels, "high": high, "low": low}
    config = table(
        tmp_path, columns, threshold={"column": "high"}, negative_below={"column": "low"}
    )
    advice = ask(config, candidates="0.3").advice
    for point, flagged in ((advice.live, scores >= high), (advice.curve[0], scores >= 0.3)):
        answered = flagged | (scores < low)
        assert figures(point, *BINARY) == by_scikit_learn(labels[answered], flagged[answered])
    assert np.isnan(advice.live.threshold)


def test_a_missing_score_is_never_answered(tmp_path):
    config = table(tmp_path, {"score": [0.9, 0.2, None, None], "label": [1, 0, 1, 0]})
    (point,) = ask(config, candidates="0").advice.curve
    assert figures(point, "coverage", "recall", "flag_rate") == [0.5, 1, 0.5]


def test_a_32_bit_score_meets_the_threshold_it_was_meant_to_equal(tmp_path):
    traffic = scored(np.random.default_rng(6), 1, 300)
    traffic = replace(traffic, score=np.where(traffic.label, 0.7, 0.6).astype(np.float32))
    best = ask(traffic.config(tmp_path), time_of(24), plain=True).advice.recommended
    assert (best.threshold, *figures(best, "f1")) == (0.7, 1)


def test_multiclass_means_match_scikit_learn(tmp_path):
    rng = np.random.default_rng(7)
    scores, right = informative(rng, 600)
    guesses = rng.choice(list("abc"), 600)
    labels = np.where(right, guesses, rng.choice(list("abc"), 600))
    columns = {"score": scores, "guess": guesses, "label": labels}
    config = table(tmp_path, columns, predictions={"predicted": "guess"}, task="multiclass")
    for point in ask(config, candidates="0,0.4,0.8").advice.curve:
        answered = scores >= point.threshold
        assert figures(point, *BINARY) == by_scikit_learn(
            labels[answered], guesses[answered], average="macro"
        )
        assert figures(point, "coverage") == pytest.approx([answered.mean()])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("spread", [1e-14, 1e-3, 1, 1e9])
def test_there_is_a_threshold_between_any_two_scores(strict, spread):
    scores = np.unique(1 - np.random.default_rng(8).random(200) * spread)
    passing = np.searchsorted(scores, between(scores.copy(), strict), "right" if strict else "left")
    assert passing.tolist() == list(range(len(scores) + 1))


def test_thresholds_are_round_and_thinning_keeps_the_ends():
    assert between(np.array([0.1234, 0.4321, 0.4567]), strict=False).tolist() == [
        0.122,
        0.3,
        0.44,
        0.46,
    ]
    kept = thinned(np.arange(1001) / 1000, 13)
    assert {0, 1} <= set(kept) <= {tenth / 10 for tenth in range(11)}
