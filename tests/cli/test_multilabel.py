"""The commands, on a model with two tags."""

import json

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from sklearn.metrics import precision_score

from monitor.cli import ontarget
from tests.support import AT, ago, write_csv

RANDOM = np.random.default_rng(4)
SCORES = RANDOM.random((2000, 2)).round(3)
TRUTH = RANDOM.random((2000, 2)) < SCORES ** [1, 3]
TAGS = np.array(["spam", "abuse"])


def run(*arguments):
    result = CliRunner().invoke(ontarget, arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_json(*arguments):
    return json.loads(run(*arguments, "--at", AT.isoformat(), "--format", "json"))


@pytest.fixture(autouse=True)
def initialised(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        (f"p{index}", ago(seconds=30 * index + 1), *scores, json.dumps(TAGS[truth].tolist()))
        for index, (scores, truth) in enumerate(zip(SCORES, TRUTH, strict=True))
    ]
    write_csv(tmp_path / "log.csv", "id,time,p_spam,p_abuse,tags", rows)
    run("init", "log.csv", "--threshold", "0.5")


def test_init_finds_the_tags_and_their_scores(tmp_path):
    model = yaml.safe_load((tmp_path / "ontarget.yaml").read_text())["models"]["model"]
    assert (model["task"], model["labels"]["label"]) == ("multilabel", "tags")
    assert model["predictions"]["probabilities"] == {"spam": "p_spam", "abuse": "p_abuse"}


def test_a_requirement_may_name_a_tag():
    found = as_json("thresholds", "model", "--plain", "--require", "precision[abuse]>=0.7")
    threshold = found["recommended"]["threshold"]
    assert precision_score(TRUTH[:, 1], SCORES[:, 1] >= threshold) == pytest.approx(0.71, abs=0.01)


def test_rows_are_listed_for_one_tag_with_their_own_ids():
    found = as_json("rows", "model", "--outcome", "fp", "--class", "abuse", "--limit", "2000")
    wrong = np.flatnonzero((SCORES[:, 1] >= 0.5) & ~TRUTH[:, 1])
    assert {row["id"] for row in found["rows"]} == {f"p{index}" for index in wrong}
    assert found["total"] == len(wrong)
