"""`init` on serving logs, and on CSV files that have no header or split their times."""

import csv
import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from sklearn.metrics import precision_score

from monitor.cli import ontarget
from monitor.config.load import load_config
from monitor.evaluation.evaluator import evaluate_once
from tests.support import AT

RANDOM = np.random.default_rng(5)
SCORES = RANDOM.random(300).round(4).tolist()
LABELS = [int(RANDOM.random() < score) for score in SCORES]
TIMES = [AT - timedelta(minutes=index + 1) for index in range(300)]
ROWS = list(zip((f"r{index}" for index in range(300)), TIMES, SCORES, LABELS, strict=True))


def save(path, records):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(records)
    else:
        path.write_text("".join(json.dumps(each, default=str) + "\n" for each in records))
    return path


def truth(folder, key):
    return save(folder / "labels.csv", [(key, "label"), *((id_, y) for id_, _, _, y in ROWS)])


def sagemaker(folder):
    capture = [
        {
            "captureData": {
                "endpointInput": {"data": f"{score / 2},3", "encoding": "CSV", "mode": "INPUT"},
                "endpointOutput": {"data": f"{score}\n", "encoding": "CSV", "mode": "OUTPUT"},
            },
            "eventMetadata": {
                "eventId": f"x{time:%H%M}",
                "inferenceId": id_,
                "inferenceTime": time,
            },
            "eventVersion": "0",
        }
        for id_, time, score, _ in ROWS
    ]
    labels = [
        {
            "groundTruthData": {"data": str(y), "encoding": "CSV"},
            "eventMetadata": {"eventId": id_},
            "eventVersion": "0",
        }
        for id_, _, _, y in ROWS
    ]
    return save(folder / "capture.jsonl", capture), save(folder / "truth.jsonl", labels)


def databricks(folder):
    log = [
        {
            "client_request_id": id_,
            "timestamp_ms": int(time.timestamp() * 1000),
            "status_code": 200,
            "request": json.dumps({"inputs": [[score / 2, 3]]}),
            "response": json.dumps({"predictions": [score]}),
        }
        for id_, time, score, _ in ROWS
    ]
    return save(folder / "payload.parquet", log), truth(folder, "client_request_id")


def vertex(folder):
    log = [
        {
            "logging_time": time,
            "request_id": id_,
            "request_payload": [json.dumps([score / 2, 3])],
            "response_payload": [json.dumps({"scores": [1 - score, score]})],
        }
        for id_, time, score, _ in ROWS
    ]
    return save(folder / "log.parquet", log), truth(folder, "request_id")


def spark(folder):
    def dense(*values):
        return {"type": 1, "size": None, "indices": None, "values": values}

    log = [
        {
            "time": time,
            "rawPrediction": dense(5 - 10 * score, 10 * score - 5),
            "probability": dense(1 - score, score),
            "prediction": float(score >= 0.5),
            "label": y,
        }
        for _, time, score, y in ROWS
    ]
    return [save(folder / "scored.parquet", log)]


def no_header(folder):
    return [save(folder / "log.csv", ROWS), "--label", "column4"]


def split_time(folder):
    rows = [(time.date(), time.time(), score, y) for _, time, score, y in ROWS]
    return [save(folder / "log.csv", [("date", "time", "score", "label"), *rows])]


def split_time_in_a_table(folder):
    rows = [(str(time.date()), str(time.time()), score, y) for _, time, score, y in ROWS]
    with closing(sqlite3.connect(folder / "app.db")) as db, db:
        db.execute("CREATE TABLE scores (date, time, score, label)")
        db.executemany("INSERT INTO scores VALUES (?, ?, ?, ?)", rows)
    return [folder / "app.db"]


@pytest.mark.parametrize(
    "shape", [sagemaker, databricks, vertex, spark, no_header, split_time, split_time_in_a_table]
)
def test_the_configuration_gives_the_right_figure(tmp_path, shape):
    path = tmp_path / "ontarget.yaml"
    arguments = ["init", *shape(tmp_path), "--threshold", "0.5", "-c", path]
    CliRunner().invoke(ontarget, list(map(str, arguments)), catch_exceptions=False)
    evaluation = evaluate_once(load_config(path), AT)["model"]
    assert evaluation.newest_prediction == TIMES[0]
    precisions = [each for each in evaluation.measurements if each.metric == "precision"]
    widest = max(precisions, key=lambda each: each.n)
    assert widest.value == pytest.approx(precision_score(LABELS, np.array(SCORES) >= 0.5))
