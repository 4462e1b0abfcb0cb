"""Logs in the shapes that serving products write, and conditions and queries over files."""

import base64
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.core.errors import UserError
from tests.support import ago, configure, evaluate, values, write_csv

SCORES = [0.9, 0.8, 0.7, 0.7, 0.3, 0.2, 0.1, 0.0]
TRUTH = [1, 1, 0, 1, 1, 0, 0, 0]
TIME = ago(hours=3)


def lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return {"path": path.name}


def saved(folder, kind, outputs):
    """With `outputs` in the column `out`."""
    rows = [{"time": TIME, "out": out, "label": y} for out, y in zip(outputs, TRUTH, strict=True)]
    if kind == "jsonl":
        return lines(folder / "log.jsonl", rows)
    if kind == "csv":
        cells = [(TIME, json.dumps(row["out"]), row["label"]) for row in rows]
        return write_csv(folder / "log.csv", "time,out,label", cells)
    pq.write_table(pa.Table.from_pylist(rows), folder / "log.parquet")
    return {"path": "log.parquet"}


def figures(folder, predictions, **model):
    config = configure(folder, predictions=predictions, **{"threshold": 0.7} | model)
    return values(evaluate(config), "precision", "recall", "accuracy")


def vector(score):
    if score == 0:
        return {"type": 0, "size": 2, "indices": [0], "values": [1.0]}
    return {"type": 1, "size": None, "indices": None, "values": [1 - score, score]}


each_format = pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])


@each_format
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("out[1]", lambda score: [1 - score, score]),
        ("out[1]", vector),
        ("out.predictions[0].p", lambda score: {"predictions": [{"p": score}]}),
        ("out[0].scores[1]", lambda score: [json.dumps({"scores": [1 - score, score]})]),
    ],
)
def test_a_score_inside_a_column(tmp_path, kind, name, shape):
    assert (
        figures(tmp_path, saved(tmp_path, kind, map(shape, SCORES)) | {"score": name}) == [0.75] * 3
    )


@each_format
def test_probabilities_in_a_map(tmp_path, kind):
    log = saved(tmp_path, kind, [{"1": score, "0": 1 - score} for score in SCORES])
    predictions = log | {"probabilities": {"column": "out"}}
    assert figures(tmp_path, predictions, task="multiclass", threshold=None)[2] == 0.75


@each_format
def test_an_array_with_more_values_than_classes_is_refused(tmp_path, kind):
    log = saved(tmp_path, kind, [[0.1, 0.2, 0.7]] * len(TRUTH))
    predictions = log | {"probabilities": {"column": "out", "classes": [0, 1]}}
    with pytest.raises(UserError, match="not one value for each of 2 classes"):
        figures(tmp_path, predictions, task="multiclass", threshold=None)


def test_sagemaker_capture_in_base64_with_its_ground_truth(tmp_path):
    def captured(index, score):
        data = base64.b64encode(f"{1 - score},{score}\n".encode()).decode()
        return {
            "captureData": {"endpointOutput": {"data": data, "encoding": "BASE64"}},
            "eventMetadata": {"eventId": f"e{index}", "inferenceTime": TIME},
        }

    def truth(index, label):
        data = {"data": str(label), "encoding": "CSV"}
        return {"groundTruthData": data, "eventMetadata": {"eventId": f"e{index}"}}

    key = {"id": "eventMetadata.eventId"}
    capture = lines(tmp_path / "capture.jsonl", map(captured, range(8), SCORES)) | key
    capture |= {
        "time": "eventMetadata.inferenceTime",
        "score": "captureData.endpointOutput.data[1]",
    }
    labels = lines(tmp_path / "truth.jsonl", map(truth, range(8), TRUTH)) | key
    assert (
        figures(tmp_path, capture, labels=labels | {"label": "groundTruthData.data"}) == [0.75] * 3
    )


def with_test_traffic(folder, kind):
    live = {"time": TIME, "env": "live", "usd": 100, "fake": False}
    rows = [live | {"score": score, "label": y} for score, y in zip(SCORES, TRUTH, strict=True)]
    rows.append({"time": TIME, "env": "test", "usd": 9, "fake": True, "score": 0.9, "label": 0})
    if kind == "jsonl":
        return lines(folder / "log.jsonl", rows)
    if kind == "csv":
        return write_csv(folder / "log.csv", ",".join(rows[0]), [row.values() for row in rows])
    pq.write_table(pa.Table.from_pylist(rows), folder / "log.parquet")
    return {"path": "log.parquet"}


@each_format
@pytest.mark.parametrize(
    "where",
    ["env = 'live'", "usd > 10.5", "usd IN (100)", "NOT fake", "fake = false AND env LIKE 'l%'"],
)
def test_a_condition_reads_each_column_as_it_is_used(tmp_path, kind, where):
    assert figures(tmp_path, with_test_traffic(tmp_path, kind) | {"where": where}) == [0.75] * 3


@each_format
def test_a_condition_on_an_unknown_column_is_refused(tmp_path, kind):
    with pytest.raises(UserError, match=r"predictions\.where: .* has no column 'envv'"):
        figures(tmp_path, with_test_traffic(tmp_path, kind) | {"where": "envv = 'live'"})


@each_format
def test_a_query_over_files(tmp_path, kind):
    query = (
        "SELECT time, score * 100 AS score, label FROM files WHERE usd > 10 AND NOT fake; -- live"
    )
    predictions = with_test_traffic(tmp_path, kind) | {"query": query}
    assert figures(tmp_path, predictions, threshold=69) == [0.75] * 3


def test_a_query_takes_a_batch_of_predictions_apart(tmp_path):
    batch = {"time": TIME, "reply": {"scores": SCORES}, "labels": TRUTH}
    query = "SELECT time, unnest(reply.scores) AS score, unnest(labels) AS label FROM files"
    assert (
        figures(tmp_path, lines(tmp_path / "log.jsonl", [batch]) | {"query": query}) == [0.75] * 3
    )


@pytest.mark.parametrize(
    ("query", "message"),
    [("CREATE TABLE t AS FROM files", "query: is not SQL"), ("SELECT scor FROM files", "scor")],
)
def test_a_bad_query_over_files_is_refused(tmp_path, query, message):
    with pytest.raises(UserError, match=message):
        figures(tmp_path, with_test_traffic(tmp_path, "csv") | {"query": query})
