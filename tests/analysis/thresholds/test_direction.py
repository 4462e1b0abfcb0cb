"""With `lower_is_positive`, everything mirrors a model of the opposite scores."""

from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import (
    average_precision_score,
    brier_score_loss,
    precision_score,
    roc_auc_score,
)

from monitor.backends.ledger.store import Ledgers
from monitor.config.checks import check_model
from monitor.config.model import Model
from monitor.evaluation.evaluator import Evaluator, evaluate_once
from monitor.sources.databases.connections import Connections
from monitor.views import words
from tests.analysis.thresholds.asking import ask, figures, informative, table
from tests.support import AT, PRECISION_90, evaluate, find, values

METRICS = "precision", "recall", "coverage"


@pytest.fixture
def rows():
    """The chance of being negative, and the label."""
    scores, labels = informative(np.random.default_rng(1), 2000, decimals=2)
    return (1 - scores).round(2), labels


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("threshold", [0.3, {"column": "cut"}])
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_scores_up_to_the_threshold_are_positive(tmp_path, rows, strict, threshold, kind):
    scores, labels = rows
    columns = {"score": scores.astype(kind), "label": labels, "cut": np.full(len(scores), 0.3)}
    found = evaluate(
        table(tmp_path, columns, threshold=threshold, strict=strict, lower_is_positive=True)
    )
    flagged = scores < 0.3 if strict else scores <= 0.3
    assert values(found, "precision", "flag_rate") == pytest.approx(
        [precision_score(labels, flagged), flagged.mean()]
    )
    areas = [roc_auc_score(labels, -scores), average_precision_score(labels, -scores)]
    assert values(found, "roc_auc", "average_precision") == pytest.approx(areas)
    assert find(found, "brier").value == pytest.approx(brier_score_loss(labels, 1 - scores))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("both_cuts", [False, True])
def test_the_sweep_mirrors_that_of_the_opposite_scores(tmp_path, rows, strict, both_cuts):
    scores, labels = rows

    def advice(sign):
        cuts = {"threshold": sign * 0.3, "negative_below": sign * 0.6, "strict": strict}
        config = table(
            tmp_path, {"score": sign * scores, "label": labels}, lower_is_positive=sign > 0, **cuts
        )
        return ask(config, require=("precision>=0.85", "accuracy>=0.7"), both_cuts=both_cuts).advice

    lower, higher = advice(1), advice(-1)
    assert 0 < lower.recommended.threshold < 0.3
    for ours, theirs in [(lower.live, higher.live), (lower.recommended, higher.recommended)]:
        assert (ours.threshold, ours.negative_below) == (-theirs.threshold, -theirs.negative_below)
        assert figures(ours, *METRICS) == pytest.approx(figures(theirs, *METRICS))
    assert lower.curve == tuple(sorted(lower.curve, key=lambda point: point.threshold))
    for point in lower.curve:
        flagged = scores < point.threshold if strict else scores <= point.threshold
        assert figures(point, "flag_rate") == pytest.approx([flagged.mean()])


def test_a_page_gives_thresholds_in_the_users_scale(tmp_path, rows):
    scores, labels = rows
    model = {
        "threshold": 0.4,
        "negative_below": 0.6,
        "targets": [PRECISION_90],
        "lower_is_positive": True,
    }
    found = evaluate_once(
        table(tmp_path, {"score": scores, "label": labels}, **model), AT, advise=True
    )["m"]
    [verdict] = found.verdicts
    assert words.setting(found).startswith("threshold 0.4, negative above 0.6")
    assert "at threshold 0.4." in verdict.reason
    assert verdict.advice.startswith(f"Threshold {found.advice.recommended.threshold} ")
    assert precision_score(labels, scores <= found.advice.recommended.threshold) > 0.9


def test_a_stored_ledger_follows_a_change_of_direction(tmp_path):
    for lower, precision in [(False, 0), (True, 1)]:
        if not lower:
            config = table(tmp_path, {"score": [0.1, 0.9], "label": [1, 0]})
        model = config.models["m"].model_copy(update={"lower_is_positive": lower})
        config = config.model_copy(update={"models": {"m": model}})
        with (
            closing(Ledgers(tmp_path / "data", config.memory)) as ledgers,
            closing(Connections(config)) as connections,
        ):
            found = Evaluator("m", config, ledgers, connections).evaluate(AT, advise=False)
        assert find(found, "precision").value == precision


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 0.5, "negative_below": 0.2}, "must not be below the threshold"),
        ({"predictions": {"path": "p.csv", "predicted": "guess"}}, "needs scores"),
    ],
)
def test_settings_that_contradict_the_direction_are_refused(settings, message):
    model = Model.model_validate(
        {"predictions": {"path": "p.csv"}, "lower_is_positive": True} | settings
    )
    [problem] = check_model(model, {}, {})
    assert message in problem.message
