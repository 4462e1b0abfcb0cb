from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest
from sklearn import metrics as oracle

from testbed.scored import scored
from testbed.traffic import NEVER, time_of
from tests.analysis.thresholds.asking import ask, figures, informative, table
from tests.support import PRECISION_90


@pytest.mark.parametrize("rows", [40, 20_000])
def test_small_inputs_get_the_exact_optimum(tmp_path, rows):
    scores, labels = informative(np.random.default_rng(rows), rows, decimals=9)
    config = table(tmp_path, {"score": scores, "label": labels})
    precision, recall, _ = oracle.precision_recall_curve(labels, scores)
    best = ask(config, plain=True).advice.recommended
    assert figures(best, "f1") == pytest.approx(
        [np.nanmax(2 * precision * recall / (precision + recall))], abs=1e-12
    )
    best = ask(
        config, plain=True, maximize="recall", require=("precision>=80%",)
    ).advice.recommended
    assert figures(best, "recall") == pytest.approx([recall[precision >= 0.8].max()], abs=1e-12)
    assert oracle.recall_score(labels, scores >= best.threshold) == pytest.approx(
        figures(best, "recall")[0]
    )


def test_both_cuts_give_the_widest_coverage(tmp_path):
    scores, labels = informative(np.random.default_rng(1), 300, decimals=2)
    config = table(tmp_path, {"score": scores, "label": labels}, threshold=0.9, negative_below=0.02)
    cuts, widest = np.append(np.unique(scores), 2), 0
    for low, high in combinations_with_replacement(cuts, 2):
        answered = (scores >= high) | (scores < low)
        if answered.any() and ((scores >= high) == labels)[answered].mean() >= 0.85:
            widest = max(widest, answered.mean())
    both, one = (
        ask(config, plain=True, require=("accuracy>=0.85",), both_cuts=each).advice
        for each in (True, False)
    )
    assert figures(both.recommended, "coverage") == pytest.approx([widest])
    assert one.recommended.negative_below == 0.02
    assert figures(one.recommended, "coverage")[0] < widest


def test_confidence_stands_back_from_the_edge(tmp_path):
    scores, labels = informative(np.random.default_rng(2), 5000)
    config = table(tmp_path, {"score": scores, "label": labels}, targets=[PRECISION_90])
    plain, safe = (ask(config, maximize="recall", plain=each).advice for each in (True, False))
    assert (
        plain.recommended.figures["precision"].lower
        < 0.9
        < safe.recommended.figures["precision"].lower
    )
    assert "would meet every target with 95% confidence" in safe.reason


def test_bursts_take_more_evidence(tmp_path):
    traffic = scored(np.random.default_rng(3), 1, 10_000)
    copied = traffic.only(np.repeat(np.arange(len(traffic.time)), 10))
    asked = {"at": time_of(24), "maximize": "recall", "require": ("precision>=0.85",)}
    once, tenfold = (
        ask(each.config(tmp_path), **asked).advice.recommended for each in (traffic, copied)
    )
    # More independent rows would allow a lower precision.
    # Copies buy nothing, and cost the design effect's margin.
    assert 0 <= figures(tenfold, "precision")[0] - figures(once, "precision")[0] < 0.02


def test_it_says_which_requirement_blocks_and_how_near_the_best_comes(tmp_path):
    config = table(tmp_path, {"score": [0.9, 0.8, 0.6, 0.4, 0.3, 0.2], "label": [1, 1, 0, 1, 1, 0]})
    advice = ask(config, plain=True, require=("precision>=0.9", "recall>=0.9")).advice
    assert advice.recommended is None
    assert advice.reason == (
        "No threshold meets precision at least 90.0% together with the other requirements."
        " The nearest is 0.3, which gives 80.0% on 5 rows."
    )
    advice = ask(config, require=("recall>=0.1", "precision>=0.9")).advice
    assert advice.reason.startswith(
        "No threshold meets precision at least 90.0%, with 95% confidence."
    )


@pytest.mark.parametrize("floor", [0.5, 0.3])
@pytest.mark.parametrize("objective", ["recall", "flag_rate", None])
def test_scores_without_labels_are_never_recommended(tmp_path, floor, objective):
    scores, labels = informative(np.random.default_rng(4), 4000)
    config = table(tmp_path, {"score": scores, "label": np.where(scores >= floor, labels, None)})
    advice = ask(config, plain=True, maximize=objective, require=("flagged_per_day<=4000",)).advice
    assert floor - 0.005 <= advice.recommended.threshold <= floor + 0.01
    assert figures(advice.curve[0], "precision", "recall", "flag_rate") == [None, None, 1]
    flagged = scores >= advice.recommended.threshold
    assert figures(advice.recommended, "precision") == pytest.approx(
        [labels[flagged].mean()], abs=0.01
    )


