"""`init` on votes, and on labels that say right or wrong."""

import pytest
import yaml
from click.testing import CliRunner

from monitor.cli import ontarget
from monitor.config.load import load_config
from tests.support import ago, evaluate, find, write_csv

ROWS = range(300)


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Gives the model's settings, and its evaluation."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(ontarget, ["init", "--name", "m", *arguments])
        assert result.exit_code == 0, (result.output, result.exception)
        path = tmp_path / "ontarget.yaml"
        return yaml.safe_load(path.read_text())["models"]["m"], evaluate(load_config(path))

    return run


@pytest.mark.parametrize(("votes", "expected"), [("110", 1), ("10", 0)])
def test_votes_get_a_majority_and_corrections_do_not(tmp_path, init, votes, expected):
    scores = [(row, ago(minutes=10 + row / 10), 0.6 + row / 1000) for row in ROWS]
    cast = [
        (row, vote, f"r{turn}", ago(minutes=5 - turn))
        for row in ROWS
        for turn, vote in enumerate(votes)
    ]
    write_csv(tmp_path / "scores.csv", "id,time,score", scores)
    write_csv(tmp_path / "reviews.csv", "id,label,annotator,reviewed_at", cast)
    model, evaluation = init("scores.csv", "reviews.csv", "--threshold", "0.5")
    proposed = model["labels"].get("conflicts"), model["labels"].get("reviewer")
    assert proposed == (("majority", "annotator") if expected else (None, None))
    assert find(evaluation, "precision", "1h").value == expected


@pytest.mark.parametrize("spellings", [("true", "false"), ("up", "down")])
def test_thumbs_say_whether_the_prediction_was_right(tmp_path, init, spellings):
    rows = [(row, ago(minutes=row / 10), "abc"[row % 3], spellings[row % 4 == 0]) for row in ROWS]
    write_csv(tmp_path / "answers.csv", "id,time,predicted,thumb", rows)
    model, evaluation = init("answers.csv")
    assert (model["task"], model["labels"]["correct"]) == ("multiclass", "thumb")
    assert find(evaluation, "accuracy", "1h").value == 0.75
