"""Several teams' files on one daemon, from the command line."""

import json

import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from monitor.config.load import load_config
from monitor.core.errors import UserError
from tests.support import AT, ago, write_csv

MODEL = {"predictions": {"path": "rows.csv"}, "threshold": 0.5, "windows": ["24h"]}
HOOK = {"type": "webhook", "url": "http://hooks.example/x"}


def save(path, **settings):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings))
    return path


def run(*arguments):
    return CliRunner().invoke(ontarget, list(map(str, arguments)), catch_exceptions=False)


def test_each_files_paths_start_at_its_own_folder(tmp_path):
    first = save(tmp_path / "risk/a.yaml", models={"risk": MODEL})
    save(tmp_path / "more/b.yml", models={"growth": MODEL}, sources={"app": "sqlite:///app.db"})
    save(tmp_path / "more/.#b.yaml", models={"growth": MODEL})
    (tmp_path / "more/empty.yaml").write_text("# nothing yet\n")
    config = load_config([first, tmp_path / "more", first])
    assert config.models["risk"].predictions.path == tmp_path / "risk/rows.csv"
    assert config.models["growth"].predictions.path == tmp_path / "more/rows.csv"
    assert config.sources["app"].get_secret_value() == f"sqlite:///{tmp_path}/more/app.db"
    assert config.data_dir == tmp_path / "risk/ontarget-data"


@pytest.mark.parametrize(
    "twice",
    [
        {"models": {"m": MODEL}},
        {"sources": {"app": "sqlite:///a.db"}},
        {"receivers": {"chat": HOOK}},
        {"interval": "5m"},
    ],
)
def test_a_setting_made_twice_names_both_files(tmp_path, twice):
    save(tmp_path / "a.yaml", **twice)
    save(tmp_path / "b.yaml", **twice)
    save(tmp_path / "c.yaml", models={"other": MODEL})
    with pytest.raises(UserError, match=r"b\.yaml:1: .* is set twice, first in .*a\.yaml:1$"):
        load_config(tmp_path)


def test_a_folder_needs_a_model(tmp_path):
    with pytest.raises(UserError, match=r"has no \*\.yaml file"):
        load_config(tmp_path)
    save(tmp_path / "a.yaml", interval="5m")
    with pytest.raises(UserError, match="models: is required"):
        load_config(tmp_path)


def test_one_teams_model_is_checked_without_the_others(tmp_path):
    write_csv(tmp_path / "rows.csv", "time,score,label", [(ago(hours=1), 0.9, 1)])
    broken = MODEL | {"predictions": {"path": "absent.csv"}}
    save(tmp_path / "a.yaml", models={"risk": MODEL, "growth": broken})
    check = ("check", "-c", tmp_path, "--at", AT.isoformat())
    assert run(*check).exit_code == 2
    assert run(*check, "--model", "risk").exit_code == 0
    with pytest.raises(UserError, match="did you mean 'risk'"):
        run(*check, "--model", "riks")


def test_validate_needs_no_secrets_and_other_commands_do(tmp_path):
    receivers = {
        "chat": {"type": "slack", "url": "${file:/no/such/secret}"},
        "pager": {"type": "pagerduty", "routing_key": "${UNSET_KEY}"},
    }
    sources = {"app": "${UNSET_URL}", "other": "mysql://me:${UNSET_PASSWORD}@db:${UNSET_PORT}/app"}
    model = MODEL | {"predictions": {"source": "app", "table": "scores"}, "compute": "source"}
    path = save(tmp_path / "a.yaml", models={"m": model}, receivers=receivers, sources=sources)
    result = run("validate", "-c", path)
    assert result.exit_code == 0
    assert result.stderr.count("Not checked") == 4
    for command in (["check"], ["validate", "--connect"]):
        with pytest.raises(UserError, match="UNSET_URL is not set"):
            run(*command, "-c", path)


@pytest.mark.parametrize("url", ["kafka://broker:9092/scores", "kafka://${UNSET_HOST}/scores"])
def test_validate_refuses_a_url_that_nothing_reads(tmp_path, url):
    path = save(tmp_path / "a.yaml", models={"m": MODEL}, sources={"bus": url})
    with pytest.raises(UserError, match=r"sources\.bus: nothing can read kafka://"):
        run("validate", "-c", path)


def test_validate_warns_of_alerts_that_no_receiver_takes(tmp_path):
    models = {name: MODEL | {"alert_labels": {"team": name}} for name in ("risk", "growth")}
    receivers = {"chat": HOOK | {"match": {"team": "risk"}}}
    result = run("validate", "-c", save(tmp_path / "a.yaml", models=models, receivers=receivers))
    assert result.exit_code == 0
    assert "no receiver takes the alerts of model growth" in result.stderr
    assert "model risk" not in result.stderr


def test_connect_reads_the_sources(tmp_path):
    path = save(tmp_path / "a.yaml", models={"m": MODEL})
    write_csv(tmp_path / "rows.csv", "time,scores,label", [(ago(hours=1), 0.9, 1)])
    with pytest.raises(UserError, match="has no column 'score'"):
        run("validate", "--connect", "-c", path)
    write_csv(tmp_path / "rows.csv", "time,score,label", [(ago(hours=1), 0.9, 1)])
    assert "Every source can be read" in run("validate", "--connect", "-c", path).stdout


def test_a_map_of_probabilities_is_no_binary_score(tmp_path):
    predictions = {"path": "rows.csv", "probabilities": {"column": "probs"}}
    path = save(tmp_path / "a.yaml", models={"m": MODEL | {"predictions": predictions}})
    with pytest.raises(UserError, match="a map needs task multiclass"):
        load_config(path)