def test_a_sliver_of_scores_without_labels_is_not_crossed(tmp_path):
    scores, labels = informative(np.random.default_rng(5), 4000)
    config = table(
        tmp_path, {"score": scores, "label": np.where(abs(scores - 0.3) > 0.003, labels, None)}
    )
    assert 0.3 < ask(config, plain=True, maximize="recall").advice.recommended.threshold < 0.31


def test_a_requirement_that_labels_cannot_give_blocks_with_the_cause(tmp_path):
    scores, labels = informative(np.random.default_rng(6), 1000)
    config = table(tmp_path, {"score": scores, "label": np.where(scores >= 0.5, labels, None)})
    advice = ask(config, require=("recall>=0.5",)).advice
    assert advice.recommended is None
    assert (
        "recall at least 50.0% cannot be judged. No unflagged rows ever get a label"
        in advice.reason
    )


def test_every_segment_must_meet_its_target_but_those_too_thin_to_tell(tmp_path):
    rng = np.random.default_rng(7)
    country = np.repeat(["US", "BR", "VA"], [6000, 3000, 6])
    scores = rng.random(len(country))
    labels = rng.random(len(country)) < np.where(country == "BR", scores**2, scores)
    target = {"metric": "precision", "min": 0.8, "by": "country"}
    advice = ask(
        table(tmp_path, {"score": scores, "label": labels, "country": country}, targets=[target])
    ).advice
    assert 0.8 < labels[(country == "BR") & (scores >= advice.recommended.threshold)].mean() < 0.88
    assert advice.reason.endswith("There are too few labels to be sure of country VA.")


def test_a_long_tail_of_small_segments_does_not_block_but_a_large_bad_one_does(tmp_path):
    rng = np.random.default_rng(13)
    (scores, labels), country = informative(rng, 20_000), rng.zipf(1.5, 20_000)

    def advised(labels):
        columns = {"score": scores, "label": labels, "country": country}
        config = table(tmp_path, columns, predictions={"segments": ["country"]})
        return ask(config, require=("precision by country>=0.75",)).advice

    assert 0.5 < advised(labels).recommended.threshold < 0.85
    assert (
        "for country 2 and can promise"
        in advised(np.where(country == 2, rng.random(20_000) < 0.65, labels)).reason
    )


def test_a_class_can_be_required(tmp_path):
    rng = np.random.default_rng(8)
    guesses, scores = rng.choice(["cat", "dog"], 2000), rng.random(2000)
    right = (guesses == "dog") | (rng.random(2000) < scores)
    columns = {"score": scores, "guess": guesses, "label": np.where(right, guesses, "dog")}
    config = table(tmp_path, columns, predictions={"predicted": "guess"}, task="multiclass")
    best = ask(config, plain=True, require=("precision[cat]>=0.9",)).advice.recommended
    cats = guesses == "cat"
    assert figures(best, "coverage") == [
        max(
            (scores >= s).mean()
            for s in scores
            if s <= scores[cats].max() and right[cats & (scores >= s)].mean() >= 0.9
        )
    ]


def test_a_volume_target_is_held_to_its_own_window(tmp_path):
    rng = np.random.default_rng(9)
    traffic = scored(rng, 7, 8000)
    traffic = traffic.only((traffic.time > 144) | (rng.random(len(traffic.time)) < 0.2))
    config = traffic.config(tmp_path, targets=[{"metric": "flagged_per_day", "max": 200}])
    best = ask(config, time_of(168), window="7d", plain=True, maximize="recall").advice.recommended
    assert 190 <= (traffic.score[traffic.time > 144] >= best.threshold).sum() <= 200


def test_a_short_history_does_not_dilute_the_flags_per_day(tmp_path):
    traffic = scored(np.random.default_rng(10), 2.5, 3000)
    advice = ask(traffic.config(tmp_path), time_of(60), window=None).advice
    assert advice.window == "60h"
    assert figures(advice.live, "flagged_per_day") == pytest.approx(
        [traffic.flagged.sum() / 2.5], rel=0.001
    )


def test_old_rows_do_not_make_a_lower_threshold_look_better_after_a_drop(tmp_path):
    rng = np.random.default_rng(11)
    traffic = scored(rng, 20, 6000, separation=lambda hours: np.where(hours > 400, 2.5, 3.4))
    traffic = traffic.delayed(np.where(traffic.flagged, 1, 120))
    advice = ask(traffic.config(tmp_path), time_of(480), require=("precision>=0.8",)).advice
    fresh = (traffic.time > 400) & (traffic.score >= advice.recommended.threshold)
    assert traffic.label[fresh].mean() > 0.8


def test_with_no_labels_there_is_no_advice(tmp_path):
    traffic = scored(np.random.default_rng(12), 1, 500)
    traffic = replace(traffic, known=np.full(len(traffic.time), NEVER))
    advice = ask(traffic.config(tmp_path), time_of(24)).advice
    assert advice.recommended is None
    assert "No prediction has a label yet." in advice.reason
