"""`ontarget compare` on every backend. Its intervals are checked against a bootstrap."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import f1_score

from monitor.core.errors import UserError
from monitor.core.times import micros
from monitor.evaluation.compare import compare_versions
from testbed.versions import Versions
from tests.backends.cases import ledger_only
from tests.support import AT, evaluate, find

NOISE = {"old": 0.3, "new": 0.15, "twin": 0.3}
VERSIONED = {"version": "version"}


def configured(backend, versions, scored=None, labelled=None, **model):
    settings = {"predictions": VERSIONED, "labels": {}, "windows": ["7d"]} | model
    scored = scored or versions.predictions(micros(AT))
    return backend(scored, labelled or versions.labels(), **settings)


def compared(config, a="old", b="new"):
    comparison = compare_versions(config, "m", a, b, AT)
    return comparison, {each.metric: each for each in comparison.metrics}


def assert_as_bootstrapped(row, difference_on, events):
    """`difference_on` takes how often each event is drawn."""
    draws = np.random.default_rng(0).poisson(1, (300, events))
    assert row.difference == pytest.approx(difference_on(np.ones(events)))
    margin = 1.96 * np.std([difference_on(each) for each in draws])
    assert 0.88 < (row.upper - row.difference) / margin < 1.25


@pytest.mark.parametrize("labels", [{}, {"chance": "chance"}])
def test_a_shadow_has_the_figures_of_check(backend, labels):
    versions = Versions(NOISE, 6000, seed=1, audited=0.3)
    model = {"predictions": VERSIONED | {"amount": "amount"}, "labels": labels}
    config = configured(backend, versions, costs={"fp": -5, "fn": {"per_amount": -1}}, **model)
    comparison, rows = compared(config)
    assert (comparison.paired, comparison.n) == (True, 6000)
    assert comparison.labelled == versions.labelled.sum()
    assert comparison.conclusion.finding == "better"
    checked = evaluate(config)
    assert {"precision", "recall", "amount_recall", "value_per_day"} <= set(rows)
    for metric, row in rows.items():
        values = [find(checked, metric, "7d", version).value for version in ("old", "new")]
        assert [row.a, row.b] == pytest.approx(values)
    mirrored, mirrored_rows = compared(config, "new", "old")
    assert mirrored.conclusion.finding == "worse"
    assert mirrored_rows["recall"].upper == pytest.approx(-rows["recall"].lower)


@ledger_only
@pytest.mark.parametrize("canary", [False, True])
def test_binary_intervals(backend, canary):
    versions = Versions({"old": 0.12, "new": 0.1}, 8000, seed=2, canary=canary)
    config = configured(backend, versions, predictions=VERSIONED | {"amount": "amount"})
    comparison, rows = compared(config)
    assert ("unpaired" in comparison.method) == canary != comparison.paired

    def recall(weights, place):
        positives = weights * versions.truth * ((versions.route == place) | (not canary))
        return np.average(list(versions.scores.values())[place] >= 0.5, weights=positives)

    for metric, amount in (("recall", 1), ("amount_recall", versions.amount)):
        assert_as_bootstrapped(
            rows[metric], lambda w, a=amount: recall(w * a, 1) - recall(w * a, 0), 8000
        )


def test_regression_intervals(backend):
    versions = Versions({"old": 0.12, "new": 0.1}, 2000, seed=3)
    model = {"predictions": VERSIONED | {"predicted": "score"}, "threshold": None}
    _, rows = compared(configured(backend, versions, task="regression", **model))
    errors = [abs(scores - versions.truth) for scores in versions.scores.values()]
    for metric, power in (("mae", 1), ("rmse", 2)):

        def difference(weights, power=power):
            old, new = (np.average(each**power, weights=weights) ** (1 / power) for each in errors)
            return new - old

        assert_as_bootstrapped(rows[metric], difference, 2000)


@ledger_only
def test_multiclass_intervals(backend):
    versions = Versions({"old": 0.1, "new": 0.05, "truth": 0.1}, 2000, seed=4)
    old, new, truth = (np.digitize(each, [0.2, 0.6]) for each in versions.scores.values())
    scored = versions.predictions(micros(AT)).append_column(
        "said", pa.array(np.concatenate([old, new, truth]))
    )
    labelled = pa.table({"id": np.arange(2000), "label": truth})
    model = {"predictions": VERSIONED | {"predicted": "said"}, "threshold": None}
    _, rows = compared(configured(backend, versions, scored, labelled, task="multiclass", **model))

    def f1(said, weights):
        return f1_score(truth, said, average="macro", sample_weight=weights)

    assert_as_bootstrapped(rows["f1"], lambda w: f1(new, w) - f1(old, w), 2000)


@ledger_only
def test_only_the_ids_that_both_scored_count(backend):
    versions = Versions(NOISE, 2000, seed=5)
    scored = versions.predictions(micros(AT))
    scored = scored.filter(np.arange(len(scored)) // 1000 != 3)  # the second half of `new`
    comparison, rows = compared(configured(backend, versions, scored))
    right = (versions.scores["old"] >= 0.5) == versions.truth
    assert (comparison.n, rows["accuracy"].a) == (1000, pytest.approx(right[:1000].mean()))


@ledger_only
def test_equal_versions_need_more_labels(backend):
    comparison, _ = compared(configured(backend, Versions(NOISE, 2000, seed=6)), "old", "twin")
    finding, sentence, more_labels = comparison.conclusion
    assert finding == "too_early"
    assert f"about {more_labels:,} more labels" in sentence


@ledger_only
def test_a_higher_threshold_is_a_trade_off(backend):
    threshold = {"by": "version", "values": {"twin": 0.8}, "default": 0.5}
    config = configured(backend, Versions(NOISE, 3000, seed=7), threshold=threshold)
    assert compared(config, "old", "twin")[0].conclusion.finding == "mixed"


@ledger_only
def test_without_an_audit_the_challenger_is_not_judged_on_the_champions_flags(backend):
    comparison, rows = compared(configured(backend, Versions(NOISE, 6000, seed=8, audited=0)))
    assert comparison.conclusion.finding == "unknown"
    assert rows["precision"].a is not None
    assert rows["precision"].b is None
    assert "never get a label" in rows["precision"].reason


@ledger_only
def test_a_wrong_name_or_period_gets_the_choices(backend):
    config = configured(backend, Versions(NOISE, 200, seed=9))
    for name, version, window, message in [
        ("n", "new", "7d", "choices are 'm'"),
        ("m", "nwe", "7d", "choices are 'new', 'old', 'twin'"),
        ("m", "old", "7d", "second version"),
        ("m", "new", "1m", "has no rows in the 1m"),
    ]:
        with pytest.raises(UserError, match=message):
            compare_versions(config, name, "old", version, AT, window)
