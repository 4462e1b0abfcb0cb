import csv
import json

import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from monitor.core.errors import UserError
from tests.support import AT, ago, write_csv

ROWS = list(zip([0.9, 0.8, 0.6, 0.4, 0.3, 0.2, 0.1, 0.1], [1, 1, 0, 1, 1, 0, 0, 0], strict=True))


@pytest.fixture
def run(tmp_path):
    rows = write_csv(
        tmp_path / "rows.csv", "time,score,label", [(ago(hours=3), *row) for row in ROWS]
    )
    models = {
        "fraud": {"predictions": rows, "threshold": 0.5},
        "price": {"predictions": rows | {"predicted": "score"}, "task": "regression"},
        "topics": {
            "predictions": rows | {"predicted": "label", "score": "score"},
            "task": "multiclass",
        },
    }
    (tmp_path / "ontarget.yaml").write_text(json.dumps({"models": models}))

    def invoke(*options, model="fraud"):
        arguments = [
            "thresholds",
            model,
            "-c",
            str(tmp_path / "ontarget.yaml"),
            "--at",
            AT.isoformat(),
            *options,
        ]
        return CliRunner().invoke(ontarget, arguments, catch_exceptions=False).stdout

    return invoke


def test_json_rows_have_a_plain_number_for_each_metric(run):
    answer = json.loads(run("--candidates", "0.7, 0.25", "--format", "json"))
    assert [row["threshold"] for row in answer["curve"]] == [0.25, 0.7]
    assert answer["recommended"] == answer["curve"][0]
    assert answer["recommended"]["f1"] == pytest.approx(8 / 9)
    live = answer["live"]
    assert (live["threshold"], live["recall"], live["flagged_per_day"]) == (0.5, 0.5, 3)
    assert live["recall_lower"] < 0.5 < live["recall_upper"]


def test_each_capacity_shows_what_it_buys(run):
    answer = json.loads(
        run(
            "--plain",
            "--capacity",
            "2",
            "--capacity",
            "4",
            "--capacity",
            "5,000",
            "--format",
            "json",
        )
    )
    bought = [(each["capacity"], each["recommended"]["recall"]) for each in answer["capacities"]]
    assert bought == [(2, 0.5), (4, 0.75), (5000, 1)]
    assert (
        answer["capacities"][2]["recommended"]["flagged_per_day"] == 5
    )  # no flag that catches nothing


def test_csv_marks_the_live_and_the_recommended_row(run):
    rows = {row["role"]: row for row in csv.DictReader(run("--format", "csv").splitlines())}
    assert (rows["live"]["threshold"], rows["recommended"]["threshold"]) == ("0.5", "0.3")
    assert rows["curve"]["precision"] == ""  # the last flags nothing


def test_the_table_marks_them_too_and_compares_matrices(run):
    lines = [line.split() for line in run("--compare", "0.4,0.5").splitlines()]
    assert {("live", "0.5"), ("advised", "0.3")} <= {tuple(line[:2]) for line in lines}
    assert ["Flagged", "3", "1", "2", "1"] in lines
    assert ["Passed", "1", "3", "2", "3"] in lines


def test_an_empty_window_is_an_answer(run):
    answer = json.loads(
        run("--window", "1h", "--compare", "0.5", "--capacity", "3", "--format", "json")
    )
    assert (answer["curve"], answer["recommended"]) == ([], None)
    assert "There are no predictions in this window." in run("--window", "1h")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--require", "precision"], "in quotes so that the shell"),
        (["--require", "precison>=0.9"], "did you mean 'precision'"),
        (["--require", "precision>=90"], "write 0.9 or 90%"),
        (["--require", "precision>=0,9"], "'0,9' is not a number"),
        (["--require", "recall by country>=0.9"], "not a segment"),
        (["--maximize", "roc_auc"], "No threshold changes roc_auc"),
        (["--maximize", "recall[cat]"], "take a class"),
        (["--maximize", "f1", "--minimize", "flag_rate"], "not both"),
        (["--candidates", "0.5,nan"], "'nan' is not a number"),
        (["--capacity", "many"], "--capacity: 'many' is not a number"),
        (["--both-cuts"], "negative_below"),
    ],
)
def test_a_mistake_in_the_options_is_named(run, options, message):
    with pytest.raises(UserError, match=message):
        run(*options)


@pytest.mark.parametrize(
    ("model", "message"), [("frod", "the choices are 'fraud'"), ("price", "has no scores")]
)
def test_a_model_without_a_threshold_is_refused(run, model, message):
    with pytest.raises(UserError, match=message):
        run(model=model)


def test_a_capacity_is_refused_for_a_model_that_flags_nothing(run):
    with pytest.raises(UserError, match="--capacity limits flags"):
        run("--capacity", "10", model="topics")
