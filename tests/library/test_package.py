import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import yaml
from click.testing import CliRunner
from sklearn.metrics import precision_score, recall_score

import ontarget
from monitor import cli
from testbed.traffic import NEVER, during, simulate, time_of

AT = time_of(96)
TARGETS = [{"metric": "precision", "min": 0.9}]
MODEL = {"threshold": 0.5, "windows": ["24h"], "targets": TARGETS}
TRAFFIC = simulate(
    np.random.default_rng(1), 4, 1500, flag_rate=0.3, precision=during(60, 99, 0.6, 0.95)
)
LAST_DAY = TRAFFIC.only(TRAFFIC.time > 72)
PRECISION = precision_score(LAST_DAY.label, LAST_DAY.flagged)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    TRAFFIC.config(folder)
    files = {
        "predictions": {"path": "predictions.parquet"},
        "labels": {"path": "labels.parquet", "time": "known"},
    }
    (folder / "ontarget.yaml").write_text(yaml.safe_dump({"models": {"model": MODEL | files}}))
    return folder


@pytest.fixture
def scores(folder):
    return pd.read_parquet(folder / "predictions.parquet")


@pytest.fixture
def labels(folder):
    return pd.read_parquet(folder / "labels.parquet")


@pytest.fixture
def frames(scores, labels):
    return ontarget.Frames(scores, labels, labels={"time": "known"}, **MODEL)


def printed(folder, *arguments):
    options = ["-c", str(folder), "--format", "json"]
    return json.loads(CliRunner().invoke(cli.ontarget, [*arguments, *options]).stdout)


def value(result, metric):
    return result.measurements.query("metric == @metric and segment.isna()").value.item()


def test_check_gives_the_commands_json_as_frames(folder):
    result = ontarget.check(folder / "ontarget.yaml", AT)
    document = printed(folder, "check", "--at", AT.isoformat())
    expected = pd.DataFrame(document["measurements"])
    assert list(result.measurements.columns) == list(expected.columns)
    pd.testing.assert_series_equal(result.measurements.value, expected.value)
    assert set(document["verdicts"][0]) <= set(result.verdicts.columns)
    assert list(result.verdicts.status) == ["breached"]
    assert not result.ok
    assert ontarget.check(str(folder), time_of(48).isoformat()).ok


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
def test_each_kind_of_frame_gives_what_files_give(folder, scores, labels, convert):
    result = ontarget.evaluate(
        convert(scores), convert(labels), at=AT, labels={"time": "known"}, **MODEL
    )
    from_files = ontarget.check(folder, AT)
    pd.testing.assert_frame_equal(result.measurements, from_files.measurements)
    pd.testing.assert_frame_equal(result.verdicts, from_files.verdicts)
    assert value(result, "precision") == pytest.approx(PRECISION)


HABITS = {
    "times in the index": lambda rows: rows.set_index("time"),
    "times without a zone": lambda rows: rows.assign(time=rows.time.dt.tz_localize(None)),
    "local nanoseconds": lambda rows: rows.assign(
        time=rows.time.dt.tz_convert("Asia/Tokyo").dt.as_unit("ns")
    ),
    "times as text": lambda rows: rows.assign(time=rows.time.astype(str)),
    "nullable types": lambda rows: rows.convert_dtypes(),
    "Arrow types": lambda rows: rows.convert_dtypes(dtype_backend="pyarrow"),
    "32-bit scores": lambda rows: rows.astype({"score": "float32", "label": float}),
    "categories": lambda rows: rows.assign(
        label=rows.label.map({True: "yes", False: "no"}).astype("category")
    ),
    "categories of numbers": lambda rows: rows.assign(label=pd.Categorical(rows.label * 1)),
    "mixed labels": lambda rows: rows.assign(label=rows.label.map({True: 1, False: "no"})),
    "other columns": lambda rows: rows.assign(model=object(), phase=1j).rename(
        columns={"phase": 7}
    ),
    "shuffled": lambda rows: rows.sample(frac=1, random_state=0),
    "Polars categories": lambda rows: pl.from_pandas(rows).with_columns(
        pl.col("label").cast(pl.String).cast(pl.Categorical)
    ),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_frame_as_people_hold_it_gives_the_same_figure(scores, habit):
    rows = HABITS[habit](scores.assign(label=TRAFFIC.label))
    assert value(ontarget.evaluate(rows, at=AT, **MODEL), "precision") == pytest.approx(PRECISION)


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pa.Table.from_pandas, pl.from_pandas])
def test_nan_is_no_label(scores, convert):
    label = np.where(np.arange(len(scores)) % 2, TRAFFIC.label, np.nan)
    rows = convert(scores.assign(label=label))
    if isinstance(rows, pl.DataFrame):
        rows = rows.with_columns(pl.col("label").fill_null(np.nan))
    result = ontarget.evaluate(rows, at=AT, **MODEL)
    assert value(result, "labelled_share") == pytest.approx(0.5, abs=0.01)
    assert not any(result.models["model"]["left_out"].values())


