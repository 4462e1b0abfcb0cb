"""`init` proposes `chance` and `observable`, and `check --explain` shows what they did."""

from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from monitor.cli import ontarget
from tests.backends.cases import Rows
from tests.support import AT, ago, write_csv

ROWS = Rows(600, labelled=0.5)
SCORED = [(i, ago(hours=ROWS.age[i]), round(ROWS.score[i], 4)) for i in range(600)]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def proposed(*files):
    result = CliRunner().invoke(ontarget, ["init", *files, "--threshold", "0.5"])
    assert result.exit_code == 0, result.output
    [model] = yaml.safe_load(Path("ontarget.yaml").read_text())["models"].values()
    return model


def test_blocked_payments():
    chances = [1 if score < 0.5 else 0.5 for *_, score in SCORED]
    seen = [chance == 1 or bool(ROWS.given[i]) for i, chance in enumerate(chances)]
    rows = [(*row, seen[i], chances[i]) for i, row in enumerate(SCORED)]
    write_csv(Path("scores.csv"), "id,time,score,let_through,let_through_chance", rows)
    write_csv(
        Path("chargebacks.csv"), "id", [(i,) for i in range(600) if seen[i] and ROWS.truth[i]]
    )
    described = proposed("scores.csv", "chargebacks.csv")["predictions"]
    assert (described["observable"], described["chance"]) == ("let_through", "let_through_chance")
    output = CliRunner().invoke(ontarget, ["check", "--explain", "--at", AT.isoformat()]).output
    assert f"{seen.count(False)}  cannot show their outcome" in output
    assert f"{chances.count(0.5)}  had a chance under 1" in output


def test_audits_with_a_chance():
    write_csv(Path("scores.csv"), "id,time,score", SCORED)
    audits = [(i, ROWS.truth[i], 0.5) for i in range(600) if ROWS.given[i]]
    write_csv(Path("labels.csv"), "id,label,chance", audits)
    assert proposed("scores.csv", "labels.csv")["labels"]["chance"] == "chance"


def test_the_only_score_is_not_taken_for_a_chance():
    rows = [(*row, ROWS.truth[i]) for i, row in enumerate(SCORED) if row[2]]
    write_csv(Path("scores.csv"), "id,time,review_probability,label", rows)
    described = proposed("scores.csv")["predictions"]
    assert described["score"] == "review_probability"
    assert "chance" not in described


@pytest.mark.parametrize(("customers", "entity"), [(150, "customer_id"), (30, None)])
def test_a_customer_with_several_rows_is_the_entity(customers, entity):
    rows = [(*row, ROWS.truth[i], f"c{i % customers}") for i, row in enumerate(SCORED)]
    write_csv(Path("scores.csv"), "id,time,score,label,customer_id", rows)
    assert proposed("scores.csv")["predictions"].get("entity") == entity
    output = CliRunner().invoke(ontarget, ["check", "--explain", "--at", AT.isoformat()]).output
    assert ("share their customer_id" in output) == bool(entity)
