"""`init` and then `check`, with no edit between, on differently shaped data."""

import csv
import json
import random
import re
import shlex
import sqlite3
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner
from sklearn import metrics

from monitor.cli import ontarget
from monitor.cli.init import command
from monitor.core.errors import UserError
from testbed.mirror import AT
from testbed.servers import execute

CLASSES = ["cat", "dog", "bird"]


def simulate():
    rng = random.Random(5)
    for key in range(1, 601):
        score = round(rng.random(), 4)
        chances = [rng.random() for _ in CLASSES]
        yield SimpleNamespace(
            key=key,
            time=(AT - timedelta(minutes=2 * (600 - key))).replace(tzinfo=None),
            score=score,
            label=int(rng.random() < score),
            country=rng.choice(["NA", "DE", "NZ"]),
            amount=round(rng.uniform(1, 500), 2),
            chances=[round(each / sum(chances), 5) for each in chances],
            guess=CLASSES[chances.index(max(chances))],
            animal=rng.choices(CLASSES, [each**3 for each in chances])[0],
        )


ROWS = list(simulate())
SHUFFLED = random.Random(1).sample(ROWS, len(ROWS))


def precision(threshold=0.5):
    return metrics.precision_score(
        [row.label for row in ROWS], [row.score >= threshold for row in ROWS]
    )


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, header, rows, delimiter=","):
    with open(name, "w", newline="") as file:  # noqa: PTH123
        csv.writer(file, delimiter=delimiter).writerows([header.split(","), *rows])


def table(name, columns, rows):
    rows = [[str(value) if hasattr(value, "year") else value for value in row] for row in rows]
    with closing(sqlite3.connect("app.db")) as db, db:
        db.execute(f"CREATE TABLE {name} ({columns})")
        db.executemany(f"INSERT INTO {name} VALUES ({','.join('?' * len(rows[0]))})", rows)


def run(*arguments, typed=None):
    return CliRunner().invoke(ontarget, arguments, input=typed, catch_exceptions=False)


def start(*arguments, typed=None):
    """The model that `init` writes, and the figures for 24h from the `check` that it suggests."""
    said = run("init", *arguments, typed=typed).stdout
    checked = run(*shlex.split(said.splitlines()[-1])[1:], "--format", "json")
    report = json.loads(checked.stdout)
    assert checked.exit_code == 0
    assert {verdict["status"] for verdict in report["verdicts"]} <= {"met"}
    overall = [
        m
        for m in report["measurements"]
        if (m["window"], m["segment"], m["class"]) == ("24h", None, None)
    ]
    with open("ontarget.yaml") as file:  # noqa: PTH123
        return yaml.safe_load(file)["models"]["model"], {m["metric"]: m["value"] for m in overall}


def test_a_database_whose_tables_each_have_a_counter():
    table("customers", "id, created_at, risk_score", [(r.key, r.time, r.amount) for r in ROWS])
    rows = [(r.key, f"pay_{r.key}", r.time, r.score, r.amount, r.country, "v3", 0.7) for r in ROWS]
    table(
        "fraud_scores",
        "id, payment_id, scored_at, p_fraud, amount, country, model_version, threshold",
        rows,
    )
    rows = [(i, f"pay_{r.key}", r.label, r.time, "ann") for i, r in enumerate(SHUFFLED)]
    table("reviews", "id, payment_id, is_fraud, decided_at, reviewer", rows)
    model, figures = start("app.db")
    assert figures["precision"] == pytest.approx(precision(0.7))
    assert (
        model["predictions"].items()
        >= {"segments": ["country"], "version": "model_version"}.items()
    )
    assert (model["labels"]["time"], len(model["targets"])) == ("decided_at", 2)


def test_two_european_exports_with_words_for_labels():
    rows = [
        (f"{r.key:05}", f"{r.time:%d.%m.%Y %H:%M}", str(r.score).replace(".", ",")) for r in ROWS
    ]
    save("export 1.csv", "Order No,Created,Risk Score", rows, ";")
    save(
        "checked.csv",
        "order_no,Verdict",
        [(f"{r.key:05}", ["Cleared", "Blocked"][r.label]) for r in SHUFFLED],
        ";",
    )
    with pytest.raises(UserError, match=r"--time-format: '%d.%m.%Y %H:%M', '%m.%d.%Y %H:%M'"):
        run("init", "export 1.csv", "checked.csv")
    model, figures = start(
        "export 1.csv", "checked.csv", "--time-format", "%d.%m.%Y %H:%M", "--threshold", "0.6"
    )
    assert (model["labels"]["positive"], figures["precision"]) == (
        "Blocked",
        pytest.approx(precision(0.6)),
    )