def test_conditions_arrays_and_several_label_frames(scores, labels):
    scores = scores.assign(probs=[[1 - each, each] for each in scores.score], even=scores.id % 2)
    before = scores.copy()
    positives = labels[labels.label]
    result = ontarget.evaluate(
        scores,
        [positives[["id"]], labels[~labels.label]],
        at=AT,
        predictions={"score": "probs[1]", "where": "even = 1"},
        labels=[{"constant": "positive"}, {}],
        **MODEL | {"threshold": np.float32(0.5)},
    )
    kept = TRAFFIC.only((TRAFFIC.time > 72) & (scores.even == 1))
    assert value(result, "recall") == pytest.approx(recall_score(kept.label, kept.flagged))
    pd.testing.assert_frame_equal(scores, before)


def test_frames_without_rows_give_undefined_figures(scores, labels):
    result = ontarget.evaluate(scores[:0], labels[:0], at=AT, **MODEL)
    assert not result.ok
    assert result.measurements.value.dtype == float
    assert result.measurements.value.isna().all()
    assert "no predictions" in repr(result)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predictions": {"score": "scor"}}, "frame of predictions has no column 'scor'.*score"),
        ({"predictions": {"where": "land = 1"}}, "has no column 'land'"),
        ({"treshold": 0.5}, "treshold: unknown key.*threshold"),
        ({"targets": [{"metric": "precison", "min": 0.9}]}, r"targets\[0\].*precision"),
        ({"predictions": {"path": "x.csv"}}, "the frame holds the rows"),
        ({"labels": pd.DataFrame()}, "first two arguments"),
        ({"compute": "source"}, "compute"),
        ({"at": "yesterday"}, "not an RFC 3339 time"),
    ],
)
def test_a_mistake_raises_the_commands_message(scores, labels, settings, message):
    with pytest.raises(ontarget.Error, match=message):
        ontarget.evaluate(scores, labels, **MODEL | {"at": AT} | settings)


def test_what_is_no_frame_or_no_file_is_refused(scores, tmp_path):
    with pytest.raises(ontarget.Error, match="collect"):
        ontarget.evaluate(pl.from_pandas(scores).lazy(), **MODEL)
    with pytest.raises(ontarget.Error, match="ontarget init"):
        ontarget.check(tmp_path / "ontarget.yaml")
    with pytest.raises(ontarget.Error, match="Frames"):
        ontarget.thresholds(scores)


def test_thresholds_is_the_commands_answer(folder, frames):
    result = ontarget.thresholds(frames, at=time_of(48), require="recall>=0.5", capacity=400)
    options = ["--at", time_of(48).isoformat(), "--require", "recall>=0.5", "--capacity", "400"]
    document = printed(folder, "thresholds", "model", *options)
    assert result.threshold == document["recommended"]["threshold"]
    assert list(result.curve.threshold) == [each["threshold"] for each in document["curve"]]
    assert result.capacities.flagged_per_day.item() <= 400
    assert "recommended" in result._repr_html_()


