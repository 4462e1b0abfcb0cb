import subprocess
import sys
from datetime import timedelta

import pytest
import sqlalchemy as sa

from monitor.config.load import load_config
from monitor.core.errors import UserError

GOOD = """\
sources:
  app: sqlite:///app.db
models:
  m:
    predictions: {source: app, table: scores}
    threshold: 0.5
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "c.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path / "c.yaml")

    return load


def mistakes(load, text):
    with pytest.raises(UserError) as raised:
        load(text)
    return str(raised.value)


def test_all_mistakes_come_together_with_their_lines(load):
    text = GOOD.replace("threshold", "treshold").replace("source: app", "source: ap")
    text += "    windows: [1:30]\n    targets:\n      - {metric: recall, min: high}\n      - {metric: f1, min: 90}\n"
    assert [line.split("c.yaml:")[1] for line in mistakes(load, text).splitlines()[1:]] == [
        "5: models.m.predictions.source: `sources` has no 'ap'; did you mean 'app'?",
        "6: models.m.treshold: unknown key; did you mean 'threshold'?",
        "7: models.m.windows[0]: '1:30' is not a duration; write whole numbers with units, such as 90s, 1h30m or 7d",
        "9: models.m.targets[0].min: must be a number, such as 0.9",
        "10: models.m.targets[1].min: f1 runs from 0 to 1; for 90%, write 0.9",
    ]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("threshold: 0.6", "threshold: is set twice, first on line 6"),
        ("negative_below: 0.6", "negative_below: must not be above the threshold"),
        (
            "negative_below: {source: other, query: x}",
            "negative_below.source: `sources` has no 'other'",
        ),
        ("negative_below: {query: x}", "negative_below.source: is required"),
        ("negative_below: .nan", "negative_below: must be a number"),
        ("history: 3d", "history: is shorter than the window 7d"),
        ("task: regression", "threshold: applies only to task binary or multiclass"),
        ("task: multiclass", "needs `predicted` or `probabilities`"),
        ("compute: source", "for sqlite, use `local`"),
        ("reference: {rmse: 1}", "rmse is not measured for task binary"),
        ("labels: {table: t}", "labels.source: is required"),
        ("labels: {source: app}", "labels: say where the rows are"),
        ("labels: {path: a, table: t}", "give only one of table and path"),
        ("labels: {path: a, id: [a, b]}", "names 2 columns"),
        ("labels: {path: 'gs://bucket/a'}", "must be a local path"),
        ("labels: {path: 's3://key:secret@bucket/a'}", "must start with a bucket"),
        ("labels: {path: 's3://bucket/a', endpoint: 'minio:9000'}", "must be a URL"),
        ("labels: {path: 's3://bucket/a', endpoint: 'http://a:b@minio'}", "only the store's"),
        ("labels: {path: a.csv, endpoint: 'http://minio'}", "applies only to a `path`"),
        ("labels: {constant: positive}", "constant: needs a `table`"),
        ("labels: {default: 0}", "default: must be positive or negative"),
        ("labels: {positive: [a, b], negative: B}", "'b' is also listed as positive"),
        ("labels: {timezone: new york}", "America/New_York"),
        ("labels: {time_format: DD/MM/YYYY}", "strptime codes"),
        ("labels: {encoding: ansii}", "not an encoding"),
        ("targets: {metric: f1, min: 0.5}", "targets: must be a list"),
        ("targets: [{metric: precison, min: 0.5}]", "did you mean 'precision'"),
        ("targets: [{metric: value_per_day, min: 0}]", "needs `costs`"),
        ("targets: [{metric: f1}]", "exactly one of `min` and `max`"),
        ("targets: [{metric: f1, min: 0.5, class: a}]", "class: applies only to"),
        (
            "targets: [{metric: f1, min: 0.5}, {metric: f1, min: 0.6}]",
            "has the name 'f1_24h', like targets[0]",
        ),
        ("interval: ${UNSET_VARIABLE}", "the environment variable UNSET_VARIABLE is not set"),
        ("interval: ${file:absent}", "absent: No such file"),
        ("labels: {label: ${COLUMN}}", "put quotes around"),
        ("targets: [{metric: f1, min: 0,9}]", "targets[0]: an entry inside { } has no value"),
        ("targets: [{metric: f1, min: 0.9, window:7d}]", "has no value"),
        ("labels: {positive: fraud, chargeback}", "has no value"),
        ("labels: {path: [a, b]}", "must be one path"),
        ("labels: {timezone: CEST}", "Europe/Berlin"),
        ("negative_below: cutoff", "{column: NAME}"),
        ("strict: true\n---\nmodels:", "8: a second document"),
        ("\tstrict: true", "indent with spaces"),
    ],
)
def test_a_mistake_is_named(load, setting, message):
    assert message in mistakes(load, f"{GOOD}    {setting}\n")


def test_scores_need_a_threshold_and_decisions_do_not(load):
    text = GOOD.replace("    threshold: 0.5\n", "")
    assert "models.m.threshold: is required" in mistakes(load, text)
    assert not load(text.replace("table:", "predicted: flag, table:")).models["m"].scored


def test_values_mean_what_was_typed(load):
    text = (
        GOOD.replace("0.5", "1e-3")
        + "    labels: {positive: [NO, 007, 1.10, 1:30], label: on}\n    targets:\n"
    )
    model = load(text).models["m"]
    assert (model.threshold, model.labels.positive, model.labels.label) == (
        0.001,
        ("NO", "007", "1.10", "1:30"),
        "on",
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(load, encoding):
    text = (GOOD + "    labels: {label: Prüfung}\n").replace("\n", "\r\n")
    assert load(text.encode(encoding)).models["m"].labels.label == "Prüfung"


def test_anchors_share_settings(load):
    config = load("x-usual: &usual {threshold: 0.1, interval: 5m}\n" + GOOD + "    <<: *usual\n")
    assert (config.models["m"].threshold, config.interval_of("m")) == (0.5, timedelta(minutes=5))


def test_relative_paths_start_at_the_files_folder(load, tmp_path):
    config = load(GOOD + "    labels: {path: a/*.csv}\n")
    assert config.sources["app"].get_secret_value() == f"sqlite:///{tmp_path}/app.db"
    assert (config.data_dir, config.models["m"].labels.path) == (
        tmp_path / "ontarget-data",
        tmp_path / "a/*.csv",
    )


@pytest.mark.parametrize("password", ["p@ss/w:rd?#%41 ${X}", "54321/x"])
@pytest.mark.parametrize("reference", ["${PW}", "${file:pw}"])
def test_any_password_works_in_a_url(load, tmp_path, monkeypatch, password, reference):
    monkeypatch.setenv("PW", password)
    (tmp_path / "pw").write_text(password + "\n")
    config = load(GOOD.replace("sqlite:///app.db", f"postgresql://u:{reference}@db/app"))
    url = sa.make_url(config.sources["app"].get_secret_value())
    assert (url.password, url.host) == (password, "db")


def test_a_doubled_dollar_is_no_reference(load):
    assert load(GOOD + "    labels:\n      label: $${a}\n").models["m"].labels.label == "${a}"


@pytest.mark.parametrize(
    "line",
    ["app: postgresql:/u:hunter2y@", "app: [postgresql://u:hunter2y@h", "app: {a: hunter2y}"],
)
def test_a_mistake_does_not_show_the_password(load, line):
    assert "hunter2y" not in mistakes(load, GOOD.replace("app: sqlite:///app.db", line))


def doubling(entry):
    return "x-0: &a0 {k: v}\n" + "".join(
        f"x-{i + 1}: &a{i + 1} {entry.replace('N', str(i))}\n" for i in range(15)
    )


@pytest.mark.parametrize(
    "text",
    [
        "#" * 3 * 2**20,
        "a: " + "[" * 500,
        "a: &a [*a]",
        "a: &a {<<: *a}",
        doubling("[" + "*aN, " * 9 + "]"),
        doubling("{<<: [" + "*aN, " * 9 + "]}"),
        "a: &a " + "x" * 10**6 + "\nb: [" + "*a, " * 10**4 + "]",
    ],
    ids=["size", "nesting", "cycle", "merge cycle", "aliases", "merges", "long text"],
)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path, text):
    (tmp_path / "ontarget.yaml").write_text(text)
    command = [
        "sh",
        "-c",
        'ulimit -v 500000; ulimit -t 20; exec "$0" -m monitor validate',
        sys.executable,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "limit of" in done.stderr) == (2, True)


def test_validate_imports_no_engine(tmp_path):
    (tmp_path / "ontarget.yaml").write_text(GOOD)
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "validate"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "is valid: 1 model," in done.stdout
    assert imported & {"pydantic", "sqlalchemy", "duckdb", "numpy", "scipy", "pyarrow"} == {
        "pydantic"
    }
