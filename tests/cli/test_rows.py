"""The command that a page prints runs as it stands, and lists the rows behind that page."""

import json
import shlex

import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from tests.alerts.test_details import AWKWARD, pages

DAY = 1440  # rows, since one is scored every minute


@pytest.fixture
def listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(page, output_format="json"):
        _, command, *words = shlex.split(page.details.rows_command)
        options = ["--format", output_format, "--limit", "5000"]
        result = CliRunner().invoke(ontarget, [command, *options, *words], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        if output_format != "json":
            return result.output
        return {int(row["id"]) for row in json.loads(result.output)["rows"]}

    return run


def test_a_segment_of_a_model_whose_name_starts_with_a_dash(tmp_path, listed):
    def row(i):
        return f"0.9,{int(i > 180 or i % 2)},{AWKWARD if i % 2 == 0 else 'FR'}"

    target = {"metric": "precision", "min": 0.85, "window": "24h", "by": "shop"}
    model = {"threshold": 0.5, "targets": [target]}
    page = pages(tmp_path, "score,label,shop", row, model, "-m")[AWKWARD]
    ids = listed(page)
    assert ids <= set(range(2, 181, 2))
    assert len(ids) >= int(page.details.confidence.split()[0]) > 0
    assert f"{len(ids)} false positives" in listed(page, "table")
    assert listed(page, "csv").startswith("id,time,score,label,predicted,shop")


def test_a_slice_of_which_one_value_has_no_rows(tmp_path, listed):
    where = {"shop": ["de", "FR", "NO"]}
    target = {"name": "p", "metric": "precision", "min": 0.9, "window": "24h", "where": where}
    model = {"threshold": 0.5, "targets": [target]}
    shops = ("DE", "FR", "US")
    page = pages(tmp_path, "score,label,shop", lambda i: f"0.9,0,{shops[i % 3]}", model)[None]
    assert {i % 3 for i in listed(page)} == {0, 1}


def test_one_class_of_many(tmp_path, listed):
    target = {"metric": "recall", "class": "fox", "min": 0.9, "window": "24h"}
    model = {"task": "multiclass", "predictions": {"predicted": "said"}, "targets": [target]}
    pairs = ("cat,cat", "fox,dog", "dog,fox")
    page = pages(tmp_path, "said,label", lambda i: pairs[i % 3], model)[None]
    assert {i % 3 for i in listed(page)} == {2}


def test_a_settled_window_of_a_regression(tmp_path, listed):
    model = {
        "task": "regression",
        "predictions": {"predicted": "said"},
        "labels": {"maturity": "24h"},
        "targets": [{"metric": "mae", "max": 1, "window": "24h"}],
    }
    page = pages(tmp_path, "said,label", lambda i: f"5,{0 if i >= DAY else ''}", model)[None]
    assert "--settled" in page.details.rows_command
    assert listed(page) == set(range(DAY, 2 * DAY))
