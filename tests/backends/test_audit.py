"""`ontarget audit`, and the listing of rows that it rests on, on every backend."""

import csv
import io

import numpy as np
import pytest

from monitor.core.errors import UserError
from monitor.evaluation.audit import choose_audit
from monitor.views.documents.audit import as_csv
from tests.backends.cases import Rows, ledger_only, on_ledger
from tests.support import AT, ago, configure, evaluate, write_csv


@pytest.fixture(scope="module")
def rows():
    rows = Rows(count=8000, days=2)
    rows.usd = rows.rng.lognormal(3, 1.5, len(rows.ids)) * rows.some(0.9)
    rows.given = rows.score >= 0.5
    return rows


def audit(config, budget=500):
    return choose_audit(config, "m", AT, "24h", budget)


def places(chosen):
    return np.array([int(row.id.removeprefix("p-")) for row in chosen.rows])


def test_each_backend_draws_the_same_fair_sample(backend, rows, tmp_path):
    tables = rows.predictions(usd=rows.usd), rows.labels()
    model = {"predictions": {"amount": "usd"}}
    chosen = audit(backend(*tables, **model))
    assert chosen == audit(on_ledger(tmp_path, *tables, **model))
    wanted = (rows.age < 24) & ~rows.given  # not the flagged rows whose review is still to come
    assert wanted[places(chosen)].all()
    assert [row.score for row in chosen.rows] == list(rows.score[places(chosen)])
    assert len(chosen.rows) == pytest.approx(500, rel=0.12)
    weights = np.array([1 / row.chance for row in chosen.rows])
    assert weights.sum() == pytest.approx(wanted.sum(), rel=0.12)
    assert weights @ rows.usd[places(chosen)] == pytest.approx(rows.usd[wanted].sum(), rel=0.1)


@ledger_only
@pytest.mark.parametrize(
    ("metric", "least", "most"), [("recall", 0.6, 1.5), ("amount_recall", 3, 9)]
)
def test_the_targets_say_whether_large_amounts_are_favoured(backend, rows, metric, least, most):
    model = {"predictions": {"amount": "usd"}, "targets": [{"metric": metric, "min": 0.5}]}
    chosen = audit(backend(rows.predictions(usd=rows.usd), rows.labels(), **model), 300)
    assert least < rows.usd[places(chosen)].mean() / rows.usd.mean() < most


@ledger_only
@pytest.mark.parametrize("direction", [1, -1])
def test_scores_that_are_no_probabilities_guide_it_too(backend, rows, direction):
    model = {"threshold": direction * 500, "lower_is_positive": direction < 0}
    chosen = audit(
        backend(rows.predictions(score=direction * 1000 * rows.score), rows.labels(), **model)
    )
    by_score = sorted(chosen.rows, key=lambda row: direction * row.score)
    assert direction * by_score[-1].score > 450
    assert by_score[-1].chance > 1.5 * by_score[0].chance


@ledger_only
def test_labels_that_come_back_do_not_change_the_draw(backend, rows):
    model = {"labels": {"chance": "chance", "maturity": "0s"}}
    chance = np.ones(len(rows.ids))
    first = audit(backend(rows.predictions(), rows.labels(chance=chance), **model))
    chance[places(first)[:100]] = [row.chance for row in first.rows[:100]]
    labels = rows.labels(rows.given | (chance < 1), chance=chance)
    second = audit(backend(rows.predictions(), labels, **model))
    assert (second.rows, second.already_labelled) == (first.rows[100:], 100)


def scored(folder, header, ids, **model):
    rows = [(*each, ago(hours=1), 0.1) for each in ids]
    return write_csv(folder / "scores.csv", f"{header}time,score", rows) | model


@pytest.mark.parametrize("columns", [["id"], ["shop", "id"]])
def test_ids_stay_text_in_a_spreadsheet_and_join_again(tmp_path, columns):
    ids = ["=1+1", "@me", "+44", "-x", "-7", "007", 'a,"b"', "'=2", "'tis", "é"]
    header = ",".join(columns) + ","
    predictions = scored(tmp_path, header, [[each] * len(columns) for each in ids], id=columns)
    labels = write_csv(tmp_path / "labels.csv", f"{header}label", []) | {"id": columns}
    config = configure(tmp_path, predictions=predictions, labels=labels)
    written = list(csv.DictReader(io.StringIO(as_csv(audit(config), columns))))
    assert {row["id"] for row in written if row["id"][0] in "=+-@"} == {"-7"}
    answers = [[*(row[name] for name in columns), 0] for row in written]
    write_csv(tmp_path / "labels.csv", f"{header}label", answers)
    assert evaluate(config).rows["labelled"] == len(ids)


def test_rows_without_ids_are_refused(tmp_path):
    predictions = scored(tmp_path, "label,", [[""], [""]])
    with pytest.raises(UserError, match=r"predictions\.id"):
        audit(configure(tmp_path, predictions=predictions))