def test_a_series_of_nested_json_logs_with_their_decisions(tmp_path):
    for day, rows in enumerate((ROWS[:300], ROWS[300:])):
        events = [
            {"requestId": f"r{r.key}", "ts": f"{r.time}Z"}
            | {"output": {"probability": r.score, "flagged": r.score >= 0.35}}
            | {"feedback": {"label": bool(r.label)}}
            for r in rows
        ]
        (tmp_path / f"log-2026-03-0{day}.jsonl").write_text("\n".join(map(json.dumps, events)))
    model, figures = start("log-2026-03-00.jsonl", "log-2026-03-01.jsonl")
    assert (model["predictions"]["path"], model["threshold"]) == ("log-*.jsonl", 0.35)
    assert figures["precision"] == pytest.approx(precision(0.35))


@pytest.mark.parametrize("columns", ["p_cat,p_dog,p_bird", "predicted_class,confidence"])
def test_multiclass(columns):
    rows = [
        (r.time, r.animal, *(r.chances if "p_" in columns else (r.guess, max(r.chances))))
        for r in ROWS
    ]
    save("animals.csv", f"timestamp,actual,{columns}", rows)
    model, figures = start("animals.csv")
    expected = metrics.accuracy_score([r.animal for r in ROWS], [r.guess for r in ROWS])
    assert (model["task"], figures["accuracy"]) == ("multiclass", pytest.approx(expected))


def test_regression_with_a_composite_id_in_a_folder(tmp_path):
    (tmp_path / "data").mkdir()
    rows = [(*divmod(r.key, 20), r.time, r.amount) for r in ROWS]
    save("data/forecasts.csv", "store_id,sku,made_at,forecast", rows)
    rows = [(*divmod(r.key, 20), round(r.amount + 9 * r.score)) for r in SHUFFLED]
    save("data/sales.csv", "store_id,sku,units_sold", rows)
    model, figures = start("data")
    expected = metrics.mean_absolute_error(
        [round(r.amount + 9 * r.score) for r in ROWS], [r.amount for r in ROWS]
    )
    assert (sorted(model["labels"]["id"]), figures["mae"]) == (
        ["sku", "store_id"],
        pytest.approx(expected),
    )


def test_a_table_that_lists_only_positives():
    table("predictions", "id, created_at, score", [(r.key, r.time, r.score) for r in ROWS])
    rows = [(i, r.key, r.time, r.country) for i, r in enumerate(ROWS) if r.label]
    table("chargebacks", "id, prediction_id, reported_at, reason", rows)
    model, figures = start("sqlite:///app.db")
    assert (model["labels"]["id"], figures["precision"]) == (
        "prediction_id",
        pytest.approx(precision()),
    )


def test_the_password_goes_to_a_variable(postgres, tmp_path, monkeypatch):
    values = ", ".join(
        f"(md5('{r.key}')::uuid, '{r.time}Z'::timestamptz, {r.score}, {bool(r.label)})"
        for r in ROWS
    )
    execute(
        postgres,
        f'CREATE SCHEMA ml; CREATE TABLE ml."Scores" (id, at, score, churned) AS VALUES {values}',
    )
    url = postgres.replace("postgres@", "postgres:s3cr3t%2Fpw@")
    said = run("init", url, "-c", "other.yaml").stdout
    assert "export DB_PASSWORD=" in said
    assert "s3cr3t" not in said + (tmp_path / "other.yaml").read_text()
    monkeypatch.setenv("APP_PASS", "s3cr3t/pw")
    assert start(url)[1]["precision"] == pytest.approx(precision())
    assert "postgres:${APP_PASS}@" in (tmp_path / "ontarget.yaml").read_text()


def test_a_tie_is_asked_about_or_names_its_flag(monkeypatch):
    save(
        "a.csv",
        "time,score_a,score_b,label",
        [(r.time, r.chances[0], r.score, r.label) for r in ROWS],
    )
    with pytest.raises(UserError, match=re.escape("Say with --score: 'score_a', 'score_b'")):
        run("init", "a.csv")
    with pytest.raises(UserError, match="did you mean 'score_b'"):
        run("init", "a.csv", "--score", "scoreb")
    monkeypatch.setattr(command, "_someone_can_answer", lambda: True)
    assert start("a.csv", typed="2\n0.8\n")[1]["precision"] == pytest.approx(precision(0.8))


def test_customers_scored_again_and_again_are_asked_about():
    save("scores.csv", "customer_id,time,score", [(r.key % 100, r.time, r.score) for r in ROWS])
    save("labels.csv", "customer_id,label", [(r.key, r.label) for r in ROWS[:100]])
    with pytest.raises(UserError, match="--repeats"):
        run("init", "scores.csv", "labels.csv")


def test_a_file_is_never_overwritten(tmp_path):
    (tmp_path / "ontarget.yaml").write_text("mine")
    with pytest.raises(UserError, match="never overwritten"):
        run("init", "a.csv")
    assert (tmp_path / "ontarget.yaml").read_text() == "mine"