def test_backtest_and_compliance_find_the_incident(frames):
    replayed = ontarget.backtest(frames, time_of(54), time_of(78), step="6h")
    assert time_of(60) < replayed.pages.opened_at.min() <= time_of(72)
    assert len(replayed.series) == 5
    report = ontarget.compliance(frames, time_of(24), AT, at=AT)
    assert time_of(59) < report.incidents["from"].item() < time_of(66)
    assert report.targets.budget_used.item() > 1
    assert "precision_24h" in repr(replayed)
    assert "hours_breached" in report._repr_html_()


def test_rows_are_the_mistakes(frames):
    found = ontarget.rows(frames, outcome="fp", at=AT, limit=5)
    wrong = LAST_DAY.flagged & ~LAST_DAY.label
    assert found.attrs["total"] == wrong.sum()
    assert list(found.score) == pytest.approx(sorted(LAST_DAY.score[wrong], reverse=True)[:5])
    with pytest.raises(ontarget.Error, match="no model 'spam'"):
        ontarget.rows(frames, "spam", outcome="fp")


def test_compare_finds_the_better_version(scores, labels):
    perfect = scores.assign(score=TRAFFIC.label * 1.0, version="new")
    both = pd.concat([scores.assign(version="old"), perfect])
    frames = ontarget.Frames(both, labels, predictions={"version": "version"}, **MODEL)
    result = ontarget.compare(frames, a="old", b="new", at=AT, window="24h")
    precision = result.metrics.set_index("metric").loc["precision"]
    assert (precision.a, precision.b) == pytest.approx((PRECISION, 1))
    assert "better" in repr(result)


def test_audit_chooses_rows_without_a_label(tmp_path):
    replace(TRAFFIC, known=np.where(TRAFFIC.flagged, TRAFFIC.time, NEVER)).config(tmp_path)
    tables = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("predictions", "labels"))
    chosen = ontarget.audit(ontarget.Frames(*tables, **MODEL), budget=100, at=AT)
    assert 60 < len(chosen) < 140
    assert not TRAFFIC.flagged[chosen.id.astype(int)].any()
    assert chosen.chance.between(0, 1).all()


def test_a_segments_name_stays_text_in_a_notebook(scores):
    rows = scores.assign(label=TRAFFIC.label, country="<script>")
    settings = MODEL | {"targets": [TARGETS[0] | {"by": "country"}]}
    shown = ontarget.evaluate(rows, at=AT, **settings)._repr_html_()
    assert "&lt;script&gt;" in shown
    assert "<script>" not in shown


UNTOUCHED = """
import gc, logging, os, signal, sys, threading
import numpy, pandas

def state():
    return (
        dict(os.environ), gc.get_threshold(), signal.getsignal(signal.SIGINT), numpy.geterr(),
        logging.root.level, logging.root.handlers[:], threading.active_count(), os.listdir(),
        sys.stdout.errors, pandas.get_option("display.max_rows"),
    )

before = state()
import ontarget
assert state() == before
rows = pandas.DataFrame({"time": ["2026-03-10T11:00:00Z"], "score": [0.9], "label": [1]})
assert ontarget.evaluate(rows, at="2026-03-10T12:00:00Z", threshold=0.5).ok
assert state() == before
"""


def test_it_starts_nothing_writes_nothing_and_changes_no_setting(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", UNTOUCHED],
        cwd=tmp_path,
        env={"TMPDIR": str(tmp_path), "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_compliance_judges_a_tag_of_a_multilabel_model(scores):
    tags = [["spam"] if label else [] for label in TRAFFIC.label]
    frames = ontarget.Frames(
        scores.assign(label=tags, abuse=0.1),
        task="multilabel",
        threshold=0.5,
        predictions={"probabilities": {"spam": "score", "abuse": "abuse"}},
        targets=[TARGETS[0] | {"class": "spam"}],
    )
    (spam,) = ontarget.compliance(frames, time_of(72), AT, at=AT).targets.to_dict("records")
    assert (spam["class"], spam["value"]) == ("spam", pytest.approx(PRECISION))
