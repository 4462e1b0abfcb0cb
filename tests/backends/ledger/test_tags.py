"""A multilabel model's daemon and backtest give the figures of a fresh check."""

import json
from datetime import timedelta

import numpy as np
import pytest

from monitor.backends.ledger import backend
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from tests.backends.ledger.test_convergence import daemon
from tests.support import AT, ago, configure, evaluate, find, write_csv

TAGS = ["spam", "abuse", "scam"]


def write_batch(folder, name, count, scored=TAGS[:2]):
    rng = np.random.default_rng(count)
    predictions = []
    labels = []
    for index in range(count):
        minutes = int(rng.integers(60, 1200))
        scores = {tag: round(rng.random(), 2) for tag in scored}
        predictions.append((f"{name}{index}", ago(minutes=minutes), json.dumps(scores)))
        tags = json.dumps([tag for tag in TAGS if rng.random() < scores.get(tag, 0.3)])
        labels.append((f"{name}{index}", tags, ago(minutes=minutes - int(rng.integers(90)))))
    write_csv(folder / f"p-{name}.csv", "id,time,probs", predictions)
    write_csv(folder / f"l-{name}.csv", "id,label,known", labels)


def tagged(folder, threshold=0.5):
    return configure(
        folder,
        task="multilabel",
        threshold=threshold,
        predictions={"path": "p-*.csv", "probabilities": {"column": "probs"}},
        labels={"path": "l-*.csv", "time": "known", "maturity": "2h"},
    )


def gist(evaluation):
    return {
        (each.of_class, each.metric, field): getattr(each, field)
        for each in evaluation.measurements
        for field in ("value", "provisional", "n")
    }


def test_cycles_follow_new_rows_and_a_new_tag(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "FEWEST_ROWS_TO_AMEND", 0)
    config = tagged(tmp_path)
    amended = []
    with daemon(config, tmp_path / "data") as evaluator:
        for step, (count, scored) in enumerate([(500, TAGS[:2]), (30, TAGS[:2]), (31, TAGS)]):
            write_batch(tmp_path, f"b{step}-", count, scored)
            at = AT + timedelta(minutes=5 * step)
            version = evaluator.ledger.version
            found = evaluator.evaluate(at, advise=False)
            assert gist(found) == pytest.approx(gist(evaluate(config, at)))
            amended.append(evaluator.ledger.version == version + 1)
    assert amended == [False, True, False]
    assert find(found, "precision", of_class="scam").n > 0
    assert find(found, "coverage", of_class="scam").hits == 31
    assert found.rows["predictions"] == found.rows["labels_read"] == 561
    assert "label_without_prediction" not in found.left_out


def test_a_stored_ledger_takes_a_tag_s_new_threshold(tmp_path):
    write_batch(tmp_path, "a", 200)
    for own in (0.3, 0.8):
        config = tagged(tmp_path, {"by": "class", "values": {"spam": own}, "default": 0.5})
        with daemon(config, tmp_path / "data") as evaluator:
            found = evaluator.evaluate(AT, advise=False)
        assert gist(found) == pytest.approx(gist(evaluate(config)))


def test_a_backtest_gives_each_tag_s_figures(tmp_path):
    write_batch(tmp_path, "a", 300)
    config = tagged(tmp_path)
    times = [AT - timedelta(hours=4), AT]
    with evaluators(config) as models:
        replayed = backtest(models["m"], times, "figures", id).evaluations
    for at, found in zip(times, replayed, strict=True):
        assert gist(found) == pytest.approx(gist(evaluate(config, at)))