@pytest.mark.parametrize("classes", [("clean", "toxic"), (0, 1)])
def test_an_output_logged_as_label_with_its_confidence(classes):
    rows = [(r.key, r.time, classes[r.score >= 0.5], max(r.score, 1 - r.score)) for r in ROWS]
    save("preds.csv", "id,ts,label,score", rows)
    save("gold.csv", "id,label", [(r.key, classes[r.label]) for r in SHUFFLED])
    assert start("preds.csv", "gold.csv")[1]["precision"] == pytest.approx(precision())


@pytest.mark.parametrize(
    ("ours", "theirs"), [("class", "label"), ("predicted_class_id", "class_id")]
)
def test_classes_that_are_numbers(ours, theirs):
    rows = [(r.key, r.time, CLASSES.index(r.guess), max(r.chances)) for r in ROWS]
    save("preds.csv", f"id,ts,{ours},confidence", rows)
    save("truth.csv", f"id,{theirs}", [(r.key, CLASSES.index(r.animal)) for r in SHUFFLED])
    expected = metrics.accuracy_score([r.animal for r in ROWS], [r.guess for r in ROWS])
    assert start("preds.csv", "truth.csv")[1]["accuracy"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ("prob_ham,prob_spam,label", lambda r: (1 - r.score, r.score, ["ham", "spam"][r.label])),
        (
            "score,decision,is_fraud",
            lambda r: (r.score, ["allow", "review", "block"][int(r.score * 2.9)], r.label),
        ),
        (
            "predicted,score,label",
            lambda r: (["ham", "spam"][r.score >= 0.5], max(r.score, 1 - r.score), r.label),
        ),
        ("flagged,verdict", lambda r: (r.score >= 0.5, ["legit", "fraud"][r.label])),
        ("predicted,label", lambda r: (["ok", "bad"][r.score >= 0.5], ["legit", "fraud"][r.label])),
    ],
)
def test_outputs_and_labels_in_other_words(columns, values):
    save("a.csv", f"time,{columns}", [(r.time, *values(r)) for r in ROWS])
    assert start("a.csv")[1]["precision"] == pytest.approx(precision())


@pytest.mark.parametrize("name", ["fraud_reports", "chargeback"])
def test_positives_under_another_name(name):
    table("scores", "txn_id, ts, score", [(r.key, r.time, r.score) for r in ROWS])
    rows = [(r.key, r.time, r.time, r.country) for r in ROWS if r.label]
    table(name, "txn_id, created_at, updated_at, currency", rows)
    assert start("app.db")[1]["precision"] == pytest.approx(precision())


def test_a_column_that_says_right_or_wrong_is_not_the_label():
    rows = [(r.time, r.score, int(r.label == (r.score >= 0.5))) for r in ROWS]
    save("a.csv", "time,score,is_correct", rows)
    assert start("a.csv")[1]["precision"] == pytest.approx(precision())


def test_a_column_of_two_values_need_not_be_the_label():
    save("a.csv", "time,score,country", [(r.time, r.score, r.label) for r in ROWS])
    with pytest.raises(UserError, match="holds the true label"):
        run("init", "a.csv")


def test_a_score_for_the_other_class_is_pointed_out():
    save("a.csv", "time,prob_legit,is_fraud", [(r.time, 1 - r.score, r.label) for r in ROWS])
    assert "positives have the lower prob_legit" in run("init", "a.csv").stdout


@pytest.mark.parametrize(
    ("names", "given", "path"),
    [
        (("out/9f3c-0.csv", "out/ab1e-0.csv"), ["out"], "out/*.csv"),
        (("jan.csv", "feb.csv"), None, "*.csv"),
        (("scores.log", "scores.log.1"), None, "scores.log*"),
    ],
)
def test_files_with_the_same_columns_are_one_table(tmp_path, names, given, path):
    (tmp_path / "out").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    for name, rows in zip(names, (ROWS[:300], ROWS[300:]), strict=True):
        save(name, "time,score,label", [(r.time, r.score, r.label) for r in rows])
    model, figures = start(*(given or names))
    assert (model["predictions"]["path"], figures["precision"]) == (
        path,
        pytest.approx(precision()),
    )


def test_numbered_files_with_other_columns_are_two_tables():
    save("export1.csv", "id,time,score", [(r.key, r.time, r.score) for r in ROWS])
    save("export2.csv", "id,label", [(r.key, r.label) for r in SHUFFLED])
    assert start("export1.csv", "export2.csv")[1]["precision"] == pytest.approx(precision())


def test_a_table_with_no_rows_yet():
    save("a.csv", "id,time,score,label", [])
    assert "score: score" in run("init", "a.csv", "--threshold", "0.5").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv --encoding latin-99", "--encoding: .* not an encoding"),
        ("a.csv --threshold nan", "--threshold: must be a number"),
        ("gs://bucket/a.csv", "must be local"),
        ("reader:s3cr3t@db/app", "not a database URL"),
        ("jdbc:postgresql://db/app", "not a database URL"),
    ],
)
def test_a_mistaken_argument_is_named(arguments, message):
    with pytest.raises(UserError, match=message) as raised:
        run("init", *arguments.split())
    assert "s3cr3t" not in str(raised.value)
