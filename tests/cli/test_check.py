"""`check` and `report` from outside, on files."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from monitor.core.errors import UserError
from tests.support import AT, PRECISION_90, ago, write_csv

BROKEN = {"predictions": {"path": "missing.csv"}, "threshold": 0.5}


@pytest.fixture
def model(tmp_path):
    def made(right=98, score=0.9, **settings):
        """A thousand flags, so many in a hundred right, and in NZ one row that was not flagged."""
        rows = [(ago(minutes=1 + n), score, int(n % 100 < right), "DE") for n in range(1000)]
        rows.append((ago(minutes=5), 0.1, 0, "NZ"))
        predictions = write_csv(tmp_path / f"{right}-{score}.csv", "time,score,label,country", rows)
        return {
            "predictions": predictions,
            "threshold": 0.5,
            "windows": ["24h"],
            "targets": [PRECISION_90],
        } | settings

    return made


@pytest.fixture
def arguments(tmp_path):
    def made(*words, **models):
        (tmp_path / "ontarget.yaml").write_text(json.dumps({"models": models}))
        return [*map(str, words), "-c", str(tmp_path / "ontarget.yaml"), "--at", AT.isoformat()]

    return made


@pytest.fixture
def run(arguments):
    return lambda *words, **models: CliRunner().invoke(
        ontarget, arguments(*words, **models), catch_exceptions=False
    )


def test_json_has_the_documented_fields(run, model):
    document = json.loads(
        run("check", "--format", "json", fraud=model(reference={"precision": 1})).stdout
    )
    (precision,) = [each for each in document["measurements"] if each["metric"] == "precision"]
    assert precision.pop("lower") < 0.98 < precision.pop("upper")
    assert precision == {
        "model": "fraud",
        "window": "24h",
        "window_end": "2026-03-10T12:00:00Z",
        "segment": None,
        "segment_value": None,
        "class": None,
        "metric": "precision",
        "value": 0.98,
        "provisional": 0.98,
        "n": 1000,
        "hits": 980,
        "reason": None,
    }
    verdict = {
        "model": "fraud",
        "target": "precision_24h",
        "segment": None,
        "segment_value": None,
        "status": "met",
    }
    assert verdict.items() <= document["verdicts"][0].items()
    assert document["at"] == "2026-03-10T12:00:00Z"
    assert document["models"][0]["reference"][0]["gap"] == pytest.approx(-0.02)


@pytest.mark.parametrize("output_format", ["table", "json"])
def test_the_exit_status_is_that_of_the_worst_finding(run, model, output_format):
    unknown_segment = model(targets=[PRECISION_90 | {"by": "country"}])
    worsening = {
        "segment": unknown_segment,
        "unknown": model(score=0.2),
        "breached": model(50),
        "broken": BROKEN,
    }
    statuses = [
        run("check", "--format", output_format, **dict(list(worsening.items())[:count])).exit_code
        for count in range(1, 5)
    ]
    assert statuses == [0, 3, 1, 2]


def test_a_broken_model_does_not_hide_the_others(run, model):
    outcome = run("check", "--format", "json", broken=BROKEN, fraud=model())
    document = json.loads(outcome.stdout)
    assert [each["model"] for each in document["verdicts"]] == ["fraud"]
    assert "missing.csv" in document["errors"][0]["error"]
    assert "Error in model broken:" in outcome.stderr
    assert (
        "fraud precision_24h: 98.0% (980 of 1,000)"
        in run("check", broken=BROKEN, fraud=model()).stdout
    )


def test_explain_leaves_the_json_alone(run, model):
    outcome = run("check", "--format", "json", "--explain", fraud=model())
    assert json.loads(outcome.stdout)["verdicts"]
    assert "Rows of fraud" in outcome.stderr


def test_json_from_files_loads_no_library_that_it_can_do_without(arguments, model):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "monitor",
        *arguments("check", "--format", "json", m=model()),
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "duckdb" in loaded
    assert not loaded & {
        "rich",
        "jinja2",
        "prometheus_client",
        "sqlalchemy",
        "httpx",
        "pyarrow.compute",
        "pandas",
    }


def test_a_report_of_a_breach_is_a_success(run, model, tmp_path):
    assert run("report", "-o", tmp_path / "r.html", fraud=model(50)).exit_code == 0
    assert "1 target is breached" in (tmp_path / "r.html").read_text()


def test_a_report_names_a_broken_model_but_is_not_replaced_by_errors_alone(run, model, tmp_path):
    assert run("report", "-o", tmp_path / "r.html", fraud=model(), broken=BROKEN).exit_code == 2
    assert run("report", "-o", tmp_path / "r.html", broken=BROKEN).exit_code == 2
    assert all(
        words in (tmp_path / "r.html").read_text() for words in ("missing.csv", "980 of 1,000")
    )


def test_a_report_into_a_missing_folder_is_refused(run, model, tmp_path):
    with pytest.raises(UserError, match="there is no folder"):
        run("report", "-o", tmp_path / "nowhere" / "r.html", fraud=model())


def test_a_report_never_replaces_the_configuration(run, model, tmp_path):
    with pytest.raises(UserError, match="is the configuration"):
        run("report", "-o", tmp_path / "ontarget.yaml", fraud=model())


@pytest.mark.parametrize("output_format", ["table", "json"])
def test_a_closed_pipe_is_not_a_breach(arguments, model, output_format):
    reader, writer = os.pipe()
    os.close(reader)
    command = [
        sys.executable,
        "-m",
        "monitor",
        *arguments("check", "--format", output_format, fraud=model()),
    ]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (2, b"")


def test_ctrl_c_in_the_middle_of_a_query_is_not_blamed_on_the_source(tmp_path, model):
    (tmp_path / "ontarget.yaml").write_text(
        json.dumps({"models": {"first": model(), "second": model()}})
    )
    pressing = """
import signal, time
from monitor.cli import main
from monitor.backends.ledger.index import Index
signal.signal(signal.SIGINT, signal.default_int_handler)
Index.find = lambda *_: (signal.raise_signal(signal.SIGINT), time.sleep(0.5))
main()"""
    ended = subprocess.run(
        [sys.executable, "-c", pressing, "check"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (ended.returncode, ended.stdout, ended.stderr.strip()) == (2, "", "Interrupted.")
