"""`init` and then `check`, with no edit between."""

import json
import random
from datetime import timedelta

import pyarrow as pa
import pytest
import yaml
from click.testing import CliRunner
from pyarrow import csv
from sklearn.metrics import precision_score

from monitor.cli import ontarget
from testbed.lake_tables import Delta, Iceberg
from testbed.mirror import AT
from testbed.s3 import KEY_ID, SECRET

RANDOM = random.Random(3)
IDS = [f"pay_{i}" for i in range(400)]
SCORES = [RANDOM.random() for _ in IDS]
TRUTHS = [int(RANDOM.random() < score) for score in SCORES]
TABLES = {
    "scores_v2": pa.table(
        {
            "id": IDS,
            "scored_at": [AT - timedelta(minutes=i + 1) for i in range(len(IDS))],
            "score": SCORES,
        }
    ),
    "reviews": pa.table({"id": IDS, "label": TRUTHS}),
}


def init_and_check(folder, *arguments):
    config = folder / "ontarget.yaml"
    runner = CliRunner()
    options = ["-c", str(config)]
    ran = runner.invoke(ontarget, ["init", *arguments, "--threshold", "0.5", *options])
    assert ran.exit_code == 0, (ran.output, ran.exception)
    assert KEY_ID not in ran.output
    assert SECRET not in ran.output
    ran = runner.invoke(ontarget, ["check", "--at", AT.isoformat(), "--format", "json", *options])
    found = [
        each for each in json.loads(ran.stdout)["measurements"] if each["metric"] == "precision"
    ]
    expected = precision_score(TRUTHS, [score >= 0.5 for score in SCORES])
    assert max(found, key=lambda each: each["n"])["value"] == pytest.approx(expected)
    return yaml.safe_load(config.read_text())["models"]["model"]["predictions"]


@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_a_folder_of_tables(tmp_path, kind):
    for name, rows in TABLES.items():
        kind(tmp_path / "lake" / name, rows).replace("id = 'pay_0'", rows[:1])
    assert init_and_check(tmp_path, str(tmp_path / "lake"))["path"] == "lake/scores_v2"


def as_csv(s3, url, rows):
    text = pa.BufferOutputStream()
    csv.write_csv(rows, text)
    s3.put(f"{url}/part-0.csv", text.getvalue().to_pybytes())


@pytest.mark.parametrize("kind", [None, Delta, Iceberg])
def test_objects_and_tables_on_s3(tmp_path, s3, kind):
    folder = s3.new_folder()
    urls = [f"{folder}/{name}" for name in TABLES]
    for url, rows in zip(urls, TABLES.values(), strict=True):
        if kind:
            kind(url, rows, s3.endpoint)
        else:
            as_csv(s3, url, rows)
    written = init_and_check(tmp_path, *urls, "--endpoint", s3.endpoint)
    assert (written["path"], written["endpoint"]) == (urls[0], s3.endpoint)
