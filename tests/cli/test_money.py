"""Amounts and audits from the command line, beginning with `init`."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from tests.support import AT, ago, write_csv


def run(*arguments):
    return CliRunner().invoke(ontarget, arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def initialised(tmp_path, monkeypatch):
    """The lower half of the scores is passed and unlabelled. Each amount is its row's number."""
    monkeypatch.chdir(tmp_path)
    rows = [(f"p{i}", ago(minutes=i + 1), i / 200, i) for i in range(200)]
    write_csv(tmp_path / "scores.csv", "id,time,score,amount_usd", rows)
    write_csv(tmp_path / "reviews.csv", "id,label", [(f"p{i}", i % 2) for i in range(100, 200)])
    assert run("init", "scores.csv", "reviews.csv", "--threshold", "0.5").exit_code == 0


def test_init_proposes_the_amount():
    checked = json.loads(run("check", "--at", AT.isoformat(), "--format", "json").stdout)
    values = {m["metric"]: m["value"] for m in checked["measurements"] if m["window"] == "24h"}
    assert values["amount_precision"] == pytest.approx(
        sum(range(101, 200, 2)) / sum(range(100, 200))
    )
    assert values["missed_amount_per_day"] is None


def test_a_budget_above_the_rows_takes_them_all():
    printed = run("audit", "model", "--budget", "500", "--at", AT.isoformat())
    rows = list(csv.DictReader(io.StringIO(printed.stdout)))
    assert {row["id"]: row["chance"] for row in rows} == {f"p{i}": "1.0" for i in range(100)}
    assert "100 rows to label" in printed.stderr
