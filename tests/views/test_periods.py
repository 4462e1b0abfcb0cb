"""Where flags settle before the other rows, figures that stand side by side each give their period."""

import csv
import io
import json
import re
from datetime import timedelta

import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from tests.alerts.timeline import MINUTE, START


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Flagged rows get their label after 3 hours, and the others after 3 days."""
    folder = tmp_path_factory.mktemp("periods")
    scores, labels = ["id,time,score,country"], ["id,label,known"]
    for i in range(1, 6000):
        time, flagged = START - 5 * i * MINUTE, i % 3 == 0
        score = (0.6 if flagged else 0.1) + i % 7 / 20
        scores.append(f"{i},{time.isoformat()},{score},{'DE' if i % 2 else 'FR'}")
        known = time + timedelta(hours=3 if flagged else 72)
        labels.append(f"{i},{int(flagged != (i % 11 == 0))},{known.isoformat()}")
    (folder / "scores.csv").write_text("\n".join(scores))
    (folder / "labels.csv").write_text("\n".join(labels))
    model = {
        "predictions": {"path": "scores.csv", "segments": ["country"]},
        "labels": {"path": "labels.csv", "time": "known"},
        "threshold": 0.5,
        "windows": ["24h"],
        "targets": [
            {"metric": each, "min": 0.5, "window": "24h"} for each in ("precision", "recall")
        ],
    }
    (folder / "ontarget.yaml").write_text(json.dumps({"models": {"m": model}}))

    def run(*arguments):
        where = ["-c", str(folder / "ontarget.yaml"), "--at", START.isoformat()]
        result = CliRunner(env={"COLUMNS": "120"}).invoke(ontarget, [*arguments, *where])
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


HOURS, DAYS = r"3[.\d]*h ago", r"3[.\d]*d ago"


def has_lines(text, *patterns):
    assert [each for each in patterns if not re.search(each, text, re.MULTILINE)] == [], text


def test_check(run):
    has_lines(
        run("check"),
        rf"precision_24h: .*up to {HOURS}",
        rf"recall_24h: .*up to {DAYS}",
        rf"^precision .* {HOURS}",
        rf"^recall .* {DAYS}",
        rf"^f1 .* {DAYS}",
        r"^flag_rate .* now",
        rf"^Confusion, 24h up to {DAYS}",
        rf"^\(up to\) +{HOURS} +{DAYS}",
    )


def test_check_as_json(run):
    found = json.loads(run("check", "--format", "json"))
    ends = {each["metric"]: each["window_end"] for each in found["measurements"]}
    assert ends["recall"] < ends["precision"]
    assert [each["window_end"] for each in found["verdicts"]] == [ends["precision"], ends["recall"]]
    assert found["models"][0]["confusions"][0]["window_end"] == ends["recall"]


def test_thresholds(run):
    has_lines(
        run("thresholds", "m", "--compare", "0.5,0.7"),
        rf"\(up to\) +{HOURS} +{DAYS}",
        rf"^Flagged, up to {HOURS}",
        rf"^Passed, up to {DAYS}",
        rf"^F1, up to {DAYS}",
    )
    ends = json.loads(run("thresholds", "m", "--format", "json"))["window_ends"]
    assert ends["f1"] < ends["precision"] < ends["flagged_per_day"]
    row = next(csv.DictReader(io.StringIO(run("thresholds", "m", "--format", "csv"))))
    assert {metric: row[f"{metric}_window_end"] for metric in ends} == ends


def test_report(run, tmp_path):
    run("report", "-o", str(tmp_path / "report.html"))
    has_lines(
        (tmp_path / "report.html").read_text(),
        rf"Over 24h up to {HOURS}",
        rf'precision<small class="period">up to {HOURS}',
        rf'recall<small class="period">up to {DAYS}',
        rf"Scores <small>precision up to {HOURS}, the other figures up to {DAYS}",
        rf"weighted rows over 24h up to {DAYS}",
        rf'Flagged<small class="period">up to {HOURS}',
        rf'Passed<small class="period">up to {DAYS}',
    )
