"""A target judges the segment values that the figures fold into (other)."""

from datetime import timedelta

import numpy as np
import pytest

from monitor.backends import folding
from monitor.backends.ledger import backend
from monitor.core.results import OpenAlerts, Subject
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluate_once, evaluators
from tests.analysis.thresholds.asking import ask
from tests.backends.ledger.test_convergence import daemon, gist
from tests.support import AT, PRECISION_90, ago, configure, evaluate, find, write_csv

HEADER = "id,time,score,label,shop"
NEW_SHOP = Subject("precision_24h_by_shop", "shop", "new")


def shops(folder, target=PRECISION_90, count=260):
    """Healthy shops of 130 flags each, over the last day."""
    rng = np.random.default_rng(1)
    rows = [
        (i, ago(hours=rng.uniform(0, 24)), 0.9, int(rng.random() < 0.97), i % count)
        for i in range(130 * count)
    ]
    write_csv(folder / "p0.csv", HEADER, rows)
    return configure(folder, predictions={"path": "p*.csv"}, targets=[target | {"by": "shop"}])


def new_shop(folder, ids, label=0, name="p1.csv"):
    write_csv(
        folder / name, HEADER, [(f"n{i}", ago(minutes=1 + i), 0.6, label, "new") for i in ids]
    )


def breached(evaluation):
    return {verdict.subject for verdict in evaluation.verdicts if verdict.status == "breached"}


@pytest.mark.parametrize(
    "target", [PRECISION_90, {"metric": "brier", "max": 0.25}], ids=lambda each: each["metric"]
)
def test_a_new_value_that_is_all_wrong_pages_and_adds_one_series(tmp_path, target):
    config = shops(tmp_path, target)
    healthy = evaluate(config)
    assert not breached(healthy)
    new_shop(tmp_path, range(80))
    found = evaluate(config)
    assert {subject.segment_value for subject in breached(found)} == {"new"}
    assert len(found.verdicts) == len(healthy.verdicts) + 1 == 203
    assert len({each.segment_value for each in found.measurements if each.segment}) == 201
    assert find(found, "flag_rate", segment="(other)").n == 60 * 130 + 80


def test_the_advice_mends_a_folded_value(tmp_path):
    config = shops(tmp_path, {"metric": "false_positives", "max": 30})
    new_shop(tmp_path, range(80))
    found = evaluate_once(config, AT, advise=True)["m"]
    [verdict] = [each for each in found.verdicts if each.subject.segment_value == "new"]
    assert verdict.advice
    assert not any("could not be worked out" in note for note in found.notes)
    assert ask(config).advice.reason


def test_a_value_is_judged_from_the_cycle_in_which_it_has_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "FEWEST_ROWS_TO_AMEND", 0)
    config = shops(tmp_path)
    new_shop(tmp_path, range(3))
    with daemon(config, tmp_path / "data") as evaluator:
        assert not breached(evaluator.evaluate(AT, advise=False))
        new_shop(tmp_path, range(3, 80), name="p2.csv")
        version, found = evaluator.ledger.version, evaluator.evaluate(AT, advise=False)
        assert evaluator.ledger.version == version + 1
        assert [each.measurement.n for each in found.verdicts if each.subject == NEW_SHOP] == [80]
        assert gist(found) == pytest.approx(gist(evaluate(config)))
        new_shop(tmp_path, range(3), label=1)
        new_shop(tmp_path, range(3, 80), label=1, name="p2.csv")
        mended = evaluator.evaluate(AT, OpenAlerts(frozenset([NEW_SHOP])), advise=False)
    assert [each.status for each in mended.verdicts if each.subject == NEW_SHOP] == ["met"]


def test_a_backtest_pages_for_a_folded_value(tmp_path):
    config = shops(tmp_path)
    new_shop(tmp_path, range(80))
    with evaluators(config) as models:
        fired = backtest(models["m"], [AT - timedelta(hours=2), AT], "alerts", id).alerts
    assert [past.alert.fired_at for past in fired if past.alert.key.segment_value == "new"] == [AT]


def test_values_past_the_limit_are_named_in_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr(folding, "MOST_FOLDED_VALUES", 10)
    assert any("beyond the 210 busiest" in note for note in evaluate(shops(tmp_path)).notes)
