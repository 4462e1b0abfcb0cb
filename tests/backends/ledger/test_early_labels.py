"""A label that is dated long before its id was scored belongs to an earlier user of the id."""

from datetime import timedelta

import pytest

from monitor.backends.ledger import backend
from monitor.evaluation.backtest import backtest
from monitor.evaluation.evaluator import evaluators
from monitor.evaluation.explain import explain
from monitor.views.explain import explanation
from tests.backends.ledger.test_convergence import daemon, gist
from tests.support import AT, ago, configure, evaluate, find, write_csv


def model(folder, scored, labelled, predictions=None, **labels):
    """Rows are (id, days ago, version) and (id, label, days ago). Every prediction is a flag."""
    scored = [(ident, ago(days=days), 0.9, build) for ident, days, build in scored]
    labelled = [(ident, label, ago(days=days)) for ident, label, days in labelled]
    write_csv(folder / "p0.csv", "id,time,score,build", scored)
    write_csv(folder / "l.csv", "id,label,known", labelled)
    labels = {"path": "l.csv", "time": "known", "maturity": "1h"} | labels
    return configure(folder, predictions={"path": "p*.csv"} | (predictions or {}), labels=labels)


VERSIONS, LATEST, SEPARATE = {"version": "build"}, {"repeats": "latest"}, {"repeats": "separate"}
NEW, AGAIN, NEW_VERSION = (
    [(1, 0.5, "a")],
    [(1, 11, "a"), (1, 0.5, "a")],
    [(1, 11, "a"), (1, 0.5, "b")],
)


@pytest.mark.parametrize(
    ("scored", "settings", "label_age", "joined"),
    [
        (NEW, {}, 10, False),
        (NEW, {}, 1.49, True),
        (NEW, {}, 1.51, False),
        (NEW, VERSIONS, 10, False),
        (NEW, LATEST, 10, False),
        (NEW, SEPARATE, 10, False),
        (AGAIN, {}, 10, False),
        (AGAIN, VERSIONS, 10, False),
        (AGAIN, LATEST, 10, True),
        (AGAIN, LATEST, 20, False),
        (NEW_VERSION, VERSIONS, 10, True),
        ([*NEW_VERSION, (1, 0.49, "b")], VERSIONS, 10, True),
        (NEW_VERSION, VERSIONS, 20, False),
    ],
)
def test_which_labels_are_too_early(tmp_path, scored, settings, label_age, joined):
    config = model(tmp_path, [*scored, (2, 0.5, "a")], [(1, 0, label_age), (2, 1, 0.4)], settings)
    found = evaluate(config)
    assert find(found, "precision").provisional == (0.5 if joined else 1)
    assert found.left_out.get("label_before_prediction", 0) == (not joined)
    assert "label_without_prediction" not in found.left_out
    assert any("labels.known_in_advance" in note for note in found.notes) == (not joined)
    with evaluators(config) as models:
        replayed = backtest(models["m"], [AT - timedelta(days=2), AT], "figures", id).evaluations[
            -1
        ]
    assert find(replayed, "precision").provisional == find(found, "precision").provisional


@pytest.mark.parametrize("settings", [{}, VERSIONS, LATEST, SEPARATE])
@pytest.mark.parametrize("label_age", [10, 400])
def test_a_golden_set_keeps_its_labels_however_old(tmp_path, settings, label_age):
    rows = (
        [(1, 0.6, "a"), (1, 0.5, "a"), (2, 0.6, "a"), (2, 0.5, "a")],
        [(1, 0, label_age), (2, 1, label_age)],
    )
    unsaid = evaluate(model(tmp_path, *rows, settings))
    assert any("labels.known_in_advance" in note for note in unsaid.notes)
    config = model(tmp_path, *rows, settings, known_in_advance=True)
    with evaluators(config) as models:
        replayed = backtest(models["m"], [AT - timedelta(days=2), AT], "figures", id).evaluations[
            -1
        ]
    for found in (evaluate(config), replayed):
        assert (find(found, "precision").value, find(found, "labelled_share").value) == (0.5, 1)


def test_the_ids_own_label_is_no_correction_of_the_earlier_one(tmp_path):
    config = model(tmp_path, NEW, [(1, 0, 12), (1, 0, 10), (1, 1, 0.1)])
    with evaluators(config) as models:
        before, after = backtest(
            models["m"], [AT - timedelta(days=0.2), AT], "figures", id
        ).evaluations
        assert models["m"].ledger.db.execute(
            "SELECT label, mistaken_for FROM joined"
        ).fetchall() == [(1, None)]
    assert [find(each, "labelled_share").provisional for each in (before, after)] == [0, 1]


def test_ids_that_start_again_between_two_cycles_get_no_old_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "FEWEST_ROWS_TO_AMEND", 0)
    scored = [(i, 0.5, "a") for i in range(100, 200)]
    config = model(
        tmp_path, scored, [(i, int(i >= 100), 0.4 if i >= 100 else 10) for i in range(200)]
    )
    with daemon(config, tmp_path / "data") as evaluator:
        evaluator.evaluate(AT, advise=False)
        write_csv(tmp_path / "p1.csv", "id,time,score", [(i, ago(hours=2), 0.9) for i in range(20)])
        version, found = evaluator.ledger.version, evaluator.evaluate(AT, advise=False)
        assert evaluator.ledger.version == version + 1
    assert find(found, "precision").provisional == 1
    assert gist(found) == pytest.approx(gist(evaluate(config)))


def test_explain_shows_an_early_label(tmp_path):
    lines = explanation(explain(model(tmp_path, NEW, [(1, 0, 10)]), AT))
    assert "set `known_in_advance`\n                e.g. id '1'" in lines


def test_an_early_label_that_is_not_understood_casts_no_doubt_on_the_row(tmp_path):
    scored = [(ident, 0.5, "a") for ident in range(3)]
    config = model(
        tmp_path, scored, [(0, "unsure", 10), (1, 0, 0.4), (2, 1, 0.4)], positive="1", negative="0"
    )
    with evaluators(config) as models:
        models["m"].evaluate(AT, advise=False)
        assert models["m"].ledger.db.execute(
            "SELECT count(*) FROM joined WHERE unusable > 0"
        ).fetchall() == [(0,)]
